package meta

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

var errDeposed = proto.Errorf(proto.CodeOutcomeUnknown, "the meta leader was deposed before it could answer")

// leadership is what a member holds for one term as leader. None of it passes
// to the next term.
type leadership struct {
	group     *Group
	transport raft.Transport
	raft      *raft.Raft
	term      uint64

	ctx    context.Context // ends with the term
	cancel context.CancelFunc
	// established is closed once the map has all that earlier leaders committed.
	established chan struct{}

	inFlight inFlight
	// gate is shared to hand the library an entry, and held alone to keep the log
	// still while a successor catches up.
	gate sync.RWMutex

	barrierWanted chan struct{}
	barrierPassed wake.Signal
}

func (in *instance) lead(term uint64) *leadership {
	l := &leadership{
		group:         in.group,
		transport:     in.transport,
		raft:          in.raft,
		term:          term,
		established:   make(chan struct{}),
		barrierWanted: make(chan struct{}, 1),
	}
	l.ctx, l.cancel = context.WithCancel(in.ctx)
	in.tasks.Go(l.runBarriers)
	in.tasks.Go(l.steerVoters)
	return l
}

// propose appends an entry, and waits until it is applied here or the term ends.
func (l *leadership) propose(e *state.Entry) (state.Outcome, error) {
	l.gate.RLock()
	return l.submit(e, l.gate.RUnlock)
}

// submit is propose for a caller that holds the gate. It calls queued before it waits.
func (l *leadership) submit(e *state.Entry, queued func()) (state.Outcome, error) {
	applied, stop := l.group.machine.watch(e.Request)
	defer stop()
	e.Version = l.group.Version()
	l.raft.Apply(e.Encode(), 0) // its future fails only as the term ends
	queued()
	select {
	case <-applied.done:
		return applied.outcome, nil
	case <-l.ctx.Done():
		return state.Outcome{}, errDeposed
	}
}

// nextBarrier asks for a barrier, and returns a channel that is closed once one
// that was proposed after this call has been applied. That proves that the member
// still led at the call, and carries the commit index to the followers.
func (l *leadership) nextBarrier() <-chan struct{} {
	passed := l.barrierPassed.Next()
	wake.Poke(l.barrierWanted)
	return passed
}

// runBarriers keeps at most one barrier in flight, for all who asked before it.
func (l *leadership) runBarriers() {
	if !l.passBarrier() {
		return
	}
	close(l.established)
	l.nextBarrier() // the followers have yet to hear that earlier terms' entries are committed
	for pause(l.ctx, l.barrierWanted, nil, nil) {
		waiting := l.barrierPassed.Detach()
		if waiting == nil {
			continue // whoever left the token was in time for the last one
		}
		if !l.passBarrier() {
			return
		}
		close(waiting)
	}
}

func (l *leadership) passBarrier() bool {
	_, err := l.propose(&state.Entry{Request: proto.RandomID()})
	return err == nil
}
