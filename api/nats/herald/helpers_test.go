package herald

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// rig is a Herald that leads stream S, over an engine and clients that do as the
// test says. It needs a synctest bubble, which also finds any goroutine left over.
type rig struct {
	Tenant
	t       *testing.T
	herald  *Herald
	lead    *proto.Lead
	endTerm context.CancelFunc

	capturer  atomic.Pointer[proto.Assignment]
	congested atomic.Bool
	consumed  atomic.Int64 // parcels
	lastSeq   uint64

	mu          sync.Mutex
	subscribers map[string]bool // by subject
	lookouts    map[string]func()
	answerers   map[string]func(*proto.CoreMessage) bool
	mapChanged  chan struct{}
	pulls       []*fakePull
	sent        []proto.CoreMessage
}

type fakePull struct {
	proto.PullSink
	request   proto.Pull
	cancelled atomic.Bool
}

const maxHeldBytes = 4 * pullWindow

func withRig(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{
			t: t, subscribers: map[string]bool{}, lookouts: map[string]func(){},
			answerers: map[string]func(*proto.CoreMessage) bool{}, mapChanged: make(chan struct{}),
		}
		r.herald = New(Config{Tenant: func(string) Tenant { return r }, MaxHeldBytes: maxHeldBytes, MapChanged: func() <-chan struct{} {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.mapChanged
		}})
		defer r.herald.Close()
		r.lead = &proto.Lead{Name: "S"}
		r.lead.Context, r.endTerm = context.WithCancel(context.Background())
		r.tell(proto.Event{Kind: proto.LeadBegan, Config: &proto.StreamConfig{Name: "S"}})
		test(r)
	})
}

func (r *rig) tell(e proto.Event) {
	r.herald.Watch(r.lead, &e)
	synctest.Wait()
}

// push creates the consumer c, with a subscriber on "to".
func (r *rig) push(config proto.ConsumerConfig) *fakePull {
	config.Name, config.DeliverTo = "c", "to"
	r.subscribe("to", true)
	r.tell(proto.Event{Kind: proto.ConsumerCreated, Consumer: &config})
	return r.wantPulls(1)[0]
}

func (r *rig) subscribe(subject string, subscribed bool) {
	r.mu.Lock()
	r.subscribers[subject] = subscribed
	changed := r.lookouts[subject]
	r.mu.Unlock()
	if changed != nil {
		changed()
	}
	synctest.Wait()
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) wantPulls(count int) []*fakePull {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pulls = slices.DeleteFunc(r.pulls, func(p *fakePull) bool { return p.cancelled.Load() })
	if len(r.pulls) != count {
		r.t.Fatalf("%d pulls are open, want %d", len(r.pulls), count)
	}
	return slices.Clone(r.pulls)
}

// deliver hands over one parcel of messages with those sizes.
func (r *rig) deliver(p *fakePull, sizes ...int) {
	parcel := new(proto.Parcel)
	for _, size := range sizes {
		r.lastSeq++
		parcel.Deliveries = append(parcel.Deliveries, proto.Delivery{
			Seq: r.lastSeq + 100, ConsumerSeq: r.lastSeq, Count: 1, Message: proto.Message{Subject: "a", Body: make([]byte, size)},
		})
	}
	p.Deliver(parcel, func() { r.consumed.Add(1) })
	synctest.Wait()
}

// wantSent takes what has been sent, and checks its outline: m for a delivery, F
// for a request for flow control, and H for a heartbeat.
func (r *rig) wantSent(outline string, consumed int64) []proto.CoreMessage {
	r.t.Helper()
	sent, got := r.takeSent(), ""
	for _, m := range sent {
		switch {
		case m.Shown != "":
			got += "m"
		case m.Reply != "":
			got += "F"
		case strings.Contains(string(m.Header), "Heartbeat"):
			got += "H"
		}
	}
	if got, want := fmt.Sprint(got, " ", r.consumed.Load()), fmt.Sprint(outline, " ", consumed); got != want {
		r.t.Fatalf("the messages sent and the parcels consumed are %q, want %q", got, want)
	}
	return sent
}

func (r *rig) takeSent() (sent []proto.CoreMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sent, r.sent = r.sent, nil
	return sent
}

func (r *rig) answer(subject string) {
	r.mu.Lock()
	deliver := r.answerers[subject]
	r.mu.Unlock()
	deliver(nil)
	synctest.Wait()
}

func (r *rig) Stream(string) *proto.Assignment { return nil }
func (r *rig) Route(string) *proto.Assignment  { return r.capturer.Load() }
func (r *rig) HasInterest(subject string) bool { return r.HasSubscriber(subject, "") }
func (r *rig) Emit(m *proto.CoreMessage)       { r.BroadcastPatiently(context.Background(), m) }

func (r *rig) Republish(_ string, m *proto.CoreMessage) { r.Emit(m) }

func (r *rig) Capture(context.Context, string, *proto.Assignment, *proto.CoreMessage) {}

// capture has a stream list the subject "to".
func (r *rig) capture() {
	r.capturer.Store(new(proto.Assignment))
}

func (r *rig) HasSubscriber(subject, queue string) bool {
	return r.HasClient(subject, queue) || r.capturer.Load() != nil
}

func (r *rig) HasClient(subject, _ string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.subscribers[subject]
}

func register[T any](r *rig, in map[string]T, key string, value T) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in[key] = value
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(in, key)
	}
}

func (r *rig) WatchSubscribers(subject, _ string, changed func()) func() {
	return register(r, r.lookouts, subject, changed)
}

func (r *rig) Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) bool) func() {
	return register(r, r.answerers, s.Pattern, deliver)
}

func (r *rig) Pull(_ string, request proto.Pull, sink proto.PullSink) func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &fakePull{PullSink: sink, request: request}
	r.pulls = append(r.pulls, p)
	return func() { p.cancelled.Store(true) }
}

func (r *rig) BroadcastPatiently(_ context.Context, m *proto.CoreMessage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, *m)
	return true
}

func (r *rig) AwaitRoom(ctx context.Context, _, _ string) bool {
	if !r.congested.Load() {
		return true
	}
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return false
}
