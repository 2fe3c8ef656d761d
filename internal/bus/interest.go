package bus

import (
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	declarationBytes = 64 << 10 // at which a message of interest is cut
	settleInterval   = 20 * time.Millisecond
)

// peer is another node, for the life of one link.
type peer struct {
	id   proto.NodeID
	link *mesh.Link

	// These need Bus.mu.
	listeners map[topic]*listener // its interest
	// owed holds each topic about which the peer is out of date, with the number
	// that it last heard. A change that is undone before it is sent leaves
	// nothing here, so a stalled peer costs no more than the interest itself.
	owed map[topic]uint64

	behind  atomic.Bool   // owed is not empty
	stalled atomic.Bool   // a publisher has waited for this peer in vain
	dropped atomic.Uint64 // messages, on this link
}

// declared is the number that peers need: a queue group's size, to share its
// messages fairly, but otherwise only whether anybody listens.
func (b *Bus) declared(t topic) uint64 {
	if t.queue == "" {
		return min(b.interest[t], 1)
	}
	return b.interest[t]
}

// setInterest needs b.mu.
func (b *Bus) setInterest(t topic, subscriptions uint64) {
	before := b.declared(t)
	if b.interest[t] = subscriptions; subscriptions == 0 {
		delete(b.interest, t)
	}
	now := b.declared(t)
	if now == before {
		return
	}
	for _, p := range b.peers {
		if heard, owing := p.owed[t]; !owing {
			p.owed[t] = before
		} else if heard == now {
			delete(p.owed, t)
		}
		if !p.behind.Load() { // otherwise the lane is full, and the watcher retries
			b.settle(p)
		}
	}
}

// settle sends a peer the interest that it is owed, and reports whether all of
// it fitted in the lane. It needs b.mu.
func (b *Bus) settle(p *peer) bool {
	for len(p.owed) > 0 {
		if b.declareSome(p) != nil {
			p.behind.Store(true)
			wake.Poke(b.owing)
			return false
		}
	}
	if p.behind.Swap(false) {
		p.owed = make(map[topic]uint64) // a map that was once large stays slow to walk
	}
	return true
}

func (b *Bus) declareSome(p *peer) error {
	var message []byte
	var topics []topic
	for t := range p.owed {
		message, topics = appendDeclaration(message, t, b.declared(t)), append(topics, t)
		if len(message) >= declarationBytes {
			break
		}
	}
	if err := p.link.SendCopy(interestService, message); err != nil {
		return err
	}
	for _, t := range topics {
		delete(p.owed, t)
	}
	return nil
}

// peerOn returns the peer for a node's current link, or nil if there is none.
// A new link starts with no interest at either end. It needs b.mu.
func (b *Bus) peerOn(id proto.NodeID) *peer {
	p, link := b.peers[id], b.mesh.Link(id)
	if p != nil && p.link == link {
		return p
	}
	if p != nil {
		b.forget(p)
	}
	if link == nil || id == b.mesh.Self() || b.ctx.Err() != nil {
		return nil
	}
	p = &peer{id: id, link: link, listeners: make(map[topic]*listener), owed: make(map[topic]uint64, len(b.interest))}
	for t := range b.interest {
		p.owed[t] = 0
	}
	p.behind.Store(true)
	b.peers[id] = p
	b.settle(p)
	return p
}

// forget needs b.mu.
func (b *Bus) forget(p *peer) {
	for t, l := range p.listeners {
		b.remove(t, l)
	}
	delete(b.peers, p.id)
}

// watch follows the links, and retries interest that found its lane full.
func (b *Bus) watch() {
	for {
		changed, owing := b.mesh.Changed(), b.owing
		var retry <-chan time.Time
		if !b.review() {
			retry, owing = time.After(settleInterval), nil
		}
		select {
		case <-changed:
		case <-owing:
		case <-retry:
		case <-b.ctx.Done():
			return
		}
	}
}

// review reports whether every peer is up to date.
func (b *Bus) review() bool {
	nodes := b.mesh.Peers()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, node := range nodes {
		b.peerOn(node.ID)
	}
	settled := true
	for _, p := range b.peers {
		if !p.link.Up() {
			b.forget(p)
		} else if !b.settle(p) {
			settled = false
		}
	}
	return settled
}

func (b *Bus) handleInterest(r *mesh.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peerOn(r.From)
	if p == nil || p.link.Epoch() != r.Epoch {
		return
	}
	for rest := r.Body; len(rest) > 0; {
		var d declaration
		var err error
		if d, rest, err = nextDeclaration(rest); err != nil {
			b.malformed(r.From, err)
			return
		}
		if subject.ValidPattern(d.pattern) {
			b.setRemoteInterest(p, d)
		}
	}
}

func (b *Bus) setRemoteInterest(p *peer, d declaration) {
	l := p.listeners[d.topic]
	switch {
	case l != nil && d.members == 0:
		b.remove(d.topic, l)
		delete(p.listeners, d.topic)
	case l != nil:
		l.members.Store(d.members)
	case d.members > 0:
		l = &listener{pattern: d.pattern, queue: d.queue, peer: p}
		l.members.Store(d.members)
		p.listeners[d.topic] = l
		b.add(d.topic, l)
	}
}
