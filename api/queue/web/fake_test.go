package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// engine is a Node, and all that a session reaches, that answers as it is set to, and notes what would change.
type engine struct {
	queues   []proto.QueueInfo
	cluster  proto.ClusterInfo
	receipt  proto.QueueReceipt
	delivery *proto.QueueDelivery
	full     bool         // Send waits for room
	outage   error        // of all that needs other nodes
	logins   atomic.Int64 // that are open

	mu      sync.Mutex
	changes []string
}

func newEngine() *engine {
	return &engine{queues: []proto.QueueInfo{
		{Spec: proto.QueueSpec{Name: "jobs", QueueConfig: proto.QueueConfig{Durable: true}}, State: &proto.QueueState{Messages: 3, Groups: []proto.GroupState{
			{Pending: 2, InFlight: 1, Idle: time.Second}, {Name: "a/b:c", Exhausted: 1},
		}}},
		{Spec: proto.QueueSpec{Name: "log", QueueConfig: proto.QueueConfig{Partitions: 1}}, State: &proto.QueueState{Idle: time.Hour}},
		{Spec: proto.QueueSpec{Name: "mute"}},
	}}
}

func (e *engine) note(format string, args ...any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.changes = append(e.changes, fmt.Sprintf(format, args...))
	return e.outage
}

func (e *engine) DeclareQueue(_ context.Context, s proto.QueueSpec) (proto.QueueSpec, error) {
	return s, e.note("declare %s %t %t %q %v", s.Name, s.Durable, s.ExactlyOnce, s.DeadLetter, s.DefaultTTL)
}

func (e *engine) FindQueue(_ context.Context, name string) (proto.QueueSpec, error) {
	for _, q := range e.queues {
		if q.Spec.Name == name {
			return q.Spec, nil
		}
	}
	return proto.QueueSpec{}, proto.QueueNotFound(name)
}

func (e *engine) DeleteQueue(_ context.Context, name, group string) error {
	return e.note("delete %s %q", name, group)
}

func (e *engine) PurgeQueue(_ context.Context, name, group string) (uint64, error) {
	return 0, e.note("purge %s %q", name, group)
}

func (e *engine) Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt)) {
	if e.full {
		<-ctx.Done()
		done(proto.QueueReceipt{Err: proto.Errorf(proto.CodeThrottled, "full")})
		return
	}
	receipt := e.receipt
	receipt.Err = proto.AsError(e.note("send %s %q %v", m.Queue, m.Body, m.TTL))
	done(receipt)
}

func (e *engine) Receive(ctx context.Context, queue, group string, wait time.Duration) (*proto.QueueDelivery, error) {
	if err := e.note("receive %s %q", queue, group); err != nil || e.delivery != nil {
		return e.delivery, err
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return nil, nil
}

func (e *engine) CollectQueues(context.Context) (int, error)            { return 4, e.note("collect") }
func (e *engine) QueueInfos(context.Context) ([]proto.QueueInfo, error) { return e.queues, e.outage }
func (e *engine) Holdings() (map[string][]*proto.Assignment, error)     { return nil, nil }
func (e *engine) Unroutable() uint64                                    { return 0 }
func (e *engine) Close()                                                { e.logins.Add(-1) }
func (e *engine) QueueLeader(string) string                             { return "a" }
func (e *engine) Cluster() proto.ClusterInfo                            { return e.cluster }
func (e *engine) Ready() error                                          { return e.outage }
func (e *engine) GCTally() proto.GCTally                                { return proto.GCTally{Runs: 7, Removed: 5} }

func (e *engine) QueuePolicy() proto.QueuePolicy {
	return proto.QueuePolicy{GC: true, GCInterval: time.Minute, GCIdle: 5 * time.Minute}
}

func (e *engine) Self() proto.NodeInfo {
	return proto.NodeInfo{Name: "a", Addresses: proto.Addresses{HTTP: "a.internal:9090", Queue: "a.internal:5672"}}
}

func (e *engine) QueuesOf(context.Context, string) ([]proto.QueueInfo, error) {
	return e.queues, e.outage
}

func (e *engine) ExchangesOf(string) ([]*proto.Exchange, error) {
	return nil, e.outage
}

// session is of the tenant that the user name gives, and has the role that the key names.
type session struct {
	*engine
	who proto.Identity
}

func (e *engine) login(_ context.Context, login proto.Login) (Session, error) {
	tenant := cmp.Or(login.User, proto.DefaultTenant)
	who := proto.Identity{Tenant: tenant, AccountID: tenant, Rights: proto.Rights{Role: proto.Role(cmp.Or(login.Token, "admin"))}}
	if who.Rights.Validate() != nil {
		return nil, proto.Errorf(proto.CodeUnauthenticated, "the credentials are wrong")
	}
	e.logins.Add(1)
	return session{e, who}, nil
}

func (s session) Identity() proto.Identity   { return s.who }
func (s session) May(a proto.Action) bool    { return s.Allow(a) == nil }
func (s session) Allow(a proto.Action) error { return rules.Check(&s.who.Rights, a, false).Err() }

func (e *engine) handler(config Config) *Handler {
	config.Login, config.Node, config.Metrics = e.login, e, metrics.New(func(string) bool { return true })
	config.ReadMetrics = config.Metrics.Read
	return NewHandler(config)
}

// newRequest reads "METHOD path body". Headers come as names and values.
func newRequest(line string, headers ...string) *http.Request {
	parts := append(strings.SplitN(line, " ", 3), "")
	r := httptest.NewRequest(parts[0], parts[1], io.NopCloser(strings.NewReader(parts[2])))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func serve(h *Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// want checks a reply's status, and looks for part in its body.
func want(t *testing.T, w *httptest.ResponseRecorder, status int, part string) {
	t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), part) {
		t.Errorf("got %d %.300s, want %d with %s", w.Code, w.Body, status, part)
	}
}
