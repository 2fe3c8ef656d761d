package state

import "github.com/flotillamq/flotilla/proto"

// Shrink gives the machine bounds that a test can reach.
func (m *Machine) Shrink() {
	m.bounds = bounds{
		consumers: 3, consumerBytes: 1000, sessions: 3, idBytes: 30, newSubjectBytes: 100, subjectBytes: 130,
		pending: 6, exhausted: 6, backlog: 3, timers: 4, delayed: 6, letters: 3, senders: 2, inLine: 6, inLineEach: 4,
		members: 3, groups: 2, version: m.bounds.version,
	}
}

// LimitLeases lowers the bound on a leased queue's messages in flight.
func (m *Machine) LimitLeases(most int) { m.bounds.leased = most }

// Modernise makes the machine that of the next release.
func (m *Machine) Modernise() { m.bounds.version++ }

// Usage returns the running totals, and the same counted afresh.
func (m *Machine) Usage() (kept, counted any) {
	var u usage
	for s := range m.store.Subjects(nil) {
		u.subjects++
		u.nameBytes += len(s.Subject)
	}
	for _, c := range m.consumers {
		u.pending += c.pending.Len()
		u.exhausted += int(c.exhausted.GetCardinality())
		u.delayed += int(c.delayed)
		u.configBytes += len(proto.Encode(&c.Config))
		u.inLine += c.lines.waiting()
		if c.Config.Relay {
			u.relays++
		}
	}
	return m.usage, u
}
