package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand(run nodeRunner) *cobra.Command {
	root := &cobra.Command{
		Use:   "flotilla",
		Short: "Flotilla is a clustered message broker that speaks NATS and JetStream",
		Example: `  flotilla dev      # three nodes on loopback, to try it out
  flotilla serve    # one node`,
		Version:       version(),
		SilenceErrors: true, // execute prints them
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(newServeCommand(run), newDevCommand(), newVersionCommand())
	return root
}

// execute runs the command line, and returns the exit status.
func execute(root *cobra.Command) int {
	err := root.Execute()
	if err == nil {
		return 0
	}
	root.PrintErrln("flotilla:", oneLine(err.Error()))
	return 1
}

// oneLine folds joined errors, and cobra's suggestions, into one line.
func oneLine(text string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "?\n\t", ": ")
	return strings.NewReplacer("\n\n", "; ", "\n\t", ", ", "\n", "; ").Replace(text)
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[0]))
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
