package state

import (
	"cmp"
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
	if len(d.Keys) > 0 && len(d.Keys) != len(d.Seqs) {
		return fmt.Errorf("an entry's ordering keys do not fit its deliveries to consumer %q", d.Consumer)
	}
	for i, seq := range d.Seqs {
		a, again := c.pending.Get(seq)
		if !again {
			if m.hides(c, seq) || seq < c.Next && !c.backlog.CheckedRemove(seq) {
				return fmt.Errorf("an entry delivers message %d, which consumer %q has finished or may not see", seq, d.Consumer)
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
		if c.Config.Ack == proto.AckNone {
			m.release(seq)
			continue
		}
		a.count++
		a.deadline = m.ackDeadline(c, a.count)
		m.track(c, seq, a)
	}
	if len(d.Keys) > 0 {
		m.stir(c) // the plan may have stopped short of a free key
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
	case proto.Acknowledge:
		if pending && c.Config.SampleRate != "" {
			m.announceVerdict(c, ack, proto.Event{Kind: proto.DeliveryAcked, Elapsed: m.sinceDelivery(c, a)})
		}
		if c.Config.Ack == proto.AckAll {
			m.finishBefore(c, ack.Seq, cmp.Or(ack.ConsumerSeq, math.MaxUint64), a.first)
		}
		m.finish(c, ack.Seq)
	case proto.Terminate:
		if pending || c.exhausted.Contains(ack.Seq) {
			m.terminate(c, ack)
		}
	case proto.Nak:
		if pending {
			m.announceVerdict(c, ack, proto.Event{Kind: proto.DeliveryRefused})
		}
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

func (m *Machine) announceVerdict(c *consumer, ack proto.Ack, e proto.Event) {
	e.Seq, e.ConsumerSeq, e.Deliveries = ack.Seq, ack.ConsumerSeq, c.deliveriesOf(ack.Seq)
	m.announceFor(c, e)
}

// sinceDelivery is worked out from the deadline, so it stops at the ack wait.
func (m *Machine) sinceDelivery(c *consumer, a attempt) time.Duration {
	return time.Duration(max(m.ackDeadline(c, a.count)-max(a.deadline, m.now), 0))
}

func (m *Machine) terminate(c *consumer, ack proto.Ack) {
	m.announceVerdict(c, ack, proto.Event{Kind: proto.DeliveryTerminated, Detail: ack.Reason})
	if c.Config.DeadLetter == "" {
		m.finish(c, ack.Seq)
		return
	}
	m.postDead(c, ack.Seq, c.deliveriesOf(ack.Seq), proto.Terminated)
	m.untrack(c, ack.Seq)
}

func (m *Machine) finish(c *consumer, seq uint64) {
	if m.untrack(c, seq) {
		m.release(seq)
	}
}

// finishBefore settles what lies before limit in the stream, and had gone out by a
// delivery. Delays upset that order both ways: a message that lies before may have
// gone out since, and those that follow may have gone out before limit's first.
func (m *Machine) finishBefore(c *consumer, limit, delivery, first uint64) {
	var earlier []uint64
	c.pending.Scan(func(seq uint64, a attempt) bool {
		settled := seq < limit && a.first <= delivery || a.first < first
		if settled {
			earlier = append(earlier, seq)
		}
		return settled || seq <= limit
	})
	for _, seq := range earlier {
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
// Otherwise it is a dead letter, or stays in the stream: nobody has dealt with it.
func (m *Machine) fallDue(c *consumer, seq uint64) {
	a, _ := c.pending.Get(seq)
	if exceeds(a.count+1, c.Config.MaxDeliver) {
		m.untrack(c, seq)
		m.announceFor(c, proto.Event{Kind: proto.DeliveriesExhausted, Seq: seq, Deliveries: a.count})
		if c.Config.DeadLetter != "" {
			m.postDead(c, seq, a.count, proto.OutOfDeliveries)
		} else {
			c.exhausted.Add(seq)
			m.usage.exhausted++
		}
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
		m.leaveLine(c, seq)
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
	m.usage.inLine -= c.lines.waiting()
	c.lines = lines{}
	m.setDelayed(c, 0)
	for _, seq := range c.pending.Keys() {
		m.untrack(c, seq)
	}
	c.backlog.Clear()
	m.usage.exhausted -= int(c.exhausted.GetCardinality())
	c.exhausted.Clear()
}
