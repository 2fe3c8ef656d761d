// Package cli holds the operator's commands, which drive a cluster through package
// client/admin.
//
// Invariants:
//   - Results go to standard output. Progress, questions and notes go to standard error.
//   - Nothing is destroyed without --yes, or a yes typed at a terminal.
//   - No flag or argument takes a secret.
//   - All that a server says passes through package display before it is shown.
//
// It is not for import outside Flotilla, and may change in any release.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

const (
	serverVariable = "FLOTILLA_SERVER"
	defaultServer  = "127.0.0.1:9090"
)

// The sections of the root command's help.
const (
	sectionInspect = "inspect"
	sectionManage  = "manage"
)

// app is what all commands share.
type app struct {
	server   string
	tenant   string
	json     bool
	yes      bool
	timeout  time.Duration
	retryFor time.Duration

	flags      *pflag.FlagSet
	isTerminal func(stream any) bool
	interval   time.Duration // between polls
}

// AddCommands adds the operator's commands to root.
func AddCommands(root *cobra.Command) {
	a := &app{isTerminal: display.IsTerminal, interval: 250 * time.Millisecond}
	a.addCommands(root)
}

func (a *app) addCommands(root *cobra.Command) {
	a.defineFlags()
	// The root knows the flags so that they may come first, but does not pass them
	// on: they mean nothing to the commands that call no server.
	root.Flags().AddFlagSet(a.flags)
	add := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			cmd.PersistentFlags().AddFlagSet(a.flags)
			root.AddCommand(cmd)
		}
	}
	add(sectionInspect, "Look at a cluster:", a.health(), a.ready(), a.stats(), a.doctor(), a.tail(), a.audit(), a.whoami())
	add(sectionManage, "Manage a cluster:", a.cluster(), a.node(), a.stream(), a.consumer(), a.dlq(), a.queue(), a.exchange(),
		a.tenantGroup(), a.credential(), a.placement(), a.backup(), a.importGroup(), a.pub(), a.bench())
	root.AddCommand(completionCommand())
}

func (a *app) defineFlags() {
	a.flags = pflag.NewFlagSet("", pflag.ContinueOnError)
	a.flags.StringVarP(&a.server, "server", "s", "",
		"nodes' HTTP addresses, as `URL[,URL]` (default: $"+serverVariable+", or "+defaultServer+")")
	loginFlags(a.flags)
	a.flags.StringVar(&a.tenant, "tenant", "", "act on the tenant with this `name` (default: that of your credentials)")
	a.flags.BoolVar(&a.json, "json", false, "print the API's reply")
	a.flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before destroying anything")
	a.flags.DurationVar(&a.timeout, "timeout", 30*time.Second, "how long one server has to answer")
	a.flags.DurationVar(&a.retryFor, "retry-for", 2*time.Minute, "how long to keep trying when long work loses its servers")
}

// servers refuses an empty flag, which is likely a script's unset variable and
// must not send the command to some other cluster.
func (a *app) servers() (string, error) {
	if a.flags.Changed("server") && a.server == "" {
		return "", errors.New("--server is empty")
	}
	return cmp.Or(a.server, strings.TrimSpace(os.Getenv(serverVariable)), defaultServer), nil
}

func (a *app) connect() (*admin.Client, error) {
	if a.timeout <= 0 {
		return nil, errors.New("--timeout must be more than zero")
	}
	servers, err := a.servers()
	if err != nil {
		return nil, err
	}
	if a.flags.Changed("tenant") && a.tenant == "" {
		return nil, errors.New("--tenant is empty")
	}
	config := admin.Config{Servers: strings.Split(servers, ","), Tenant: a.tenant, Timeout: a.timeout}
	if err := a.logIn(&config); err != nil {
		return nil, err
	}
	return admin.New(config)
}

// command completes cmd with run, and with the checks and the completion of the
// arguments that its Use names.
func (a *app) command(cmd *cobra.Command, run func(*call) error) *cobra.Command {
	operands := operandsOf(cmd.Use)
	cmd.Args = operands.check
	cmd.ValidArgsFunction = a.completeOperands(operands)
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := a.connect()
		if err != nil {
			return err
		}
		defer api.Close()
		c := a.newCall(cmd.Context(), cmd, args, api)
		return c.explain(run(c))
	}
	return cmd
}

// Group returns a command that only holds verbs. Unlike cobra's own, it fails
// when it is given one that it does not have.
func Group(name, short, example string, verbs ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, Example: example,
		SuggestionsMinimumDistance: 2,
		ValidArgsFunction:          cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			err := fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("%w; did you mean %s?", err, strings.Join(near, " or "))
			}
			return UsageError(cmd, err)
		},
	}
	group.AddCommand(verbs...)
	return group
}

// UsageError adds where to find help.
func UsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
}
