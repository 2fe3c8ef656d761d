package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// handshakeLimit allows for a login, which a busy node may put off for seconds.
const handshakeLimit = 10 * time.Second

// The codes of failures that the client itself finds.
const (
	codeTLS      = "tls"
	codeProtocol = "protocol"
)

// Dialer makes a client's connections.
type Dialer struct {
	Crew   *crew.Crew
	Logger *slog.Logger
	Socket func(ctx context.Context, network, address string) (net.Conn, error)
	TLS    *tls.Config // nil for none
	// Login returns the credentials for one connection, which are zero for none.
	Login func(context.Context) (queuewire.Auth, *fault.Error)

	Name      string
	Heartbeat time.Duration

	revoked atomic.Pointer[queuewire.Auth] // the last that a node has revoked
}

// greeting is a socket on which HELLO has been answered.
type greeting struct {
	queuewire.Welcome
	socket *ear
	frames *queuewire.Reader
	raw    io.Closer // closing TLS itself could block
}

// Dial connects to address, where it expects the named node, or any if that is empty.
// It calls push for each pushed frame, in order; that must not block, and its error
// ends the connection. The context bounds only the handshake.
func (d *Dialer) Dial(ctx context.Context, address, node string, push func(*Conn, queuewire.Frame) error) (*Conn, *fault.Error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	g, err := d.greet(ctx, address, node)
	if err != nil {
		return nil, unreachable(address, err)
	}
	login, failure := d.Login(ctx)
	if failure != nil {
		_ = g.raw.Close()
		return nil, unreachable(address, failure)
	}
	c := &Conn{
		dialer: d, login: login,
		Node: g.Node, Address: address, socket: g.socket, push: push, maxFrame: queuewire.MaxFrame(g.MaxMessageSize),
		waiters: map[uint64]waiter{}, listed: crew.NewBell(), queued: crew.NewBell(),
	}
	c.ctx, c.cancel = context.WithCancelCause(d.Crew.Context())
	c.see(g.Nodes)
	if !d.Crew.Go(func() { d.serve(c, g) }) {
		_ = g.raw.Close()
		return nil, unreachable(address, context.Cause(c.ctx))
	}
	if err := d.logIn(ctx, c, g.AuthRequired); err != nil {
		c.Close()
		return nil, unreachable(address, err)
	}
	return c, nil
}

// greet opens a socket and exchanges HELLO.
func (d *Dialer) greet(ctx context.Context, address, node string) (*greeting, error) {
	raw, err := d.Socket(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	g := &greeting{socket: &ear{Conn: d.secure(raw, address)}, raw: raw}
	g.frames = queuewire.NewReader(g.socket, maxInboundFrame)
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	err = g.hello(d.Name)
	if !keep() {
		err = ctx.Err()
	}
	// An address that was advertised on another network may lead to a stranger, who must not get the password.
	if err == nil && node != "" && g.Node != node {
		err = fmt.Errorf("node %q answers there, not %q", g.Node, node)
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return g, nil
}

func (d *Dialer) secure(raw net.Conn, address string) net.Conn {
	if d.TLS == nil {
		return raw
	}
	config := d.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	return tls.Client(raw, config)
}

func (g *greeting) hello(name string) error {
	request := NewRequest(queuewire.TypeHello, &queuewire.Hello{Version: queuewire.Version, Client: name}, 0)
	if _, err := g.socket.Write(request.Frame); err != nil {
		return err
	}
	f, err := nextFrame(g.frames)
	if errors.Is(err, io.EOF) {
		return errors.New("it hung up: it may be full or stopping, need melons://, or not be Flotilla's queue listener")
	} else if err != nil {
		return err
	}
	if reply := replyOf(f); reply.Err != nil {
		return reply.Err
	}
	if f.Decode(&g.Welcome) != nil || g.Node == "" {
		return errGarbled
	}
	return nil
}

// unreachable tells a failure that another try may get past from one that needs a person.
func unreachable(address string, err error) *fault.Error {
	const format = "connect to %s: %w"
	if e, ok := errors.AsType[*fault.Error](err); ok {
		if errors.Is(e, fault.ErrRefused) {
			return fault.Refused(e.Code, "connect to %s: %s", address, e.Message)
		}
		failure := fault.Unavailable("connect to %s: %s", address, e.Message)
		if e.Code == string(proto.CodeThrottled) {
			failure.Code = e.Code
		}
		return failure
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted || plain || op != nil && op.Op == "remote error": // the last is a TLS alert
		return fault.Refused(codeTLS, format, address, err)
	case errors.Is(err, errGarbled):
		return fault.Refused(codeProtocol, format, address, err)
	}
	return fault.Unavailable(format, address, err)
}

// serve runs a connection until it ends.
func (d *Dialer) serve(c *Conn, g *greeting) {
	var parts sync.WaitGroup
	parts.Go(func() { c.cancel(c.read(g.frames)) })
	parts.Go(func() { c.cancel(c.write()) })
	c.cancel(d.watch(c, time.Duration(g.IdleTimeoutMs)*time.Millisecond))
	_ = g.raw.Close()
	parts.Wait()
	c.abandon()
	if cause := context.Cause(c.ctx); !errors.Is(cause, errHungUp) && d.Crew.Context().Err() == nil {
		d.Logger.Warn("lost a connection", "node", c.Node, "address", c.Address, "error", cause)
	}
}
