package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const (
	fakeMaxMessage = 1 << 10
	// patience is on the bubble's clock, which moves only when every goroutine waits.
	patience = 20 * time.Second
)

// fake is a cluster of the nodes a, b and c, over pipes. It answers handshakes and
// heartbeats by itself, and leaves every other request to the test.
type fake struct {
	t        *testing.T
	password string // if set, a login is needed
	tls      *tls.Config
	requests chan request

	mu    sync.Mutex
	nodes map[string]*fakeNode
	conns []*fakeConn
}

type fakeNode struct {
	name                  string
	down, frozen, offline bool
	dials, logins         int
	refusal               proto.Code // of every login, if set
}

type fakeConn struct {
	node   string
	login  queuewire.Auth
	socket net.Conn
	out    chan []byte
	mute   atomic.Bool // leaves heartbeats unanswered
	stall  atomic.Bool // stops reading for a second, after the next frame
	closed chan struct{}
}

type request struct {
	queuewire.Frame
	*fakeConn
}

// scenario runs a test in a bubble, which also fails it if a goroutine is left behind.
func scenario(t *testing.T, test func(t *testing.T, f *fake)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fake{t: t, requests: make(chan request, 1<<10), nodes: map[string]*fakeNode{}}
		for _, name := range []string{"a", "b", "c"} {
			f.nodes[name] = &fakeNode{name: name}
		}
		test(t, f)
	})
}

// connect returns a Client that knows only node a.
func (f *fake) connect(options Options) *Client {
	f.t.Helper()
	options.Dial = f.dial
	c, err := Connect(f.t.Context(), "melon://a", options)
	must(f.t, err)
	f.t.Cleanup(func() { _ = c.Close(f.t.Context()) })
	return c
}

func (f *fake) change(name string, change func(*fakeNode)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(f.nodes[name])
}

func (f *fake) node(name string) fakeNode {
	f.mu.Lock()
	defer f.mu.Unlock()
	return *f.nodes[name]
}

func (f *fake) connsTo(name string) []*fakeConn {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.conns), func(c *fakeConn) bool { return c.node != name })
}

func (f *fake) kill(names ...string) {
	for _, name := range names {
		f.change(name, func(n *fakeNode) { n.down = true })
		for _, c := range f.connsTo(name) {
			c.hangUp()
		}
	}
}

// announce has a node push the list of nodes, after edit has seen each entry.
func (f *fake) announce(name string, edit func(*queuewire.Node)) {
	nodes := f.list()
	for i := range nodes {
		edit(&nodes[i])
	}
	for _, c := range f.connsTo(name) {
		c.push(queuewire.TypeNodes, &queuewire.Nodes{Nodes: nodes})
	}
	synctest.Wait()
}

// leave has a node close its listener, and say that it is shutting down.
func (f *fake) leave(name string) {
	f.change(name, func(n *fakeNode) { n.down = true })
	f.announce(name, func(n *queuewire.Node) { n.Leaving = n.Name == name })
}

func (f *fake) list() (nodes []queuewire.Node) {
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, queuewire.Node{Name: name, Address: name + ":5672", Online: !f.node(name).offline})
	}
	return nodes
}

func (f *fake) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[host]
	if n.dials++; n.down {
		return nil, errors.New("connection refused")
	}
	near, far := net.Pipe()
	c := &fakeConn{node: host, socket: far, out: make(chan []byte, 1<<10), closed: make(chan struct{})}
	f.conns = append(f.conns, c)
	go f.serve(c)
	return near, nil
}

func (f *fake) serve(c *fakeConn) {
	defer close(c.closed)
	defer c.hangUp()
	socket := c.socket
	if f.tls != nil {
		socket = tls.Server(socket, f.tls)
	}
	go func() {
		for {
			select {
			case frame := <-c.out:
				_, _ = socket.Write(frame) // the reader finds out
			case <-c.closed:
				return
			}
		}
	}()
	frames := queuewire.NewReader(socket, queuewire.MaxFrame(fakeMaxMessage))
	for {
		data, err := frames.Next()
		if err != nil {
			return
		}
		frame, err := queuewire.Parse(bytes.Clone(data))
		if err != nil {
			f.t.Errorf("the client sent a bad frame: %v", err)
		}
		if !f.node(c.node).frozen {
			f.handle(request{frame, c})
		}
		if c.stall.Load() {
			time.Sleep(time.Second)
		}
	}
}

func (f *fake) handle(r request) {
	switch r.Type {
	case queuewire.TypeHello:
		welcome := &queuewire.Welcome{Version: 1, Node: f.node(r.node).name, MaxMessageSize: fakeMaxMessage, AuthRequired: f.password != ""}
		if !welcome.AuthRequired {
			welcome.Nodes = f.list()
		}
		r.reply(welcome)
	case queuewire.TypeAuth:
		f.change(r.node, func(n *fakeNode) { n.logins++ })
		r.login = payload[queuewire.Auth](f.t, r)
		if refusal := f.node(r.node).refusal; refusal != "" || f.password != "" && r.login.Password != f.password {
			r.refuse(cmp.Or(refusal, proto.CodeUnauthenticated))
			return
		}
		r.reply(nil)
		r.push(queuewire.TypeNodes, &queuewire.Nodes{Nodes: f.list()})
	case queuewire.TypeHeartbeat, queuewire.TypeSetPrefetch:
		if !r.mute.Load() {
			r.reply(nil)
		}
	default:
		f.requests <- r
	}
}

// expect returns the next request. It must be of that type, and at that node unless the name is empty.
func (f *fake) expect(t queuewire.Type, node string) request {
	f.t.Helper()
	select {
	case r := <-f.requests:
		if r.Type != t || node != "" && r.node != node {
			f.t.Fatalf("got %s %.200s at %s, want %s at %q", r.Type, r.Payload, r.node, t, node)
		}
		return r
	case <-time.After(patience):
		f.t.Fatalf("no %s came", t)
		return request{}
	}
}

// expectNothing lets d pass.
func (f *fake) expectNothing(d time.Duration) {
	f.t.Helper()
	select {
	case r := <-f.requests:
		f.t.Fatalf("got %s %.200s at %s, want nothing", r.Type, r.Payload, r.node)
	case <-time.After(d):
	}
}

func (c *fakeConn) push(t queuewire.Type, p queuewire.Payload) {
	c.out <- queuewire.Append(nil, t, 0, p)
}

func (c *fakeConn) hangUp() { _ = c.socket.Close() }

func (c *fakeConn) open() bool {
	synctest.Wait()
	select {
	case <-c.closed:
		return false
	default:
		return true
	}
}

func (r request) reply(p queuewire.Payload) {
	r.out <- queuewire.Append(nil, r.Type, r.CorrID, queuewire.Success(p))
}

func (r request) refuse(code proto.Code) { r.fail(code, queuewire.Error{}) }

func (r request) fail(code proto.Code, e queuewire.Error) {
	e.Code, e.Message = queuewire.Some(code), "because "+string(code)
	r.out <- queuewire.Append(nil, queuewire.TypeError, r.CorrID, &e)
}

func payload[T any, P interface {
	*T
	queuewire.Payload
}](t *testing.T, r request) (p T) {
	t.Helper()
	if err := r.Decode(P(&p)); err != nil {
		t.Errorf("%s: %v", r.Type, err)
	}
	return p
}

// later runs a call that waits for the test to answer it.
func later(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}

// failsAs checks that err has that outcome and no other.
func failsAs(t *testing.T, err, outcome error, code string) {
	t.Helper()
	for _, other := range []error{ErrRefused, ErrUnavailable, ErrOutcomeUnknown} {
		if errors.Is(err, other) != errors.Is(outcome, other) {
			t.Fatalf("got %v, which is not just %q", err, outcome)
		}
	}
	equal(t, "the code of "+err.Error(), ErrorCode(err), code)
}

func causedBy(t *testing.T, err, cause error) {
	t.Helper()
	if !errors.Is(err, cause) {
		t.Fatalf("got %v, want it caused by %v", err, cause)
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}
