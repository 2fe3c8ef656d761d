package replica

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// step is one change towards a target. The zero step is to wait.
type step struct {
	action action
	member proto.MemberID
}

type action string

const (
	addLearner   action = "add"
	promote      action = "promote"
	removeMember action = "remove"
	handOver     action = "hand over"
)

// standing is what the leader knows of a member.
type standing struct {
	working     bool
	holdsRoster bool // its log has the present configuration
	caughtUp    bool // and a recent entry
}

// nextStep takes a committed roster one step towards the target.
//
// A voter counts as soon as it is added, so a newcomer first learns without a
// vote. And the voters change only while all that remain are up and hold the
// present roster: a voter refuses a candidate that it does not know, which can leave a live
// majority without a leader.
func (r roster) nextStep(self proto.MemberID, target []proto.MemberID, of func(proto.MemberID) standing) step {
	if unwanted := without(r.learners, target); len(unwanted) > 0 {
		return step{removeMember, unwanted[0]}
	}
	leavers := without(r.voters, target)
	dead := slices.DeleteFunc(slices.Clone(leavers), func(m proto.MemberID) bool { return of(m).working })
	agreed := every(without(r.voters, dead), func(m proto.MemberID) bool { return of(m).working && of(m).holdsRoster })
	absent := without(target, r.all())
	ready := len(absent) == 0 && every(r.learners, func(m proto.MemberID) bool { return of(m).caughtUp })
	switch {
	// Until its replacement is ready, a dead voter among an odd number costs nothing,
	// and may only be restarting.
	case len(dead) > 0 && agreed && (ready || len(r.voters)%2 == 0):
		return step{removeMember, dead[0]}
	case len(absent) > 0:
		return step{addLearner, absent[0]}
	case !agreed || !ready: // all newcomers at once, so that the voters are not long an even number
		return step{}
	case len(r.learners) > 0:
		return step{promote, r.learners[0]}
	case slices.Contains(leavers, self):
		return step{handOver, target[0]}
	case len(leavers) > 0:
		return step{removeMember, leavers[0]}
	}
	return step{}
}
