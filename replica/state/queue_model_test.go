package state_test

import (
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// queueModel is a classic queue as its users are told it works. Each group has its own
// copy of every message, and the copies that wait stand in line by their tickets.
type queueModel struct {
	spec    proto.QueueSpec
	now     time.Duration
	lastSeq uint64
	tickets int
	groups  map[string]map[uint64]*queued
	members map[proto.MemberKey]*subscriber
	letters []sentOn
}

type subscriber struct {
	group   string
	attempt uint64
}

// queued is a message that a group has not finished with.
type queued struct {
	group   string
	seq     uint64
	expires time.Duration // zero for never
	ticket  int
	count   uint64

	holder   proto.MemberKey
	delivery uint64
	deadline time.Duration

	returned, suspect, exhausted bool
}

// sentOn is a letter in the outbox.
type sentOn struct {
	Seq    uint64
	Group  string
	Reason proto.LetterReason
}

func (m *queueModel) ticket() int {
	m.tickets++
	return m.tickets
}

// copies returns those that match, by group and sequence.
func (m *queueModel) copies(match func(*queued) bool) (found []*queued) {
	for _, name := range slices.Sorted(maps.Keys(m.groups)) {
		for _, seq := range slices.Sorted(maps.Keys(m.groups[name])) {
			if q := m.groups[name][seq]; match(q) {
				found = append(found, q)
			}
		}
	}
	return found
}

func (m *queueModel) heldBy(member proto.MemberKey) []*queued {
	return m.copies(func(q *queued) bool { return q.holder == member })
}

func (m *queueModel) waiting(group string) []*queued {
	return m.copies(func(q *queued) bool { return q.group == group && q.holder == 0 && !q.exhausted })
}

func (m *queueModel) publish(ttl time.Duration) {
	m.lastSeq++
	for name, group := range m.groups {
		q := &queued{group: name, seq: m.lastSeq, ticket: m.ticket()}
		if group[q.seq] = q; ttl > 0 {
			q.expires = m.now + ttl.Truncate(time.Second) - 1 // so that Instant has passed already
		}
	}
	m.pass(0)
}

func (m *queueModel) expired(q *queued) bool { return q.expires != 0 && q.expires < m.now }

func (m *queueModel) pass(d time.Duration) {
	m.now += d
	for _, q := range m.copies(func(q *queued) bool { return q.holder == 0 && m.expired(q) }) {
		m.bury(q, proto.Expired)
	}
	overdue := m.copies(func(q *queued) bool { return q.holder != 0 && q.deadline <= m.now })
	slices.SortStableFunc(overdue, func(a, b *queued) int { return int(a.deadline - b.deadline) })
	for _, q := range overdue {
		m.fail(q, true)
	}
}

func (m *queueModel) finish(q *queued) { delete(m.groups[q.group], q.seq) }

func (m *queueModel) bury(q *queued, reason proto.LetterReason) {
	if m.finish(q); m.spec.DeadLetter != "" {
		m.letters = append(m.letters, sentOn{q.seq, q.group, reason})
	}
}

// fail ends a delivery that counts. It was lost if its holder said nothing.
func (m *queueModel) fail(q *queued, lost bool) {
	q.holder = 0
	switch {
	case m.expired(q):
		m.bury(q, proto.Expired)
	case q.count < m.spec.MaxDeliveries:
		q.ticket, q.suspect = m.ticket(), lost && (q.count >= 4 || q.count == m.spec.MaxDeliveries-1)
	case m.spec.DeadLetter != "":
		m.bury(q, proto.OutOfDeliveries)
	default:
		q.exhausted = true
	}
}

// giveBack ends a delivery that does not count.
func (m *queueModel) giveBack(q *queued) {
	if q.holder, q.count, q.returned = 0, q.count-1, true; m.expired(q) {
		m.bury(q, proto.Expired)
	}
}

func (m *queueModel) giveBackAfter(member proto.MemberKey, received uint64) {
	for _, q := range m.heldBy(member) {
		if q.delivery > received {
			m.giveBack(q)
		}
	}
}

func (m *queueModel) evict(member proto.MemberKey) {
	for _, q := range m.heldBy(member) {
		m.fail(q, true)
	}
	delete(m.members, member)
}

// eligible returns the messages of which one must go to the member next. The order
// among suspects, and among those that were given back, is open.
func (m *queueModel) eligible(member proto.MemberKey) (seqs []uint64) {
	held := m.heldBy(member)
	if slices.ContainsFunc(held, func(q *queued) bool { return q.suspect }) {
		return nil
	}
	var suspects, returned []uint64
	var head *queued
	for _, q := range m.waiting(m.members[member].group) {
		switch {
		case q.suspect:
			suspects = append(suspects, q.seq)
		case q.returned:
			returned = append(returned, q.seq)
		case head == nil || q.ticket < head.ticket:
			head = q
		}
	}
	switch {
	case len(suspects) > 0 && len(held) == 0:
		return suspects
	case len(returned) > 0 || head == nil:
		return returned
	}
	return []uint64{head.seq}
}

func (m *queueModel) deliver(member proto.MemberKey, d proto.Delivery) (count uint64) {
	q := m.groups[m.members[member].group][d.Seq]
	q.holder, q.delivery, q.deadline, q.returned = member, d.ConsumerSeq, m.now+ackTimeout, false
	q.count++
	return q.count
}

// settle reports whether the verdict is in time.
func (m *queueModel) settle(ack proto.Ack) bool {
	q := m.groups[ack.Consumer][ack.Seq]
	if q == nil || q.count == 0 || ack.Check == proto.IfCurrent && (q.holder == 0 || q.delivery != ack.ConsumerSeq) {
		return false
	}
	switch ack.Kind {
	case proto.Acknowledge:
		m.finish(q)
	case proto.Terminate:
		m.bury(q, proto.Terminated)
	case proto.Nak:
		m.fail(q, false)
	case proto.Return:
		m.giveBack(q)
	case proto.Progress:
		q.deadline = m.now + ackTimeout
	case proto.Commit:
	}
	for range ack.Forwards {
		m.lastSeq++
		m.letters = append(m.letters, sentOn{Seq: m.lastSeq, Reason: proto.Forwarded})
	}
	return true
}

// stored returns the messages that a group or the outbox still needs.
func (m *queueModel) stored() (seqs []uint64) {
	for _, group := range m.groups {
		seqs = slices.AppendSeq(seqs, maps.Keys(group))
	}
	for _, l := range m.letters {
		seqs = append(seqs, l.Seq)
	}
	slices.Sort(seqs)
	return slices.Compact(seqs)
}

func (m *queueModel) describe() (groups []proto.GroupState, crowded bool) {
	for _, consumer := range slices.Sorted(maps.Keys(m.groups)) {
		g := proto.GroupState{Pending: uint64(len(m.waiting(consumer)))}
		g.Name, _ = proto.ConsumerGroup(consumer)
		for _, member := range m.members {
			if member.group == consumer {
				g.Members++
			}
		}
		for _, q := range m.groups[consumer] {
			if q.exhausted {
				g.Exhausted++
			} else if q.holder != 0 {
				g.InFlight++
			}
		}
		groups, crowded = append(groups, g), crowded || g.Pending >= m.spec.Capacity
	}
	// The queue's own group has no name, and so comes first.
	return slices.Concat(groups[len(groups)-1:], groups[:len(groups)-1]), crowded
}
