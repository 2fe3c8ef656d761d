package meta

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// steerInterval paces the attempts at a change of members that is held up.
	steerInterval = 250 * time.Millisecond
	// defaultVoterGrace outlasts a restart, so that a rolling one moves no votes.
	defaultVoterGrace = 30 * time.Second
)

// steerVoters makes the Raft configuration follow the peers, for one term.
func (l *leadership) steerVoters() {
	g := l.group
	var downSince map[proto.MemberID]time.Time
	for live := pause(l.ctx, l.established, nil, nil); live; {
		changed, links := g.changed.Next(), g.mesh.Changed()
		var r *roster
		r, downSince = g.muster(downSince)
		var retry <-chan time.Time
		if l.steerOnce(r) || len(r.lost) < len(downSince) {
			retry = time.After(steerInterval)
		}
		live = pause(l.ctx, changed, links, retry)
	}
}

// muster returns the roster and, brought up to date, since when members are down.
func (g *Group) muster(wasDown map[proto.MemberID]time.Time) (*roster, map[proto.MemberID]time.Time) {
	r := &roster{leader: g.self.Member, draining: map[proto.NodeID]bool{}, healthy: map[proto.MemberID]bool{}, lost: map[proto.MemberID]bool{}}
	superseded := map[proto.MemberID]bool{}
	g.machine.read(func(s *state.State) {
		r.Voters = s.Voters()
		for _, p := range s.Peers() {
			r.peers = append(r.peers, p.Member)
			superseded[p.Member] = p.Superseded
			r.draining[p.Member.Node()] = s.Draining(p.Member.Node())
		}
	})
	downSince := map[proto.MemberID]time.Time{}
	for _, m := range slices.Concat(r.Voting, r.NonVoting) {
		if r.healthy[m] = g.isHealthy(m); r.healthy[m] {
			continue
		}
		downSince[m] = cmp.Or(wasDown[m], time.Now())
		if superseded[m] || time.Since(downSince[m]) >= cmp.Or(g.config.VoterGrace, defaultVoterGrace) {
			r.lost[m] = true
		}
	}
	return r, downSince
}

// steerOnce starts the next step if that is safe, and reports whether one is due.
func (l *leadership) steerOnce(r *roster) (due bool) {
	g := l.group
	next := r.nextStep(r.isHealthy)
	if next == (step{}) {
		return false
	}
	if next.action != addNonVoter {
		// A voter counts at once, so it must have all but the last moments of the log.
		recent := g.machine.applied()
		l.nextBarrier()
		applied := g.pollApplied(l.ctx, nodesOf(slices.Concat(r.Voting, r.NonVoting)), recent)
		next = r.nextStep(func(m proto.MemberID) bool { return r.isHealthy(m) && applied[m.Node()] })
	}
	switch next.action {
	case "":
	case handOver:
		l.abdicate([]proto.NodeID{next.member.Node()})
	default:
		l.take(next, r.Index)
	}
	return true
}

// take proposes a step, which the library drops unless the configuration is still
// the one at index. The next round reads what came of it from the map.
func (l *leadership) take(s step, index uint64) {
	l.group.log.Info().Str("action", string(s.action)).Str("peer", l.group.nameOf(s.member.Node())).
		Msg("changing the members of the meta group")
	id, address := raft.ServerID(s.member), raft.ServerAddress(s.member)
	l.gate.RLock()
	switch s.action {
	case addNonVoter:
		l.raft.AddNonvoter(id, address, index, steerInterval)
	case promote:
		l.raft.AddVoter(id, address, index, steerInterval)
	case demote:
		l.raft.DemoteVoter(id, index, steerInterval)
	default:
		l.raft.RemoveServer(id, index, steerInterval)
	}
	l.gate.RUnlock()
	// The first barrier commits the step, and the second tells the followers so.
	if pause(l.ctx, l.nextBarrier(), nil, nil) {
		l.nextBarrier()
	}
}
