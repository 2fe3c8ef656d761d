// Package node wires one node together: its disk, its links, the engine and the
// front doors. It holds no behaviour of its own.
//
// It is not for import outside Flotilla, and may change in any release.
package node

import (
	"context"
	"errors"
	"slices"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/datadir"
)

// Run serves until ctx ends, and returns once everything is closed.
func Run(ctx context.Context, c *config.Config, logger zerolog.Logger) (err error) {
	logger = logger.With().Str("node", c.Name).Logger()
	var opened closers
	defer func() { err = errors.Join(err, opened.closeAll()) }()

	// The directory comes first: to a second process, the lock says more than a taken port.
	dir, err := datadir.Open(c.DataDir)
	if err != nil {
		return err
	}
	opened.add(dir.Close)
	doors, err := listen(c, &opened)
	if err != nil {
		return err
	}
	engine, err := startEngine(c, dir, doors.addresses(c), &opened, logger)
	if err != nil {
		return err
	}
	self := engine.gateway.Self()
	logger.Info().Str("id", string(self.ID)).Str("nats", self.Addresses.NATS).Str("http", self.Addresses.HTTP).Msg("started")
	defer func() { logger.Info().Msg("stopping") }()
	return doors.serve(ctx, c, engine, logger)
}

// closers undoes a start, last step first.
type closers []func() error

func (c *closers) add(closer func() error) { *c = append(*c, closer) }

func (c *closers) closeAll() (err error) {
	for _, closer := range slices.Backward(*c) {
		err = errors.Join(err, closer())
	}
	return err
}
