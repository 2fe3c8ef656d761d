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
	machine := node.Machine{FS: faulty, Dial: network{switches}.dial, Now: switches.Now}
	err = machine.Run(ctx, c, telemetry.NewLogger(os.Stderr, c.LogFormat))
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // told to stop while it was still starting
	}
	return err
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
