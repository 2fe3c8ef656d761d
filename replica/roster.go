package replica

import (
	"slices"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
)

// roster is a Raft configuration.
type roster struct{ voters, learners []proto.MemberID }

func rosterOf(config raft.Configuration) (r roster) {
	for _, server := range config.Servers {
		if server.Suffrage == raft.Voter {
			r.voters = append(r.voters, proto.MemberID(server.ID))
		} else {
			r.learners = append(r.learners, proto.MemberID(server.ID))
		}
	}
	return r
}

// roster returns the latest configuration in the log, which counts at once,
// committed or not.
func (r *replica) roster() roster {
	if in := r.instance.Load(); in != nil {
		return rosterOf(in.raft.GetConfiguration().Configuration())
	}
	return *r.closedWith.Load()
}

func (r *replica) removed(m proto.MemberID) bool { return !slices.Contains(r.roster().all(), m) }

func (r roster) all() []proto.MemberID { return slices.Concat(r.voters, r.learners) }

func (r roster) equal(other roster) bool {
	return slices.Equal(r.voters, other.voters) && slices.Equal(r.learners, other.learners)
}

func (r roster) isExactly(target []proto.MemberID) bool {
	return len(r.learners) == 0 && len(r.voters) == len(target) && len(without(target, r.voters)) == 0
}

func without(members, others []proto.MemberID) []proto.MemberID {
	return slices.DeleteFunc(slices.Clone(members), func(m proto.MemberID) bool { return slices.Contains(others, m) })
}

func every(members []proto.MemberID, test func(proto.MemberID) bool) bool {
	return !slices.ContainsFunc(members, func(m proto.MemberID) bool { return !test(m) })
}

func count(members []proto.MemberID, test func(proto.MemberID) bool) (n int) {
	for _, m := range members {
		if test(m) {
			n++
		}
	}
	return n
}
