package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/node"
	"github.com/flotillamq/flotilla/internal/telemetry"
)

// nodeRunner runs a node until ctx ends.
type nodeRunner func(ctx context.Context, c *config.Config, reloads <-chan node.Reload, logger zerolog.Logger) error

func newServeCommand(run nodeRunner) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: `Run one node. With no flags it is a whole cluster of one, on loopback.

Every flag is also a variable and a key of the YAML file: --nats-addr is
FLOTILLA_NATS_ADDR and nats_addr. Flags beat variables, which beat the file.
An address of "off" disables that listener.

The file may also be a nats-server.conf, or MelonMQ's appsettings.json, whose
MelonMQ__* variables are read too. Keys that have no effect are named in warnings,
and one that would leave the node less protected stops the start.

SIGTERM and SIGINT stop the node, with exit status 0. SIGHUP reloads the
credentials, certificates, keys and log level: all of them, or none.`,
		Example: `  # One node, with its data in ./data
  flotilla serve

  # One of three founders. All three need the same key.
  flotilla serve --name a --advertise a.internal --cluster-key-file cluster.key \
    --cluster-addr :6222 --nats-addr :4222 --insecure \
    --join a.internal,b.internal,c.internal --expect 3

  # Settings from a file
  flotilla serve -c flotilla.yaml

  # In place of nats-server, or of MelonMQ
  flotilla serve -c nats-server.conf
  flotilla serve -c appsettings.json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, run) },
	}
	config.AddFlags(cmd.Flags())
	return cmd
}

func serve(cmd *cobra.Command, run nodeRunner) error {
	ctx, stop := untilSignal(cmd.Context(), syscall.SIGTERM)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	load := func() (*config.Config, error) { return config.Load(cmd.Flags(), os.Environ()) }
	running, err := load()
	if err != nil {
		return err
	}
	telemetry.SetLevel(running.LogLevel)
	logger := telemetry.NewLogger(cmd.ErrOrStderr(), running.LogFormat)
	for _, warning := range running.Warnings {
		logger.Warn().Msg(warning)
	}

	reloads := make(chan node.Reload)
	var reloader sync.WaitGroup
	reloader.Go(func() {
		for {
			select {
			case <-hangups:
				reload(ctx, load, running, reloads, logger)
			case <-ctx.Done():
				return
			}
		}
	})
	own := *running // the node may adjust its copy while a reload reads ours
	err = run(ctx, &own, reloads, logger)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil // told to stop while it was still starting
	}
	stop()
	reloader.Wait()
	return err
}

// reload reports past the level filter, because whoever sent the signal wants
// the answer however quiet the log is.
func reload(ctx context.Context, load func() (*config.Config, error), running *config.Config, reloads chan<- node.Reload, logger zerolog.Logger) {
	next, err := load()
	if err == nil {
		done := make(chan error, 1)
		select {
		case reloads <- node.Reload{Config: next, Done: func(err error) { done <- err }}:
			err = <-done
		case <-ctx.Done():
			return
		}
	}
	if err != nil {
		logger.Error().Err(err).Msg("reload failed; nothing has changed")
		return
	}
	telemetry.SetLevel(next.LogLevel)
	for _, warning := range next.Warnings {
		if !slices.Contains(running.Warnings, warning) {
			logger.Warn().Msg(warning)
		}
	}
	report := func(level zerolog.Level) *zerolog.Event {
		return logger.Log().Stringer(zerolog.LevelFieldName, level).Stringer("log_level", next.LogLevel)
	}
	if keys := running.NeedsRestart(next); len(keys) > 0 {
		report(zerolog.WarnLevel).Strs("settings", keys).Msg("reloaded, but some changed settings need a restart")
	} else {
		report(zerolog.InfoLevel).Msg("reloaded")
	}
}
