package queue

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
	"github.com/flotillamq/flotilla/tests/melon"
)

type fields = melon.Fields

// rig is a Server on pipes, in a synctest bubble, before an engine whose queues do what
// their names say: "full" has no room, and "slow" answers once the gate is open.
type rig struct {
	delivering sync.Mutex

	Session // nil, for what these tests do not reach
	t       *testing.T
	server  *Server
	stop    context.CancelFunc
	served  chan struct{}

	sockets chan net.Conn
	closed  chan struct{}
	gate    chan struct{}

	mu        sync.Mutex
	calls     []string
	sinks     []proto.QueueSink
	throttles int   // how many more publishes are throttled
	verdict   error // the answer to the next
	delivered uint64
	guests    bool
	sessions  []*session
	tentative int           // logins
	quota     int           // of each tenant's connections
	debt      time.Duration // for which the next publish or subscription is refused
	loginTime time.Duration
}

// session is one login to the rig. A user's name is that of its tenant.
type session struct {
	*rig
	who     proto.Identity
	counted bool
	valid   context.Context
	revoke  context.CancelCauseFunc
}

func (r *rig) login(_ context.Context, login proto.Login) (Session, error) {
	time.Sleep(r.loginTime)
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &session{rig: r, who: proto.Identity{Tenant: login.User, Kind: proto.KindPassword}, counted: login.Lasting}
	if login.Tentative {
		r.tentative++
	}
	switch {
	case login.User == "busy":
		return nil, proto.Errorf(proto.CodeBusy, "try again")
	case login.Token == "secret":
		s.who = proto.Identity{Tenant: "holder", Kind: proto.KindToken}
	case login.User+login.Password+login.Token == "" && r.guests:
		s.who = proto.Identity{Tenant: "a"}
	case login.Password != "secret":
		return nil, proto.Errorf(proto.CodeUnauthenticated, "the credentials are wrong")
	}
	if s.counted && r.quota > 0 && r.connectionsOf(s.who.Tenant) >= r.quota {
		return nil, proto.OverQuota("connections", uint64(r.quota))
	}
	s.who.AccountID = s.who.Tenant
	s.valid, s.revoke = context.WithCancelCause(context.Background())
	r.sessions = append(r.sessions, s)
	return s, nil
}

func (r *rig) connectionsOf(tenant string) (n int) {
	for _, s := range r.sessions {
		if s.counted && s.who.Tenant == tenant {
			n++
		}
	}
	return n
}

func (r *rig) TakesGuests(proto.Door) bool { return r.guests }

func (s *session) Identity() proto.Identity       { return s.who }
func (s *session) Unroutable() uint64             { return 0 }
func (s *session) Err() error                     { return context.Cause(s.valid) }
func (s *session) OnRevoked(f func()) func() bool { return context.AfterFunc(s.valid, f) }

func (s *session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions = slices.DeleteFunc(s.sessions, func(other *session) bool { return other == s })
}

// overRates pays off the debt, if there is one.
func (r *rig) overRates() (refusal *proto.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.debt > 0 {
		refusal, r.debt = &proto.Error{Code: proto.CodeRateLimited, Message: "too fast", RetryAfter: r.debt}, 0
	}
	return refusal
}

func runRig(t *testing.T, config Config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, sockets: make(chan net.Conn), closed: make(chan struct{}), gate: make(chan struct{}), served: make(chan struct{})}
		config.Listener, config.Login, config.Cluster = listener{r, sync.OnceFunc(func() { close(r.closed) })}, r.login, r
		config.Metrics, r.guests = metrics.New(func(string) bool { return true }), true
		r.server = NewServer(config)
		var ctx context.Context
		ctx, r.stop = context.WithCancel(context.Background())
		go func() {
			defer close(r.served)
			if err := r.server.Serve(ctx); err != nil {
				t.Error(err)
			}
		}()
		t.Cleanup(r.checkNothingIsLeft)
		test(t, r)
	})
}

func (r *rig) checkNothingIsLeft() {
	r.stop()
	<-r.served
	if left := r.server.backlog.bytes.Load(); left != 0 {
		r.t.Errorf("the backlog still has %d bytes", left)
	}
	if !r.intakeIsFree() || len(r.server.intake.shares)+len(r.sessions) > 0 {
		r.t.Errorf("some of the intake was not given back, or %d sessions are open", len(r.sessions))
	}
}

func (r *rig) intakeIsFree() bool {
	in := &r.server.intake
	size := int64(min(maxPoolBytes, r.server.config.MaxMemory/16))
	for room, bytes := range map[*semaphore.Weighted]int64{in.ahead.room: size, in.first.room: max(size, in.first.perTenant+int64(r.server.maxFrame+frameOverhead))} {
		if !room.TryAcquire(bytes) {
			return false
		}
		room.Release(bytes)
	}
	return true
}

func (r *rig) pipe() net.Conn {
	client, server := net.Pipe()
	r.sockets <- server
	r.t.Cleanup(func() { client.Close() })
	return client
}

func (r *rig) dial() *melon.Client { return melon.Over(r.t, r.pipe()) }

func (r *rig) wantConnections(want int) {
	r.t.Helper()
	if synctest.Wait(); len(r.server.connections()) != want {
		r.t.Fatalf("there are %d connections, want %d", len(r.server.connections()), want)
	}
}

func (r *rig) record(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, fmt.Sprintf(format, args...))
}

// takeCalls returns what the engine was asked since the last call.
func (r *rig) takeCalls() (calls []string) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	calls, r.calls = r.calls, nil
	return calls
}

func (r *rig) wantCalls(want ...string) {
	r.t.Helper()
	if got := r.takeCalls(); !slices.Equal(got, want) {
		r.t.Fatalf("the engine was asked %q, want %q", got, want)
	}
}

// deliver gives the latest subscription so many new messages.
func (r *rig) deliver(count, size int) {
	r.mu.Lock()
	sink, body := r.sinks[len(r.sinks)-1], bytes.Repeat([]byte("x"), size)
	deliveries := make([]proto.QueueDelivery, count)
	for i := range deliveries {
		r.delivered++
		deliveries[i] = proto.QueueDelivery{Body: body, Handle: proto.Handle{Seq: r.delivered, Delivery: r.delivered}}
	}
	r.mu.Unlock()
	r.delivering.Lock()
	defer r.delivering.Unlock()
	sink.Deliver(deliveries, func() {})
}

type listener struct {
	*rig
	close func()
}

func (l listener) Addr() net.Addr { return nil }
func (l listener) Close() error   { l.close(); return nil }

func (l listener) Accept() (net.Conn, error) {
	select {
	case socket := <-l.sockets:
		return socket, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (r *rig) Self() proto.NodeInfo {
	return proto.NodeInfo{Name: "self", Online: true, Addresses: proto.Addresses{Queue: "self:5672"}}
}

func (r *rig) Cluster() proto.ClusterInfo {
	return proto.ClusterInfo{Nodes: []proto.NodeInfo{r.Self(), {Name: "without a listener"}}}
}

func (r *rig) WatchNodes(ctx context.Context, _ func()) { <-ctx.Done() }
func (r *rig) QueueLeader(string) string                { return "self" }

func (r *rig) FindQueue(_ context.Context, name string) (proto.QueueSpec, error) {
	return proto.QueueSpec{Name: name}, nil
}

func (r *rig) Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt)) {
	if refusal := r.overRates(); refusal != nil {
		done(proto.QueueReceipt{Err: refusal})
		return
	}
	r.record("send %.10s", m.Body)
	r.mu.Lock()
	r.throttles--
	throttled := r.throttles >= 0
	r.mu.Unlock()
	answer := func() {
		select {
		case <-r.gate:
			done(proto.QueueReceipt{Routed: 1})
		case <-ctx.Done():
			done(proto.QueueReceipt{Err: proto.Errorf(proto.CodeOutcomeUnknown, "given up")})
		}
	}
	switch {
	case throttled:
		done(proto.QueueReceipt{Err: proto.Errorf(proto.CodeThrottled, "at capacity")})
	case m.Queue == "full":
		answer()
	case m.Queue == "slow":
		go answer()
	default:
		done(proto.QueueReceipt{Routed: 1})
	}
}

func (r *rig) Settle(_ context.Context, s proto.Settlement, done func(error)) {
	r.record("%s %d", map[proto.AckKind]string{proto.Acknowledge: "ack", proto.Return: "return"}[s.Kind], s.Handle.Seq)
	r.mu.Lock()
	err := r.verdict
	r.verdict = nil
	r.mu.Unlock()
	done(err)
}

// JoinQueue delivers before it returns, if the queue is "eager".
func (r *rig) JoinQueue(_ context.Context, queue, _ string, _ int, sink proto.QueueSink) (proto.QueueSubscription, error) {
	if refusal := r.overRates(); refusal != nil {
		return nil, refusal
	}
	r.mu.Lock()
	r.sinks = append(r.sinks, sink)
	r.mu.Unlock()
	if queue == "eager" {
		r.deliver(1, 1)
	}
	return r, nil
}

func (r *rig) SetPrefetch(int) {}

// Close waits for a delivery that is under way, as the engine's does.
func (r *rig) Close() {
	r.delivering.Lock()
	defer r.delivering.Unlock()
	r.record("close")
}

// flood writes publishes until the socket fails, and reads nothing.
func flood(socket net.Conn, queue string, size int) {
	frame := queuewire.Append(nil, queuewire.TypePublish, 1, &queuewire.Publish{Queue: queue, Body: make([]byte, size)})
	for {
		if _, err := socket.Write(frame); err != nil {
			return
		}
	}
}
