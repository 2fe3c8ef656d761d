package state

import (
	"iter"

	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
)

// A hidden message is in the stream, but no consumer counts it or is sent it, except
// a relay. Either it is delayed, or it stays only for the outbox or a member that holds it.
//
// A consumer keeps no record of the delayed messages that it passes. It awaits all
// those from its From on, so a million of them cost it one number.

func (m *Machine) hides(c *consumer, seq uint64) bool {
	return !c.Config.Relay && m.hidden.Contains(seq)
}

func (m *Machine) awaits(c *consumer, seq uint64) bool {
	return !c.Config.Relay && seq >= c.From && m.delays.has(seq)
}

func (m *Machine) setDelayed(c *consumer, delayed uint64) {
	m.usage.delayed += int(delayed) - int(c.delayed)
	c.delayed = delayed
}

// endDelays shows consumers the messages that have fallen due.
func (m *Machine) endDelays() {
	// Each consumer that is told counts, so that an entry stays short however many there are.
	for work := 0; work < maxExpiriesPerEntry; work++ {
		first := m.delays.first()
		if first.at > m.now {
			return
		}
		ref, _ := m.store.Ref(first.seq)
		for _, c := range m.interestedIn(ref.Subject) {
			if m.awaits(c, first.seq) {
				m.show(c, first.seq)
				m.offer(c, ref.Subject, first.seq)
				work++
			}
		}
		m.delays.take(first)
		m.hidden.Remove(first.seq)
	}
}

func (m *Machine) show(c *consumer, seq uint64) {
	m.setDelayed(c, c.delayed-1)
	if seq < c.Next {
		c.backlog.Add(seq)
		c.unread++
	} else {
		c.countAhead(seq)
	}
	m.stir(c)
}

// nextOutside is the store's Next, past the members of a set.
func (m *Machine) nextOutside(set *seqSet, from uint64, filter subject.Filter) (store.Ref, bool) {
	for {
		ref, ok := m.store.Next(from, filter)
		if !ok || !set.Contains(ref.Seq) {
			return ref, ok
		}
		from = set.gapFrom(ref.Seq)
	}
}

// within yields the members of a set, from a sequence on, that pass the filter. The
// set and the store each skip ahead to the other, so the sparser one sets the cost.
func (m *Machine) within(set *seqSet, from uint64, filter subject.Filter) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		members := set.Iterator()
		for members.AdvanceIfNeeded(from); members.HasNext(); members.AdvanceIfNeeded(from) {
			ref, ok := m.store.Next(members.PeekNext(), filter)
			if !ok || set.Contains(ref.Seq) && !yield(ref.Seq) {
				return
			}
			from = ref.Seq + 1
		}
	}
}

func (m *Machine) countWithin(set *seqSet, from uint64, filter subject.Filter) (n uint64) {
	if len(filter) == 0 {
		return set.countFrom(from)
	}
	for range m.within(set, from, filter) {
		n++
	}
	return n
}
