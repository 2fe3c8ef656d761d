package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

const sectionRun = "run"

func newRootCommand(run nodeRunner) *cobra.Command {
	root := &cobra.Command{
		Use:   "flotilla",
		Short: "Flotilla is a clustered message broker that speaks NATS, MelonMQ's protocols and SQS",
		Example: `  flotilla dev      # three nodes on loopback, to try it out
  flotilla serve    # one node
  flotilla cluster status --server http://127.0.0.1:9090`,
		Version:       version(),
		SilenceErrors: true, // execute prints them
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(cli.UsageError)
	root.AddGroup(&cobra.Group{ID: sectionRun, Title: "Run nodes:"})
	for _, cmd := range []*cobra.Command{newServeCommand(run), newDevCommand(), newInitCommand(), newCertCommand(), newConfigCommand()} {
		cmd.GroupID = sectionRun
		root.AddCommand(cmd)
	}
	root.AddCommand(newVersionCommand())
	cli.AddCommands(root)
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.Example = "  flotilla help stream add"
		}
	}
	return root
}

// execute runs the command line, and returns the exit status.
func execute(root *cobra.Command) int {
	err := root.Execute()
	if err == nil {
		return 0
	}
	root.PrintErrln("flotilla:", display.OneLine(err.Error()))
	return 1
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return cli.UsageError(cmd, fmt.Errorf("unexpected argument %q", args[0]))
	}
	return nil
}

// untilSignal ends the context at Ctrl-C, or at one of the other signals. A second
// Ctrl-C kills the process, which is the way out of a shutdown that hangs. The
// others may repeat: supervisors often signal both a process and its group.
func untilSignal(parent context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, releaseOthers := signal.NotifyContext(parent, others...)
	ctx, releaseInterrupt := signal.NotifyContext(ctx, os.Interrupt)
	context.AfterFunc(ctx, releaseInterrupt)
	return ctx, func() {
		releaseInterrupt()
		releaseOthers()
	}
}
