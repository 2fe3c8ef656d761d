package meta

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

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
	demote       action = "demote"
	removeMember action = "remove"
	// handOver makes the member the leader, which then takes this one's vote.
	handOver action = "hand over"
)

// roster is what the leader knows of the members when it picks a step.
type roster struct {
	state.Voters
	leader   proto.MemberID
	peers    []proto.MemberID
	draining map[proto.NodeID]bool
	healthy  map[proto.MemberID]bool // not so a member that was replaced
	lost     map[proto.MemberID]bool // unhealthy, and superseded or for longer than a restart takes
}

func (r *roster) isPeer(m proto.MemberID) bool    { return slices.Contains(r.peers, m) }
func (r *roster) votes(m proto.MemberID) bool     { return slices.Contains(r.Voting, m) }
func (r *roster) isHealthy(m proto.MemberID) bool { return r.healthy[m] }

// target returns the peers that should vote, the best first.
func (r *roster) target(current func(proto.MemberID) bool) []proto.MemberID {
	// No step is taken while a voter that stays is down. So that this cannot hold up
	// a removal, those that are down then lose their votes too.
	removing := slices.ContainsFunc(r.Voting, func(m proto.MemberID) bool { return !r.isPeer(m) })
	eligible := slices.DeleteFunc(slices.Clone(r.peers), func(m proto.MemberID) bool {
		if r.votes(m) {
			return removing && !r.isHealthy(m)
		}
		return !current(m)
	})
	slices.SortStableFunc(eligible, func(a, b proto.MemberID) int { return cmp.Compare(r.rank(a), r.rank(b)) })
	return eligible[:min(len(eligible), voterCount(len(eligible)))]
}

// rank is lower for a better claim to a vote. Having one counts, so that votes
// move only for a reason.
func (r *roster) rank(m proto.MemberID) int {
	rank := 0
	gravestFirst := []bool{r.lost[m], r.draining[m.Node()], !r.votes(m), !r.isHealthy(m), m != r.leader}
	for _, drawback := range gravestFirst {
		rank *= 2
		if drawback {
			rank++
		}
	}
	return rank
}

// nextStep returns the next change towards the target. current says whether a
// member is known to hold the present configuration.
//
// The voters change only while all that remain are current: a voter refuses a
// candidate that it does not know as one, which can leave a majority leaderless.
func (r *roster) nextStep(current func(proto.MemberID) bool) step {
	for _, m := range r.peers {
		if !r.votes(m) && !slices.Contains(r.NonVoting, m) {
			return step{addNonVoter, m}
		}
	}
	for _, m := range r.NonVoting {
		if !r.isPeer(m) {
			return step{removeMember, m}
		}
	}
	target := r.target(current)
	if len(target) == 0 || slices.ContainsFunc(target, func(m proto.MemberID) bool { return !current(m) }) {
		return step{}
	}
	next := r.towards(target)
	if next.action == demote && r.isHealthy(next.member) && slices.Contains(r.target(r.isHealthy), next.member) {
		return step{} // a non-voter that is merely behind is no reason to shrink
	}
	after := slices.DeleteFunc(slices.Clone(r.Voting), func(m proto.MemberID) bool { return m == next.member })
	if next.action == promote || next.action == handOver {
		after = append(after, next.member)
	}
	// Voters that are down and on their way out cannot be waited for. The rest can.
	behind := func(m proto.MemberID) bool { return r.isHealthy(m) && !current(m) }
	if slices.ContainsFunc(after, behind) || !hasMajority(after, current) {
		return step{}
	}
	return next
}

// towards orders the steps so that none costs a working vote before it must: the
// dead go, the new come, the living go, and the leader goes last.
func (r *roster) towards(target []proto.MemberID) step {
	surplus := slices.DeleteFunc(slices.Clone(r.Voting), func(m proto.MemberID) bool { return slices.Contains(target, m) })
	for _, m := range surplus {
		if m != r.leader && !r.isHealthy(m) {
			return r.dismiss(m)
		}
	}
	for _, m := range target {
		if !r.votes(m) {
			return step{promote, m}
		}
	}
	for _, m := range surplus {
		if m != r.leader && !r.isPeer(m) {
			return step{removeMember, m}
		}
	}
	for _, m := range surplus {
		if m != r.leader {
			return r.dismiss(m)
		}
	}
	if len(surplus) > 0 {
		return step{handOver, target[0]}
	}
	return step{}
}

func (r *roster) dismiss(m proto.MemberID) step {
	if r.isPeer(m) {
		return step{demote, m}
	}
	return step{removeMember, m}
}
