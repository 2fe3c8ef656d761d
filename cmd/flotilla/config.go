package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/internal/config"
)

func newConfigCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate the settings that serve would load",
		Long: `Load the file, the variables and the flags just as "flotilla serve" would,
and report the first mistake. FILE is short for --config FILE. Nothing is started,
so a port that is taken or a data directory that is locked goes unnoticed.`,
		Example: `  flotilla config check flotilla.yaml
  flotilla config check nats-server.conf
  flotilla config check appsettings.json --production
  flotilla config check -c flotilla.yaml --name a --join a.internal,b.internal`,
		RunE: checkConfig,
	}
	config.AddFlags(check.Flags())
	return cli.Group("config", "Check a node's settings", "  flotilla config check flotilla.yaml", check)
}

func checkConfig(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		if err := noArguments(cmd, args[1:]); err != nil {
			return err
		}
		if cmd.Flags().Changed("config") {
			return cli.UsageError(cmd, errors.New("give FILE or --config, not both"))
		}
		if args[0] == "" {
			return cli.UsageError(cmd, errors.New("FILE is empty"))
		}
		if err := cmd.Flags().Set("config", args[0]); err != nil {
			return err
		}
	}
	c, err := config.Load(cmd.Flags(), os.Environ())
	if err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		cmd.PrintErrln("warning:", display.Safe(warning))
	}
	var page display.Page
	page.Field("Name", c.Name)
	page.Field("Data", c.DataDir)
	page.Field("Tags", strings.Join(c.Tags, ", "))
	page.Field("NATS", c.NATSAddr)
	page.Field("Queue", c.QueueAddr)
	page.Field("HTTP", c.HTTPAddr)
	page.Field("Admin", c.AdminAddr)
	page.Field("Requires", strings.Join(requirements(c), ", "))
	page.Field("Monitor", c.MonitorAddr)
	page.Field("Cluster", c.ClusterAddr)
	page.Field("Join", strings.Join(c.Join, ", "))
	page.Field("Expect", fmt.Sprint(c.Expect))
	page.Gap()
	page.Line("The settings are valid.")
	return page.Print(cmd.OutOrStdout())
}

// requirements lists what clients must bring.
func requirements(a *config.Config) (list []string) {
	if a.QueueUsers != nil {
		list = append(list, "passwords")
	}
	if a.QueueTLS != nil {
		list = append(list, "TLS")
		if a.QueueTLS.ClientAuth != tls.NoClientCert {
			list = append(list, "client certificates")
		}
	}
	if a.APIKeys != nil {
		list = append(list, "API keys")
	}
	return list
}
