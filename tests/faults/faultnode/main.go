// Command faultnode is "flotilla serve" on a machine whose disk, network and
// clock fail as its panel says. Package faults runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/node"
	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/tests/faults/disk"
	"github.com/flotillamq/flotilla/tests/faults/panel"
)

func main() {
	if err := serve(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "faultnode:", err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	c, err := configure(args)
	if err != nil {
		return err
	}
	switches, err := panel.Open(c.DataDir)
	if err != nil {
		return err
	}
	faulty, err := disk.Open(c.DataDir, switches)
	if err != nil {
		return err
	}
	telemetry.SetLevel(c.LogLevel)
	logger, reloads := telemetry.NewLogger(os.Stderr, c.LogFormat), make(chan node.Reload)
	go reloadAtEach(hangups, args, reloads, logger)
	machine := node.Machine{FS: faulty, Dial: network{switches}.dial, Now: switches.Now, Reloads: reloads}
	err = machine.Run(ctx, c, logger)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // told to stop while it was still starting
	}
	return err
}

// reloadAtEach lasts as long as the process. It reports in the words of "flotilla serve".
func reloadAtEach(hangups <-chan os.Signal, args []string, reloads chan<- node.Reload, logger zerolog.Logger) {
	report := func(err error) {
		if err != nil {
			logger.Error().Err(err).Msg("reload failed; nothing has changed")
		} else {
			logger.Log().Msg("reloaded")
		}
	}
	for range hangups {
		if next, err := configure(args); err != nil {
			report(err)
		} else {
			reloads <- node.Reload{Config: next, Done: report}
		}
	}
}

func configure(args []string) (*config.Config, error) {
	if len(args) == 0 || args[0] != "serve" {
		return nil, errors.New(`the only command is "serve"`)
	}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Parse(args[1:]); err != nil {
		return nil, err
	}
	return config.Load(flags, os.Environ())
}
