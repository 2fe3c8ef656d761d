package state

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
)

// The deadlines that are not times.
const (
	due   int64 = 0
	never int64 = math.MaxInt64
)

// after adds without overflowing, since durations come from clients.
func after(t int64, d time.Duration) int64 { return t + min(int64(d), never-t) }

type deadline struct {
	at       int64
	seq      uint64
	consumer *consumer
}

func (a deadline) before(b deadline) bool {
	if a.at != b.at {
		return a.at < b.at
	}
	if a.seq != b.seq {
		return a.seq < b.seq
	}
	return a.consumer != b.consumer && a.consumer.Config.Name < b.consumer.Config.Name
}

func earliest(deadlines *btree.BTreeG[deadline]) int64 {
	if d, ok := deadlines.Min(); ok {
		return d.at
	}
	return never
}

func (m *Machine) deliver(d proto.Deliver) error {
	c := m.consumers[d.Consumer]
	if c == nil {
		return fmt.Errorf("an entry delivers to consumer %q, which does not exist", d.Consumer)
	}
	if part := misfitPart(&d); part != "" {
		return fmt.Errorf("an entry's %s do not fit its deliveries to consumer %q", part, d.Consumer)
	}
	if d.Exhaust {
		m.exhaustSpent(c)
	}
	byLane := m.dealsByLane(c)
	for i, seq := range d.Seqs {
		a, again := c.pending.Get(seq)
		if !again {
			if m.hides(c, seq) || seq < c.Next && !c.backlog.CheckedRemove(seq) {
				return fmt.Errorf("an entry delivers message %d, which consumer %q has finished or may not see", seq, d.Consumer)
			}
			if byLane {
				m.passOver(c, seq)
				a.firstAt = m.now
			}
			if c.Next = max(c.Next, seq+1); len(d.Keys) > 0 && !m.joinLine(c, seq, d.Keys[i]) {
				continue
			}
			c.LastSeq = max(c.LastSeq, seq)
			c.unread--
			a.first = c.Deliveries + 1
		}
		c.Deliveries++
		c.LastDelivery = m.now
		var size uint32
		if len(d.Sizes) > 0 {
			size = d.Sizes[i]
			m.meter.delivered(size)
		}
		if c.Config.Ack == proto.AckNone {
			m.release(seq)
			continue
		}
		a = attempt{first: a.first, count: a.count + 1, last: c.Deliveries, firstAt: a.firstAt, deadline: m.ackDeadline(c, a.count+1), suspect: a.suspect}
		if len(d.Holders) > 0 && d.Holders[i] != 0 {
			if member := m.members[d.Holders[i]]; member == nil || m.consumerOf(member) != c {
				return fmt.Errorf("an entry delivers message %d to a stranger to consumer %q", seq, d.Consumer)
			}
			a.holder, a.size = d.Holders[i], size
		}
		m.track(c, seq, a)
	}
	for _, g := range d.Grants {
		m.grant(c, d.Seqs[g.From:][:g.Count], g.Lease)
	}
	if len(d.Keys) > 0 {
		m.stir(c) // the plan may have stopped short of a free key
	}
	return nil
}

// misfitPart names a list of d's that does not match its sequences, if there is one.
func misfitPart(d *proto.Deliver) string {
	switch n := len(d.Seqs); {
	case len(d.Keys) > 0 && len(d.Keys) != n:
		return "ordering keys"
	case len(d.Holders) > 0 && len(d.Holders) != n:
		return "holders"
	case len(d.Sizes) > 0 && len(d.Sizes) != n:
		return "sizes"
	case slices.ContainsFunc(d.Grants, func(g proto.Grant) bool { return g.From < 0 || g.Count < 0 || g.Count > n-g.From }):
		return "leases"
	}
	return ""
}

func (m *Machine) ackDeadline(c *consumer, count uint64) int64 {
	if backoff := c.Config.Backoff; len(backoff) > 0 {
		return after(m.now, backoff[min(count, uint64(len(backoff)))-1])
	}
	if c.Config.AckWait == 0 {
		return never
	}
	return after(m.now, c.Config.AckWait)
}

func (m *Machine) expireDeliveries() {
	for range maxExpiriesPerEntry {
		d, ok := m.deadlines.Min()
		if !ok || d.at > m.now {
			return
		}
		if a, _ := d.consumer.pending.Get(d.seq); a.holder != 0 {
			m.members[a.holder].Hung = true
		}
		m.fallDue(d.consumer, d.seq, lost)
	}
}

// suspectFrom is the delivery whose loss makes a suspect, unless the limit comes sooner.
// Most losses are restarts, and a client that acknowledges in batches stalls on single deliveries.
const suspectFrom = 4

// fate is how a delivery failed.
type fate uint8

const (
	refused fate = iota // its client said so
	lost                // its client said nothing
)

// fallDue readies a pending message for another delivery, if it has one left.
// Otherwise it is a dead letter, or stays in the stream: nobody has dealt with it.
func (m *Machine) fallDue(c *consumer, seq uint64, how fate) {
	a, _ := c.pending.Get(seq)
	spent := exceeds(a.count+1, c.Config.MaxDeliver)
	switch {
	case m.retiredFrom(c, seq): // it expired in a member's hands
		if m.untrack(c, seq); c.Config.DeadLetter != "" {
			m.postDead(c, seq, a.count, proto.Expired)
		}
		m.retire(seq, m.expire)
	case spent && (a.holder != 0 || m.config.Leased() == nil):
		m.exhaust(c, seq, a.count)
	default:
		if a.holder != 0 {
			c.Requeues++
			a.holder, a.turn, a.behind = 0, c.Requeues, m.store.Totals().LastSeq
			a.suspect = how == lost && (a.count >= suspectFrom || a.count+1 == c.Config.MaxDeliver)
		}
		a.deadline, a.spent = due, spent
		m.track(c, seq, a)
		m.stir(c)
	}
}

func (m *Machine) exhaust(c *consumer, seq, deliveries uint64) {
	m.untrack(c, seq)
	m.announceFor(c, proto.Event{Kind: proto.DeliveriesExhausted, Seq: seq, Deliveries: deliveries})
	if c.Config.DeadLetter != "" {
		m.postDead(c, seq, deliveries, proto.OutOfDeliveries)
		return
	}
	c.exhausted.Add(seq)
	m.usage.exhausted++
}

// takeBack undoes a delivery that no client has looked at.
func (m *Machine) takeBack(c *consumer, seq uint64) {
	switch a, _ := c.pending.Get(seq); {
	case m.retiredFrom(c, seq):
		m.fallDue(c, seq, refused)
	case a.count == 1 && !c.lines.has(seq):
		m.untrack(c, seq)
		m.putInBacklog(c, seq)
	default:
		spent := m.config.Leased() != nil && exceeds(a.count, c.Config.MaxDeliver) // the limit may be lower now
		m.track(c, seq, attempt{first: a.first, count: max(a.count-1, 1), firstAt: a.firstAt, deadline: due, suspect: a.suspect, spent: spent})
		m.stir(c)
	}
}

// putInBacklog is for a message that the consumer has passed, and is to get after all.
func (m *Machine) putInBacklog(c *consumer, seq uint64) {
	ref, _ := m.store.Ref(seq)
	c.backlog.Add(seq)
	c.unread++
	m.offer(c, ref.Subject, seq)
	m.stir(c)
}
