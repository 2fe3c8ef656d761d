package state

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

func (op *Reassign) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	if old == nil {
		return nil, streamGone(op.Stream)
	}
	members, err := s.resolve(old, op.Layout, op.Members, old.Config.Replicas)
	if err != nil {
		return nil, err
	}
	if slices.Equal(members, old.Members) {
		return old, nil
	}
	return s.revise(old, at, func(a *proto.Assignment) { retarget(a, members, at) }), nil
}

func (op *Settle) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	switch {
	case old == nil:
		return nil, streamGone(op.Stream)
	case old.Layout != op.Layout:
		return nil, layoutChanged(old)
	case s.confirms(old):
		delete(s.doubts, old.ID)
	case old.Settled():
		return old, nil
	}
	return s.revise(old, at, func(a *proto.Assignment) { a.Joining, a.Leaving, a.Lost = nil, nil, nil }), nil
}

func (op *Renew) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	switch {
	case old == nil:
		return nil, streamGone(op.Stream)
	case !slices.Contains(old.Members, op.Lost):
		return nil, layoutChanged(old)
	case op.Member == op.Lost || op.Member.Node() != op.Lost.Node():
		return nil, proto.Errorf(proto.CodeBadRequest, "a lost replica is renewed as another member on the same node")
	}
	isLost := func(m proto.MemberID) bool { return m == op.Lost }
	return s.revise(old, at, func(a *proto.Assignment) {
		a.Members = slices.Clone(old.Members)
		a.Members[slices.Index(a.Members, op.Lost)] = op.Member
		a.Joining = append(slices.DeleteFunc(slices.Clone(old.Joining), isLost), op.Member)
		a.Lost, a.Layout = append(slices.Clone(old.Lost), op.Lost), at.index
	}), nil
}

// The survivor is left as the only member. The others keep their files until it has
// settled, and new ones are then added as to any stream that has too few.
func (op *RecoverStream) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	if old == nil {
		return nil, streamGone(op.Stream)
	}
	if old.Layout != op.Layout {
		return nil, layoutChanged(old)
	}
	if _, isPeer := s.peers[op.Survivor.Node()]; !isPeer {
		return nil, NodeNotFound(op.Survivor.Node())
	}
	return s.revise(old, at, func(a *proto.Assignment) {
		// A count would repeat an epoch that was lost in a gap, and that the survivor may be in.
		a.Epoch, a.Layout = at.index, at.index
		a.Founders, a.Members = []proto.MemberID{op.Survivor}, []proto.MemberID{op.Survivor}
		a.Joining, a.Lost = nil, nil
		a.Leaving = slices.DeleteFunc(slices.Clone(old.Holders()), func(m proto.MemberID) bool { return m.Node() == op.Survivor.Node() })
		if a.Settled() && s.InDoubt(a) {
			a.Joining = a.Members // a group sends a Settle only for a change that is under way
		}
	}), nil
}

// resolve checks a target that was chosen at layout, and returns its members. A
// node that holds a member or a leaver keeps it: that one may have a vote, or
// the only copy.
func (s *State) resolve(a *proto.Assignment, layout uint64, offered []proto.MemberID, replicas int) ([]proto.MemberID, error) {
	if a.Layout != layout {
		return nil, layoutChanged(a)
	}
	if len(offered) < 1 || len(offered) > replicas {
		return nil, proto.Errorf(proto.CodeBadRequest, "stream %q needs between 1 and %d nodes, not %d", a.Config.Name, replicas, len(offered))
	}
	var members []proto.MemberID
	for _, member := range offered {
		node := member.Node()
		peer, isPeer := s.peers[node]
		if !isPeer {
			return nil, NodeNotFound(node)
		}
		if slices.ContainsFunc(members, func(m proto.MemberID) bool { return m.Node() == node }) {
			return nil, proto.Errorf(proto.CodeBadRequest, "node %s is named twice", peer.Name)
		}
		if held, holds := a.MemberOn(node); holds {
			member = held
		}
		members = append(members, member)
	}
	return members, nil
}

// retarget gives a copy of an assignment its new members. The map cannot know how
// far the group has got, so a leaver that returns is joining, and a joiner that is
// dropped is leaving.
func retarget(a *proto.Assignment, members []proto.MemberID, at stamp) {
	if slices.Equal(members, a.Members) {
		return
	}
	var joining, leaving []proto.MemberID
	for _, m := range members {
		if !slices.Contains(a.Members, m) || slices.Contains(a.Joining, m) {
			joining = append(joining, m)
		}
	}
	for _, m := range a.Holders() {
		if !slices.Contains(members, m) {
			leaving = append(leaving, m)
		}
	}
	a.Members, a.Joining, a.Leaving, a.Layout = members, joining, leaving, at.index
}

func layoutChanged(a *proto.Assignment) error {
	return proto.Errorf(proto.CodeConflict, "the members of stream %q were changed in the meantime", a.Config.Name)
}
