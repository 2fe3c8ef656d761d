package nats

import (
	"context"
	"crypto/rand"
	"crypto/tls"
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
	"github.com/flotillamq/flotilla/internal/tcpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	pingInterval       = 2 * time.Minute
	maxUnansweredPings = 2
	// farewellTimeout bounds the wait for a client to take its last frames.
	farewellTimeout = time.Second
)

// conn is one client's connection.
type conn struct {
	server   *Server
	work     context.Context // what the client has sent is abandoned when it ends
	id       uint64
	nonce    string
	socket   net.Conn  // beneath TLS, if there is any
	secured  *tls.Conn // nil without
	out      *outbox
	subs     subscriptions
	options  atomic.Pointer[natswire.Connect]
	identity atomic.Pointer[proto.Identity] // zero until the login
	traffic  traffic

	// The login sets these, for good.
	session   Session
	publishes bool // its role allows that
	tenancy   *tenancy
	jetStream *jetstream.Session

	infoMu    sync.Mutex
	sentInfo  *natswire.Info
	takesInfo bool

	// The rest is the reader's alone.
	unansweredPings int
	message         proto.CoreMessage // reused for every publish
	addressee       addressee         // of message
}

func newConn(work context.Context, s *Server, id uint64, socket net.Conn) *conn {
	c := &conn{server: s, work: work, id: id, nonce: rand.Text(), socket: socket, out: newOutbox(socket, s.backlog, s.config.MaxPending)}
	c.subs.limit, c.subs.node = s.config.MaxSubscriptions, s.subscriptionBytes
	c.options.Store(natswire.DefaultConnect())
	c.identity.Store(new(proto.Identity))
	c.traffic.start = time.Now().UTC()
	return c
}

// serve runs the connection from the greeting until nothing of it is left, and
// returns why it ended.
func (c *conn) serve(ctx context.Context, admitted bool) (cause error) {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	interrupt := context.AfterFunc(reading, func() { _ = c.socket.SetReadDeadline(time.Now()) })
	source, cause := c.admit(reading, admitted)
	var writer sync.WaitGroup
	writer.Go(c.out.run)
	if cause == nil {
		cause = c.read(reading, stopReading, source)
	}
	interrupt()

	stopping := ctx.Err() != nil
	leaving := stopping && c.server.acceptor.IsLameDuck()
	if c.session != nil {
		c.leave(stopping, leaving)
		defer c.jetStream.Wait()
	}
	violation, refused := errors.AsType[*natswire.Violation](cause)
	if refused {
		c.out.close(violation.Refusal.Frame())
		c.log(zerolog.InfoLevel).Err(cause).Msg("closing a NATS connection")
	} else {
		c.out.close(nil)
	}
	_ = c.socket.SetDeadline(time.Now().Add(farewellTimeout)) // fails only once closed
	writer.Wait()
	if c.secured != nil {
		_ = c.secured.CloseWrite() // so that the client can tell the end from a cut
	}
	if refused || leaving {
		tcpguard.Linger(c.socket)
	}
	_ = c.socket.Close() // nothing is left to lose
	if c.out.wasCutOff() {
		c.server.slowConsumers.Add(1)
		c.log(zerolog.WarnLevel).Int("max_pending", c.server.config.MaxPending).
			Int("max_pending_total", c.server.config.MaxPendingTotal).Msg("cut off a slow NATS consumer")
	}
	return cause
}

// admit spends no handshake on a client that the node has no room for.
func (c *conn) admit(ctx context.Context, hasRoom bool) (io.Reader, error) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(writeTick)) // fails only once closed
	if !hasRoom {
		c.out.sendFrame(c.greeting())
		return nil, &natswire.Violation{Refusal: natswire.TooManyConnections, Cause: "the node is at its limit"}
	}
	timeout := c.server.config.AuthTimeout
	if err := c.wakeAfter(ctx, timeout); err != nil {
		return nil, err
	}
	return c.open(ctx, time.Now().Add(timeout))
}

// leave ends all that the client has in its tenant.
func (c *conn) leave(stopping, awaitAnswers bool) {
	c.jetStream.Close(stopping) // while its inboxes can still take a last status
	if awaitAnswers {
		c.jetStream.AwaitAnswers()
	}
	c.subs.removeAll()
	c.session.Close()
}

func (c *conn) log(level zerolog.Level) *zerolog.Event {
	logger := &c.server.config.Logger
	if c.session == nil {
		logger = &c.server.strangers
	}
	event := logger.WithLevel(level).
		Uint64("client_id", c.id).Stringer("addr", c.socket.RemoteAddr()).Str("client_name", c.options.Load().Name)
	if id := c.identity.Load(); !id.Anonymous() {
		event.Str("tenant", id.Tenant).Str("credential", id.Name)
	}
	return event
}

// read acts on frames until the connection must end, and returns why. The read
// deadline is its only timer: first for the login, then for each ping.
func (c *conn) read(ctx context.Context, stop func(), source io.Reader) error {
	lender := &borrower{ctx: ctx, intake: c.server.intake, cutOff: c.cutOffSlowSender}
	frames := natswire.NewReader(source, lender, c.server.config.MaxPayload)
	defer frames.Release()
	if err := c.logIn(ctx, frames); err != nil {
		return err
	}
	lender.own = c.tenancy.intake
	// Deliveries end at once, even while a stream holds the reader up.
	defer c.session.OnRevoked(func() {
		c.out.close(revocation(c.session.Err()).Refusal.Frame())
		stop()
	})()
	err := c.wakeAfter(ctx, pingInterval)
	for err == nil {
		var frame *natswire.Frame
		switch frame, err = frames.Next(); {
		case err == nil:
			err = c.handle(ctx, frame)
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = c.probe(ctx)
		}
	}
	if revoked := c.session.Err(); revoked != nil {
		return revocation(revoked)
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
		return c.publish(ctx, f)
	case natswire.OpSub:
		c.subscribe(f)
	case natswire.OpUnsub:
		c.unsubscribe(f)
	case natswire.OpPing:
		c.out.sendFrame([]byte(natswire.Pong))
		c.allowInfoUpdates()
	case natswire.OpConnect:
		return c.reconfigure(f)
	default: // a PONG has done its work
	}
	return nil
}

func (c *conn) confirm() {
	if c.options.Load().Verbose {
		c.out.sendFrame([]byte(natswire.OK))
	}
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
	options, node, id := c.options.Load(), c.server.info.Load(), c.identity.Load()
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String()) // none, unless it is TCP
	return advisory.Client{
		Host: host, ID: c.id, Account: id.Tenant, User: id.Name, Name: options.Name, Lang: options.Lang, Version: options.Version,
		Server: node.ServerName, Cluster: node.Cluster, Kind: "Client", Type: "nats",
	}
}
