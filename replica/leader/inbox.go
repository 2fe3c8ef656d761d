package leader

import (
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// maxOpenBytes bounds the calls that a stream has taken and not answered.
	maxOpenBytes = 64 << 20
	// maxNodeOpenBytes bounds those of all streams. Each has leastShare regardless,
	// so that streams which are stuck cannot stop the rest.
	maxNodeOpenBytes = 128 << 20
	leastShare       = 256 << 10
	// callOverhead makes each a bound on their number too.
	callOverhead = 512
)

var (
	errBusy    = proto.Errorf(proto.CodeBusy, "the stream's leader has too many requests waiting")
	errDeposed = proto.Errorf(proto.CodeOutcomeUnknown, "the stream's leader changed before the write was confirmed")
)

// inbox is where other goroutines leave work for Run. It also knows every open
// call, so that they can be answered while Run is stuck on the disk.
type inbox struct {
	wake   chan struct{}
	closed chan struct{}

	mu        sync.Mutex
	arrivals  arrivals
	open      map[*wire.Caller]stage // nil once closed
	openBytes int
	nodeBytes *atomic.Int64
}

// stage is how far a call has got, and so what it is told if the term ends.
type stage uint8

const (
	untouched stage = iota
	proposed        // a batch
	waiting         // a pull
)

func newInbox(nodeBytes *atomic.Int64) *inbox {
	return &inbox{nodeBytes: nodeBytes, wake: make(chan struct{}, 1), closed: make(chan struct{}), open: map[*wire.Caller]stage{}}
}

type arrivals struct {
	calls        []wire.Call
	credits      []credit
	nudged       bool
	linksChanged bool
	pause        *pause // the latest word, if there is one
}

// Submit takes a call, or returns why not.
func (l *Leader) Submit(call wire.Call) (refusal error) {
	in := l.inbox
	open := in.post(func(a *arrivals) {
		if in.full(call) && call.Cancel == 0 {
			refusal = errBusy
			return
		}
		in.open[call.Caller] = untouched
		in.charge(call.Size + callOverhead)
		a.calls = append(a.calls, call)
	})
	if !open {
		return wire.ErrNotLeader
	}
	return refusal
}

// Nudge has an entry proposed even if there is nothing to say. That tells the
// followers who leads and what is committed, and a deposed leader its fate.
func (l *Leader) Nudge() { l.inbox.post(func(a *arrivals) { a.nudged = true }) }

// LinksChanged has the pulls of unreachable gateways dropped.
func (l *Leader) LinksChanged() { l.inbox.post(func(a *arrivals) { a.linksChanged = true }) }

// AssignmentChanged has the stream brought up to its assignment.
func (l *Leader) AssignmentChanged() { l.inbox.post(func(*arrivals) {}) }

// pause holds proposals back. Run closes quiet once no entry is in flight.
type pause struct {
	on    bool
	quiet chan struct{}
}

// Pause stops proposals until resume is called, so that a follower can draw
// level. Calls wait meanwhile. quiet closes once the log has stopped growing.
func (l *Leader) Pause() (quiet <-chan struct{}, resume func()) {
	p := &pause{on: true, quiet: make(chan struct{})}
	quiet = p.quiet
	l.inbox.post(func(a *arrivals) { a.pause = p })
	return quiet, func() { l.inbox.post(func(a *arrivals) { a.pause = new(pause) }) }
}

// Resigned closes when the term ends.
func (l *Leader) Resigned() <-chan struct{} { return l.inbox.closed }

func (in *inbox) post(add func(*arrivals)) (open bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.open == nil {
		return false
	}
	add(&in.arrivals)
	select {
	case in.wake <- struct{}{}:
	default:
	}
	return true
}

func (in *inbox) take() arrivals {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.arrivals
	in.arrivals = arrivals{}
	return taken
}

// advance must precede whatever takes the calls to that stage. It reports false if
// the term has ended, and they have been told that nothing was done.
func (in *inbox) advance(to stage, calls ...wire.Call) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.open == nil {
		return false
	}
	for _, call := range calls {
		in.open[call.Caller] = to
	}
	return true
}

// release reports whether the call was still open.
func (in *inbox) release(call wire.Call) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.open, call.Caller)
	if in.open != nil {
		in.charge(-call.Size - callOverhead)
	}
	return in.open != nil
}

// full and charge need in.mu. Only writes count against the node, as only they are large.
func (in *inbox) full(call wire.Call) bool {
	return in.openBytes > maxOpenBytes || call.Batch != nil && in.openBytes > leastShare && in.nodeBytes.Load() > maxNodeOpenBytes
}

func (in *inbox) charge(bytes int) {
	in.openBytes += bytes
	in.nodeBytes.Add(int64(bytes))
}

func (l *Leader) answer(call wire.Call, a *wire.Answer) {
	if l.inbox.release(call) {
		call.Answer(a)
	}
}

// Resign ends the term, and answers every open call. Waiting pulls end for the
// given reason. It must be called once.
func (l *Leader) Resign(reason proto.EndReason) {
	in := l.inbox
	in.mu.Lock()
	open := in.open
	in.open = nil
	in.charge(-in.openBytes)
	in.mu.Unlock()
	close(in.closed)
	for caller, stage := range open {
		switch stage {
		case untouched:
			caller.Refuse(wire.ErrNotLeader)
		case proposed:
			caller.Refuse(errDeposed)
		case waiting:
			caller.Answer(&wire.Answer{End: &proto.PullEnd{Reason: reason}})
		}
	}
}
