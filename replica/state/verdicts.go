package state

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

var (
	errStale    = proto.Errorf(proto.CodeStale, "the message is no longer in flight")
	errFinished = proto.Errorf(proto.CodeFinished, "the message is no longer in the queue")
)

func (m *Machine) applyAcks(acks []proto.Ack, result *proto.BatchResult) error {
	for i := range acks {
		ack := &acks[i]
		if ack.Kind > proto.Hide || ack.Check > proto.IfLatest {
			return fmt.Errorf("an ack was %w: kind %d, check %d", proto.ErrNewerFormat, ack.Kind, ack.Check)
		}
		c := m.consumers[ack.Consumer]
		if ack.Kind != proto.Commit && (c == nil || m.restoring) {
			result.Orphans = append(result.Orphans, i)
			continue
		}
		if err := cmp.Or(m.checkVerdict(c, ack), m.checkForwards(ack)); err != nil {
			if result.Declined == nil {
				result.Declined = map[int]*proto.Error{}
			}
			result.Declined[i] = err
			continue
		}
		if ack.Kind == proto.Commit {
			m.commitPosition(ack)
		} else {
			m.acknowledge(c, *ack)
		}
		for i := range ack.Forwards {
			m.forward(ack.Forwards[i])
		}
	}
	return nil
}

func (m *Machine) checkVerdict(c *consumer, ack *proto.Ack) *proto.Error {
	if ack.Kind == proto.Commit {
		return m.checkCommit(ack)
	}
	if ack.Check == proto.Unchecked {
		return nil
	}
	a, pending := c.pending.Get(ack.Seq)
	latest := pending && a.last == ack.ConsumerSeq
	switch unfinished := pending || c.exhausted.Contains(ack.Seq); {
	case latest && (a.deadline != due || ack.Check == proto.IfLatest), unfinished && ack.Check == proto.IfUnfinished:
		return nil
	case !unfinished && m.config.Leased() != nil && !c.backlog.Contains(ack.Seq):
		return errFinished
	}
	return errStale
}

func (m *Machine) checkCommit(ack *proto.Ack) *proto.Error {
	switch {
	case m.restoring:
		return m.config.Unfinished()
	case ack.Partition < 0 || ack.Partition >= len(m.partitions):
		return proto.Errorf(proto.CodeBadRequest, "stream %q has no partition %d", m.config.Name, ack.Partition)
	}
	if _, advances := m.commitTarget(ack); !advances && ack.Check != proto.Unchecked {
		return errStale
	}
	return m.checkGroup(ack.Consumer)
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
	if a.holder != 0 {
		m.members[a.holder].Hung = false
	}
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
		if pending && ack.Delay > 0 && !m.retiredFrom(c, ack.Seq) {
			a.deadline, a.holder, a.spent = after(m.now, time.Duration(ack.Delay)), 0, false
			m.track(c, ack.Seq, a)
			m.stir(c) // a member may have room again
		} else if pending {
			m.fallDue(c, ack.Seq, refused)
		}
	case proto.Progress:
		if pending {
			a.deadline = m.ackDeadline(c, a.count)
			m.track(c, ack.Seq, a)
		}
	case proto.Hide:
		if pending {
			m.hide(c, ack.Seq, a, time.Duration(ack.Delay))
		}
	case proto.Return:
		if pending && a.deadline != due {
			m.takeBack(c, ack.Seq)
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
