package tcpguard

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

// scripted is a listener whose accepts have the outcomes that the test sends.
type scripted struct {
	net.Listener
	outcomes chan error
	closed   chan struct{}
	once     sync.Once
}

func (s *scripted) Accept() (net.Conn, error) {
	select {
	case err := <-s.outcomes:
		return nil, err
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *scripted) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

func start(ctx context.Context, accepted func(net.Conn)) (*Acceptor, *scripted, chan error) {
	listener, result := &scripted{outcomes: make(chan error), closed: make(chan struct{})}, make(chan error, 1)
	a := NewAcceptor(listener, "test", zerolog.Nop())
	go func() { result <- a.Run(ctx, accepted) }()
	return a, listener, result
}

func TestOnlyAClosedListenerIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clients := 0
		_, listener, result := start(t.Context(), func(net.Conn) { clients++ })
		listener.outcomes <- syscall.EMFILE
		listener.outcomes <- nil
		listener.Close()
		if err := <-result; !errors.Is(err, net.ErrClosed) || clients != 1 {
			t.Errorf("got %v after %d clients", err, clients)
		}
	})
}

func TestALameDuckRunsUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		a, listener, result := start(ctx, nil)
		a.LameDuck()
		<-listener.closed
		time.Sleep(time.Minute)
		if a.LameDuck(); len(result) > 0 || a.LameFor() != time.Minute {
			t.Errorf("it has %d results, and has been lame for %v", len(result), a.LameFor())
		}
		cancel()
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
}
