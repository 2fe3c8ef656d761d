package nats

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only turns a hang into a failure.
const patience = time.Minute

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for a %T", v)
	}
	return v
}

// fakeTenant routes core messages, and hands pulls, publishes and acks to the test.
type fakeTenant struct {
	Session
	posted     atomic.Int64
	pulls      chan *fakePull
	unanswered chan func() // what answers each publish to "stored", and each ack

	mu        sync.Mutex
	listeners subject.Tree[*listener]
}

type listener struct {
	proto.Subscription
	deliver func(*proto.CoreMessage) bool
}

type fakePull struct {
	proto.PullSink
	cancelled chan struct{}
}

func (f *fakeTenant) Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) bool) (func(), error) {
	if s.Pattern == denied {
		return nil, errForbidden
	}
	l := &listener{s, deliver}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners.Add(s.Pattern, l)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.listeners.Remove(s.Pattern, l)
	}, nil
}

func (f *fakeTenant) matches(target string) []*listener {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.listeners.AppendMatches(nil, target)
}

func (f *fakeTenant) Broadcast(m *proto.CoreMessage) (matched bool) {
	served := map[string]bool{} // queue groups
	for _, l := range f.matches(m.Subject) {
		if !served[l.Queue] && (l.SkipOrigin == 0 || l.SkipOrigin != m.Origin) && l.deliver(m) {
			matched, served[l.Queue] = true, l.Queue != ""
		}
	}
	return matched
}

func (f *fakeTenant) HasInterest(target string) bool { return len(f.matches(target)) > 0 }

func (f *fakeTenant) Route(target string) *proto.Assignment {
	if target != "stored" {
		return nil
	}
	return &proto.Assignment{Config: proto.StreamConfig{Name: "S"}}
}

func (f *fakeTenant) Prepare(stream *proto.Assignment, p *proto.Publish) error {
	return jsrules.ReadHeader(p, &stream.Config, time.Now())
}

func (f *fakeTenant) Publish(_ context.Context, _ *proto.Assignment, _ *proto.Publish, done func(proto.Receipt)) {
	f.unanswered <- func() { done(proto.Receipt{Seq: 1}) }
}

func (f *fakeTenant) Ack(_ context.Context, _ string, _ proto.Ack, done func(error)) {
	f.unanswered <- func() { done(nil) }
}

func (f *fakeTenant) Pull(_ string, _ proto.Pull, sink proto.PullSink) func() {
	p := &fakePull{sink, make(chan struct{})}
	f.pulls <- p
	return func() { close(p.cancelled) }
}

type fakeCluster struct {
	closed  bool
	mu      sync.Mutex
	nodes   []proto.NodeInfo
	changes chan chan struct{}
}

func (f *fakeCluster) Self() proto.NodeInfo { return proto.NodeInfo{ID: "id", Name: "n1"} }

func (f *fakeCluster) TakesGuests(proto.Door) bool { return !f.closed }

func (f *fakeCluster) Cluster() proto.ClusterInfo {
	f.mu.Lock()
	defer f.mu.Unlock()
	return proto.ClusterInfo{Nodes: f.nodes}
}

func (f *fakeCluster) WatchNodes(ctx context.Context, changed func()) {
	for {
		select {
		case handled := <-f.changes:
			changed()
			close(handled)
		case <-ctx.Done():
			return
		}
	}
}

// setNodes returns once the server has dealt with the change.
func (f *fakeCluster) setNodes(nodes ...proto.NodeInfo) {
	f.mu.Lock()
	f.nodes = nodes
	f.mu.Unlock()
	handled := make(chan struct{})
	f.changes <- handled
	<-handled
}

type fixture struct {
	t       *testing.T
	addr    string
	server  *Server
	cancel  func() // ends Serve's context
	tenant  *fakeTenant
	gate    *fakeGate
	cluster *fakeCluster
	stop    func() // returns after Serve
}

func serve(t *testing.T, config Config) *fixture {
	t.Helper()
	return serveNode(t, config, false)
}

func serveNode(t *testing.T, config Config, closed bool) *fixture {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{
		t:       t,
		addr:    listener.Addr().String(),
		tenant:  &fakeTenant{pulls: make(chan *fakePull, 1), unanswered: make(chan func(), 4)},
		cluster: &fakeCluster{closed: closed, changes: make(chan chan struct{})},
	}
	config.Listener, config.Cluster = listener, f.cluster
	f.gate = newGate(&config, f.tenant, closed)
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error)
	f.server, f.cancel = NewServer(config), cancel
	go func() { result <- f.server.Serve(ctx) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-result; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	t.Cleanup(f.stop)
	return f
}

func (f *fixture) library(options ...natsgo.Option) *natsgo.Conn {
	f.t.Helper()
	nc, err := natsgo.Connect("nats://"+f.addr, append(options, natsgo.NoReconnect(), natsgo.Timeout(patience))...)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(nc.Close)
	return nc
}

// rawClient speaks the protocol byte for byte.
type rawClient struct {
	t      *testing.T
	socket net.Conn
	in     *bufio.Reader
	info   natswire.Info
}

// dial connects and reads the greeting.
func (f *fixture) dial() *rawClient {
	f.t.Helper()
	socket, err := net.Dial("tcp", f.addr)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = socket.Close() })
	if err := socket.SetDeadline(time.Now().Add(patience)); err != nil {
		f.t.Fatal(err)
	}
	c := &rawClient{t: f.t, socket: socket, in: bufio.NewReader(socket)}
	c.readInfo()
	return c
}

// connect also shakes hands, as a terse client with the given further options.
func (f *fixture) connect(options string) *rawClient {
	f.t.Helper()
	c := f.dial()
	c.exchange(`CONNECT {"verbose":false`+options+"}\r\n", "")
	return c
}

const modern = `,"protocol":1,"headers":true,"no_responders":true,"pedantic":false`

func (c *rawClient) send(frames string) {
	c.t.Helper()
	if _, err := io.WriteString(c.socket, frames); err != nil {
		c.t.Fatal(err)
	}
}

func (c *rawClient) line() string {
	c.t.Helper()
	line, err := c.in.ReadString('\n')
	if err != nil {
		c.t.Fatalf("read a line: %v, after %q", err, line)
	}
	return line
}

func (c *rawClient) readInfo() {
	c.t.Helper()
	line := c.line()
	c.info = natswire.Info{}
	if err := json.Unmarshal([]byte(strings.TrimPrefix(line, "INFO ")), &c.info); err != nil {
		c.t.Fatalf("%q is no INFO: %v", line, err)
	}
}

// exchange sends frames and a PING, and checks all that comes before the PONG.
func (c *rawClient) exchange(frames, want string) {
	c.t.Helper()
	c.send(frames + natswire.Ping)
	var got strings.Builder
	for line := c.line(); line != natswire.Pong; line = c.line() {
		got.WriteString(line)
	}
	if got.String() != want {
		c.t.Fatalf("after %.200q:\n got %.500q\nwant %.500q", frames, &got, want)
	}
}

// expectLast checks all that comes before the server closes the connection.
func (c *rawClient) expectLast(want string) {
	c.t.Helper()
	got, err := io.ReadAll(c.in)
	if err != nil || string(got) != want {
		c.t.Fatalf("got %q and %v, want %q and the end", got, err, want)
	}
	_ = c.socket.Close()
}
