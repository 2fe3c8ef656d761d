package state_test

import (
	"math"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// modelConsumer has a duty for each message that it has not finished with.
type modelConsumer struct {
	config       proto.ConsumerConfig
	id, revision uint64
	created      int64
	passed       uint64 // it takes on no message up to here, except in a work queue
	from         uint64 // nor a delayed one before here
	delivered    proto.Position
	lastAck      int64
	duties       map[uint64]*duty
}

type duty struct {
	phase    phase
	sentAs   []uint64 // the consumer sequence of each delivery
	deadline int64
	// A latecomer turned up behind messages that the consumer may have passed.
	latecomer bool
}

type phase int

const (
	unsent phase = iota
	out
	overdue
	givenUp
	notDue
)

func (c *modelConsumer) inPhase(phases ...phase) (seqs []uint64) {
	for seq, d := range c.duties {
		if slices.Contains(phases, d.phase) {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	return seqs
}

func (c *modelConsumer) keyOf(message proto.Message) string {
	return map[proto.OrderBy]string{
		proto.OrderBySubject: message.Subject, proto.OrderByKey: message.OrderKey, proto.OrderByHeader: colourOf(message.Header),
	}[c.config.OrderBy]
}

// offers lists what could be delivered now. Where latecomers leave a choice among
// the messages of a key, it takes those that are preferred.
func (m *model) offers(c *modelConsumer, preferred []uint64) []uint64 {
	if c.config.PauseUntil > m.now {
		return nil
	}
	taken := map[string]bool{}
	for _, seq := range c.inPhase(out, overdue) {
		taken[c.keyOf(m.find(seq).Message)] = true
	}
	var fresh []uint64
	for _, seq := range c.inPhase(unsent) {
		key := c.keyOf(m.find(seq).Message)
		if key == "" || !taken[key] && (slices.Contains(preferred, seq) || !m.mayBeOvertaken(c, seq, preferred)) {
			fresh, taken[key] = append(fresh, seq), true
		}
	}
	if c.config.Ack != proto.AckNone && c.config.MaxAckPending > 0 {
		room := max(c.config.MaxAckPending-len(c.inPhase(out, overdue)), 0)
		fresh = fresh[:min(room, len(fresh))]
	}
	return append(c.inPhase(overdue), fresh...)
}

// mayBeOvertaken is for a latecomer, if a later message of its key is preferred, or
// may lie beyond those that are.
func (m *model) mayBeOvertaken(c *modelConsumer, seq uint64, preferred []uint64) bool {
	key := c.keyOf(m.find(seq).Message)
	return c.duties[seq].latecomer && slices.ContainsFunc(c.inPhase(unsent), func(other uint64) bool {
		return other > seq && c.keyOf(m.find(other).Message) == key && (slices.Contains(preferred, other) || len(preferred) > 0 && other > preferred[len(preferred)-1])
	})
}

func (m *model) plan(name string, preferred []proto.Delivery) (deliveries []proto.Delivery) {
	c := m.consumers[name]
	left := uint64(len(c.inPhase(unsent)))
	for i, seq := range m.offers(c, seqsOf(preferred)) {
		if c.duties[seq].phase == unsent {
			left--
		}
		stored := *m.find(seq)
		if c.config.HeadersOnly {
			jsrules.DropBody(&stored.Message)
		}
		deliveries = append(deliveries, proto.Delivery{
			Seq: seq, Time: stored.Time, Message: stored.Message,
			ConsumerSeq: c.delivered.Consumer + uint64(i) + 1, Count: uint64(len(c.duties[seq].sentAs)) + 1, Pending: left,
		})
	}
	return deliveries
}

func (c *modelConsumer) deliver(seq uint64, now int64) {
	c.delivered = proto.Position{Consumer: c.delivered.Consumer + 1, Stream: max(c.delivered.Stream, seq), Time: now}
	d := c.duties[seq]
	d.sentAs = append(d.sentAs, c.delivered.Consumer)
	c.startTimer(d, now)
}

func (c *modelConsumer) startTimer(d *duty, now int64) {
	wait := c.config.AckWait
	for i, backoff := range c.config.Backoff {
		if i < len(d.sentAs) {
			wait = backoff
		}
	}
	if wait == 0 {
		wait = math.MaxInt64
	}
	d.phase, d.deadline = out, later(now, wait)
}

// settle ends a duty, and with it a work queue's message.
func (m *model) settle(c *modelConsumer, seq uint64) {
	if delete(c.duties, seq); m.config.Retention == proto.RetainWorkQueue {
		m.retire(seq, m.remove)
	}
}

func (m *model) judge(c *modelConsumer, ack proto.Ack) {
	c.lastAck = m.now
	if ack.Kind == proto.Acknowledge && c.config.Ack == proto.AckAll && ack.Seq <= c.delivered.Stream {
		for _, seq := range c.coveredBy(ack) {
			m.settle(c, seq)
		}
	}
	switch d := c.duties[ack.Seq]; {
	case d == nil || len(d.sentAs) == 0:
	case ack.Kind == proto.Terminate && c.config.DeadLetter != "":
		m.bury(c, ack.Seq, proto.Terminated)
	case ack.Kind == proto.Acknowledge || ack.Kind == proto.Terminate:
		m.settle(c, ack.Seq)
	case d.phase == givenUp:
	case ack.Kind == proto.Nak:
		d.phase, d.deadline = out, later(m.now, time.Duration(max(ack.Delay, 0)))
	case ack.Kind == proto.Progress:
		c.startTimer(d, m.now)
	}
}

// coveredBy lists what else an ack settles under AckAll: the earlier messages that had
// gone out by then, and the run of later ones that went out before it did.
func (c *modelConsumer) coveredBy(ack proto.Ack) (seqs []uint64) {
	var first uint64
	if d := c.duties[ack.Seq]; d != nil && (d.phase == out || d.phase == overdue) {
		first = d.sentAs[0]
	}
	for _, seq := range c.inPhase(out, overdue, givenUp) {
		switch d := c.duties[seq]; {
		case seq < ack.Seq && (ack.ConsumerSeq == 0 || d.sentAs[0] <= ack.ConsumerSeq || d.phase == givenUp), d.sentAs[0] < first && d.phase != givenUp:
			seqs = append(seqs, seq)
		case seq > ack.Seq && d.phase != givenUp:
			return seqs
		}
	}
	return seqs
}

func (m *model) info(c *modelConsumer) *proto.ConsumerInfo {
	info := &proto.ConsumerInfo{
		Config: c.config, Created: c.created, Delivered: c.delivered, AckFloor: c.delivered,
		Pending: uint64(len(c.inPhase(unsent))), AckPending: len(c.inPhase(out, overdue)), Delayed: uint64(len(c.inPhase(notDue))),
	}
	floor := &info.AckFloor
	floor.Time = c.lastAck
	for _, l := range m.letters {
		if l.Consumer == c.config.Name {
			info.DeadLetters++
			info.AckPending++
			floor.Stream = min(floor.Stream, l.Seq-1)
		}
	}
	for _, seq := range c.inPhase(notDue, unsent, out, overdue) {
		floor.Stream = min(floor.Stream, seq-1)
		sentAs := c.duties[seq].sentAs
		if len(sentAs) > 0 {
			floor.Consumer = min(floor.Consumer, sentAs[0]-1)
		}
		if len(sentAs) > 1 {
			info.Redelivered++
		}
	}
	if floor.Consumer == 0 && c.delivered.Consumer > 0 && c.from > 0 {
		floor.Stream = min(floor.Stream, c.from-1)
	}
	return info
}
