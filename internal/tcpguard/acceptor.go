package tcpguard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/wake"
)

// acceptPause follows a failed accept. The usual cause, a lack of file
// descriptors, passes when other connections close.
const acceptPause = 100 * time.Millisecond

// Acceptor takes a door's clients from its listener, until it is a lame duck.
type Acceptor struct {
	listener net.Listener
	protocol string
	logger   zerolog.Logger
	lameDuck atomic.Pointer[time.Time] // since when
}

// NewAcceptor takes the protocol's name for its errors and its log.
func NewAcceptor(listener net.Listener, protocol string, logger zerolog.Logger) *Acceptor {
	return &Acceptor{listener: listener, protocol: protocol, logger: logger}
}

// Run passes on new sockets until ctx ends, even if LameDuck comes first. It then closes
// the listener, and returns nil. It fails only if someone else closes the listener.
func (a *Acceptor) Run(ctx context.Context, accepted func(net.Conn)) error {
	var closer sync.WaitGroup
	defer closer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closer.Go(func() {
		<-ctx.Done()
		_ = a.listener.Close() // only to wake Accept
	})

	for {
		socket, err := a.listener.Accept()
		switch {
		case err == nil:
			accepted(socket)
		case ctx.Err() != nil:
			return nil
		case a.IsLameDuck():
			<-ctx.Done()
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept %s clients: %w", a.protocol, err)
		default:
			a.logger.Warn().Err(err).Msgf("cannot accept a %s client", a.protocol)
			wake.Sleep(ctx, acceptPause)
		}
	}
}

// LameDuck closes the listener, so that new clients try another node.
func (a *Acceptor) LameDuck() {
	a.lameDuck.CompareAndSwap(nil, new(time.Now()))
	_ = a.listener.Close() // fails only if it is closed already
}

// IsLameDuck reports whether LameDuck has been called.
func (a *Acceptor) IsLameDuck() bool { return a.lameDuck.Load() != nil }

// LameFor returns the time since the first call of LameDuck, which there must have been.
func (a *Acceptor) LameFor() time.Duration { return time.Since(*a.lameDuck.Load()) }
