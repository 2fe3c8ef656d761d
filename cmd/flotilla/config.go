package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/store/seal"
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
	return cli.Group("config", "Check a node's settings, and make hashes for them", "  flotilla config check flotilla.yaml",
		check, newHashPasswordCommand(), newHashTokenCommand())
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
	page.Field("Monitor", c.MonitorAddr)
	page.Field("Cluster", c.ClusterAddr)
	page.Field("Join", strings.Join(c.Join, ", "))
	page.Field("Expect", fmt.Sprint(c.Expect))
	page.Field("Access", describeAccess(c.Access))
	page.Field("TLS", strings.Join(describeTLS(c), ", "))
	page.Field("Encryption", strings.Join(describeKeys(c.EncryptionKeys), ", "))
	page.Gap()
	page.Line("The settings are valid.")
	return page.Print(cmd.OutOrStdout())
}

func describeAccess(a config.Access) string {
	if !a.Closed() {
		return "open, until the cluster has a credential"
	}
	text := fmt.Sprintf("closed; credentials: %d", len(a.Credentials))
	for _, door := range slices.Sorted(maps.Keys(a.Guests)) {
		text += fmt.Sprintf("; guests at %s: %s", door, a.Guests[door].Rights.Role)
	}
	return text
}

func describeTLS(c *config.Config) (doors []string) {
	clients := map[tls.ClientAuthType]string{tls.VerifyClientCertIfGiven: " (client certificates optional)", tls.RequireAndVerifyClientCert: " (client certificates required)"}
	for _, door := range slices.Sorted(maps.Keys(c.TLS)) {
		doors = append(doors, string(door)+clients[c.TLS[door].ClientAuth])
	}
	return doors
}

// describeKeys gives the ids by which the node's status and errors name the keys.
func describeKeys(keys config.Keys) (ids []string) {
	for _, key := range keys {
		ids = append(ids, seal.IDOf(key).String())
	}
	return ids
}
