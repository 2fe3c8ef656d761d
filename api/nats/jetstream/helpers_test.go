package jetstream

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fake is both ends of a session: an engine that does as the test says, and a
// client that records what it is sent.
type fake struct {
	Tenant
	t       *testing.T
	session *Session
	sent    chan sent
	cutOff  atomic.Bool
	held    atomic.Int64

	// Set before a request.
	streams []*proto.Assignment // the first captures "a"
	err     error               // of every call
	receipt proto.Receipt
	gate    chan struct{} // if set, holds up DeleteStream and congests the client

	limits    proto.TenantLimits
	forbidden proto.Action

	archive string // what a backup sends, and a restore got

	// Read after its answer.
	published []proto.Publish
	acks      []proto.Ack
	pull      proto.Pull
	sink      proto.PullSink
}

type sent struct{ shown, reply, header, body string }

func ampleRoom() int { return pullWindow }

func newFake(t *testing.T) *fake {
	f := &fake{t: t, sent: make(chan sent, 2*sessionRequests)}
	f.streams = []*proto.Assignment{{Config: proto.StreamConfig{Name: "S", Subjects: []string{"a"}, Replicas: 1, AllowDirect: true}}}
	ctx, cancel := context.WithCancel(context.Background())
	f.session = NewService(ClusterName).NewAccount(share.Everyone, ampleRoom).NewSession(ctx, f, f)
	t.Cleanup(func() {
		f.session.Close(false)
		cancel()
		f.session.Wait()
	})
	return f
}

// block makes the gate, and returns what opens it.
func (f *fake) block() (open func()) {
	f.gate = make(chan struct{})
	open = sync.OnceFunc(func() { close(f.gate) })
	f.t.Cleanup(open)
	return open
}

func (f *fake) handle(subject, header, body string) (served bool) {
	m := &proto.CoreMessage{Subject: subject, Reply: "inbox", Body: []byte(body)}
	if header != "" {
		m.Header = []byte("NATS/1.0\r\n" + header + "\r\n\r\n")
	}
	return f.session.Handle(m, f.Route(subject))
}

func (f *fake) next() sent {
	f.t.Helper()
	select {
	case m := <-f.sent:
		return m
	case <-time.After(time.Minute):
		f.t.Fatal("gave up waiting for an answer")
		return sent{}
	}
}

func (f *fake) ask(subject, header, body string) sent {
	f.t.Helper()
	f.handle(subject, header, body)
	return f.next()
}

func decodeAs[T any](t *testing.T, body string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(body), &v); err != nil {
		t.Fatalf("%q: %v", body, err)
	}
	return v
}

// errorIn returns the error of an answer, or the zero error.
func errorIn(t *testing.T, answer sent) apiError {
	t.Helper()
	return decodeAs[struct{ Error apiError }](t, answer.body).Error
}

func (f *fake) Congested() <-chan struct{} {
	select {
	case <-f.gate:
		return nil
	default:
		return f.gate
	}
}

func (f *fake) NoResponders(_, _, why string)   { f.sent <- sent{header: "no responders: " + why} }
func (f *fake) Subscribes(string) bool          { return false }
func (f *fake) TakesHeaders() bool              { return true }
func (f *fake) Hold(bytes int)                  { f.held.Add(int64(bytes)) }
func (f *fake) HoldPulled(bytes int)            { f.Hold(bytes) }
func (f *fake) Describe() advisory.Client       { return advisory.Client{} }
func (f *fake) CutOff()                         { f.cutOff.Store(true) }
func (f *fake) HasInterest(subject string) bool { return strings.HasPrefix(subject, "inbox") }

func (f *fake) Forbid(subject string)        { f.sent <- sent{header: "forbidden: " + subject} }
func (f *fake) Limits() proto.TenantLimits   { return f.limits }
func (f *fake) May(action proto.Action) bool { return action != f.forbidden }

func (f *fake) Allow(action proto.Action) error {
	if f.May(action) {
		return nil
	}
	return proto.Errorf(proto.CodeForbidden, "no")
}

func (f *fake) Broadcast(m *proto.CoreMessage) bool {
	f.sent <- sent{m.Shown, m.Reply, string(m.Header), string(m.Body)}
	return true
}

func (f *fake) Route(subject string) *proto.Assignment {
	if subject != "a" {
		return nil
	}
	return f.streams[0]
}

func (f *fake) Stream(name string) *proto.Assignment {
	for _, a := range f.streams {
		if a.Config.Name == name {
			return a
		}
	}
	return nil
}

func (f *fake) Streams(context.Context) ([]*proto.Assignment, error) { return f.streams, f.err }

// StreamInfos finds every stream unavailable.
func (f *fake) StreamInfos(_ context.Context, streams []*proto.Assignment) []*proto.StreamInfo {
	return make([]*proto.StreamInfo, len(streams))
}

func (f *fake) CreateStream(_ context.Context, config proto.StreamConfig) (*proto.StreamInfo, error) {
	return &proto.StreamInfo{Config: config}, f.err
}

func (f *fake) DeleteStream(context.Context, string) error {
	if f.gate != nil {
		<-f.gate
	}
	return f.err
}

func (f *fake) PutConsumer(_ context.Context, _ string, put proto.PutConsumer) (*proto.ConsumerInfo, error) {
	return &proto.ConsumerInfo{Config: put.Config}, f.err
}

func (f *fake) GetMessage(_ context.Context, _ string, lookup proto.Lookup) (*proto.Stored, error) {
	message := proto.Message{Subject: lookup.LastOf + lookup.NextOf, Header: []byte("NATS/1.0\r\nK: v\r\n\r\n"), Body: []byte("x")}
	return &proto.Stored{Seq: lookup.Seq, Time: 1, Message: message}, f.err
}

func (f *fake) Prepare(stream *proto.Assignment, p *proto.Publish) error {
	return jsrules.ReadHeader(p, &stream.Config, time.Now())
}

func (f *fake) Publish(_ context.Context, _ *proto.Assignment, p *proto.Publish, done func(proto.Receipt)) {
	f.published = append(f.published, *p)
	if done != nil {
		done(f.receipt)
	}
}

func (f *fake) Ack(_ context.Context, _ string, ack proto.Ack, done func(error)) {
	f.acks = append(f.acks, ack)
	if done != nil {
		done(f.err)
	}
}

func (f *fake) Pull(_ string, pull proto.Pull, sink proto.PullSink) func() {
	f.pull, f.sink = pull, sink
	return func() {}
}
