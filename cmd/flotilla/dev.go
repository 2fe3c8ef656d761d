package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/devcluster"
)

func newDevCommand() *cobra.Command {
	var options devcluster.Options
	var freePorts bool
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run three nodes on loopback, to try Flotilla out",
		Long: `Run three real node processes on loopback, and print their addresses, their
process ids and things to try. A node that is killed is started again. Ctrl-C
stops all three, and their data stays for the next run.

The nodes take FLOTILLA_LOG_*, FLOTILLA_NATS_MAX_*, FLOTILLA_QUEUE_* and
FLOTILLA_SQS_* (but for the addresses) from the environment, and no other setting.`,
		Example: `  flotilla dev

  # Beside another cluster
  flotilla dev --data-dir /tmp/second --free-ports

  # Leave killed nodes down, to see what happens without a quorum
  flotilla dev --restart-after 0`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if freePorts {
				for name, port := range map[string]*uint16{
					"nats-port": &options.NATSPort, "queue-port": &options.QueuePort, "sqs-port": &options.SQSPort,
					"http-port": &options.HTTPPort, "cluster-port": &options.ClusterPort,
				} {
					if !cmd.Flags().Changed(name) {
						*port = 0
					}
				}
			}
			return dev(cmd, options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.DataDir, "data-dir", "dev-data", "where the nodes' data, their logs and the cluster key are kept")
	flags.Uint16Var(&options.NATSPort, "nats-port", 4222, "the first of three NATS `port`s")
	flags.Uint16Var(&options.QueuePort, "queue-port", 5672, "the first of three MelonMQ `port`s")
	flags.Uint16Var(&options.SQSPort, "sqs-port", 9324, "the first of three SQS `port`s")
	flags.Uint16Var(&options.HTTPPort, "http-port", 9090, "the first of three HTTP `port`s")
	flags.Uint16Var(&options.ClusterPort, "cluster-port", 6222, "the first of three cluster `port`s")
	flags.BoolVar(&freePorts, "free-ports", false, "pick free ports, except where a flag gives one")
	flags.DurationVar(&options.RestartAfter, "restart-after", 5*time.Second, "how long a killed node stays down; 0 leaves it down")
	return cmd
}

func dev(cmd *cobra.Command, options devcluster.Options) (err error) {
	switch {
	case options.DataDir == "":
		return errors.New("--data-dir is empty")
	case options.RestartAfter < 0:
		return errors.New("--restart-after cannot be negative")
	}
	if options.Program, err = os.Executable(); err != nil {
		return fmt.Errorf("find the flotilla binary: %w", err)
	}
	options.Out = cmd.OutOrStdout()
	// SIGHUP is the terminal closing, of which the nodes hear nothing.
	ctx, stop := untilSignal(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return devcluster.Run(ctx, options)
}
