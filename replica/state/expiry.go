package state

import (
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/store"
)

// maxExpiriesPerEntry keeps one entry short when much falls due at once. It is
// part of the semantics: every replica must stop at the same message.
const maxExpiriesPerEntry = 50_000

// frozen reports whether time leaves the stream's messages as they are.
func (m *Machine) frozen() bool { return m.restoring || m.config.Sealed }

func (m *Machine) expireMessages() {
	for range maxExpiriesPerEntry {
		first := m.nextByTTL()
		if first.at > m.now {
			break
		}
		m.lives.take(first)
		m.endLife(first.seq)
	}
	for range maxExpiriesPerEntry {
		first := m.nextByAge()
		if first.at > m.now {
			break
		}
		m.expire(first.seq)
	}
}

func (m *Machine) endLife(seq uint64) {
	m.postExpired(seq)
	m.retire(seq, m.expire)
}

// nextByTTL waits for room in the outbox, since the message may have to go there.
func (m *Machine) nextByTTL() timer {
	if m.frozen() || m.outboxFull() {
		return timer{at: never}
	}
	return m.lives.first()
}

// nextByAge passes over the messages that last for ever, and those in the outbox.
func (m *Machine) nextByAge() timer {
	totals := m.store.Totals()
	if m.config.MaxAge == 0 || totals.Messages == 0 || m.frozen() {
		return timer{at: never}
	}
	for !m.unspared.IsEmpty() {
		seq := m.unspared.Minimum()
		if ref, live := m.store.Ref(seq); live && !m.spared(seq) {
			return timer{after(ref.Time, m.config.MaxAge), seq}
		}
		m.unspared.Remove(seq)
	}
	ref, found := store.Ref{Seq: totals.FirstSeq, Time: totals.FirstTime}, true
	for found && m.spared(ref.Seq) {
		m.sparedTo = max(m.sparedTo, ref.Seq)
		ref, found = m.nextOutside(&m.immortal, m.sparedTo+1, nil)
	}
	if !found {
		m.sparedTo = totals.LastSeq
		return timer{at: never}
	}
	return timer{after(ref.Time, m.config.MaxAge), ref.Seq}
}

func (m *Machine) spared(seq uint64) bool { return m.immortal.Contains(seq) || m.outbox.holds(seq) }

// expire removes a message, and leaves a marker if its subject is then empty.
func (m *Machine) expire(seq uint64) bool {
	if m.config.MarkerTTL == 0 || m.config.Mirror != nil || m.config.Sealed || m.markers.Contains(seq) {
		return m.remove(seq)
	}
	ref, _ := m.store.Ref(seq)
	removed := m.remove(seq)
	if removed && m.store.SubjectCount(ref.Subject) == 0 {
		m.append(&proto.Publish{Message: jsrules.Marker(ref.Subject, m.config.MarkerTTL)}, m.now)
	}
	return removed
}

// retire takes a message from its consumers now, and has remove take it from the
// store unless the outbox still needs it. A member that holds it may finish with it.
func (m *Machine) retire(seq uint64, remove func(seq uint64) bool) {
	if !m.outbox.holds(seq) && !m.inHand(seq) {
		remove(seq)
		return
	}
	ref, _ := m.store.Ref(seq)
	for _, c := range m.interestedIn(ref.Subject) {
		if !c.Config.Relay && !c.inHand(seq) {
			m.forgetFor(c, ref)
		}
	}
	m.delays.remove(seq)
	m.schedules.remove(seq)
	m.hidden.Add(seq)
}

func (m *Machine) retired(seq uint64) bool { return m.hidden.Contains(seq) && !m.delays.has(seq) }

// retiredFrom is false for a relay, which must get every message that is stored, however often that takes.
func (m *Machine) retiredFrom(c *consumer, seq uint64) bool { return !c.Config.Relay && m.retired(seq) }
