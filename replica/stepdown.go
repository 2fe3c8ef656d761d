package replica

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/leader"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// handOverStage bounds each wait in a hand-over. Writes pause for one at most.
	handOverStage       = time.Second
	concurrentHandOvers = 64
)

// handed is the last time that a leader asked this member to take over, and the
// term that it then stood for.
type handed struct {
	term uint64
	at   time.Time
}

// Retire hands this node's leaderships to others, for a shutdown. It returns when
// none that can go is left, or ctx ends.
func (h *Host) Retire(ctx context.Context) {
	h.retiring.Store(true)
	var handing errgroup.Group
	handing.SetLimit(concurrentHandOvers)
	for _, r := range h.all() {
		if l := r.leader.Load(); l != nil {
			handing.Go(func() error { return r.handOver(ctx, l, "") })
		}
	}
	_ = handing.Wait() // what stays is elected anew once the links close
}

func (r *replica) answerStepDown(call wire.Call) {
	l, err := r.workingTerm()
	if err != nil {
		r.refuse(call, err)
		return
	}
	to := *call.StepDown
	if to == r.address.Member.Node() {
		call.Answer(&wire.Answer{Leader: to})
		return
	}
	if !r.tasks.start(func() { call.Answer(r.stepDown(l, to)) }) {
		call.Refuse(wire.ErrNotLeader)
	}
}

func (r *replica) stepDown(l *leader.Leader, to proto.NodeID) *wire.Answer {
	if err := r.handOver(r.ctx, l, to); err != nil {
		return &wire.Answer{Err: proto.AsError(err)}
	}
	ctx, cancel := context.WithTimeout(r.ctx, handOverStage)
	defer cancel()
	poll(ctx, func() bool { return r.workingLeader() != "" })
	a := &wire.Answer{Leader: r.workingLeader().Node()}
	if a.Leader == "" || to != "" && a.Leader != to {
		a.Err = wire.ErrNotLeader // the gateway asks whoever has won
	}
	return a
}

// handOver ends l's term in favour of a node, or of the best if none is named.
// The library's own transfer refuses writes for a whole election timeout when it
// fails, which here is an hour.
func (r *replica) handOver(ctx context.Context, l *leader.Leader, to proto.NodeID) error {
	in := r.instance.Load()
	if in == nil || r.leader.Load() != l {
		return wire.ErrNotLeader
	}
	if !r.handing.CompareAndSwap(false, true) {
		return proto.Errorf(proto.CodeBusy, "the stream's leader is stepping down already")
	}
	defer r.handing.Store(false)
	r.progress.roused.Fire()
	successor, err := r.successor(to)
	if err != nil {
		return err
	}
	behind := proto.Errorf(proto.CodeUnsafe, "node %s has not caught up with the stream", r.host.nodeName(successor.Node()))
	near, cancel := context.WithTimeout(ctx, handOverStage)
	defer cancel()
	if last, _ := r.lastEntry(); !poll(near, func() bool { return r.progress.of(successor).match >= last }) {
		return behind
	}

	ctx, cancel = context.WithTimeout(ctx, handOverStage)
	defer cancel()
	quiet, resume := l.Pause()
	defer resume()
	select {
	case <-quiet:
	case <-l.Resigned():
		return wire.ErrNotLeader
	case <-ctx.Done():
	}
	if !poll(ctx, func() bool { last, _ := r.lastEntry(); return r.progress.of(successor).match >= last }) {
		return behind
	}
	return in.yield(ctx, l, successor)
}

// yield has the successor stand, and waits for its vote request to end the term.
func (in *instance) yield(ctx context.Context, l *leader.Leader, successor proto.MemberID) error {
	refused := make(chan error, 1)
	in.replica.tasks.start(func() {
		if err := in.transport.TimeoutNow(raft.ServerID(successor), raft.ServerAddress(successor), nil, nil); err != nil {
			refused <- err
		}
	})
	var err error
	select {
	case <-l.Resigned():
		r := in.replica
		r.named(r.logger.Info()).Str("to", r.host.nodeName(successor.Node())).Msg("handed over the lead of the stream")
		return nil
	case err = <-refused:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return proto.Errorf(proto.CodeUnavailable, "node %s did not take the lead: %v", in.replica.host.nodeName(successor.Node()), err)
}

// successor prefers a follower that is level, and then the assignment's order.
func (r *replica) successor(to proto.NodeID) (proto.MemberID, error) {
	others := without(r.Voters(), []proto.MemberID{r.address.Member})
	if to != "" {
		if others = slices.DeleteFunc(others, func(m proto.MemberID) bool { return m.Node() != to }); len(others) == 0 {
			return "", proto.Errorf(proto.CodeBadRequest, "node %s has no voting replica of the stream", r.host.nodeName(to))
		}
	}
	working := slices.DeleteFunc(others, func(m proto.MemberID) bool { return !r.canReceive(m) })
	switch {
	case len(working) == 0 && to != "":
		return "", proto.Errorf(proto.CodeUnsafe, "the replica on node %s is offline or has stopped", r.host.nodeName(to))
	case len(working) == 0:
		return "", proto.Errorf(proto.CodeUnsafe, "the stream has no other working replica to lead it")
	}
	if roomy := slices.DeleteFunc(slices.Clone(working), func(m proto.MemberID) bool { return r.host.shortOfDisk(m.Node()) }); len(roomy) > 0 {
		working = roomy
	}
	last, _ := r.lastEntry()
	return working[max(slices.IndexFunc(working, func(m proto.MemberID) bool { return r.progress.of(m).match+levelSlack >= last }), 0)], nil
}

// poll is for waits that take a few milliseconds, and are rare.
func poll(ctx context.Context, done func() bool) bool {
	for ctx.Err() == nil {
		if done() {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}
