package state_test

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// modelConsumer has a duty for each message that it has not finished with.
type modelConsumer struct {
	config    proto.ConsumerConfig
	id        uint64
	created   int64
	passed    uint64 // it takes on no message up to here, except in a work queue
	delivered proto.Position
	lastAck   int64
	duties    map[uint64]*duty
}

type duty struct {
	phase    phase
	sentAs   []uint64 // the consumer sequence of each delivery
	deadline int64
}

type phase int

const (
	unsent phase = iota
	out
	overdue
	givenUp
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

// offers lists all that could be delivered now.
func (c *modelConsumer) offers() []uint64 {
	fresh := c.inPhase(unsent)
	if c.config.Ack != proto.AckNone && c.config.MaxAckPending > 0 {
		room := max(c.config.MaxAckPending-len(c.inPhase(out, overdue)), 0)
		fresh = fresh[:min(room, len(fresh))]
	}
	return append(c.inPhase(overdue), fresh...)
}

func (m *model) plan(name string, most int) (deliveries []proto.Delivery) {
	c := m.consumers[name]
	offers, left := c.offers(), uint64(len(c.inPhase(unsent)))
	for i, seq := range offers[:min(most, len(offers))] {
		if c.duties[seq].phase == unsent {
			left--
		}
		stored := m.find(seq)
		deliveries = append(deliveries, proto.Delivery{
			Seq: seq, Time: stored.Time, Message: stored.Message,
			ConsumerSeq: c.delivered.Consumer + uint64(i) + 1, Count: uint64(len(c.duties[seq].sentAs)) + 1, Pending: left,
		})
	}
	return deliveries
}

func (c *modelConsumer) deliver(seqs []uint64, now int64) {
	for _, seq := range seqs {
		c.passed = max(c.passed, seq)
		c.delivered = proto.Position{Consumer: c.delivered.Consumer + 1, Stream: max(c.delivered.Stream, seq), Time: now}
		d := c.duties[seq]
		d.sentAs = append(d.sentAs, c.delivered.Consumer)
		c.startTimer(d, now)
		if c.config.Ack == proto.AckNone {
			delete(c.duties, seq)
		}
	}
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

func (c *modelConsumer) expire(now int64) {
	for _, d := range c.duties {
		if d.phase == out && d.deadline <= now {
			d.phase = overdue
		}
		if d.phase == overdue && c.config.MaxDeliver > 0 && uint64(len(d.sentAs)) >= c.config.MaxDeliver {
			d.phase = givenUp
		}
	}
}

// judge reports whether the verdict settled its message.
func (c *modelConsumer) judge(ack proto.Ack, now int64) (settled bool) {
	c.lastAck = now
	if ack.Kind == proto.Acknowledge && c.config.Ack == proto.AckAll && ack.Seq <= c.delivered.Stream {
		maps.DeleteFunc(c.duties, func(seq uint64, d *duty) bool { return seq < ack.Seq && d.phase != unsent })
	}
	switch d := c.duties[ack.Seq]; {
	case d == nil || d.phase == unsent:
	case ack.Kind == proto.Acknowledge || ack.Kind == proto.Terminate:
		delete(c.duties, ack.Seq)
		return true
	case d.phase == givenUp:
	case ack.Kind == proto.Nak:
		d.phase, d.deadline = out, later(now, time.Duration(max(ack.Delay, 0)))
	case ack.Kind == proto.Progress:
		c.startTimer(d, now)
	}
	return false
}

func (c *modelConsumer) info() *proto.ConsumerInfo {
	info := &proto.ConsumerInfo{
		Config: c.config, Created: c.created, Delivered: c.delivered, AckFloor: c.delivered,
		Pending: uint64(len(c.inPhase(unsent))), AckPending: len(c.inPhase(out, overdue)),
	}
	floor := &info.AckFloor
	floor.Time = c.lastAck
	for _, seq := range c.inPhase(unsent, out, overdue) {
		floor.Stream = min(floor.Stream, seq-1)
		sentAs := c.duties[seq].sentAs
		if len(sentAs) > 0 {
			floor.Consumer = min(floor.Consumer, sentAs[0]-1)
		}
		if len(sentAs) > 1 {
			info.Redelivered++
		}
	}
	if floor.Consumer == 0 {
		floor.Stream = 0
	}
	return info
}

func (m *model) adopt(a *proto.Assignment) {
	m.config, m.revision = a.Config, a.Revision
	for name, c := range m.consumers {
		want := a.Consumers[name]
		lost := want != nil && want.ID != c.id || want == nil && c.config.Durable
		for _, durable := range a.Consumers {
			competes := m.config.Retention == proto.RetainWorkQueue && durable.Config.Filters.Overlaps(c.config.Filters)
			lost = lost || competes && !c.config.Durable
		}
		if lost {
			m.drop(name)
		}
	}
	for _, want := range a.Consumers {
		m.put(want.Config, want.ID, want.Created)
	}
	m.tidy()
}

func (m *model) drop(name string) {
	delete(m.consumers, name)
	m.dropped = append(m.dropped, name)
}

func (m *model) dropEphemeral(name string) bool {
	if c := m.consumers[name]; c == nil || c.config.Durable {
		return false
	}
	m.drop(name)
	m.tidy()
	return true
}

func (m *model) putEphemeral(put *proto.PutConsumer) (*proto.ConsumerInfo, *proto.Error) {
	var existing []*proto.ConsumerConfig
	for _, c := range m.consumers {
		existing = append(existing, &c.config)
	}
	if _, err := put.Config.Admit(put.Mode, &m.config, slices.Values(existing)); err != nil {
		return nil, refusal(proto.CodeOf(err))
	}
	m.put(put.Config, 0, m.now)
	m.tidy()
	return m.consumers[put.Config.Name].info(), nil
}

func (m *model) put(config proto.ConsumerConfig, id uint64, created int64) {
	c := m.consumers[config.Name]
	if c == nil {
		c = &modelConsumer{config: config, id: id, created: created, duties: map[uint64]*duty{}}
		m.consumers[config.Name] = c
		m.start(c)
	}
	c.config = config
	for _, s := range m.messages {
		if !config.Filters.Match(s.Message.Subject) {
			delete(c.duties, s.Seq)
		} else if c.duties[s.Seq] == nil && (s.Seq > c.passed || m.config.Retention == proto.RetainWorkQueue) {
			c.duties[s.Seq] = new(duty)
		}
	}
}

func (m *model) start(c *modelConsumer) {
	first := m.last.Seq + 1
	latest := map[string]uint64{}
	for _, s := range m.messages {
		matches := c.config.Filters.Match(s.Message.Subject)
		switch start := c.config.Start; {
		case start == proto.StartAll, start == proto.StartAtSeq, start == proto.StartAtTime && s.Time >= c.config.StartTime:
			first = min(first, s.Seq)
		case start == proto.StartLast && matches:
			first = s.Seq
		case start == proto.StartLastPerSubject && matches:
			latest[s.Message.Subject] = s.Seq
		}
	}
	c.passed = max(first, c.config.StartSeq) - 1
	c.delivered.Stream = c.passed
	for _, seq := range latest {
		c.duties[seq] = new(duty)
		c.delivered.Stream = min(c.delivered.Stream, seq-1)
	}
}
