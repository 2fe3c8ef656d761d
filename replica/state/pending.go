package state

// track and untrack alone change c.pending, and keep what follows from it in step.
func (m *Machine) track(c *consumer, seq uint64, a attempt) {
	if old, replaced := c.pending.Set(seq, a); replaced {
		m.unindex(c, seq, old)
	}
	m.usage.pending++
	if a.count > 1 {
		c.redelivered++
	}
	if a.holder != 0 {
		m.members[a.holder].hold(seq, a)
	}
	m.enterLane(c, seq, a)
	switch {
	case a.deadline != due:
		m.deadlines.Set(deadline{a.deadline, seq, c})
	case a.spent:
		c.spent.Insert(seq)
	case a.suspect:
		c.suspects.Insert(seq)
	case a.turn != 0:
		c.requeued.Set(a.turn, seq)
	default:
		c.ready.Insert(seq)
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
	if a.holder != 0 {
		m.members[a.holder].letGo(seq, a)
	}
	c.leaveLane(seq, a)
	switch {
	case a.deadline != due:
		m.deadlines.Delete(deadline{a.deadline, seq, c})
	case a.spent:
		c.spent.Delete(seq)
	case a.suspect:
		c.suspects.Delete(seq)
	case a.turn != 0:
		c.requeued.Delete(a.turn)
	default:
		c.ready.Delete(seq)
	}
}

func (m *Machine) untrackAll(c *consumer) {
	m.usage.inLine -= c.lines.waiting()
	c.lines, c.lanes = lines{}, nil
	m.setDelayed(c, 0)
	for _, seq := range c.pending.Keys() {
		m.untrack(c, seq)
	}
	c.backlog.Clear()
	m.usage.exhausted -= int(c.exhausted.GetCardinality())
	c.exhausted.Clear()
}
