package leader

import (
	"sync"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// maxOpenBytes bounds the calls that a stream has taken and not answered.
	maxOpenBytes = 64 << 20
	// callOverhead makes that a bound on their number too.
	callOverhead = 512
)

var errBusy = proto.Errorf(proto.CodeBusy, "the stream's leader has too many requests waiting")

// inbox is where other goroutines leave work for Run.
type inbox struct {
	wake chan struct{}

	mu        sync.Mutex
	arrivals  arrivals
	openBytes int
	closed    bool
}

type arrivals struct {
	calls        []wire.Call
	credits      []credit
	nudged       bool
	linksChanged bool
}

// Submit takes a call, or returns why not.
func (l *Leader) Submit(call wire.Call) (refusal error) {
	in := &l.inbox
	open := in.post(func(a *arrivals) {
		if in.openBytes > maxOpenBytes && call.Cancel == 0 {
			refusal = errBusy
			return
		}
		in.openBytes += call.Size + callOverhead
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

func (in *inbox) post(add func(*arrivals)) (open bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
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

func (in *inbox) release(call wire.Call) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.openBytes -= call.Size + callOverhead
}

// close returns the calls that Run never took.
func (in *inbox) close() []wire.Call {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	return in.arrivals.calls
}
