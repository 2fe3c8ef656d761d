package meta

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// requestTimeout bounds a request whose caller sets no earlier deadline.
	requestTimeout = 8 * time.Second
	// spreadTimeout bounds the wait for a node that is reachable but does not apply.
	spreadTimeout = 2 * time.Second
	// maxWrites is how many writes a node has under way. Further ones wait.
	maxWrites     = 64
	maxEntryBytes = 256 << 10
)

// CatchUp returns once the local map has everything that was committed before
// the call. Concurrent calls, on any nodes, share a barrier.
func (g *Group) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w := waiter{group: g, ctx: ctx}
	reply, _, err := w.askLeader(barrierService, nil)
	if err != nil {
		return err
	}
	var at position
	if err := proto.DecodeTransient(reply, &at); err != nil {
		return proto.AsError(err)
	}
	return w.until(nil, func() bool { return g.machine.applied() >= at.Index })
}

func (g *Group) write(ctx context.Context, e state.Entry) (*proto.Assignment, error) {
	if size := len(e.Encode()); size > maxEntryBytes {
		return nil, proto.Errorf(proto.CodeBadRequest, "the configuration takes %d bytes, and the limit is %d", size, maxEntryBytes)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	outcome, err := g.commit(&waiter{group: g, ctx: ctx}, e)
	if err != nil {
		return nil, err
	}
	if outcome.Err == nil {
		// Routing never asks the leader, so a client that goes on to publish through
		// another node must find the change there.
		var peers []proto.NodeID
		for _, p := range g.Peers() {
			peers = append(peers, p.ID)
		}
		g.pollApplied(ctx, peers, outcome.Index)
	}
	return outcome.Assignment, outcome.Err
}

// commit has e committed, and takes its outcome from the local map. That way the
// answer is right even if the leader that committed it never replies.
func (g *Group) commit(w *waiter, e state.Entry) (state.Outcome, error) {
	// A member that has stopped could still send the write, but never learn its outcome.
	if err := w.until(nil, func() bool { return g.ctx.Err() == nil && g.Synced() && g.hasQuorum() }); err != nil {
		return state.Outcome{}, err
	}
	select {
	case g.writing <- struct{}{}:
		defer func() { <-g.writing }()
	case <-w.ctx.Done():
		return state.Outcome{}, proto.Errorf(proto.CodeBusy, "too many changes are waiting for the meta group")
	}

	e.Version, e.Request, e.After = g.Version(), proto.RandomID(), g.machine.applied()
	applied, stop := g.machine.watch(e.Request)
	defer stop()
	_, taken, err := w.askLeader(proposeService, e.Encode())
	if err == nil {
		err = w.until(applied.done, func() bool { return closed(applied.done) })
	}
	switch {
	case closed(applied.done):
		return applied.outcome, nil
	case taken:
		return state.Outcome{}, proto.Errorf(proto.CodeOutcomeUnknown, "the change may or may not take effect: %v", err)
	}
	return state.Outcome{}, err
}

// pollApplied waits for those of the nodes that are healthy to apply index, and
// returns those that did so in time.
func (g *Group) pollApplied(ctx context.Context, nodes []proto.NodeID, index uint64) map[proto.NodeID]bool {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	request := proto.Encode(position{index})
	applied := map[proto.NodeID]bool{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, node := range nodes {
		if !g.mesh.Healthy(node) {
			continue
		}
		calls.Go(func() {
			_, err := g.mesh.Call(ctx, node, appliedService, request)
			mu.Lock()
			defer mu.Unlock()
			applied[node] = err == nil
		})
	}
	calls.Wait()
	return applied
}
