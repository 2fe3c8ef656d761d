package meta

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// successionTimeout is how long a leader holds back proposals for a successor
// that it has told to stand.
const successionTimeout = time.Second

// succession asks that To lead or, without To, any node but From. Naming From
// makes the request safe to repeat.
type succession struct {
	From proto.NodeID `cbor:"1,keyasint,omitempty"`
	To   proto.NodeID `cbor:"2,keyasint,omitempty"`
}

// StepDown has the leader hand over to the node to, or to any voter if that is
// empty. It works on any node, and returns the new leader once this node knows it.
// It fails with proto.CodeBadRequest if to has no vote, and with proto.CodeUnsafe
// if no voter, or not that one, is fit to take over.
func (g *Group) StepDown(ctx context.Context, to proto.NodeID) (leader proto.NodeID, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w := waiter{group: g, ctx: ctx}
	request := succession{To: to}
	if err := w.until(nil, func() (known bool) { request.From, known = g.Leader(); return known }); err != nil {
		return "", err
	}
	return w.succeed(request)
}

// HandOver steps down if this node leads, so that its shutdown costs the cluster
// no election timeout. It gives up quietly: the others can still elect a leader.
func (g *Group) HandOver(ctx context.Context) {
	if g.leadership.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout+successionTimeout)
	defer cancel()
	w := waiter{group: g, ctx: ctx}
	if _, err := w.succeed(succession{From: g.mesh.Self()}); err != nil {
		g.log.Debug().Err(err).Msg("the lead of the meta group was not handed over")
	}
}

func (w *waiter) succeed(request succession) (proto.NodeID, error) {
	reply, taken, err := w.askLeader(stepDownService, proto.Encode(request))
	if taken && proto.CodeOf(err) == proto.CodeUnavailable {
		return "", proto.Errorf(proto.CodeOutcomeUnknown, "the meta leader may or may not have stepped down: %v", err)
	}
	if err != nil {
		return "", err
	}
	var done succession
	if err := proto.DecodeTransient(reply, &done); err != nil {
		return "", proto.AsError(err)
	}
	return done.To, nil
}

// serveStepDown succeeds only on a leader that the request is content with. Any
// other makes one attempt, and has the caller ask again.
func (l *leadership) serveStepDown(body []byte) ([]byte, error) {
	var request succession
	if err := proto.DecodeTransient(body, &request); err != nil {
		return nil, err
	}
	self := l.group.mesh.Self()
	if request.To == self || request.To == "" && request.From != self {
		if !pause(l.ctx, l.nextBarrier(), nil, nil) {
			return nil, errDeposed
		}
		return proto.Encode(succession{To: self}), nil
	}
	heirs, err := l.heirs(request.To)
	if err != nil {
		return nil, err
	}
	l.abdicate(heirs)
	return nil, errDeposed
}

// heirs returns the nodes that may take over, the best first.
func (l *leadership) heirs(to proto.NodeID) ([]proto.NodeID, error) {
	g := l.group
	var willing, draining []proto.NodeID
	for _, p := range g.Peers() {
		fit := p.Voter && p.ID != g.mesh.Self() && g.mesh.Healthy(p.ID)
		switch {
		case p.ID == to && !p.Voter:
			return nil, proto.Errorf(proto.CodeBadRequest, "node %s has no vote in the meta group, so it cannot lead", p.Name)
		case p.ID == to && !fit:
			return nil, proto.Errorf(proto.CodeUnsafe, "node %s is offline or its disk is not well, so it cannot lead", p.Name)
		case p.ID == to:
			return []proto.NodeID{to}, nil
		case fit && p.Draining:
			draining = append(draining, p.ID)
		case fit:
			willing = append(willing, p.ID)
		}
	}
	if to != "" {
		return nil, state.NodeNotFound(to)
	}
	if len(willing)+len(draining) == 0 {
		return nil, proto.Errorf(proto.CodeUnsafe, "the meta group has no other working voter to take over from %s", g.self.Name)
	}
	return slices.Concat(willing, draining), nil
}

// abdicate holds back proposals, and has the first of heirs that has the whole log
// stand for election. The library's own transfer would fail proposals without
// ending the term, and nothing here reads their futures.
func (l *leadership) abdicate(heirs []proto.NodeID) {
	g := l.group
	l.gate.Lock()
	defer l.gate.Unlock()
	// A follower learns that the first barrier is committed from the second. So one
	// that has applied the first holds both, and no voter can refuse it.
	var index uint64
	for range 2 {
		index = g.machine.applied()
		if _, err := l.submit(&state.Entry{Request: proto.RandomID()}, func() {}); err != nil {
			return
		}
	}
	applied := g.pollApplied(l.ctx, heirs, index)
	for _, heir := range heirs {
		voters := g.voters()
		if i := slices.Index(nodesOf(voters), heir); i >= 0 && applied[heir] && l.ctx.Err() == nil {
			g.log.Info().Str("to", g.nameOf(heir)).Msg("handing over the lead of the meta group")
			l.nominate(voters[i])
			return
		}
	}
}

// nominate tells a voter to stand, and waits for this term to end.
func (l *leadership) nominate(heir proto.MemberID) {
	// The call is not waited for, since a stalled heir must not hold the gate. If it
	// fails, the term goes on.
	l.group.spawn(func() {
		_ = l.transport.TimeoutNow(raft.ServerID(heir), raft.ServerAddress(heir), &raft.TimeoutNowRequest{}, &raft.TimeoutNowResponse{})
	})
	wake.Sleep(l.ctx, successionTimeout)
}
