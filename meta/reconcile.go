package meta

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// The wait before a failed call is repeated doubles from the first to the last.
const (
	firstReconcileRetry = 100 * time.Millisecond
	lastReconcileRetry  = 10 * time.Second
)

// concurrentCalls lets new replicas share the syncs that making each of them takes.
const concurrentCalls = 16

// Replicas is the node's stream replicas, as the reconciler drives them, and nothing else
// makes or removes one. Only calls for different streams run together. A failed one is repeated later.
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
// follows no events, so it resumes after any crash or failure. While all goes well, it
// compares only the streams that have changed.
type reconciler struct {
	group    *Group
	replicas Replicas
	ensured  map[proto.StreamID]*proto.Assignment
	withheld map[proto.StreamID]bool // those that have been logged
	held     map[proto.StreamID]bool
	matched  mark // zero unless the last round left nothing to do
}

// mark is a map, at one index. A snapshot from the leader makes a new map.
type mark struct {
	state   *state.State
	applied uint64
}

// plan is the calls that would make the replicas match the map at one revision.
type plan struct {
	revision uint64
	synced   bool
	// settles is the zero mark if a later index could change the plan, with no change to a stream.
	settles  mark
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
		changed := g.changed.Next()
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
	since := r.matched
	r.matched = mark{}
	if g.rebuilding.Load() {
		return true // the map is replaying a history that the replicas have long passed
	}
	// Synced is read before the map, so that the map is at least that recent.
	synced, self := g.Synced(), g.mesh.Self()
	var p plan
	var known bool
	if synced {
		g.machine.read(func(s *state.State) { p, known = r.planChanges(s, self, since) })
	}
	if !known {
		held := r.replicas.Held()
		g.machine.read(func(s *state.State) { p = r.plan(s, self, held, synced) })
	}
	r.report(p.withhold)
	// After a restart, the map must not be older than the replicas that it made.
	if g.store.MarkCommitted(p.revision) != nil || !r.carryOut(p) {
		return false
	}
	r.matched = p.settles
	return true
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

// plan looks at every stream that is held, or in the map.
func (r *reconciler) plan(s *state.State, self proto.NodeID, held []proto.StreamID, synced bool) plan {
	r.held = make(map[proto.StreamID]bool, len(held))
	for _, id := range held {
		r.held[id] = true
	}
	maps.DeleteFunc(r.ensured, func(id proto.StreamID, _ *proto.Assignment) bool { return !r.held[id] })
	streams := slices.Clone(held)
	for a := range s.All() {
		streams = append(streams, a.ID)
	}
	slices.Sort(streams)
	return r.planFor(s, self, slices.Compact(streams), synced)
}

// planChanges is plan for a synced map that the replicas matched at a mark. It reports
// false if what has changed since is not known.
func (r *reconciler) planChanges(s *state.State, self proto.NodeID, since mark) (_ plan, known bool) {
	if since.state != s {
		return plan{}, false
	}
	changed, known := s.ChangedSince(since.applied)
	return r.planFor(s, self, changed, true), known
}

func (r *reconciler) planFor(s *state.State, self proto.NodeID, streams []proto.StreamID, synced bool) plan {
	p := plan{revision: s.Revision(), synced: synced, inDoubt: map[proto.StreamID]bool{}}
	if synced && (len(streams) == 0 || uint64(slices.Max(streams)) <= s.Applied()) {
		p.settles = mark{s, s.Applied()}
	}
	for _, id := range streams {
		if r.held[id] && unwanted(s, id, self, synced) {
			p.remove = append(p.remove, id)
		}
		a := s.StreamByID(id)
		if a == nil {
			continue
		}
		switch member, named := a.MemberOn(self); {
		case !named || r.ensured[id] == a:
		case !r.held[id] && !synced:
			// An old map may name a stream whose files went when it was deleted. Made
			// again, the member would have forgotten its votes.
		case !r.held[id] && !s.Trusts(a, member):
			// It may have left in what a recovery lost, and would return with no log and no votes.
			p.withhold = append(p.withhold, a)
		default:
			p.ensure, p.inDoubt[id] = append(p.ensure, a), !s.Trusts(a, member)
		}
	}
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
func (r *reconciler) carryOut(p plan) bool {
	g := r.group
	removed := succeeding(g.ctx, p.remove, func(id proto.StreamID) error {
		err := r.replicas.Remove(id)
		if err != nil {
			g.log.Error().Err(err).Uint64("id", uint64(id)).Msg("cannot remove a replica that is no longer wanted")
		}
		return err
	})
	for _, id := range removed {
		delete(r.held, id)
		delete(r.ensured, id)
	}
	ensured := succeeding(g.ctx, p.ensure, func(a *proto.Assignment) error {
		member, _ := a.MemberOn(g.mesh.Self())
		err := r.replicas.Ensure(g.cluster, a, member, p.synced && !p.inDoubt[a.ID])
		if err != nil {
			g.log.Error().Err(err).Str("stream", a.Config.Name).Uint64("id", uint64(a.ID)).Msg("cannot start or update a stream's replica")
		}
		return err
	})
	for _, a := range ensured {
		if r.held[a.ID] = true; p.synced {
			r.ensured[a.ID] = a
		}
	}
	if ok := len(removed) == len(p.remove) && len(ensured) == len(p.ensure); !ok || !p.synced {
		return ok
	}
	if err := r.replicas.Reconciled(); err != nil {
		g.log.Error().Err(err).Msg("cannot note that the replicas match the map")
		return false
	}
	return true
}

// succeeding makes a call for each item, several at once, and returns those whose calls
// succeeded. It begins none after ctx has ended.
func succeeding[T any](ctx context.Context, items []T, call func(T) error) (succeeded []T) {
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(concurrentCalls)
	for _, item := range items {
		calls.Go(func() error {
			if ctx.Err() == nil && call(item) == nil {
				mu.Lock()
				defer mu.Unlock()
				succeeded = append(succeeded, item)
			}
			return nil
		})
	}
	_ = calls.Wait() // none returns an error
	return succeeded
}
