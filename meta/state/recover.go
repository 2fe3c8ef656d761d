package state

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// recoveryJump is more entries than a lost majority can have committed without the survivor.
const recoveryJump = 1 << 32

// gap is the indexes, between After and Before, that a recovery skipped. The lost
// majority may have used any of them, for decisions that the map does not hold.
type gap struct {
	After  uint64 `json:"after"`
	Before uint64 `json:"before"`
}

// Recover makes survivor the only member of the group. last is the end of its log,
// all of which has been applied. The state moves far beyond that, so that no id or
// revision is used twice, and every stream takes the map's word as the newest.
func (s *State) Recover(last uint64, survivor proto.MemberID) error {
	peer, isPeer := s.peers[survivor.Node()]
	if !isPeer {
		return proto.Errorf(proto.CodeUnsafe, "this node has no map that names it as a peer, so the cluster cannot be recovered from it")
	}
	peer.Member = survivor
	s.peers[survivor.Node()] = peer

	at := stamp{index: last + recoveryJump}
	s.gaps = append(s.gaps, gap{After: last, Before: at.index})
	s.Configure(Voters{Index: at.index, Voting: []proto.MemberID{survivor}})
	s.reviseAll(at, func(*proto.Assignment) {})
	return nil
}

// Skipped reports whether id lies in a gap. Such a stream was never deleted: the
// entry that created it was lost.
func (s *State) Skipped(id proto.StreamID) bool {
	return slices.ContainsFunc(s.gaps, func(g gap) bool { return g.After < uint64(id) && uint64(id) < g.Before })
}

// InDoubt reports whether a's members were chosen before a gap, in which they may
// have been changed.
func (s *State) InDoubt(a *proto.Assignment) bool {
	return len(s.gaps) > 0 && max(uint64(a.ID), a.Layout) < s.gaps[len(s.gaps)-1].Before
}
