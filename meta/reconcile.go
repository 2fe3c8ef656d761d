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
}

// plan is the calls that would make the replicas match the map at one revision.
type plan struct {
	revision uint64
	synced   bool
	remove   []proto.StreamID
	ensure   []*proto.Assignment
}

func newReconciler(g *Group, replicas Replicas) *reconciler {
	return &reconciler{group: g, replicas: replicas, ensured: map[proto.StreamID]*proto.Assignment{}}
}

func (r *reconciler) run() {
	g := r.group
	backoff := firstReconcileRetry
	for {
		changed := g.changed.next()
		// Synced is read before the map, so that the map is at least that recent.
		synced, held := g.Synced(), r.replicas.Held()
		var p plan
		g.machine.read(func(s *state.State) { p = r.plan(s, g.mesh.Self(), held, synced) })
		// After a restart, the map must not be older than the replicas that it made.
		if g.store.MarkCommitted(p.revision) != nil {
			return // the store has stopped the member
		}
		var retry <-chan time.Time
		if r.carryOut(p) {
			backoff = firstReconcileRetry
		} else {
			retry, backoff = time.After(backoff), min(2*backoff, lastReconcileRetry)
		}
		if !pause(g.ctx, changed, nil, retry) {
			return
		}
	}
}

func (r *reconciler) plan(s *state.State, self proto.NodeID, held []proto.StreamID, synced bool) plan {
	p := plan{revision: s.Revision(), synced: synced}
	holds := make(map[proto.StreamID]bool, len(held))
	for _, id := range held {
		holds[id] = true
		// An id beyond the map is a stream that this node has yet to hear of again.
		a := s.StreamByID(id)
		if a == nil && uint64(id) <= s.Applied() || a != nil && synced && !names(a, self) {
			p.remove = append(p.remove, id)
		}
	}
	maps.DeleteFunc(r.ensured, func(id proto.StreamID, _ *proto.Assignment) bool { return !holds[id] })
	for a := range s.All() {
		// An old map may name a stream whose files went when it was deleted. Made
		// again, the member would have forgotten its votes.
		if names(a, self) && r.ensured[a.ID] != a && (synced || holds[a.ID]) {
			p.ensure = append(p.ensure, a)
		}
	}
	slices.SortFunc(p.ensure, func(a, b *proto.Assignment) int { return cmp.Compare(a.ID, b.ID) })
	return p
}

func names(a *proto.Assignment, node proto.NodeID) bool {
	_, named := a.MemberOn(node)
	return named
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
		if err := r.replicas.Ensure(g.cluster, a, member, p.synced); err != nil {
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
