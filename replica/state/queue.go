package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// fitToQueue gives a publish what the queue decides, whichever door it came through.
func (m *Machine) fitToQueue(p *proto.Publish) *proto.Error {
	if m.config.Queue == nil {
		return nil
	}
	p.TTL = cmp.Or(p.TTL, m.config.Queue.DefaultTTL)
	if lease := m.config.Leased(); lease != nil {
		m.fitToLease(p, lease)
	}
	if !m.partitioned() {
		return nil
	}
	if p.Delay > 0 || p.NotBefore > m.now {
		return proto.Errorf(proto.CodeBadRequest, "stream %q delivers in order of offset, so it takes no delayed message", m.config.Name)
	}
	m.assignPartition(&p.Message)
	return nil
}

// waiting counts the messages that a consumer could be sent.
func (c *consumer) waiting() uint64 { return c.unread + uint64(c.due()) }

func (m *Machine) crowded() bool {
	if m.config.Queue == nil || m.config.Queue.Capacity == 0 || m.store.Totals().Messages < m.config.Queue.Capacity {
		return false
	}
	for _, c := range m.consumers {
		if !c.Config.Relay && c.waiting() >= m.config.Queue.Capacity {
			return true
		}
	}
	return false
}

// clear spares what other groups need, and the outbox.
func (m *Machine) clear(name string, cooldown time.Duration) (cleared uint64, err *proto.Error) {
	if g := m.groups[name]; g != nil {
		g.Committed = nil
		m.dropIfBare(name)
		return 0, nil
	}
	c := m.consumers[name]
	if c == nil || !m.config.ClassicQueue() {
		return 0, proto.ConsumerNotFound(name)
	}
	if err := m.checkPurge(); err != nil {
		return 0, err
	}
	if wait := time.Duration(after(m.leasing.Cleared, cooldown) - m.now); m.leasing.Cleared != 0 && wait > 0 {
		return 0, proto.Errorf(proto.CodeTooSoon, "queue %q can be purged once in %v", proto.QueueName(m.config.Name), cooldown)
	}
	if cooldown > 0 {
		m.leasing.Cleared = m.now
	}
	cleared = c.unread + c.delayed + uint64(c.pending.Len()) + c.exhausted.count()
	m.skipAll(c)
	c.From, c.LastAck = c.Next, m.now
	m.sweep(nil)
	return cleared, nil
}

func (m *Machine) touch() *proto.Error {
	if m.closed {
		return m.errClosed()
	}
	if c := m.consumers[proto.QueueConsumer]; c != nil {
		c.LastAck = m.now
	}
	return nil
}

func (m *Machine) closeIfIdle(limit time.Duration) *proto.Error {
	inUse := m.store.Totals().Messages > 0 || len(m.members) > 0 || m.idle() < limit
	if !m.closed && (inUse || !m.config.ClassicQueue()) {
		return proto.Errorf(proto.CodeConflict, "stream %q is in use", m.config.Name)
	}
	m.closed = true
	return nil
}

func (m *Machine) errClosed() *proto.Error {
	return proto.Errorf(proto.CodeStreamNotFound, "stream %q was idle, and is being deleted", m.config.Name)
}

func (m *Machine) idle() time.Duration {
	idle := m.idleSince(0)
	for _, c := range m.consumers {
		idle = min(idle, m.idleSince(c.lastActive()))
	}
	return idle
}

// idleSince counts a new message, and the end of a restore, as activity too.
func (m *Machine) idleSince(active int64) time.Duration {
	return time.Duration(max(m.now-max(active, m.store.Totals().LastTime, m.restored), 0))
}

func (c *consumer) lastActive() int64 { return max(c.Created, c.LastDelivery, c.LastAck) }

// QueueState describes a queue.
func (m *Machine) QueueState() (*proto.QueueState, error) {
	s := &proto.QueueState{Messages: m.store.Totals().Messages, Bytes: m.bytes(), Idle: m.idle(), Crowded: m.crowded(), Closed: m.closed, Outbox: m.outbox.state()}
	for i := range m.partitions {
		p := &m.partitions[i]
		oldest, found, err := m.entryFrom(p, 0)
		if err != nil {
			return nil, err
		}
		if s.Partitions = append(s.Partitions, proto.PartitionState{First: p.next, Next: p.next}); found {
			s.Partitions[i].First = oldest.Message.Ordinal - 1
		}
	}
	for name, g := range m.groups {
		s.Groups = append(s.Groups, proto.GroupState{Name: name, Members: len(g.Members), Committed: maps.Clone(g.Committed), Start: g.Start})
	}
	for _, mv := range m.leasing.Moves {
		s.Moves = append(s.Moves, mv.Task)
	}
	if m.config.ClassicQueue() {
		s.Groups = m.classicGroups()
	}
	slices.SortFunc(s.Groups, func(a, b proto.GroupState) int { return cmp.Compare(a.Name, b.Name) })
	return s, nil
}

func (m *Machine) classicGroups() (groups []proto.GroupState) {
	members := map[string]int{}
	for _, member := range m.members {
		members[member.Group]++
	}
	for name, c := range m.consumers {
		if group, ok := proto.ConsumerGroup(name); ok {
			groups = append(groups, proto.GroupState{
				Name: group, Members: members[name], Idle: m.idleSince(c.lastActive()),
				Pending: c.waiting(), Delayed: c.delayed, InFlight: uint64(c.pending.Len() - c.due()), Exhausted: c.exhausted.count(),
			})
		}
	}
	return groups
}
