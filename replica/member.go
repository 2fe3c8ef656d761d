package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/election"
)

// This file makes a replica an election.Member.

// following is the leader that a member last heard from. A node that restarts
// comes back on a new link, so the belief cannot outlive the leadership unnoticed.
type following struct {
	leader     proto.MemberID
	term, link uint64
}

func (r *replica) Address() raftnet.Address { return r.address }

func (r *replica) Voters() []proto.MemberID {
	voters := slices.Clone(r.roster().voters)
	if a := r.assignment.Load(); a != nil && len(voters) == 0 && r.quarantined() {
		return a.Holders() // it never read its configuration, but the leader must hear that it is unfit
	} else if a != nil {
		// An index of -1, for a voter on its way out, sorts last.
		rank := func(m proto.MemberID) uint { return uint(slices.Index(a.Members, m)) }
		slices.SortStableFunc(voters, func(x, y proto.MemberID) int { return cmp.Compare(rank(x), rank(y)) })
	}
	return voters
}

func (r *replica) Status() election.Status {
	s := election.Status{Role: election.Closed, Term: r.stable.Term(), Reluctant: r.reluctant(), Bytes: r.contents.Load().Bytes}
	s.LastIndex, s.LastTerm = r.lastEntry()
	in := r.instance.Load()
	if r.quarantined() || !r.host.Healthy() {
		s.Role = election.Unfit
	} else if in != nil {
		var role raft.RaftState
		role, s.Term = in.role()
		switch role {
		case raft.Follower:
			s.Role, s.Following = election.Follower, r.workingLeader()
		case raft.Candidate:
			s.Role = election.Candidate
		case raft.Leader:
			s.Role = election.Leader
		case raft.Shutdown:
		}
	}
	return s
}

func (r *replica) reluctant() bool {
	return r.damage.Load() != nil || r.host.retiring.Load() || r.host.shortOfDisk(r.address.Member.Node())
}

func (r *replica) hasLeader() bool { return r.leader.Load() != nil || r.workingLeader() != "" }

func (r *replica) workingLeader() proto.MemberID {
	f, links := r.following.Load(), r.host.Mesh
	if f == nil || f.term < r.stable.Term() || links.Epoch(f.leader.Node()) != f.link || !links.Healthy(f.leader.Node()) {
		return ""
	}
	return f.leader
}

func (r *replica) Follow(leader proto.MemberID, term, link uint64) {
	if f, now := r.following.Load(), (following{leader, term, link}); f == nil || *f != now {
		r.following.Store(new(now))
	}
}

func (r *replica) PolledBy(from proto.MemberID, status election.Status) {
	if f := r.following.Load(); f != nil && f.leader == from && f.term <= status.Term && r.following.CompareAndSwap(f, nil) {
		r.host.supervisor.Review(r)
	}
	if r.leader.Load() == nil {
		return
	}
	r.progress.setBytes(from, status.Bytes)
	changed := r.progress.setUnfit(from, status.Role == election.Unfit)
	if changed {
		r.host.supervisor.Review(r)
	}
	routine := status.Reluctant && status.Following != "" && !changed
	if status.Role == election.Follower && !routine {
		r.nudge()
	}
}

func (r *replica) Stand(term uint64) {
	in := r.instance.Load()
	if in == nil || !in.standing.CompareAndSwap(false, true) {
		return
	}
	r.tasks.start(func() {
		defer in.standing.Store(false)
		if role, now := in.role(); role == raft.Follower && now == term && r.workingLeader() == "" {
			_ = in.transport.Nominate() // fails only if the instance has closed
		}
	})
}

func (r *replica) Withdraw(term uint64) {
	if in := r.instance.Load(); in != nil {
		if role, now := in.role(); role != raft.Follower && now == term {
			r.reopen(in)
		}
	}
}

func (r *replica) CheckLeadership() {
	l := r.leader.Load()
	if r.hasLeader() || !slices.Contains(r.roster().voters, r.address.Member) {
		r.leaderless.Store(nil)
	} else if r.leaderless.Load() == nil {
		r.leaderless.Store(new(time.Now()))
	}
	if l == nil {
		return
	}
	if err := r.readiness(); err != nil {
		r.named(r.logger.Warn()).Err(err).Msg("giving up the lead")
		r.Withdraw(l.Term())
		return
	}
	l.LinksChanged()
	if r.progress.someoneReturned(r.host.Mesh) {
		l.Nudge()
		r.wakeSteward()
	}
	if r.shouldMakeWay() {
		r.wakeSteward()
	}
}

func (r *replica) nudge() {
	if l := r.leader.Load(); l != nil {
		l.Nudge()
	}
}

// readiness says why this member could not commit an entry, even as the leader.
func (r *replica) readiness() error {
	if r.quarantined() || !r.host.Healthy() {
		return proto.Errorf(proto.CodeNoQuorum, "its replica on node %s has a storage fault", r.host.nodeName(r.address.Member.Node()))
	}
	voters := r.roster().voters
	working := count(voters, r.working)
	if len(voters) > 0 && working <= len(voters)/2 {
		return proto.Errorf(proto.CodeNoQuorum, "only %d of its %d replicas can be reached", working, len(voters))
	}
	return nil
}

// working reports whether a member could store entries, as far as this one knows.
func (r *replica) working(m proto.MemberID) bool {
	if m == r.address.Member {
		return true
	}
	if a := r.assignment.Load(); a != nil && slices.Contains(a.Lost, m) {
		return false
	}
	return r.host.Mesh.Healthy(m.Node()) && (r.leader.Load() == nil || !r.progress.of(m).unfit)
}
