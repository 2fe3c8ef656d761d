package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// A member is one subscription to a queue, on any node. In a classic queue it holds
// deliveries, which come back when it leaves. In a stream queue it owns partitions.
type member struct {
	memberHead
	// These follow from the attempts of its consumer.
	held     map[uint64]bool
	suspects int // among them
}

// memberHead is the part of a member that is saved.
type memberHead struct {
	Key     proto.MemberKey `cbor:"1,keyasint"`
	Attempt uint64          `cbor:"2,keyasint"`
	Group   string          `cbor:"3,keyasint"`
	Node    proto.NodeID    `cbor:"4,keyasint"`
	// Hung says that it let a delivery time out, and has given no verdict since.
	Hung bool `cbor:"5,keyasint,omitempty"`
}

// Members yields each member, with the node that serves it, in no fixed order.
func (m *Machine) Members() iter.Seq2[proto.MemberKey, proto.NodeID] {
	return func(yield func(proto.MemberKey, proto.NodeID) bool) {
		for key, member := range m.members {
			if !yield(key, member.Node) {
				return
			}
		}
	}
}

// present returns nil if the member has gone, or has joined again since.
func (m *Machine) present(key proto.MemberKey, attempt uint64) *member {
	if member := m.members[key]; member != nil && member.Attempt == attempt {
		return member
	}
	return nil
}

func (m *Machine) join(p *proto.Presence) *proto.Error {
	if known := m.members[p.Member]; known != nil {
		if p.Attempt > known.Attempt {
			known.Attempt = p.Attempt
			m.takeBackUnreceived(known, p.Received)
			m.regroup(known)
		}
		return nil
	}
	if err := m.checkJoin(p); err != nil {
		return err
	}
	joiner := m.enrol(memberHead{Key: p.Member, Attempt: p.Attempt, Group: p.Group, Node: p.Node})
	if m.partitioned() {
		m.groupNamed(p.Group).add(p.Member, p.Start, len(m.partitions))
	}
	m.regroup(joiner)
	return nil
}

func (m *Machine) checkJoin(p *proto.Presence) *proto.Error {
	switch c := m.consumers[p.Group]; {
	case m.closed:
		return m.errClosed()
	case m.config.Queue == nil || p.Member == 0 || m.partitioned() && len(p.Start) != len(m.partitions):
		return proto.Errorf(proto.CodeBadRequest, "the subscriber does not fit stream %q", m.config.Name)
	case len(m.members) >= m.bounds.members:
		return m.atLimit("subscribers", "close some")
	case m.partitioned():
		return m.checkGroup(p.Group)
	case c == nil || c.Config.Ack != proto.AckExplicit:
		return proto.ConsumerNotFound(p.Group)
	}
	return nil
}

func (m *Machine) enrol(head memberHead) *member {
	m.members[head.Key] = &member{memberHead: head, held: map[uint64]bool{}}
	return m.members[head.Key]
}

// regroup has the leader look at the pulls of the member's group again.
func (m *Machine) regroup(member *member) {
	m.outcome.Regrouped = true
	if c := m.consumerOf(member); c != nil {
		m.stir(c)
	}
}

// consumerOf returns nil in a stream queue, whose groups may share a consumer's name.
func (m *Machine) consumerOf(member *member) *consumer {
	if m.partitioned() {
		return nil
	}
	return m.consumers[member.Group]
}

func (m *Machine) takeBackUnreceived(member *member, received uint64) {
	c := m.consumerOf(member)
	for _, seq := range slices.Sorted(maps.Keys(member.held)) {
		if a, _ := c.pending.Get(seq); a.last > received {
			m.meter.undelivered(a.size)
			m.takeBack(c, seq)
		}
	}
}

func (m *Machine) leave(p *proto.Presence) {
	if member := m.members[p.Member]; member != nil {
		m.takeBackUnreceived(member, p.Received)
		m.evict(p.Member)
	}
}

// evict takes all that a member holds to have been lost with it.
func (m *Machine) evict(key proto.MemberKey) {
	member := m.members[key]
	if member == nil {
		return
	}
	if c := m.consumerOf(member); c != nil {
		for _, seq := range slices.Sorted(maps.Keys(member.held)) {
			m.fallDue(c, seq, lost)
		}
		c.LastAck = m.now // a queue is idle only from when its last subscriber left
	} else if g := m.groups[member.Group]; g != nil {
		g.remove(key)
		m.dropIfBare(member.Group)
	}
	delete(m.members, key)
	m.regroup(member)
}

// dismissMembers follows untrackAll, for a consumer that is dropped.
func (m *Machine) dismissMembers(c *consumer) {
	maps.DeleteFunc(m.members, func(_ proto.MemberKey, member *member) bool { return m.consumerOf(member) == c })
}

func (c *consumer) inHand(seq uint64) bool {
	a, _ := c.pending.Get(seq)
	return a.holder != 0
}

// inHand reports whether any member holds the message.
func (m *Machine) inHand(seq uint64) bool {
	if len(m.members) == 0 {
		return false
	}
	ref, _ := m.store.Ref(seq)
	return slices.ContainsFunc(m.interestedIn(ref.Subject), func(c *consumer) bool { return c.inHand(seq) })
}

func (member *member) hold(seq uint64, a attempt) {
	if member.held[seq] = true; a.suspect {
		member.suspects++
	}
}

func (member *member) letGo(seq uint64, a attempt) {
	if delete(member.held, seq); a.suspect {
		member.suspects--
	}
}
