package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/subject"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fake is node n2 of a cluster whose one stream, ORDERS, is led by n1. It notes
// each call that would change something.
type fake struct {
	calls    []string
	failures map[string]error // by method

	closed   bool // it takes no guests
	origins  []string
	sessions atomic.Int64 // that are open
	revoked  chan struct{}
	pulses   atomic.Uint64

	nodes      []proto.NodeInfo
	assignment *proto.Assignment
	stale      bool // its map lacks the stream until it catches up
	group      proto.GroupInfo
	state      proto.StreamState
	messages   []proto.Stored
	consumers  []*proto.ConsumerInfo
	held       int // replicas on a node

	config    proto.StreamConfig // the last that it was given
	published proto.Publish
	receipt   proto.Receipt
	queue     proto.QueueInfo
	sent      proto.QueueMessage

	onPull    func(proto.Pull, proto.PullSink)
	cancelled chan struct{}
	onBackup  func(context.Context, io.Writer) error
	onRestore func(context.Context, io.Reader) error
}

func newFake() *fake {
	return &fake{
		failures: map[string]error{},
		revoked:  make(chan struct{}),
		nodes: []proto.NodeInfo{
			{ID: "a", Name: "n1", Online: true, Addresses: proto.Addresses{HTTP: "one.test:1", Admin: "one.test:2"}},
			{ID: "b", Name: "n2", Online: true, Addresses: proto.Addresses{HTTP: "two.test:1"}},
		},
		assignment: &proto.Assignment{Members: []proto.MemberID{"a.1", "b.1"}, Config: proto.StreamConfig{
			Name: "ORDERS", Subjects: []string{"orders.>"}, Retention: proto.RetainLimits, Replicas: 2, DuplicateWindow: 120e9,
		}},
		group: proto.GroupInfo{Leader: "n1", Replicas: []proto.ReplicaInfo{
			{Name: "n1", Leader: true, Online: true, Current: true}, {Name: "n2", Lag: 7},
		}},
		state: proto.StreamState{Messages: 2, Bytes: 90, FirstSeq: 4, LastSeq: 6, Consumers: 1},
		messages: []proto.Stored{
			{Seq: 4, Time: 1e9, Message: proto.Message{Subject: "orders.a", Header: []byte("NATS/1.0\r\nK: 1\r\nK: 2\r\n\r\n"), Body: []byte("hi")}},
			{Seq: 6, Time: 2e9, Message: proto.Message{Subject: "orders.b"}},
		},
		consumers: []*proto.ConsumerInfo{{Config: proto.ConsumerConfig{Name: "c", Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit}}},
		queue:     proto.QueueInfo{Spec: proto.QueueSpec{Name: "ORDERS"}, Leader: "n1", State: &proto.QueueState{}},
		receipt:   proto.Receipt{Seq: 7},
		onPull:    func(_ proto.Pull, sink proto.PullSink) { sink.End(proto.PullEnd{Reason: proto.EndDrained}) },
		cancelled: make(chan struct{}, maxPullAttempts),
		onBackup:  func(_ context.Context, w io.Writer) error { _, err := io.WriteString(w, "archive"); return err },
		onRestore: func(context.Context, io.Reader) error { return nil },
	}
}

func (f *fake) note(method string, args ...any) error {
	f.calls = append(f.calls, strings.TrimSpace(method+" "+fmt.Sprintln(args...)))
	return f.failures[method]
}

func (f *fake) Self() proto.NodeInfo { return f.nodes[1] }
func (f *fake) Cluster() proto.ClusterInfo {
	return proto.ClusterInfo{ID: "c", Leader: "n1", Nodes: f.nodes}
}
func (f *fake) Ready() error { return f.failures["Ready"] }

func (f *fake) Stats(context.Context) (*proto.ClusterStats, error) {
	return &proto.ClusterStats{Streams: 1, Nodes: []proto.NodeStatus{{}}}, nil
}

func (f *fake) Diagnose(context.Context) ([]proto.Finding, error) { return nil, f.failures["Diagnose"] }

func (f *fake) PlanPlacement(_ context.Context, config proto.StreamConfig) (*proto.PlacementPlan, error) {
	return &proto.PlacementPlan{Refusal: "no"}, f.note("PlanPlacement", config.Replicas, config.Tags)
}

func (f *fake) StepDownMeta(_ context.Context, to string) (string, error) {
	return "n2", f.note("StepDownMeta", to)
}

func (f *fake) RecoverCluster(_ context.Context, survivor string) error {
	return f.note("RecoverCluster", survivor)
}

func (f *fake) Upgrade(context.Context) (uint32, error) { return 2, f.note("Upgrade") }

func (f *fake) Rebalance(_ context.Context, dryRun bool) ([]proto.Move, error) {
	return nil, f.note("Rebalance", dryRun)
}

func (f *fake) node(method, name string) (*proto.NodeStatus, error) {
	return &proto.NodeStatus{NodeInfo: proto.NodeInfo{Name: name, Replicas: f.held}}, f.note(method, name)
}

func (f *fake) Node(_ context.Context, name string) (*proto.NodeStatus, error) {
	return f.node("Node", name)
}
func (f *fake) Drain(_ context.Context, name string) (*proto.NodeStatus, error) {
	return f.node("Drain", name)
}
func (f *fake) Undrain(_ context.Context, name string) (*proto.NodeStatus, error) {
	return f.node("Undrain", name)
}
func (f *fake) RemoveNode(_ context.Context, name string) error { return f.note("RemoveNode", name) }

func (f *fake) BackUpCluster(ctx context.Context, w io.Writer) error {
	_ = f.note("Backup")
	return f.onBackup(ctx, w)
}

func (f *fake) RestoreCluster(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error) {
	return &proto.Restored{}, cmp.Or(f.note("Restore", options), f.onRestore(ctx, r))
}

type fakeTenant struct{ *fake }

func (f fakeTenant) Backup(ctx context.Context, stream string, w io.Writer) error {
	_ = f.note("Backup", stream)
	return f.onBackup(ctx, w)
}

func (f fakeTenant) Restore(_ context.Context, _ io.Reader, options proto.RestoreOptions) (*proto.Restored, error) {
	return &proto.Restored{}, f.note("RestoreTenant", options)
}

func (f fakeTenant) Import(_ context.Context, step *proto.Import) (*proto.ImportState, error) {
	return &proto.ImportState{Stage: proto.CopyClosed, Replicas: 3, LastSeq: step.After}, f.note("Import", step.Step, step.Config.Name)
}

func (f fakeTenant) Stream(name string) *proto.Assignment {
	if f.stale || name != f.assignment.Config.Name {
		return nil
	}
	return f.assignment
}

func (f fakeTenant) Route(s string) *proto.Assignment {
	if f.stale || !subject.Match("orders.>", s) {
		return nil
	}
	return f.assignment
}

func (f fakeTenant) Streams(context.Context) ([]*proto.Assignment, error) {
	f.stale = false
	return []*proto.Assignment{f.assignment}, f.failures["Streams"]
}

func (f fakeTenant) StreamInfo(_ context.Context, name string, _ proto.InfoOptions) (*proto.StreamInfo, error) {
	if name != f.assignment.Config.Name {
		return nil, proto.StreamNotFound(name)
	}
	if err := f.failures["StreamInfo"]; err != nil {
		return nil, err
	}
	group := proto.GroupInfo{Leader: f.group.Leader, Replicas: slices.Clone(f.group.Replicas)}
	return &proto.StreamInfo{Config: f.assignment.Config, State: f.state, Group: group}, nil
}

func (f fakeTenant) StreamInfos(ctx context.Context, streams []*proto.Assignment) []*proto.StreamInfo {
	return convert(streams, func(a *proto.Assignment) *proto.StreamInfo {
		info, _ := f.StreamInfo(ctx, a.Config.Name, proto.InfoOptions{})
		return info
	})
}

func (f fakeTenant) CreateStream(_ context.Context, config proto.StreamConfig) (*proto.StreamInfo, error) {
	f.config = config
	return &proto.StreamInfo{Config: config, Group: f.group}, f.note("CreateStream", config.Name)
}

func (f fakeTenant) UpdateStream(_ context.Context, config proto.StreamConfig) (*proto.StreamInfo, error) {
	f.config = config
	return &proto.StreamInfo{Config: config, Group: f.group}, f.note("UpdateStream", config.Name)
}

func (f fakeTenant) DeleteStream(_ context.Context, name string) error {
	return f.note("DeleteStream", name)
}

func (f fakeTenant) Verify(_ context.Context, stream string) (*proto.Verification, error) {
	return &proto.Verification{Index: 9, Replicas: []proto.ReplicaHash{{Node: "n1", Hash: "ab"}}}, f.note("Verify", stream)
}

func (f fakeTenant) StepDown(_ context.Context, stream, to string) (string, error) {
	return cmp.Or(to, "n1"), f.note("StepDown", stream, to)
}

func (f fakeTenant) Move(_ context.Context, stream string, nodes []string) error {
	return f.note("Move", stream, nodes)
}

func (f fakeTenant) ReplacePeer(_ context.Context, stream, node, with string) error {
	return f.note("ReplacePeer", stream, node, with)
}

func (f fakeTenant) Recover(_ context.Context, stream, survivor string, force bool) (*proto.StreamInfo, error) {
	info := &proto.StreamInfo{Config: f.assignment.Config, State: proto.StreamState{LastSeq: 6}, Group: f.group}
	return info, f.note("Recover", stream, survivor, force)
}

func (f fakeTenant) AwaitSettled(context.Context, string) error { return f.note("AwaitSettled") }

func (f fakeTenant) Prepare(stream *proto.Assignment, p *proto.Publish) error {
	return jsrules.ReadHeader(p, &stream.Config, time.Now())
}

func (f fakeTenant) Publish(_ context.Context, _ *proto.Assignment, p *proto.Publish, done func(proto.Receipt)) {
	f.published = *p
	_ = f.note("Publish", p.Subject)
	go done(f.receipt)
}

func (f fakeTenant) Post(_ context.Context, m *proto.CoreMessage, captured bool) (bool, error) {
	return m.Subject == "heard", f.note("Post", m.Subject, string(m.Body), captured)
}

func (f fakeTenant) GetMessage(_ context.Context, _ string, l proto.Lookup) (*proto.Stored, error) {
	for _, m := range f.messages {
		if m.Seq == l.Seq {
			return &m, nil
		}
	}
	return nil, proto.Errorf(proto.CodeMessageNotFound, "no message")
}

func (f fakeTenant) Scan(_ context.Context, _ string, s proto.Scan) (*proto.Run, error) {
	run, size := new(proto.Run), 0
	for _, m := range f.messages {
		if m.Seq >= s.From && s.Filter.Match(m.Message.Subject) && len(run.Messages) < s.Limit && size < s.MaxBytes {
			run.Messages, size = append(run.Messages, m), size+m.Message.Size()
		}
	}
	return run, nil
}

func (f fakeTenant) RemoveMessage(_ context.Context, _ string, r proto.Remove) error {
	return f.note("RemoveMessage", r)
}
func (f fakeTenant) Purge(_ context.Context, _ string, p proto.Purge) (uint64, error) {
	return 3, f.note("Purge", p)
}

func (f fakeTenant) Consumers(_ context.Context, _ string, offset, limit int) ([]*proto.ConsumerInfo, int, error) {
	return f.consumers[offset:min(offset+limit, len(f.consumers))], len(f.consumers), nil
}

func (f fakeTenant) ConsumerInfo(_ context.Context, _, name string) (*proto.ConsumerInfo, error) {
	for _, info := range f.consumers {
		if info.Config.Name == name {
			return info, nil
		}
	}
	return nil, proto.ConsumerNotFound(name)
}

func (f fakeTenant) PutConsumer(_ context.Context, _ string, put proto.PutConsumer) (*proto.ConsumerInfo, error) {
	f.consumers = []*proto.ConsumerInfo{{Config: put.Config}}
	return f.consumers[0], f.note("PutConsumer", put.Config.Name)
}

func (f fakeTenant) PauseConsumer(_ context.Context, _, name string, until int64) (*proto.ConsumerInfo, error) {
	f.consumers[0].Config.PauseUntil = until
	return f.consumers[0], f.note("PauseConsumer", name)
}

func (f fakeTenant) Unpin(_ context.Context, _ string, unpin proto.Unpin) error {
	return f.note("Unpin", unpin)
}

func (f fakeTenant) DeleteConsumer(_ context.Context, _, name string) error {
	return f.note("DeleteConsumer", name)
}

func (f fakeTenant) Pull(_ string, pull proto.Pull, sink proto.PullSink) func() {
	_ = f.note("Pull", pull.Consumer, pull.Batch, pull.MaxBytes)
	f.onPull(pull, sink)
	return func() { f.cancelled <- struct{}{} }
}

func (f fakeTenant) Ack(_ context.Context, _ string, ack proto.Ack, done func(error)) {
	verdict := fmt.Sprintf("{%s %d %d %d %d %s}", ack.Consumer, ack.Seq, ack.Kind, ack.Delay, ack.ConsumerSeq, ack.Reason)
	done(cmp.Or(f.note("Ack", verdict), f.failures[fmt.Sprint("Ack ", ack.Seq)]))
}

func (f *fake) handler(routes Routes) http.Handler { return NewHandler(f.served(), routes) }

func (f *fake) served() Config {
	return Config{Node: f, Login: f.login, AllowedOrigins: f.origins}
}

// ask sends a request such as "GET /livez". Headers come in pairs.
func (f *fake) ask(request, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.handler(Probes|Operator).ServeHTTP(w, r)
	return w
}

// want checks a reply's status, and that its JSON holds each of the parts.
func want(t *testing.T, w *httptest.ResponseRecorder, status int, parts ...string) {
	t.Helper()
	missing := slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(w.Body.String(), part) })
	if w.Code != status || missing || w.Header().Get("Content-Type") != "application/json" {
		t.Errorf("got  %d %.900s\nwant %d %s", w.Code, w.Body, status, parts)
	}
}

func wantHeader(t *testing.T, w *httptest.ResponseRecorder, name, value string) {
	t.Helper()
	if got := w.Header().Get(name); got != value {
		t.Errorf("%s is %q, want %q", name, got, value)
	}
}

// wantCalls checks the calls since it last did.
func (f *fake) wantCalls(t *testing.T, calls ...string) {
	t.Helper()
	if !slices.Equal(f.calls, calls) {
		t.Errorf("calls are %q, want %q", f.calls, calls)
	}
	f.calls = nil
}

func refusal(code proto.Code) string { return fmt.Sprintf(`{"error":{"code":%q,"message":"`, code) }

var errNoLeader = proto.Errorf(proto.CodeUnavailable, "no leader")
