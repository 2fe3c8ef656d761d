package state

import (
	"github.com/flotillamq/flotilla/proto"
)

// bounds keep a stream's saved state within what a checkpoint can hold. They are
// the constants of the same names in proto, except in tests.
type bounds struct {
	consumers, consumerBytes, sessions          int
	idBytes, newSubjectBytes, subjectBytes      int
	pending, exhausted, backlog                 int
	timers, delayed, letters, senders           int
	inLine, inLineEach, members, groups, leased int
	version                                     uint32 // the newest semantics that can be applied
}

var statedBounds = bounds{
	consumers: proto.MaxStreamConsumers, consumerBytes: proto.MaxStreamConsumerBytes, sessions: proto.MaxStreamSessions,
	idBytes: proto.MaxStreamIDBytes, newSubjectBytes: proto.MaxStreamNewSubjectBytes, subjectBytes: proto.MaxStreamSubjectBytes,
	pending: proto.MaxStreamPending, exhausted: proto.MaxStreamExhausted, backlog: proto.MaxStreamBacklog,
	timers: proto.MaxStreamTimers, delayed: proto.MaxStreamDelayed, letters: proto.MaxStreamLetters, senders: proto.MaxStreamSenders,
	inLine: proto.MaxStreamInLine, inLineEach: proto.MaxInLine, members: proto.MaxQueueMembers, groups: proto.MaxQueueGroups,
	leased:  proto.MaxLeased,
	version: proto.SemanticsVersion,
}

// usage has the totals that are too dear to work out at each write. They all
// follow from the rest of the state, and are not saved.
type usage struct {
	subjects, nameBytes                 int
	pending, exhausted, delayed, inLine int // over all consumers
	relays, configBytes                 int
}

// countSubject follows each change to the store's messages.
func (m *Machine) countSubject(name string) {
	subjects := m.store.Totals().Subjects
	m.usage.nameBytes += (subjects - m.usage.subjects) * len(name)
	m.usage.subjects = subjects
}

// subjectBytes is a generous measure of the store's subject table, which has a
// row for each subject that lists its newest sequences. The numbers are part of
// the semantics, whatever the store's format becomes.
func (m *Machine) subjectBytes() int {
	const rowBytes, listedPerRow, listedBytes = 32, 64, 5
	listed := min(m.store.Totals().Messages, uint64(m.usage.subjects)*listedPerRow)
	return m.usage.nameBytes + m.usage.subjects*rowBytes + int(listed)*listedBytes
}

func (m *Machine) atLimit(what, remedy string) *proto.Error {
	return proto.Errorf(proto.CodeLimit, "stream %q is at its limit of %s: %s", m.config.Name, what, remedy)
}

// checkBounds refuses a message rather than forget an id early, which would let
// a duplicate in.
func (m *Machine) checkBounds(message *proto.Message) *proto.Error {
	if message.ID != "" && len(m.seen.queue) >= m.bounds.idBytes {
		return m.atLimit("remembered message ids", "retry later, or shorten its duplicate window")
	}
	if size := m.subjectBytes(); size >= m.bounds.subjectBytes || size >= m.bounds.newSubjectBytes && m.store.SubjectCount(message.Subject) == 0 {
		return m.atLimit("subjects", "purge some, or spread them over several streams")
	}
	if delayed := message.NotBefore > m.now; (delayed || message.TTL > 0 || message.FireAt != 0) && m.timersFull() || delayed && m.usage.delayed >= m.bounds.delayed {
		return m.atLimit("delayed, expiring and scheduled messages", "retry once some are due, or spread them over several streams")
	}
	return nil
}

func (m *Machine) timersFull() bool {
	return m.delays.size+m.lives.size+m.schedules.size >= m.bounds.timers
}

// checkConsumerBounds is for a configuration that is otherwise acceptable.
func (m *Machine) checkConsumerBounds(config *proto.ConsumerConfig) *proto.Error {
	old, bytes := m.consumers[config.Name], m.usage.configBytes+len(proto.Encode(config))
	if old != nil {
		bytes -= old.configBytes
	}
	switch isNew := old == nil; {
	case isNew && len(m.consumers) >= m.bounds.consumers:
		return m.atLimit("consumers", "delete some")
	case bytes > m.bounds.consumerBytes:
		return m.atLimit("consumer configuration", "delete some consumers, or shorten their filters and metadata")
	case isNew && !config.Relay && m.usage.delayed >= m.bounds.delayed:
		return m.atLimit("delayed messages that consumers await", "retry once some are due")
	case isNew && config.Start == proto.StartLastPerSubject:
		backlog := 0
		for _, c := range m.consumers {
			backlog += int(c.backlog.GetCardinality())
		}
		for range m.store.Subjects(config.Filters) {
			if backlog++; backlog > m.bounds.backlog {
				return m.atLimit("last messages that consumers have yet to read", "retry once they have, or narrow the filter")
			}
		}
	}
	return nil
}

// roomFor is how many more unacknowledged messages the stream lets a consumer
// have. Each may take an even share even when the stream is at a bound, so that
// one that never acknowledges stalls only itself.
func (m *Machine) roomFor(c *consumer) int {
	if m.usage.exhausted >= m.bounds.exhausted && int(c.exhausted.GetCardinality()) >= m.bounds.exhausted/len(m.consumers) {
		return 0
	}
	if m.outboxFull() && !m.outbox.of(c.Config.Name).IsEmpty() {
		return 0
	}
	return max(m.bounds.pending-m.usage.pending, m.bounds.pending/m.bounds.consumers-c.pending.Len(), 0)
}

// mayLookAhead reports whether a consumer has room to put another message in line,
// beyond those that are planned. It too has an even share regardless.
func (m *Machine) mayLookAhead(c *consumer, planned int) bool {
	waiting := c.lines.waiting() + planned
	return waiting < m.bounds.inLineEach && (m.usage.inLine+planned < m.bounds.inLine || waiting < max(m.bounds.inLine/m.bounds.consumers, 1))
}

// deliveryBounds has a bit for each bound at which a consumer may be waiting for
// another to free room.
func (m *Machine) deliveryBounds() (reached uint8) {
	for i, at := range [...]bool{
		m.usage.pending >= m.bounds.pending, m.usage.exhausted >= m.bounds.exhausted, m.usage.inLine >= m.bounds.inLine, m.outboxFull(),
	} {
		if at {
			reached |= 1 << i
		}
	}
	return reached
}
