package nats

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	handshakeTimeout   = 10 * time.Second // for a client's first frame
	pingInterval       = 2 * time.Minute
	maxUnansweredPings = 2
	// farewellTimeout bounds the wait for a client to take its last frames.
	farewellTimeout = time.Second
)

// conn is one client's connection.
type conn struct {
	server    *Server
	id        uint64
	socket    net.Conn
	out       *outbox
	subs      subscriptions
	jetStream *jetstream.Session
	options   atomic.Pointer[natswire.Connect]
	traffic   traffic

	infoMu    sync.Mutex
	sentInfo  *natswire.Info
	takesInfo bool

	// The rest is the reader's alone.
	spoke           bool // the client has sent a frame
	unansweredPings int
	message         proto.CoreMessage // reused for every publish
	validSubject    bool              // of message
}

func newConn(ctx context.Context, s *Server, id uint64, socket net.Conn) *conn {
	c := &conn{server: s, id: id, socket: socket, out: newOutbox(socket, s.backlog, s.config.MaxPending)}
	c.subs.limit, c.subs.nodeBytes = s.config.MaxSubscriptions, &s.subscriptionBytes
	c.options.Store(natswire.DefaultConnect())
	c.traffic.start = time.Now().UTC()
	c.jetStream = s.jetStream.NewSession(ctx, c)
	return c
}

// serve runs the connection from the greeting until nothing of it is left, and
// returns why it ended.
func (c *conn) serve(ctx context.Context, admitted bool) error {
	var writer sync.WaitGroup
	writer.Go(c.out.run)
	c.greet()
	var cause error = &natswire.Violation{Refusal: natswire.TooManyConnections, Cause: "the node is at its limit"}
	if admitted {
		cause = c.read(ctx)
	}

	stopping := ctx.Err() != nil
	c.jetStream.Close(stopping) // while its inboxes can still take a last status
	leaving := stopping && c.server.lameDuck.Load()
	if leaving {
		c.jetStream.AwaitAnswers()
	}
	c.subs.removeAll()
	violation, refused := errors.AsType[*natswire.Violation](cause)
	if refused {
		c.out.sendFrame(violation.Refusal.Frame())
		c.log(zerolog.InfoLevel).Err(cause).Msg("closing a NATS connection")
	}
	_ = c.socket.SetDeadline(time.Now().Add(farewellTimeout)) // fails only once closed
	c.out.close()
	writer.Wait()
	if refused || leaving {
		c.linger()
	}
	_ = c.socket.Close() // nothing is left to lose
	if c.out.wasCutOff() {
		c.server.slowConsumers.Add(1)
		c.log(zerolog.WarnLevel).Int("max_pending", c.server.config.MaxPending).
			Int("max_pending_total", c.server.config.MaxPendingTotal).Msg("cut off a slow NATS consumer")
	}
	c.jetStream.Wait()
	return cause
}

// linger discards what the client still sends. Closing a socket with unread
// input resets it, and the client might never see its last frames.
func (c *conn) linger() {
	if tcp, ok := c.socket.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket) // until the client closes, or the deadline
	}
}

func (c *conn) log(level zerolog.Level) *zerolog.Event {
	return c.server.config.Logger.WithLevel(level).
		Uint64("client_id", c.id).Stringer("addr", c.socket.RemoteAddr()).Str("client_name", c.options.Load().Name)
}

// read acts on frames until the connection must end, and returns why. The read
// deadline is its only timer: first for the handshake, then for each ping.
func (c *conn) read(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Now()) })
	defer stop()
	lender := &borrower{ctx: ctx, intake: c.server.intake, cutOff: c.cutOffSlowSender}
	frames := natswire.NewReader(c.socket, lender, c.server.config.MaxPayload)
	defer frames.Release()
	err := c.wakeAfter(ctx, handshakeTimeout)
	for err == nil {
		var frame *natswire.Frame
		switch frame, err = frames.Next(); {
		case err == nil:
			err = c.handle(ctx, frame)
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = c.probe(ctx)
		}
	}
	return err
}

// cutOffSlowSender closes without an error frame, so that libraries reconnect.
func (c *conn) cutOffSlowSender() {
	c.log(zerolog.WarnLevel).Msg("cut off a NATS client whose unfinished message held up others")
	_ = c.socket.Close() // wakes the reader
}

func (c *conn) wakeAfter(ctx context.Context, d time.Duration) error {
	if err := c.socket.SetReadDeadline(time.Now().Add(d)); err != nil {
		return err
	}
	return ctx.Err() // checked second: this deadline may have replaced the shutdown's
}

// probe pings the client, unless it has been silent for too long.
func (c *conn) probe(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !c.spoke:
		return &natswire.Violation{Refusal: natswire.HandshakeTimeout, Cause: "the client sent no frame"}
	case c.unansweredPings >= maxUnansweredPings:
		return &natswire.Violation{Refusal: natswire.StaleConnection, Cause: "the client answers no pings"}
	}
	c.unansweredPings++
	c.out.sendFrame([]byte(natswire.Ping))
	return c.wakeAfter(ctx, pingInterval)
}

func (c *conn) handle(ctx context.Context, f *natswire.Frame) error {
	c.unansweredPings = 0 // any frame shows life, and a PONG may be far behind in the input
	switch f.Op {
	case natswire.OpPub:
		c.publish(f)
	case natswire.OpSub:
		c.subscribe(f)
	case natswire.OpUnsub:
		c.unsubscribe(f)
	case natswire.OpPing:
		c.out.sendFrame([]byte(natswire.Pong))
		c.allowInfoUpdates()
	case natswire.OpConnect:
		options, err := natswire.ParseConnect(f.Body)
		if err != nil {
			return err
		}
		c.options.Store(options)
		c.confirm()
	default: // a PONG has done its work
	}
	if c.spoke {
		return nil
	}
	c.spoke = true
	return c.wakeAfter(ctx, pingInterval)
}

func (c *conn) confirm() {
	if c.options.Load().Verbose {
		c.out.sendFrame([]byte(natswire.OK))
	}
}

func (c *conn) publish(f *natswire.Frame) {
	m := &c.message
	if m.Subject != string(f.Subject) { // a run of one subject costs one copy and one check
		m.Subject = string(f.Subject)
		c.validSubject = subject.Valid(m.Subject)
	}
	m.Reply, m.Header, m.Body, m.Origin = string(f.Reply), f.Header, f.Body, c.id
	c.count(&c.traffic.in, m.Header, m.Body)

	served, why := false, ""
	if err := jsrules.RefuseTraceOnly(m.Header); err != nil {
		c.confirm()
		why = err.Error()
	} else if c.validSubject && (m.Reply == "" || subject.Valid(m.Reply)) {
		c.confirm()
		heard := c.server.config.Tenant.Broadcast(m)
		served = c.jetStream.Handle(m) || c.server.monitor.Handle(m) || heard
	} else if c.options.Load().Pedantic {
		// Most libraries close for good on this error, so only those that ask get it.
		c.out.sendFrame(natswire.InvalidPublishSubject.Frame())
	}
	if !served && m.Reply != "" {
		c.NoResponders(m.Subject, m.Reply, why)
	}
	m.Header, m.Body = nil, nil // or they would pin a buffer that the reader has outgrown
}

// NoResponders implements jetstream.Client.
func (c *conn) NoResponders(requested, reply, why string) {
	if !c.options.Load().NoResponders {
		return
	}
	if sub := c.subs.matching(reply); sub != nil {
		header := natswire.Status(503, why, natswire.Field{Name: "Nats-Subject", Value: requested})
		sub.deliver(&proto.CoreMessage{Subject: reply, Header: header})
	}
}

// Congested implements jetstream.Client.
func (c *conn) Congested() <-chan struct{} { return c.out.congested() }

// Hold implements jetstream.Client.
func (c *conn) Hold(bytes int) { c.out.hold(bytes) }

// HoldPulled implements jetstream.Client.
func (c *conn) HoldPulled(bytes int) { c.out.holdPulled(bytes) }

// CutOff implements jetstream.Client.
func (c *conn) CutOff() { c.out.cutOff() }

// Subscribes implements jetstream.Client.
func (c *conn) Subscribes(pattern string) bool { return c.subs.has(pattern) }

// TakesHeaders implements jetstream.Client.
func (c *conn) TakesHeaders() bool { return c.options.Load().Headers }

// Describe implements jetstream.Client.
func (c *conn) Describe() advisory.Client {
	options, node := c.options.Load(), c.server.info.Load()
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String()) // none, unless it is TCP
	return advisory.Client{
		Host: host, ID: c.id, Account: proto.DefaultTenant, Name: options.Name, Lang: options.Lang, Version: options.Version,
		Server: node.ServerName, Cluster: node.Cluster, Kind: "Client", Type: "nats",
	}
}
