// Package node wires one node together: its disk, its links, the engine and the
// front doors. It holds no behaviour of its own.
//
// It is not for import outside Flotilla, and may change in any release.
package node

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/datadir"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	firstStartPause = 100 * time.Millisecond
	lastStartPause  = 5 * time.Second
)

// Machine is what a node uses of the computer under it.
type Machine struct {
	FS vfs.FS
	// Dial opens connections to other nodes. Nil gives the system's dialer.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Now reads the wall clock, for the times in streams' entries.
	Now func() time.Time
	// Reloads, unless nil, bring new settings. The node takes them only while it serves.
	Reloads <-chan Reload
}

// Run serves on this computer until ctx ends, and returns once everything is closed.
func Run(ctx context.Context, c *config.Config, reloads <-chan Reload, logger zerolog.Logger) error {
	return Machine{FS: vfs.Disk{}, Now: time.Now, Reloads: reloads}.Run(ctx, c, logger)
}

// Run is the function of that name, on m. A start that has to make files on a full
// disk, as after damage, waits for room.
func (m Machine) Run(ctx context.Context, c *config.Config, logger zerolog.Logger) error {
	logger = logger.With().Str("node", c.Name).Logger()
	for pause := firstStartPause; ; pause = min(2*pause, lastStartPause) {
		err := m.runOnce(ctx, c, logger)
		if !vfs.Full(err) || ctx.Err() != nil {
			return explainKey(err)
		}
		logger.Error().Err(err).Msg("the node cannot start until there is room on its disk")
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (m Machine) runOnce(ctx context.Context, c *config.Config, logger zerolog.Logger) (err error) {
	var opened closers
	defer func() { err = errors.Join(err, opened.closeAll()) }()

	ring := seal.NewRing(c.EncryptionKeys.Bytes()...)
	// The directory comes first: to a second process, the lock says more than a taken port.
	dir, err := datadir.Open(m.FS, c.DataDir, ring)
	if err != nil {
		return err
	}
	opened.add(dir.Close)
	if dir.Damage != nil {
		logger.Error().Err(dir.Damage).Msg("one of the identity files is damaged, and is restored from the other")
	}
	doors, err := listen(c, &opened)
	if err != nil {
		return err
	}
	engine, err := m.startEngine(c, dir, ring, doors.addresses(c), &opened, logger)
	if err != nil {
		return err
	}
	self := engine.gateway.Self()
	logger.Info().Str("id", string(self.ID)).Str("nats", self.Addresses.NATS).Str("queue", self.Addresses.Queue).
		Str("sqs", self.Addresses.SQS).Str("http", self.Addresses.HTTP).Msg("started")
	defer func() { logger.Info().Msg("stopping") }()
	return doors.serve(ctx, c, engine, m.Reloads, logger)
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
