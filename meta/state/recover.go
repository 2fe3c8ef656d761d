package state

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// EpochIndexes is the room that each epoch of the group has in the log: epoch e starts
// at index e*EpochIndexes. A recovery's gap thus covers every lower epoch, even one
// that it has never heard of.
const EpochIndexes = 1 << 32

// gap is the indexes, between After and Before, that a recovery skipped. The lost
// majority may have used any of them, for decisions that the map does not hold.
type gap struct {
	After  uint64 `json:"after"`
	Before uint64 `json:"before"`
}

// Recover makes survivor the only member of the group. last is the end of its log,
// all of which has been applied. The state moves to the start of epoch, which must be
// far beyond that, so that no id or revision is used twice. Every stream is then in doubt.
func (s *State) Recover(last, epoch uint64, survivor proto.MemberID) error {
	peer, isPeer := s.peers[survivor.Node()]
	if !isPeer {
		return proto.Errorf(proto.CodeUnsafe, "this node has no map that names it as a peer, so the cluster cannot be recovered from it")
	}
	peer.Member = survivor
	s.peers[survivor.Node()] = peer

	at := stamp{index: epoch * EpochIndexes}
	s.gaps = append(s.gaps, gap{After: last, Before: at.index})
	s.Configure(Voters{Index: at.index, Voting: []proto.MemberID{survivor}})
	s.reviseAll(at, func(a *proto.Assignment) { s.doubts[a.ID] = a.Holders() })
	return nil
}

// Skipped reports whether id lies in a gap. Such a stream was never deleted: the
// entry that created it was lost.
func (s *State) Skipped(id proto.StreamID) bool {
	return slices.ContainsFunc(s.gaps, func(g gap) bool { return g.After < uint64(id) && uint64(id) < g.Before })
}

// InDoubt reports whether a's members may have been changed in a gap. A new layout is
// built on the same stale members, so only the group's own word ends the doubt.
func (s *State) InDoubt(a *proto.Assignment) bool { return s.doubts[a.ID] != nil }

// Trusts reports whether one of a's holders is known not to have left in a gap: the
// stream is in no doubt, or the member was made since.
func (s *State) Trusts(a *proto.Assignment, member proto.MemberID) bool {
	return !slices.Contains(s.doubts[a.ID], member)
}

// confirms reports whether a Settle of a's layout ends a doubt. One of an older layout
// may have been sent before the changes that were lost.
func (s *State) confirms(a *proto.Assignment) bool {
	return s.InDoubt(a) && !slices.ContainsFunc(s.gaps, func(g gap) bool { return a.Layout < g.Before })
}
