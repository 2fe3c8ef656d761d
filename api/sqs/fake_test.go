package sqs

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

var acme = proto.Account{Tenant: "acme", ID: "111122223333", AccessKey: "ACMEKEY", Secret: "acme's secret"}

// fake is one tenant's engine. It records what it is asked, and delivers what was sent.
type fake struct {
	queues   map[string]*proto.Assignment
	sent     []proto.LeasedMessage
	asked    proto.LeaseRequest
	verdicts []proto.LeaseVerdict
	state    proto.QueueState
	// errs fail the next operations on messages, in order. Nil lets one pass.
	errs []*proto.Error
	// refusal is the gateway's, of all messages and verdicts.
	refusal error
	// leasing, if set, runs while a receive is with the engine.
	leasing func()
}

func (f *fake) next() (err *proto.Error) {
	if len(f.errs) > 0 {
		err, f.errs = f.errs[0], f.errs[1:]
	}
	return err
}

func (f *fake) put(spec proto.QueueSpec) {
	config, consumers := spec.Configs()
	f.queues[spec.Name] = &proto.Assignment{Config: config, Created: 7e9, Consumers: map[string]*proto.ConsumerAssignment{proto.QueueConsumer: {Config: consumers[0]}}}
}

func (f *fake) CreateLeased(_ context.Context, spec proto.QueueSpec, _ time.Duration) (*proto.Assignment, error) {
	if err := f.next(); err != nil {
		return nil, err
	}
	if f.queues[spec.Name] == nil {
		f.put(spec)
	}
	return f.queues[spec.Name], nil
}

func (f *fake) LeasedQueue(_ context.Context, name string) (*proto.Assignment, error) {
	if f.queues[name] == nil {
		return nil, proto.QueueNotFound(name)
	}
	return f.queues[name], nil
}

func (f *fake) CurrentLeasedQueue(ctx context.Context, name string) (*proto.Assignment, error) {
	return f.LeasedQueue(ctx, name)
}

func (f *fake) LeasedQueues(context.Context) (queues []*proto.Assignment, _ error) {
	for _, name := range slices.Sorted(maps.Keys(f.queues)) {
		queues = append(queues, f.queues[name])
	}
	return queues, nil
}

func (f *fake) ReviseLeased(ctx context.Context, name string, change func(*proto.QueueSpec) error) error {
	queue, err := f.LeasedQueue(ctx, name)
	if err != nil {
		return err
	}
	spec := queue.QueueSpec()
	spec.Lease = new(*spec.Lease)
	spec.Lease.Attributes, spec.Lease.Tags = maps.Clone(spec.Lease.Attributes), maps.Clone(spec.Lease.Tags)
	if err = change(&spec); err == nil {
		f.put(spec)
	}
	return err
}

func (f *fake) QueueInfo(context.Context, string) (*proto.QueueInfo, error) {
	return &proto.QueueInfo{State: &f.state}, nil
}

func (f *fake) DeleteQueue(_ context.Context, name, _ string) error {
	delete(f.queues, name)
	return nil
}

func (f *fake) Enqueue(_ context.Context, _ *proto.Assignment, messages []proto.LeasedMessage) (receipts []proto.LeasedReceipt, _ error) {
	for _, m := range messages {
		err := f.next()
		if err == nil {
			f.sent = append(f.sent, m)
		}
		receipts = append(receipts, proto.LeasedReceipt{ID: fmt.Sprint("m", len(f.sent)), Seq: uint64(len(f.sent)), Err: err})
	}
	return receipts, f.refusal
}

func (f *fake) Lease(ctx context.Context, _ *proto.Assignment, request proto.LeaseRequest) (deliveries []proto.LeasedDelivery, _ error) {
	if len(f.sent) == 0 && request.Wait > 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if f.asked = request; f.leasing != nil {
		f.leasing()
	}
	for i, m := range f.sent {
		deliveries = append(deliveries, proto.LeasedDelivery{ID: fmt.Sprint("m", i+1), Handle: "h", Header: m.Header, Body: m.Body, Group: m.Group, Count: 2, Sent: 3e6, FirstReceived: 4e6})
	}
	return deliveries, f.next().Err()
}

func (f *fake) SettleLeases(_ context.Context, _ *proto.Assignment, verdicts []proto.LeaseVerdict) (errs []error, _ error) {
	for _, verdict := range verdicts {
		f.verdicts, errs = append(f.verdicts, verdict), append(errs, f.next().Err())
	}
	return errs, f.refusal
}

func (f *fake) PurgeLeased(context.Context, *proto.Assignment, time.Duration) error {
	return f.next().Err()
}

func (f *fake) StartMove(_ context.Context, _ *proto.Assignment, to string, rate int) (*proto.MoveTask, error) {
	f.state.Moves = []proto.MoveTask{{ID: "t", To: to, Rate: rate, Status: proto.MoveRunning, Started: 5e6, Total: 9, Moved: 2}}
	return &f.state.Moves[0], f.next().Err()
}

func (f *fake) CancelMove(context.Context, *proto.Assignment, string) (*proto.MoveTask, error) {
	if len(f.state.Moves) == 0 {
		return nil, proto.Errorf(proto.CodeMoveNotFound, "no such task")
	}
	f.state.Moves[0].Status = proto.MoveCancelled
	return &f.state.Moves[0], nil
}

// fakeCluster has the default tenant and acme.
type fakeCluster struct {
	engines map[string]*fake
	guest   *proto.Rights // nil if there are none
	revoked bool          // acme's key
}

func (*fakeCluster) Self() proto.NodeInfo          { return proto.NodeInfo{} }
func (*fakeCluster) HasAccountID(id string) bool   { return id == acme.ID }
func (c *fakeCluster) TakesGuests(proto.Door) bool { return c.guest != nil }

func (c *fakeCluster) AccessKeyHolder(_ context.Context, key string) (string, error) {
	if key == acme.AccessKey && !c.revoked {
		return acme.Tenant, nil
	}
	return "", nil
}

func (c *fakeCluster) login(ctx context.Context, login proto.Login) (Session, error) {
	switch holder, _ := c.AccessKeyHolder(ctx, login.AccessKey); {
	case holder != "" && login.Signed(acme.Secret):
		return session{c.engines[holder], proto.Identity{Tenant: holder, AccountID: acme.ID, Kind: proto.KindAccessKey}}, nil
	case holder == "" && c.guest != nil:
		return session{c.engines[proto.DefaultTenant], proto.Identity{Tenant: proto.DefaultTenant, AccountID: proto.DefaultAccountID, Rights: *c.guest}}, nil
	}
	return nil, proto.Errorf(proto.CodeUnauthenticated, "the credentials are wrong")
}

type session struct {
	*fake
	who proto.Identity
}

func (s session) Identity() proto.Identity { return s.who }
func (s session) May(a proto.Action) bool  { return rules.Check(&s.who.Rights, a, false) == nil }
func (s session) Close()                   {}

// rig is an open door with the queues q and f.fifo in the default tenant, and none in acme.
type rig struct {
	*Handler
	*fake
	cluster *fakeCluster
	t       *testing.T
}

func newRig(t *testing.T, config Config) *rig {
	engine, other := &fake{queues: map[string]*proto.Assignment{}}, &fake{queues: map[string]*proto.Assignment{}}
	cluster := &fakeCluster{engines: map[string]*fake{proto.DefaultTenant: engine, acme.Tenant: other}, guest: &proto.Rights{Role: proto.RoleAdmin, Cluster: true}}
	config.Cluster, config.Login = cluster, cluster.login
	r := &rig{NewHandler(config), engine, cluster, t}
	r.ok("CreateQueue", `{"QueueName":"q"}`)
	r.ok("CreateQueue", `{"QueueName":"f.fifo","Attributes":{"FifoQueue":"True"}}`)
	return r
}

func jsonRequest(action, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "http://node:9324/", strings.NewReader(body))
	r.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	return r
}

func formRequest(path, form string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "http://node:9324"+path, strings.NewReader(form))
}

func (r *rig) do(request *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, request)
	return w
}

// outcome is a JSON reply's status, and its legacy code if it has one.
func outcome(w *httptest.ResponseRecorder) string {
	code, _, _ := strings.Cut(strings.TrimPrefix(w.Header().Get("x-amzn-query-error"), "AWS.SimpleQueueService."), ";")
	return strings.TrimSpace(fmt.Sprint(w.Code, " ", code))
}

func (r *rig) wantOutcome(request *http.Request, want string) string {
	r.t.Helper()
	w := r.do(request)
	if got := outcome(w); got != want {
		r.t.Errorf("%s: got %s, want %s: %.400s", request.Header.Get("X-Amz-Target"), got, want, w.Body)
	}
	return w.Body.String()
}

func (r *rig) ok(action, body string) string {
	r.t.Helper()
	return r.wantOutcome(jsonRequest(action, body), "200")
}

// wantJSON compares the whole reply.
func (r *rig) wantJSON(action, body, want string) {
	r.t.Helper()
	var a, b any
	got := r.ok(action, body)
	if json.Unmarshal([]byte(got), &a) != nil || json.Unmarshal([]byte(want), &b) != nil || !reflect.DeepEqual(a, b) {
		r.t.Errorf("%s:\n got %s\nwant %s", action, got, want)
	}
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %s\nin %s", part, got)
		}
	}
}
