// Package bus carries core messages: publish and subscribe within a tenant,
// across the nodes of a mesh, with nothing stored.
//
// Invariants:
//   - A subscription gets a message at most once, and gets one goroutine's
//     messages in order for as long as the link between their nodes lives.
//   - A message crosses a link at most once, and only towards interest.
//   - The publishing node picks one node for each queue group, in proportion to
//     its members. That node picks the member. Both pass over the congested, if they can.
//   - No message overtakes the interest that its node declared before it, so an
//     answer always finds the inbox of its request.
//   - Messages may be dropped when a link is full. Interest never is: it waits.
//     A peer's interest ends with its link.
//   - A sender that can wait loses nothing to a full link, and can keep to the pace
//     of its subscribers, on whichever node they are.
//
// It is not for import outside Flotilla, and may change in any release.
package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// Bus is one node's view of who listens to what. It is safe for concurrent use.
type Bus struct {
	mesh *mesh.Mesh
	log  zerolog.Logger // rate-limited

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	owing   chan struct{} // tells the watcher that a peer is owed interest

	// mu is never held while a message is delivered, or a publisher waits.
	mu       sync.RWMutex
	tenants  map[string]*subject.Tree[*listener]
	interest map[topic]uint64 // how many local subscriptions each has
	peers    map[proto.NodeID]*peer
	lookouts map[topic]map[*lookout]struct{}
}

// topic is the unit in which nodes declare interest.
type topic struct{ tenant, pattern, queue string }

// listener is a local subscription, or a peer's interest in a topic.
type listener struct {
	pattern, queue string
	// members is how many subscriptions it stands for: none once it has ended.
	members atomic.Uint64

	deliver    func(*proto.CoreMessage) bool // local
	skipOrigin uint64                        // local
	congested  func() <-chan struct{}        // local, and may be nil
	peer       *peer                         // remote
	probe      atomic.Pointer[probe]         // remote, while it is not known to have room
}

// New returns a running bus. Call it before the mesh starts.
func New(m *mesh.Mesh, log zerolog.Logger) *Bus {
	b := &Bus{
		mesh:     m,
		log:      log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}),
		owing:    make(chan struct{}, 1),
		tenants:  make(map[string]*subject.Tree[*listener]),
		interest: make(map[topic]uint64),
		peers:    make(map[proto.NodeID]*peer),
		lookouts: make(map[topic]map[*lookout]struct{}),
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	m.Handle(interestService, b.handleInterest)
	m.Handle(messageService, b.handleMessage)
	m.Handle(roomService, b.handleRoom)
	b.workers.Go(b.watch)
	return b
}

// Close stops the exchange with other nodes. They forget this node's interest
// when its mesh closes.
func (b *Bus) Close() {
	b.mu.Lock()
	b.cancel() // under the lock, so that no worker starts after it
	b.mu.Unlock()
	b.workers.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.peers {
		b.forget(p)
	}
}

// Subscribe has deliver called for each message that matches s, whose pattern
// must be valid. deliver may run concurrently with itself and must not block.
// It may call Publish or cancel. By returning false it declines the message,
// which a queue group then offers to another member. A delivery that has begun
// may still be running when cancel returns.
func (b *Bus) Subscribe(tenant string, s proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func()) {
	t := topic{tenant, s.Pattern, s.Queue}
	l := &listener{pattern: s.Pattern, queue: s.Queue, deliver: deliver, skipOrigin: s.SkipOrigin, congested: s.Congested}
	l.members.Store(1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(t, l)
	b.setInterest(t, b.interest[t]+1)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if l.members.Load() > 0 {
			b.remove(t, l)
			b.setInterest(t, b.interest[t]-1)
		}
	}
}

// HasInterest reports whether a subscription on any node matches the subject.
func (b *Bus) HasInterest(tenant, subject string) bool {
	var room [usualMatches]*listener
	for _, l := range b.match(room[:0], tenant, subject) {
		if l.weight() > 0 {
			return true
		}
	}
	return false
}

// usualMatches is how many listeners can match without an allocation.
const usualMatches = 32

func (b *Bus) match(found []*listener, tenant, subject string) []*listener {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if tree := b.tenants[tenant]; tree != nil {
		return tree.AppendMatches(found, subject)
	}
	return found
}

// weight is how many subscriptions can be reached through l at this moment.
func (l *listener) weight() uint64 {
	if l.peer != nil && !l.peer.link.Up() {
		return 0
	}
	return l.members.Load()
}

// add needs b.mu.
func (b *Bus) add(t topic, l *listener) {
	tree := b.tenants[t.tenant]
	if tree == nil {
		tree = new(subject.Tree[*listener])
		b.tenants[t.tenant] = tree
	}
	tree.Add(t.pattern, l)
	b.alert(t)
}

// remove needs b.mu.
func (b *Bus) remove(t topic, l *listener) {
	l.members.Store(0)
	tree := b.tenants[t.tenant]
	tree.Remove(t.pattern, l)
	if tree.Empty() {
		delete(b.tenants, t.tenant)
	}
	b.alert(t)
}
