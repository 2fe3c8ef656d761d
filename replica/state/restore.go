package state

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// restore puts a part of an archive back. A part that is refused may have been
// applied up to its fault, and leaves every invariant standing.
func (m *Machine) restore(p *proto.Part) *proto.Error {
	switch {
	case !m.restoring:
		return proto.Errorf(proto.CodeConflict, "stream %q is not being restored", m.config.Name)
	case len(p.Messages) > 0:
		return m.restoreMessages(p.Messages)
	case len(p.Gone) > 0:
		m.removeSpans(p.Gone)
		return nil
	case p.Tail != nil:
		return m.restoreTail(p.Tail)
	case len(p.IDs) > 0:
		return m.restoreIDs(p.IDs)
	case len(p.Letters) > 0:
		return m.restoreLetters(p.Letters)
	case p.Group != nil:
		return m.restoreGroup(p.Group)
	case p.Consumer != nil:
		return m.restorePosition(p.Consumer)
	case p.Held != nil:
		return m.restoreHeld(p.Held)
	}
	return m.misfit("a part is empty")
}

func (m *Machine) misfit(format string, args ...any) *proto.Error {
	return proto.Errorf(proto.CodeBadArchive, "cannot restore stream %q: %v", m.config.Name, proto.Errorf("", format, args...))
}

func (m *Machine) restoreMessages(messages []proto.Stored) *proto.Error {
	for i := range messages {
		s, totals := &messages[i], m.store.Totals()
		if !s.Restorable() || s.Seq <= totals.LastSeq || s.Time < totals.LastTime {
			return m.misfit("message %d cannot follow message %d", s.Seq, totals.LastSeq)
		}
		timed := s.Delayed || s.Message.TTL > 0 || s.Message.FireAt != 0
		if m.subjectBytes() >= m.bounds.subjectBytes || timed && m.timersFull() {
			return m.misfit("it has more subjects, or timed messages, than a stream can hold")
		}
		if s.Retired && !s.Delayed {
			m.hidden.Add(s.Seq)
		} else {
			m.notice(s.Message.Subject, s.Seq, s.Delayed)
		}
		m.store.SkipTo(s.Seq-1, s.Time)
		m.keep(&s.Message, s.Time, s.Delayed)
		m.now = max(m.now, s.Time)
	}
	return nil
}

func (m *Machine) removeSpans(spans []proto.Span) {
	for _, span := range spans {
		for ref := range m.store.Scan(span.First, nil) {
			if ref.Seq > span.Last {
				break
			}
			m.remove(ref.Seq)
		}
	}
}

// restoreTail, like restoreMessages, moves the clock on if the archive is from a
// cluster whose clock was ahead: no stored time may lie in the stream's future.
func (m *Machine) restoreTail(t *proto.Tail) *proto.Error {
	if last := m.store.Totals().LastSeq; t.Seq < last || !proto.Plausible(t.Seq, t.Time) {
		return m.misfit("sequence %d cannot be the last after message %d", t.Seq, last)
	}
	if slices.ContainsFunc(t.Offsets, func(next uint64) bool { return !proto.Plausible(next, 0) }) || !m.setNextOffsets(t.Offsets) {
		return m.misfit("its offsets do not fit its partitions")
	}
	m.store.SkipTo(t.Seq, t.Time)
	m.lastID, m.now = t.ID, max(m.now, t.Time)
	for _, reached := range t.Sources {
		if s := findSource(m.sources, reached.Key); s != nil {
			*s = proto.SourceState{Key: reached.Key, Seq: reached.Seq}
		}
	}
	return nil
}

func (m *Machine) restoreIDs(ids []proto.RecentID) *proto.Error {
	for _, id := range ids {
		if id.ID == "" || id.Time > m.now {
			return m.misfit("the id of message %d is empty, or from the future", id.Seq)
		}
		if _, repeated := m.seen.find(id.ID); repeated || id.Time < m.seen.newest {
			continue // an import that is resumed sends them again
		}
		if len(m.seen.queue) >= m.bounds.idBytes {
			return m.misfit("it has more message ids than a stream can hold")
		}
		m.seen.add(id)
	}
	return nil
}

func (m *Machine) restoreLetters(letters []proto.Letter) *proto.Error {
	for _, l := range letters {
		if _, live := m.store.Ref(l.Seq); !live || l.Reason.Dead() == (l.Consumer == "") || !m.post(l) {
			return m.misfit("message %d cannot be in the outbox", l.Seq)
		}
	}
	return nil
}

func (m *Machine) restoreGroup(g *proto.GroupPosition) *proto.Error {
	for partition, next := range g.Committed {
		if partition < 0 || partition >= len(m.partitions) || next > m.partitions[partition].next || m.checkGroup(g.Name) != nil {
			return m.misfit("group %.100q has an impossible position", g.Name)
		}
	}
	for partition, next := range g.Committed {
		m.groupNamed(g.Name).commit(partition, next)
	}
	return nil
}

func (m *Machine) restorePosition(p *proto.ConsumerPosition) *proto.Error {
	c := m.consumers[p.Config.Name]
	if c == nil || !c.Config.Equal(&p.Config) {
		return proto.Errorf(proto.CodeConflict, "consumer %q was changed while its stream was being restored", p.Config.Name)
	}
	if p.LastSeq >= p.Next || p.From > p.Next {
		return m.misfit("consumer %q has an impossible position", p.Config.Name)
	}
	m.untrackAll(c)
	c.Created, c.From, c.Next, c.LastSeq = p.Created, p.From, p.Next, p.LastSeq
	c.Deliveries, c.LastDelivery, c.LastAck = p.Deliveries, p.LastDelivery, p.LastAck
	m.recount(c)
	return nil
}

func (m *Machine) restoreHeld(h *proto.Held) *proto.Error {
	c := m.consumers[h.Consumer]
	if c == nil {
		return proto.ConsumerNotFound(h.Consumer)
	}
	listed := map[uint64]bool{}
	inHand := map[uint64]bool{} // only these may have been retired
	for _, p := range h.Pending {
		inHand[p.Seq] = p.Deadline == overdue && p.Seq < c.Next
	}
	for _, seq := range h.Seqs() {
		hidden := m.hides(c, seq) && (!inHand[seq] || !m.retired(seq))
		if ref, live := m.store.Ref(seq); !live || !c.Config.Filters.Match(ref.Subject) || m.needs(c, seq) || hidden || listed[seq] {
			return m.misfit("consumer %q cannot be holding message %d", h.Consumer, seq)
		}
		listed[seq] = true
	}
	for i, p := range h.Pending {
		var key uint64
		if i < len(h.Keys) && c.Config.OrderBy != proto.Unordered {
			key = h.Keys[i]
		}
		if !possibleCount(p.Count) || len(c.lines.byKey[key]) > 0 {
			return m.misfit("consumer %q has an impossible delivery of message %d", h.Consumer, p.Seq)
		}
		m.joinLine(c, p.Seq, key)
		a := attempt{first: p.First, count: p.Count, deadline: p.Deadline}
		if i < len(h.FirstAt) {
			a.firstAt = h.FirstAt[i]
		}
		m.track(c, p.Seq, a)
	}
	c.backlog.AddMany(h.Backlog)
	c.unread += uint64(len(h.Backlog))
	c.exhausted.AddMany(h.Exhausted)
	m.usage.exhausted += len(h.Exhausted)
	return nil
}

// endRestore serves the pulls that have waited, and starts idle limits afresh.
func (m *Machine) endRestore() {
	m.restored, m.outcome.Posted = m.now, m.outbox.byNumber.Len() > 0
	for _, c := range m.consumers {
		c.lanes = nil
		m.stir(c)
	}
}
