package state

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/proto"
)

// maxReceives bounds the receives that can be replayed. Beyond it, the oldest is forgotten.
const maxReceives = 200_000

// leasing is what a leased queue keeps beside its messages.
type leasing struct {
	// LastDue is the end of the latest delay. In a FIFO queue, no later message's ends before it.
	LastDue int64 `cbor:"1,keyasint,omitempty"`
	Cleared int64 `cbor:"2,keyasint,omitempty"`
	// Receives, oldest first, are never modified, so a checkpoint can share them.
	Receives []*receive `cbor:"3,keyasint,omitempty"`
	Moves    []move     `cbor:"4,keyasint,omitempty"` // newest first

	byAttempt map[string]*receive
}

type receive struct {
	Attempt string   `cbor:"1,keyasint"`
	At      int64    `cbor:"2,keyasint"`
	Seqs    []uint64 `cbor:"3,keyasint"`
	// First is the consumer sequence of its first delivery. The others follow on.
	First uint64 `cbor:"4,keyasint"`
}

// snapshot returns a copy, which is nil if there is nothing to save.
func (l *leasing) snapshot() *leasing {
	if l.LastDue == 0 && l.Cleared == 0 && len(l.Receives)+len(l.Moves) == 0 {
		return nil
	}
	return &leasing{LastDue: l.LastDue, Cleared: l.Cleared, Receives: slices.Clone(l.Receives), Moves: slices.Clone(l.Moves)}
}

// value undoes snapshot.
func (l *leasing) value() (loaded leasing) {
	if l != nil {
		loaded = leasing{LastDue: l.LastDue, Cleared: l.Cleared, Moves: l.Moves}
		for _, r := range l.Receives {
			loaded.remember(r)
		}
	}
	return loaded
}

func (l *leasing) remember(r *receive) {
	if l.byAttempt == nil {
		l.byAttempt = map[string]*receive{}
	}
	l.Receives, l.byAttempt[r.Attempt] = append(l.Receives, r), r
}

func (m *Machine) expireReceives() {
	l := &m.leasing
	for len(l.Receives) > maxReceives || len(l.Receives) > 0 && after(l.Receives[0].At, proto.ReplayWindow) <= m.now {
		if oldest := l.Receives[0]; l.byAttempt[oldest.Attempt] == oldest {
			delete(l.byAttempt, oldest.Attempt)
		}
		l.Receives[0], l.Receives = nil, l.Receives[1:]
	}
}

// fitToLease gives a publish its group's subject, and its delay.
func (m *Machine) fitToLease(p *proto.Publish, lease *proto.LeaseConfig) {
	if p.OrderKey != "" { // groups that share a hash only share a lane
		p.Subject = proto.QueueSubject(m.config.Name) + "." + strconv.FormatUint(xxhash.Sum64String(p.OrderKey), 16)
	}
	if p.Delay == 0 && p.NotBefore == 0 && p.Postmark.Sender == "" {
		p.Delay = lease.Delay
	}
	if lease.FIFO && m.delays.size > 0 {
		p.NotBefore, p.Delay = max(p.NotBefore, after(m.now, max(p.Delay, 0)), m.leasing.LastDue), 0
	}
}

// grant follows the deliveries that it covers, of which the first had that consumer sequence.
func (m *Machine) grant(c *consumer, seqs []uint64, lease proto.Lease) {
	var first uint64
	for _, seq := range seqs {
		if a, pending := c.pending.Get(seq); pending {
			a.deadline, first = after(m.now, max(lease.For, 0)), cmp.Or(first, a.last)
			m.track(c, seq, a)
		}
	}
	if lease.Attempt != "" && c.Config.Name == proto.QueueConsumer {
		m.leasing.remember(&receive{Attempt: lease.Attempt, At: m.now, Seqs: seqs, First: first})
	}
}

// hide also works on a message that has come due, and that nobody has been sent since.
func (m *Machine) hide(c *consumer, seq uint64, a attempt, d time.Duration) {
	m.track(c, seq, attempt{first: a.first, last: a.last, count: a.count, firstAt: a.firstAt, deadline: after(m.now, max(d, 0)), rehidden: true})
	if d <= 0 {
		m.fallDue(c, seq, refused)
	}
}

func (m *Machine) replay(lease proto.Lease) (deliveries []proto.Delivery) {
	r, c := m.leasing.byAttempt[lease.Attempt], m.consumers[proto.QueueConsumer]
	if r == nil || c == nil {
		return nil
	}
	for i, seq := range r.Seqs {
		a, pending := c.pending.Get(seq)
		if !pending || a.last != r.First+uint64(i) || a.rehidden {
			return nil
		}
		deliveries = append(deliveries, proto.Delivery{Seq: seq, ConsumerSeq: a.last, Count: a.count, At: r.At, FirstAt: a.firstAt})
	}
	for _, seq := range r.Seqs {
		a, _ := c.pending.Get(seq)
		a.deadline, a.spent = after(m.now, max(lease.For, 0)), false
		m.track(c, seq, a)
	}
	return deliveries
}

func (m *Machine) exhaustSpent(c *consumer) {
	for _, seq := range c.spent.Keys() {
		a, _ := c.pending.Get(seq)
		m.exhaust(c, seq, a.count)
	}
}

// Exhausting reports whether the plan gives up on messages, and so may free others.
func (cur *Cursor) Exhausting() bool { return cur.plan.Exhaust }

// Saturated reports whether a leased queue has as many messages in flight as it may.
func (cur *Cursor) Saturated() bool {
	c := cur.consumer
	return cur.machine.config.Leased() != nil && c.pending.Len()-c.due()+int(cur.taken) >= cur.machine.bounds.leased
}

// Ordered reports whether the queue is FIFO.
func (cur *Cursor) Ordered() bool { return cur.lanes != nil && cur.lanes.fifo }

// Grant gives a lease to the last so many deliveries that were taken.
func (cur *Cursor) Grant(count int, lease proto.Lease) {
	cur.plan.Grants = append(cur.plan.Grants, proto.Grant{From: len(cur.plan.Seqs) - count, Count: count, Lease: lease})
}
