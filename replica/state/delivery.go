package state

import (
	"fmt"
	"math"
	"time"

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

func (m *Machine) deliver(d proto.Deliver) error {
	c := m.consumers[d.Consumer]
	if c == nil {
		return fmt.Errorf("an entry delivers to consumer %q, which does not exist", d.Consumer)
	}
	c.LastDelivery = m.now
	for _, seq := range d.Seqs {
		c.Deliveries++
		a, again := c.pending.Get(seq)
		if !again {
			if seq < c.Next && !c.backlog.CheckedRemove(seq) {
				return fmt.Errorf("an entry delivers message %d, which consumer %q has finished", seq, d.Consumer)
			}
			c.Next, c.LastSeq = max(c.Next, seq+1), max(c.LastSeq, seq)
			c.unread--
			a.first = c.Deliveries
		}
		if c.Config.Ack == proto.AckNone {
			m.release(seq)
			continue
		}
		a.count++
		a.deadline = m.ackDeadline(c, a.count)
		m.track(c, seq, a)
	}
	return nil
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

// acknowledge applies a verdict. One about a finished message leaves it finished.
func (m *Machine) acknowledge(c *consumer, ack proto.Ack) {
	c.LastAck = m.now
	if ack.Seq > c.LastSeq {
		// It was never delivered, so the verdict may be meant for an earlier consumer
		// of this name. Under AckAll it would settle all that this one has out.
		return
	}
	a, pending := c.pending.Get(ack.Seq)
	switch ack.Kind {
	case proto.Acknowledge, proto.Terminate:
		if ack.Kind == proto.Acknowledge && c.Config.Ack == proto.AckAll {
			m.finishBefore(c, ack.Seq)
		}
		m.finish(c, ack.Seq)
	case proto.Nak:
		if pending && ack.Delay > 0 {
			a.deadline = after(m.now, time.Duration(ack.Delay))
			m.track(c, ack.Seq, a)
		} else if pending {
			m.fallDue(c, ack.Seq)
		}
	case proto.Progress:
		if pending {
			a.deadline = m.ackDeadline(c, a.count)
			m.track(c, ack.Seq, a)
		}
	}
}

func (m *Machine) finish(c *consumer, seq uint64) {
	if m.untrack(c, seq) {
		m.release(seq)
	}
}

func (m *Machine) finishBefore(c *consumer, limit uint64) {
	for seq, _, ok := c.pending.Min(); ok && seq < limit; seq, _, ok = c.pending.Min() {
		m.finish(c, seq)
	}
	for !c.exhausted.IsEmpty() && c.exhausted.Minimum() < limit {
		m.finish(c, c.exhausted.Minimum())
	}
}

func (m *Machine) expireDeliveries() {
	for range maxExpiriesPerEntry {
		d, ok := m.deadlines.Min()
		if !ok || d.at > m.now {
			return
		}
		m.fallDue(d.consumer, d.seq)
	}
}

// fallDue readies a pending message for another delivery, if it has one left.
// An exhausted message stays in the stream: nobody has dealt with it.
func (m *Machine) fallDue(c *consumer, seq uint64) {
	a, _ := c.pending.Get(seq)
	if exceeds(a.count+1, c.Config.MaxDeliver) {
		m.untrack(c, seq)
		c.exhausted.Add(seq)
		m.usage.exhausted++
		return
	}
	a.deadline = due
	m.track(c, seq, a)
	m.stir(c)
}

// track and untrack alone change c.pending, and keep what follows from it in step.
func (m *Machine) track(c *consumer, seq uint64, a attempt) {
	if old, replaced := c.pending.Set(seq, a); replaced {
		m.unindex(c, seq, old)
	}
	m.usage.pending++
	if a.count > 1 {
		c.redelivered++
	}
	if a.deadline == due {
		c.ready.Insert(seq)
	} else {
		m.deadlines.Set(deadline{a.deadline, seq, c})
	}
}

// untrack reports whether the message was pending or exhausted.
func (m *Machine) untrack(c *consumer, seq uint64) bool {
	switch a, pending := c.pending.Delete(seq); {
	case pending:
		m.unindex(c, seq, a)
	case c.exhausted.CheckedRemove(seq):
		m.usage.exhausted--
	default:
		return false
	}
	m.stir(c) // there is room under MaxAckPending, or the stream's bounds
	return true
}

func (m *Machine) unindex(c *consumer, seq uint64, a attempt) {
	m.usage.pending--
	if a.count > 1 {
		c.redelivered--
	}
	if a.deadline == due {
		c.ready.Delete(seq)
	} else {
		m.deadlines.Delete(deadline{a.deadline, seq, c})
	}
}

func (m *Machine) untrackAll(c *consumer) {
	for _, seq := range c.pending.Keys() {
		m.untrack(c, seq)
	}
	c.backlog.Clear()
	m.usage.exhausted -= int(c.exhausted.GetCardinality())
	c.exhausted.Clear()
}
