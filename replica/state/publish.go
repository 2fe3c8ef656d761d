package state

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// maxRefused is more publishes than a batch can hold.
const maxRefused = 1 << 20

func (m *Machine) publishAll(b *proto.Batch) (_ []proto.Receipt, err error) {
	if r := b.Refused; r != nil {
		if r.Err == nil || r.Publishes < 0 || r.Publishes > maxRefused || len(b.Publishes) > 0 {
			return nil, errors.New("a batch has a malformed refusal")
		}
		return slices.Repeat([]proto.Receipt{{Err: r.Err}}, r.Publishes), nil
	}
	var p proto.Publish
	var together []proto.Publish
	// A run does not say how long it is, but is often like the one before.
	receipts := make([]proto.Receipt, 0, min(m.lastRun+m.lastRun/8, len(b.Publishes)/2))
	for run := b.Publishes; len(run) > 0; {
		if run, err = p.DecodeNext(run); err != nil {
			return nil, err
		}
		if !p.More && len(together) == 0 {
			size := m.sentSize(&p.Message)
			receipts = append(receipts, m.publish(&p, trial{}))
			m.meterPublish(&p, size, &receipts[len(receipts)-1])
		} else if together = append(together, p); !p.More || len(run) == 0 {
			receipts, together = append(receipts, m.publishTogether(together)...), nil
		}
	}
	if len(receipts) == 0 {
		return nil, nil
	}
	m.lastRun = len(receipts)
	return receipts, nil
}

func (m *Machine) publish(p *proto.Publish, t trial) proto.Receipt {
	// A letter that arrived before the stream closed must still be let go of.
	if err := m.checkOpen(); err != nil && !m.senders.have(p.Postmark) {
		return proto.Receipt{Err: err}
	}
	if seq, repeated := m.repeats(p); repeated {
		return proto.Receipt{Seq: seq, Duplicate: true}
	}
	total, err := m.prepare(p, &t)
	if err != nil {
		return proto.Receipt{Err: err}
	}
	return proto.Receipt{Seq: m.commit(p), Total: total}
}

// repeats returns the original's sequence, which is not known for a letter.
func (m *Machine) repeats(p *proto.Publish) (seq uint64, repeated bool) {
	if m.senders.have(p.Postmark) {
		return 0, true
	}
	return m.seen.find(p.ID)
}

// prepare makes p into the message to store, or refuses it. It changes only p and t.
func (m *Machine) prepare(p *proto.Publish, t *trial) (total string, err *proto.Error) {
	if err := cmp.Or(m.fitToQueue(p), m.checkAllowed(p, t), m.checkExpectations(p, t)); err != nil {
		return "", err
	}
	if p.Delay > 0 {
		p.NotBefore = after(m.now, p.Delay)
	}
	if p.Increment != "" {
		if total, err = m.count(p, t); err != nil {
			return "", err
		}
	}
	return total, cmp.Or(m.checkPurpose(p, t), m.checkLimits(p, t), m.checkBounds(&p.Message))
}

// count is the one place where Apply reads a body. A replica that cannot must stop.
func (m *Machine) count(p *proto.Publish, t *trial) (total string, refusal *proto.Error) {
	previous := t.last[p.Subject]
	if previous == nil {
		var err error
		previous, err = m.lastOf(p.Subject)
		if damage, ok := errors.AsType[*Damage](err); ok {
			err = damage.Cause
		}
		m.unreadable = cmp.Or(m.unreadable, err)
	}
	return jsrules.Count(p, previous)
}

// commit stores a prepared publish.
func (m *Machine) commit(p *proto.Publish) (seq uint64) {
	seq = m.append(p, m.now)
	m.lastID = p.ID
	if p.ID != "" && m.config.DuplicateWindow > 0 {
		m.seen.add(proto.RecentID{ID: p.ID, Seq: seq, Time: m.now})
	}
	if p.Postmark.Sender != "" {
		m.notePostmark(p.Postmark)
	}
	if p.TTL == proto.Instant && !m.outboxFull() && m.lives.take(timer{after(m.now, p.TTL), seq}) {
		m.endLife(seq) // now, since the next entry's deliveries come before its expiries
	}
	return seq
}

// append stores a message, and removes those that it replaces or pushes out.
func (m *Machine) append(p *proto.Publish, time int64) (seq uint64) {
	seq, p.Ordinal = m.store.Totals().LastSeq+1, m.takeOrdinal(p.Subject)
	if lease := m.config.Leased(); lease != nil && p.Birth == "" {
		p.Birth = lease.Birth(seq, time)
	}
	if m.config.Republish != nil {
		previous := m.lastSeqOf(p.Subject)
		m.announce(proto.Event{Kind: proto.MessageStored, Message: &proto.Stored{Seq: seq, Time: time, Message: p.Message}, Seq: previous})
	}
	delayed := p.NotBefore > m.now
	if wanted := m.notice(p.Subject, seq, delayed); wanted || m.config.Retention != proto.RetainInterest {
		m.keep(&p.Message, time, delayed)
	} else {
		m.store.Skip(time)
	}
	switch p.Rollup {
	case proto.RollupSubject:
		m.removeSubject(p.Subject, seq)
	case proto.RollupAll:
		m.removeMatches(nil, seq, math.MaxUint64)
	case proto.RollupNone:
	}
	if p.Cancels != "" {
		m.removeSubject(p.Cancels, seq)
	}
	m.trimSubject(p.Subject)
	m.trimStream()
	return seq
}

// notice counts a new message for each consumer that does not start after it.
func (m *Machine) notice(subj string, seq uint64, delayed bool) (wanted bool) {
	for _, c := range m.interestedIn(subj) {
		switch hidden := delayed && !c.Config.Relay; {
		case hidden && seq >= c.From:
			m.setDelayed(c, c.delayed+1)
		case !hidden && seq >= c.Next:
			c.countAhead(seq)
			m.offer(c, subj, seq)
			m.stir(c)
		default:
			continue
		}
		wanted = true
	}
	return wanted
}

// keep is the way in for every message, as forget is the way out.
func (m *Machine) keep(message *proto.Message, time int64, delayed bool) {
	seq := m.store.Append(message, time)
	m.countSubject(message.Subject)
	m.meter.stored(m.store.Totals().LastTime)
	if delayed {
		m.delays.add(seq, message.NotBefore)
		m.hidden.Add(seq)
		if lease := m.config.Leased(); lease != nil && lease.FIFO {
			m.leasing.LastDue = max(m.leasing.LastDue, message.NotBefore)
		}
	}
	if message.TTL > 0 {
		m.lives.add(seq, after(time, message.TTL))
	} else if message.TTL == proto.Forever {
		m.immortal.Add(seq)
	}
	if message.FireAt != 0 {
		m.schedules.add(seq, message.FireAt)
	}
	if message.Marker {
		m.markers.Add(seq)
	}
}
