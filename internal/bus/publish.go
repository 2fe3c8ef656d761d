package bus

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// publisherPatience is the longest that a publisher waits for one peer.
const publisherPatience = 250 * time.Millisecond

// audience is who on one node is to get a message.
type audience struct {
	plain  bool     // the subscriptions outside queue groups
	queues []string // one member of each of these
}

// routes collects the peers that a message goes to, so that each gets it once.
type routes struct {
	list []route
	head []byte // room for encoding
}

type route struct {
	peer *peer
	audience
}

var routesPool = sync.Pool{New: func() any { return new(routes) }}

func (r *routes) to(p *peer) *audience {
	for i := range r.list {
		if r.list[i].peer == p {
			return &r.list[i].audience
		}
	}
	r.list = slices.Grow(r.list, 1)[:len(r.list)+1] // reuses the room of an earlier message's queues
	last := &r.list[len(r.list)-1]
	last.peer, last.plain, last.queues = p, false, last.queues[:0]
	return &last.audience
}

// fanOut is one message on its way to its listeners.
type fanOut struct {
	message *proto.CoreMessage
	routes  *routes // nil until a peer needs the message
	matched bool
}

// Publish delivers m to this node's subscribers before it returns, and queues
// it for other nodes. It does not keep m. It reports whether a local subscriber
// took the message, or a remote one was known.
//
// A message with an Origin comes from a client's connection, which Publish may
// hold up briefly when a link is crowded. Without one, Publish never blocks, so
// handlers and callbacks may call it.
func (b *Bus) Publish(tenant string, m *proto.CoreMessage) (matched bool) {
	return b.publish(tenant, m, b.forward)
}

func (b *Bus) publish(tenant string, m *proto.CoreMessage, forward func(*peer, []byte, *proto.CoreMessage)) (matched bool) {
	var room [usualMatches]*listener
	listeners := b.match(room[:0], tenant, m.Subject)
	if len(listeners) == 0 {
		return false
	}
	f := fanOut{message: m}
	f.offerAll(listeners)
	if r := f.routes; r != nil {
		for i := range r.list {
			r.head = appendEnvelope(r.head[:0], tenant, r.list[i].audience, m)
			forward(r.list[i].peer, r.head, m)
			r.list[i].peer = nil
		}
		r.list = r.list[:0]
		routesPool.Put(r)
	}
	return f.matched
}

// offerAll serves every plain listener, and one of each queue group.
// It reorders the listeners.
func (f *fanOut) offerAll(listeners []*listener) {
	grouped := listeners[:0]
	for _, l := range listeners {
		if l.queue == "" {
			f.offer(l)
		} else {
			grouped = append(grouped, l)
		}
	}
	slices.SortFunc(grouped, func(a, b *listener) int { return cmp.Compare(a.queue, b.queue) })
	for len(grouped) > 0 {
		size := 1
		for size < len(grouped) && grouped[size].queue == grouped[0].queue {
			size++
		}
		f.offerToOne(grouped[:size])
		grouped = grouped[size:]
	}
}

// offerToOne draws members of a queue group until one takes the message. The
// congested come last, in the order in which they were drawn.
func (f *fanOut) offerToOne(group []*listener) {
	var room [usualMatches]*listener
	congested := room[:0]
	for len(group) > 0 {
		i := draw(group)
		if l := group[i]; l.congestion() != nil {
			congested = append(congested, l)
		} else if f.offer(l) {
			return
		}
		group[i] = group[len(group)-1]
		group = group[:len(group)-1]
	}
	for _, l := range congested {
		if f.offer(l) {
			return
		}
	}
}

// draw picks a listener at random, by weight. Weights may change meanwhile,
// which can only make one draw a little unfair.
func draw(group []*listener) int {
	var total uint64
	for _, l := range group {
		total += l.weight()
	}
	ticket := rand.Uint64N(max(total, 1)) //nolint:gosec // spreads load, and guards nothing
	for i, l := range group {
		weight := l.weight()
		if ticket < weight {
			return i
		}
		ticket -= weight
	}
	return 0
}

// offer reports whether the listener took the message. A peer always does.
func (f *fanOut) offer(l *listener) (taken bool) {
	switch {
	case l.weight() == 0:
	case l.peer != nil:
		f.route(l)
		taken = true
	case l.skipOrigin == 0 || l.skipOrigin != f.message.Origin:
		taken = l.deliver(f.message)
	}
	f.matched = f.matched || taken
	return taken
}

func (f *fanOut) route(l *listener) {
	if f.routes == nil {
		f.routes, _ = routesPool.Get().(*routes)
	}
	if a := f.routes.to(l.peer); l.queue == "" {
		a.plain = true
	} else {
		a.queues = append(a.queues, l.queue)
	}
}

func (b *Bus) forward(p *peer, envelope []byte, m *proto.CoreMessage) {
	if m.Origin != 0 {
		p.pace()
	}
	if err := b.send(p, envelope, m); err != nil && !errors.Is(err, mesh.ErrDown) {
		b.log.Warn().Str("peer", string(p.id)).Uint64("dropped", p.dropped.Add(1)).Err(err).
			Msg("dropping core messages for a peer that does not keep up")
	}
}

func (b *Bus) send(p *peer, envelope []byte, m *proto.CoreMessage) error {
	if p.behind.Load() && !b.catchUp(p) {
		return mesh.ErrBusy
	}
	return p.link.SendCopy(messageService, envelope, m.Header, m.Body)
}

// catchUp sends the interest that a message must not overtake.
func (b *Bus) catchUp(p *peer) bool {
	if p.link.Crowded(mesh.LaneCore) {
		return false // spares every publisher the lock while the peer is stalled
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settle(p)
}

// pace slows a publisher to the speed of the link. Once a wait has been in
// vain, nobody waits again until the backlog has cleared: one stuck peer must
// not throttle what its publishers send to everyone else.
func (p *peer) pace() {
	crowded, stalled := p.link.Crowded(mesh.LaneCore), p.stalled.Load()
	switch {
	case crowded && !stalled:
		p.stalled.Store(!p.link.AwaitRoom(mesh.LaneCore, publisherPatience))
	case stalled && !crowded:
		p.stalled.Store(false)
	}
}

func (b *Bus) handleMessage(r *mesh.Request) {
	if b.ctx.Err() != nil {
		return
	}
	e, err := parseEnvelope(r.Body)
	if err != nil {
		b.malformed(r.From, err)
		return
	}
	var room [usualMatches]*listener
	listeners := slices.DeleteFunc(b.match(room[:0], e.tenant, e.message.Subject), func(l *listener) bool {
		return l.peer != nil || !e.includes(l.queue)
	})
	f := fanOut{message: &e.message}
	f.offerAll(listeners)
}

func (a audience) includes(queue string) bool {
	if queue == "" {
		return a.plain
	}
	return slices.Contains(a.queues, queue)
}

func (b *Bus) malformed(from proto.NodeID, err error) {
	b.log.Error().Str("peer", string(from)).Err(err).Msg("ignoring what a peer sent")
}
