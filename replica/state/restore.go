package state

import "github.com/flotillamq/flotilla/proto"

// restore puts a part of an archive back. A part that is refused may have been
// applied up to its fault, and leaves every invariant standing.
func (m *Machine) restore(p *proto.Part) *proto.Error {
	switch {
	case !m.restoring:
		return proto.Errorf(proto.CodeConflict, "stream %q is not being restored", m.config.Name)
	case len(p.Messages) > 0:
		return m.restoreMessages(p.Messages)
	case p.Tail != nil:
		return m.restoreTail(p.Tail)
	case len(p.IDs) > 0:
		return m.restoreIDs(p.IDs)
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
		if m.subjectBytes() >= m.bounds.subjectBytes {
			return m.misfit("it has more subjects than a stream can hold")
		}
		for _, c := range m.interestedIn(s.Message.Subject) {
			c.notice(s.Seq)
		}
		m.store.SkipTo(s.Seq-1, s.Time)
		m.store.Append(&s.Message, s.Time)
		m.countSubject(s.Message.Subject)
		m.now = max(m.now, s.Time)
	}
	return nil
}

// restoreTail, like restoreMessages, moves the clock on if the archive is from a
// cluster whose clock was ahead: no stored time may lie in the stream's future.
func (m *Machine) restoreTail(t *proto.Tail) *proto.Error {
	if last := m.store.Totals().LastSeq; t.Seq < last || !proto.Plausible(t.Seq, t.Time) {
		return m.misfit("sequence %d cannot be the last after message %d", t.Seq, last)
	}
	m.store.SkipTo(t.Seq, t.Time)
	m.lastID, m.now = t.ID, max(m.now, t.Time)
	return nil
}

func (m *Machine) restoreIDs(ids []proto.RecentID) *proto.Error {
	for _, id := range ids {
		if _, repeated := m.seen.find(id.ID); repeated || id.ID == "" || id.Time < m.seen.newest || id.Time > m.now {
			return m.misfit("the id of message %d is repeated, or out of order", id.Seq)
		}
		if len(m.seen.queue) >= m.bounds.idBytes {
			return m.misfit("it has more message ids than a stream can hold")
		}
		m.seen.add(id)
	}
	return nil
}

func (m *Machine) restorePosition(p *proto.ConsumerPosition) *proto.Error {
	c := m.consumers[p.Config.Name]
	if c == nil || !c.Config.Equal(&p.Config) {
		return proto.Errorf(proto.CodeConflict, "consumer %q was changed while its stream was being restored", p.Config.Name)
	}
	if p.LastSeq >= p.Next {
		return m.misfit("consumer %q has an impossible position", p.Config.Name)
	}
	m.untrackAll(c)
	c.Created, c.Next, c.LastSeq = p.Created, p.Next, p.LastSeq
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
	for _, seq := range h.Seqs() {
		if ref, live := m.store.Ref(seq); !live || !c.Config.Filters.Match(ref.Subject) || c.needs(seq) || listed[seq] {
			return m.misfit("consumer %q cannot be holding message %d", h.Consumer, seq)
		}
		listed[seq] = true
	}
	for _, p := range h.Pending {
		if !possibleCount(p.Count) {
			return m.misfit("consumer %q has an impossible delivery of message %d", h.Consumer, p.Seq)
		}
		m.track(c, p.Seq, attempt{first: p.First, count: p.Count, deadline: p.Deadline})
	}
	c.backlog.AddMany(h.Backlog)
	c.unread += uint64(len(h.Backlog))
	c.exhausted.AddMany(h.Exhausted)
	m.usage.exhausted += len(h.Exhausted)
	return nil
}

// endRestore serves the pulls that have waited, and starts idle limits afresh.
func (m *Machine) endRestore() {
	m.restored = m.now
	for _, c := range m.consumers {
		m.stir(c)
	}
}
