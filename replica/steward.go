package replica

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/leader"
)

// The steward looks again after a pause that grows while nothing moves.
const (
	firstStewardPause = 5 * time.Millisecond
	lastStewardPause  = 250 * time.Millisecond
)

// maxAbsence is how long a member on a healthy node may leave the roster unanswered
// before it counts as dead. Its replica may never have been made.
const maxAbsence = 10 * time.Second

// steward steers a group's configuration to its assignment, for one term. It
// keeps nothing that the next leader would need.
type steward struct {
	*instance
	leader   *leader.Leader
	recent   uint64            // the index applied at the previous look
	reported *proto.Assignment // as settled
}

func (r *replica) wakeSteward() { wake.Poke(r.reassigned) }

func (s *steward) run(ctx context.Context) {
	r := s.replica
	for pause := firstStewardPause; ; pause = min(2*pause, lastStewardPause) {
		var again <-chan time.Time
		if a := r.assignment.Load(); a != nil && (!a.Settled() || !r.roster().isExactly(a.Members)) {
			if s.advance(ctx, a) {
				pause = firstStewardPause
			}
			again = time.After(pause)
		}
		if r.shouldMakeWay() && r.handOver(ctx, s.leader, "") != nil {
			again = time.After(lastStewardPause)
		}
		select {
		case <-again:
		case <-r.reassigned:
			pause = firstStewardPause
		case <-ctx.Done():
			return
		}
	}
}

// advance reports whether it took a step.
func (s *steward) advance(ctx context.Context, a *proto.Assignment) bool {
	r := s.replica
	r.mu.Lock()
	at, revision := r.applied, r.machine.Revision()
	r.mu.Unlock()
	// Only the assignment that the log has reached is followed, or a leader whose map
	// lags would undo its predecessor's work.
	if at.Term != s.leader.Term() || revision != a.Revision {
		return false
	}
	committed := rosterOf(raft.DecodeConfiguration(at.Config))
	if !committed.equal(r.roster()) {
		return false
	}
	r.progress.track(r.host.Mesh, committed)
	if committed.isExactly(a.Members) {
		if s.reported != a && r.host.Settle(ctx, a.ID, a.Layout) == nil {
			s.reported = a
		}
		return false
	}
	recent := max(s.recent, at.ConfigIndex)
	s.recent = at.Index
	next := committed.nextStep(r.address.Member, a.Members, func(m proto.MemberID) standing {
		if m == r.address.Member {
			return standing{true, true, true}
		}
		f := r.progress.of(m)
		holds := f.match >= at.ConfigIndex
		working := r.canReceive(m) && (holds || time.Since(f.heard) < maxAbsence)
		return standing{working: working, holdsRoster: holds, caughtUp: working && f.match >= recent}
	})
	if next == (step{}) {
		return false
	}
	r.named(r.logger.Info()).Str("action", string(next.action)).Str("peer", r.host.nodeName(next.member.Node())).
		Msg("changing the stream's members")
	return s.take(ctx, next, committed, at.ConfigIndex)
}

// take proposes a step, which the library drops unless the configuration is still
// the one at index. The next look shows what came of it.
func (s *steward) take(ctx context.Context, next step, from roster, index uint64) bool {
	r := s.replica
	id, address := raft.ServerID(next.member), raft.ServerAddress(next.member)
	switch next.action {
	case addLearner:
		r.progress.track(r.host.Mesh, roster{from.voters, append(slices.Clone(from.learners), next.member)})
		s.raft.AddNonvoter(id, address, index, lastStewardPause)
	case promote:
		s.raft.AddVoter(id, address, index, lastStewardPause)
	case removeMember:
		s.raft.RemoveServer(id, index, lastStewardPause)
	case handOver:
		return r.handOver(ctx, s.leader, next.member.Node()) == nil
	}
	s.leader.Nudge()
	return true
}
