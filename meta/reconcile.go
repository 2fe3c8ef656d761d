package meta

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// The wait before a failed call is repeated doubles from the first to the last.
const (
	firstReconcileRetry = 100 * time.Millisecond
	lastReconcileRetry  = 10 * time.Second
)

// Replicas is the node's stream replicas, as the reconciler drives them. Calls
// come one at a time, and a failed one is repeated later.
type Replicas interface {
	// Held returns the streams that have files on this node.
	Held() []proto.StreamID
	// Ensure is called for each new *Assignment that names this node, as a member or
	// as a leaver. If the node holds another member of the stream, that one is to be
	// replaced, but only if the assignment is current: an old map names old members.
	// It may wait for the disk.
	Ensure(cluster proto.ClusterID, a *proto.Assignment, member proto.MemberID, current bool) error
	// Reconciled is called after each round in which all calls succeeded, and the map
	// had everything that was committed before the node started.
	Reconciled() error
	// Remove is called for a held stream that has been deleted, or whose member
	// on this node has left it.
	Remove(proto.StreamID) error
}

// reconciler makes the node's replicas match the map. It compares states and
// follows no events, so it resumes after any crash or failure.
type reconciler struct {
	group    *Group
	replicas Replicas
	ensured  map[proto.StreamID]*proto.Assignment
	withheld map[proto.StreamID]bool // those that have been logged
}

// plan is the calls that would make the replicas match the map at one revision.
type plan struct {
	revision uint64
	synced   bool
	remove   []proto.StreamID
	ensure   []*proto.Assignment
	withhold []*proto.Assignment
	inDoubt  map[proto.StreamID]bool // of ensure, those whose member here may be outdated
}

func newReconciler(g *Group, replicas Replicas) *reconciler {
	return &reconciler{group: g, replicas: replicas, ensured: map[proto.StreamID]*proto.Assignment{}, withheld: map[proto.StreamID]bool{}}
}

func (r *reconciler) run() {
	g := r.group
	backoff := firstReconcileRetry
	for {
		changed := g.changed.next()
		var retry <-chan time.Time
		if r.round() {
			backoff = firstReconcileRetry
		} else {
			retry, backoff = time.After(backoff), min(2*backoff, lastReconcileRetry)
		}
		if !pause(g.ctx, changed, nil, retry) {
			return
		}
	}
}

// round reports whether it did all that the map asks for now.
func (r *reconciler) round() bool {
	g := r.group
	if g.rebuilding.Load() {
		return true // the map is replaying a history that the replicas have long passed
	}
	// Synced is read before the map, so that the map is at least that recent.
	synced, held := g.Synced(), r.replicas.Held()
	var p plan
	g.machine.read(func(s *state.State) { p = r.plan(s, g.mesh.Self(), held, synced) })
	r.report(p.withhold)
	// After a restart, the map must not be older than the replicas that it made.
	return g.store.MarkCommitted(p.revision) == nil && r.carryOut(p)
}

func (r *reconciler) report(withheld []*proto.Assignment) {
	for _, a := range withheld {
		if !r.withheld[a.ID] {
			r.withheld[a.ID] = true
			r.group.log.Warn().Str("stream", a.Config.Name).
				Msg("the recovered map names a replica that this node does not hold; move, recover or delete the stream")
		}
	}
}

func (r *reconciler) plan(s *state.State, self proto.NodeID, held []proto.StreamID, synced bool) plan {
	p := plan{revision: s.Revision(), synced: synced, inDoubt: map[proto.StreamID]bool{}}
	holds := make(map[proto.StreamID]bool, len(held))
	for _, id := range held {
		holds[id] = true
		if unwanted(s, id, self, synced) {
			p.remove = append(p.remove, id)
		}
	}
	maps.DeleteFunc(r.ensured, func(id proto.StreamID, _ *proto.Assignment) bool { return !holds[id] })
	for a := range s.All() {
		switch member, named := a.MemberOn(self); {
		case !named || r.ensured[a.ID] == a:
		case !holds[a.ID] && !synced:
			// An old map may name a stream whose files went when it was deleted. Made
			// again, the member would have forgotten its votes.
		case !holds[a.ID] && !s.Trusts(a, member):
			// It may have left in what a recovery lost, and would return with no log and no votes.
			p.withhold = append(p.withhold, a)
		default:
			p.ensure, p.inDoubt[a.ID] = append(p.ensure, a), !s.Trusts(a, member)
		}
	}
	slices.SortFunc(p.ensure, func(a, b *proto.Assignment) int { return cmp.Compare(a.ID, b.ID) })
	return p
}

// unwanted reports whether the map holds a decision that lets a replica go.
func unwanted(s *state.State, id proto.StreamID, self proto.NodeID, synced bool) bool {
	a := s.StreamByID(id)
	if a == nil {
		// An id beyond the map is a stream that this node has yet to hear of again.
		return uint64(id) <= s.Applied() && !s.Skipped(id)
	}
	_, named := a.MemberOn(self)
	return synced && !named && !s.InDoubt(a)
}

// carryOut reports whether every call succeeded. One stream's failure holds up no other.
func (r *reconciler) carryOut(p plan) (ok bool) {
	g := r.group
	ok = true
	for _, id := range p.remove {
		if g.ctx.Err() != nil {
			return false
		}
		if err := r.replicas.Remove(id); err != nil {
			ok = false
			g.log.Error().Err(err).Uint64("id", uint64(id)).Msg("cannot remove a replica that is no longer wanted")
		}
	}
	for _, a := range p.ensure {
		if g.ctx.Err() != nil {
			return false
		}
		member, _ := a.MemberOn(g.mesh.Self())
		if err := r.replicas.Ensure(g.cluster, a, member, p.synced && !p.inDoubt[a.ID]); err != nil {
			ok = false
			g.log.Error().Err(err).Str("stream", a.Config.Name).Uint64("id", uint64(a.ID)).Msg("cannot start or update a stream's replica")
			continue
		}
		if p.synced {
			r.ensured[a.ID] = a
		}
	}
	if !ok || !p.synced {
		return ok
	}
	if err := r.replicas.Reconciled(); err != nil {
		g.log.Error().Err(err).Msg("cannot note that the replicas match the map")
		return false
	}
	return ok
}
