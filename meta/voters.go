package meta

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// steerInterval paces the attempts at a change of members that is held up.
const steerInterval = 250 * time.Millisecond

// voterCount returns how many of so many nodes vote. It is odd: one more voter
// would survive no more failures, and be one more node that can fail.
func voterCount(nodes int) int {
	switch {
	case nodes >= 5:
		return 5
	case nodes >= 3:
		return 3
	}
	return 1
}

// step is one change to the Raft configuration. The zero step is none.
type step struct {
	action action
	member proto.MemberID
}

type action string

const (
	addNonVoter  action = "add"
	promote      action = "promote"
	removeMember action = "remove"
)

// nextStep returns the next change that brings the Raft configuration towards
// the peers. current says whether a node is known to hold that configuration.
//
// The voters change only while all that remain are current: a voter refuses a
// candidate that it does not know as one, which can leave a majority leaderless.
func nextStep(peers []state.Peer, v state.Voters, current func(proto.NodeID) bool) step {
	members := slices.Concat(v.NonVoting, v.Voting)
	for _, p := range peers {
		if !slices.Contains(members, p.Member) {
			return step{addNonVoter, p.Member}
		}
	}
	isPeer := func(m proto.MemberID) bool {
		return slices.ContainsFunc(peers, func(p state.Peer) bool { return p.Member == m })
	}
	if slices.ContainsFunc(v.Voting, func(m proto.MemberID) bool { return isPeer(m) && !current(m.Node()) }) {
		return step{}
	}
	for _, m := range members {
		if !isPeer(m) {
			return step{removeMember, m}
		}
	}
	ready := slices.DeleteFunc(slices.Clone(v.NonVoting), func(m proto.MemberID) bool { return !current(m.Node()) })
	if len(v.Voting) < voterCount(len(v.Voting)+len(ready)) {
		return step{promote, ready[0]}
	}
	return step{}
}

// steerVoters makes the Raft configuration follow the peers, for one term.
func (l *leadership) steerVoters() {
	g := l.group
	for live := pause(l.ctx, l.established, nil, nil); live; {
		changed, links := g.changed.next(), g.mesh.Changed()
		var retry <-chan time.Time
		if l.steerOnce() {
			retry = time.After(steerInterval)
		}
		live = pause(l.ctx, changed, links, retry)
	}
}

// steerOnce starts the next step if that is safe, and reports whether one is due.
func (l *leadership) steerOnce() (due bool) {
	g := l.group
	var peers []state.Peer
	var v state.Voters
	g.machine.read(func(s *state.State) { peers, v = s.Peers(), s.Voters() })
	next := nextStep(peers, v, g.mesh.Healthy)
	if next == (step{}) {
		return false
	}
	if next.action != addNonVoter {
		// A voter counts at once, so it must have all but the last moments of the log.
		recent := g.machine.applied()
		l.nextBarrier()
		applied := g.pollApplied(l.ctx, recent)
		next = nextStep(peers, v, func(node proto.NodeID) bool { return applied[node] })
	}
	if next != (step{}) {
		l.take(next, v.Index)
	}
	return true
}

// take proposes a step, which the library drops unless the configuration is still
// the one at index. The next round reads what came of it from the map.
func (l *leadership) take(s step, index uint64) {
	l.group.log.Info().Str("action", string(s.action)).Str("peer", l.group.nameOf(s.member.Node())).
		Msg("changing the members of the meta group")
	id, address := raft.ServerID(s.member), raft.ServerAddress(s.member)
	switch s.action {
	case addNonVoter:
		l.raft.AddNonvoter(id, address, index, steerInterval)
	case promote:
		l.raft.AddVoter(id, address, index, steerInterval)
	case removeMember:
		l.raft.RemoveServer(id, index, steerInterval)
	}
	// The first barrier commits the step, and the second tells the followers so.
	if pause(l.ctx, l.nextBarrier(), nil, nil) {
		l.nextBarrier()
	}
}
