// Package herald sends what NATS clients get without asking: the deliveries of push
// consumers, republished messages and advisories. It runs on every node, with or
// without a NATS listener, and speaks for the streams that are led there.
//
// Invariants:
//   - Watch never blocks a stream's leader.
//   - A push consumer has one pull open while it has a subscriber, and none otherwise.
//     It has a goroutine only while there is something to send.
//   - Deliveries leave in the engine's order, and only as fast as links and clients
//     take them. What the engine has handed over never waits for flow control, so a
//     heartbeat tells no more than was sent.
//   - Republished messages and advisories are sent at most once.
//
// It is not for import outside Flotilla, and may change in any release.
package herald

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// partingGrace lets the deliveries that a term committed leave after its end.
	partingGrace = 500 * time.Millisecond
	// surveyPause spaces out the searches for streams that have become subscribers,
	// which visit every push consumer.
	surveyPause = 100 * time.Millisecond
)

// Tenant is the engine, as one tenant sees it. Only the methods that take a context block.
type Tenant interface {
	advisory.Audience
	Stream(name string) *proto.Assignment
	StreamInfo(ctx context.Context, name string, options proto.InfoOptions) (*proto.StreamInfo, error)
	Pull(stream string, pull proto.Pull, sink proto.PullSink) (cancel func())
	Capture(ctx context.Context, from string, into *proto.Assignment, m *proto.CoreMessage)
	Republish(from string, m *proto.CoreMessage)

	Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func())
	HasClient(subject, queue string) bool
	HasSubscriber(subject, queue string) bool
	WatchSubscribers(subject, queue string, changed func()) (cancel func())
	BroadcastPatiently(ctx context.Context, m *proto.CoreMessage) (matched bool)
	AwaitRoom(ctx context.Context, subject, queue string) bool
}

// Config configures a Herald.
type Config struct {
	// Tenant returns the tenant of a stream that exists.
	Tenant func(name string) Tenant
	// MapChanged returns a channel that closes when streams may have come, changed or gone.
	MapChanged func() <-chan struct{}
	// MaxHeldBytes is how much may wait here for clients that read slowly. Beyond it, the messages
	// of the tenants that hold most move on to their nodes, which cut the slowest clients off.
	MaxHeldBytes int64
}

// Herald is one node's.
type Herald struct {
	config  Config
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	wake    chan struct{}
	held    holdings

	// mu is taken under the bus's lock, so it is never held while a Tenant is used.
	mu     sync.Mutex
	terms  map[*proto.Lead]*term
	stale  map[*feed]struct{} // may not be doing what they should
	closed bool
}

// term is what goes with leading one stream.
type term struct {
	*proto.Lead
	tenant Tenant
	feeds  map[string]*feed // by consumer; under Herald.mu

	republisher *republisher // for Watch, whose calls for one term come in turn
}

// New returns a running Herald.
func New(config Config) *Herald {
	h := &Herald{config: config, wake: make(chan struct{}, 1), terms: make(map[*proto.Lead]*term), stale: make(map[*feed]struct{})}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.workers.Go(h.tend)
	h.workers.Go(h.survey)
	return h
}

// Close cancels every pull, and returns once nothing more will be pushed.
func (h *Herald) Close() {
	h.mu.Lock()
	h.closed = true
	for _, t := range h.terms {
		h.endTerm(t)
	}
	h.mu.Unlock()
	h.cancel()
	h.workers.Wait()
}

// spawn runs work on a goroutine that Close waits for, unless it is too late.
func (h *Herald) spawn(work func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.workers.Go(work)
	}
	return !h.closed
}

// Watch is a proto.LeadWatcher.
func (h *Herald) Watch(lead *proto.Lead, e *proto.Event) {
	if e.Kind == proto.LeadBegan {
		h.beginTerm(lead)
	}
	h.mu.Lock()
	t := h.terms[lead]
	h.mu.Unlock()
	if t == nil {
		return
	}
	switch e.Kind {
	case proto.LeadBegan, proto.StreamChanged:
		t.republisher = newRepublisher(e.Config)
	case proto.MessageStored:
		t.republisher.send(t.tenant, e.Message, e.Seq)
	case proto.ConsumerFound, proto.ConsumerCreated, proto.ConsumerChanged:
		h.setFeed(t, e.Consumer.Name, routeOf(e.Consumer))
	case proto.ConsumerDropped:
		h.setFeed(t, e.Consumer.Name, route{})
	default:
	}
	h.advise(t, e)
}

func (h *Herald) beginTerm(lead *proto.Lead) {
	t := &term{Lead: lead, tenant: h.config.Tenant(lead.Tenant), feeds: make(map[string]*feed)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return
	}
	h.terms[lead] = t
	context.AfterFunc(lead.Context, func() {
		time.AfterFunc(partingGrace, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.endTerm(t)
		})
	})
}

// endTerm needs h.mu.
func (h *Herald) endTerm(t *term) {
	for name := range t.feeds {
		h.dropFeed(t, name)
	}
	delete(h.terms, t.Lead)
}
