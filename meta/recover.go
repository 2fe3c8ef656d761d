package meta

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/disk"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// epochSpread is the range of an epoch's random part. Members that are recovered
// apart thus differ in epoch, and when they meet one gives way instead of mixing logs.
// It keeps ids below 2^53, which any JSON reader holds exactly, for over 60 recoveries.
const epochSpread = 1 << 15

// errLogMoved calls for another check: the entry may be a dead leader's last, or a live one's.
var errLogMoved = proto.Errorf(proto.CodeUnsafe, "the meta log is still growing, so the group may be working")

// Recover founds the meta group again on this member's log, after its majority has
// been lost for good. Changes that only the others had are lost. It returns once this
// node leads. It fails with proto.CodeUnsafe if a majority of the voters works, if this
// member has no map, or if one that it reaches has a longer log. If no reachable member
// has a map, what can be read of this node's damaged files serves as one.
func (g *Group) Recover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := g.tryToRecover(ctx)
	for errors.Is(err, errLogMoved) && ctx.Err() == nil {
		err = g.tryToRecover(ctx)
	}
	switch {
	case errors.Is(err, disk.ErrPaused):
		return proto.Errorf(proto.CodeNoRoom, "node %s cannot store the recovered map: %v", g.self.Name, err)
	case err != nil:
		return proto.AsError(err)
	}
	for changed := g.changed.Next(); !g.Synced() || g.leadership.Load() == nil; changed = g.changed.Next() {
		if !pause(ctx, changed, g.ctx.Done(), nil) || g.ctx.Err() != nil {
			return proto.Errorf(proto.CodeOutcomeUnknown, "the meta group is recovered, but node %s does not lead it yet", g.self.Name)
		}
	}
	return nil
}

func (g *Group) tryToRecover(ctx context.Context) error {
	own := g.standing(g.mesh.Self())
	answers, silent := g.survey(ctx)
	if len(silent) > 0 {
		return proto.Errorf(proto.CodeUnsafe, "node %s is up but does not say what it holds; try again, or stop it", g.nameOf(silent[0]))
	}
	if own.LastIndex == 0 {
		return g.recoverFromAside(ctx, own, answers)
	}
	answers = append(answers, own)
	if err := g.checkRecovery(own, answers); err != nil {
		return err
	}
	return g.betweenInstances(ctx, func() error {
		// The whole log is applied, since any of it may have been committed.
		s, err := replay(g.store.Everything())
		if err != nil {
			return err
		}
		return g.foundEpoch(s, own.LastIndex, own, answers)
	})
}

// nextEpoch returns an epoch above those of the members, which starts at least one
// epoch's room beyond last.
func nextEpoch(last uint64, members []standing) uint64 {
	highest := last/state.EpochIndexes + 1
	for _, m := range members {
		highest = max(highest, m.Epoch)
	}
	return (highest/epochSpread+1)*epochSpread + rand.Uint64N(epochSpread)
}

func (g *Group) checkRecovery(own standing, answers []standing) error {
	voters := g.voters()
	if len(voters) == 0 {
		return proto.Errorf(proto.CodeUnavailable, "the meta member of node %s has yet to start", g.self.Name)
	}
	works := func(voter proto.MemberID) bool {
		return slices.ContainsFunc(answers, func(s standing) bool { return s.Member == voter && s.Epoch == own.Epoch })
	}
	if hasMajority(voters, works) {
		return proto.Errorf(proto.CodeUnsafe, "the meta group needs no recovery: a majority of its voters works")
	}
	if best := withLogs(answers)[0]; compareLogs(best, own) > 0 {
		return proto.Errorf(proto.CodeUnsafe, "node %s has a longer meta log than node %s; make that one the survivor", g.nameOf(best.Member.Node()), g.self.Name)
	}
	return nil
}

// foundEpoch stores s, the map of a log that ends at last, as the start of a new epoch.
// checked is how the member stood at the check.
func (g *Group) foundEpoch(s *state.State, last uint64, checked standing, members []standing) error {
	if compareLogs(g.standing(g.mesh.Self()), checked) != 0 {
		return errLogMoved
	}
	epoch := nextEpoch(last, members)
	if err := s.Recover(last, epoch, g.self.Member); err != nil {
		return err
	}
	alone := raft.Configuration{Servers: []raft.Server{serverOf(g.self.Member, raft.Voter)}}
	if err := g.store.FoundEpoch(epoch, s.Applied(), alone, s.Snapshot().Encode()); err != nil {
		return err
	}
	g.log.Warn().Uint64("epoch", epoch).Uint64("last_index", last).Msg("recovered the meta group from this node alone")
	return nil
}

// joinEpoch leaves the member as empty as a newcomer, in the epoch of another. The map
// goes on routing until the leader's snapshot replaces it.
func (g *Group) joinEpoch(other standing) error {
	return g.betweenInstances(g.ctx, func() error {
		if other.Epoch <= g.store.Epoch() {
			return nil
		}
		if last, _ := g.store.Last(); last != 0 {
			g.log.Warn().Uint64("epoch", other.Epoch).Uint64("last_index", last).Str("peer", g.nameOf(other.Member.Node())).
				Msg("the meta group was recovered without this node, which drops its log and rejoins")
		}
		return g.store.JoinEpoch(other.Epoch)
	})
}

// Strays returns the streams that have files on this node, and whose creation was lost
// in a recovery of the meta group. They are kept, but no client can reach them.
func (g *Group) Strays() (strays []proto.StreamID) {
	replicas := g.replicas.Load()
	if replicas == nil {
		return nil
	}
	held := (*replicas).Held()
	g.machine.read(func(s *state.State) {
		for _, id := range held {
			if s.Skipped(id) {
				strays = append(strays, id)
			}
		}
	})
	slices.Sort(strays)
	return strays
}
