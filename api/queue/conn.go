package queue

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/tcpguard"
)

const (
	handshakeTimeout = 15 * time.Second
	// orphanPatience is how long the requests of a client that has gone may go without
	// an answer, before those that wait are given up.
	orphanPatience = 2 * time.Second
	// farewellTimeout bounds the wait for a client to take its last frames.
	farewellTimeout = time.Second
)

// conn is one client's connection.
type conn struct {
	server *Server
	raw    net.Conn
	socket net.Conn // raw, or TLS over it

	// work is for verdicts, which count even if their client has gone. wanted is for the
	// other requests, and ends once those are stuck with nobody to answer.
	work, wanted context.Context
	// reading ends when no more is to be read. A cause that is a *proto.Error is for the client.
	reading     context.Context
	stopReading context.CancelCauseFunc

	standing

	extended atomic.Bool // the client opened with HELLO
	client   atomic.Pointer[string]

	allowance *allowance
	requests  chan *request // from the reader to the executor; allowance keeps it from filling
	out       *outbox
	throttle  throttle
	consumer  consumer

	spoke bool // the reader's alone
}

func newConn(s *Server, raw net.Conn) *conn {
	c := &conn{server: s, raw: raw, socket: raw}
	if s.config.TLS != nil {
		c.socket = tls.Server(raw, s.config.TLS)
	}
	c.allowance, c.requests = newAllowance(), make(chan *request, maxPipeline)
	c.out = newOutbox(&s.backlog)
	c.consumer.init()
	return c
}

// serve runs the connection until nothing of it is left.
func (c *conn) serve(life lifetimes) {
	defer c.raw.Close()
	if !c.handshake(life.plain) {
		return
	}
	var giveUp context.CancelFunc
	c.work = life.work
	c.wanted, giveUp = context.WithCancel(life.work)
	defer giveUp()
	c.reading, c.stopReading = context.WithCancelCause(life.extended)

	var workers sync.WaitGroup
	executed := make(chan struct{})
	workers.Go(c.write)
	workers.Go(func() {
		defer close(executed)
		c.execute()
	})

	cause := c.read(life)
	c.stopReading(nil)
	c.consumer.stopDeliveries()
	close(c.requests)
	c.superviseOrphans(executed, giveUp)
	c.logOut()

	defer time.AfterFunc(farewellTimeout, func() { _ = c.raw.Close() }).Stop()
	c.out.close()
	workers.Wait()
	c.allowance.close()
	if !errors.Is(cause, io.EOF) {
		c.linger()
	}
}

func (c *conn) handshake(ctx context.Context) (ok bool) {
	secure, isTLS := c.socket.(*tls.Conn)
	if !isTLS {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err := secure.HandshakeContext(ctx)
	if err != nil && !errors.Is(err, io.EOF) { // which is how a port check ends
		c.log(zerolog.InfoLevel).Err(err).Msg("a queue client failed the TLS handshake")
	}
	return err == nil
}

// superviseOrphans waits for the executor, which may take its time as long as it gets answers.
func (c *conn) superviseOrphans(executed <-chan struct{}, giveUp func()) {
	ticker := time.NewTicker(orphanPatience)
	defer ticker.Stop()
	for {
		owed := c.out.owed()
		select {
		case <-executed:
			return
		case <-ticker.C:
			if c.out.owed() == owed {
				giveUp()
			}
		}
	}
}

// linger gives the client time to read its last frames.
func (c *conn) linger() {
	if secure, isTLS := c.socket.(*tls.Conn); isTLS {
		_ = secure.CloseWrite() // TLS says goodbye
	}
	_ = c.raw.SetReadDeadline(time.Now().Add(farewellTimeout)) // fails only once closed
	tcpguard.Linger(c.raw)
}

func (c *conn) log(level zerolog.Level) *zerolog.Event {
	event := c.server.log.WithLevel(level).Stringer("addr", c.raw.RemoteAddr())
	if name := c.client.Load(); name != nil {
		event.Str("client_name", *name)
	}
	return event
}
