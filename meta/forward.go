package meta

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// retryInterval paces the attempts on a leader that is not ready, or is busy.
const retryInterval = 20 * time.Millisecond

// attempt is one call to one leader.
type attempt struct {
	done  chan struct{}
	reply []byte // these two are set before done is closed
	err   error
}

// askLeader sends a request that is safe to repeat to whichever node leads, until
// one answers it. With an error, taken says whether any may have acted on it.
func (w *waiter) askLeader(service mesh.Service, body []byte) (reply []byte, taken bool, err error) {
	g := w.group
	for {
		var leader proto.NodeID
		if err := w.until(nil, func() bool {
			leader, _ = g.Leader()
			return w.ctx.Err() == nil && g.mesh.Up(leader) && g.hasQuorum()
		}); err != nil {
			return nil, taken, err
		}

		a := &attempt{done: make(chan struct{})}
		if g.mesh.Go(leader, service, a.finish, body) == nil {
			deposed := func() bool { current, _ := g.Leader(); return current != leader }
			if err := w.until(a.done, func() bool { return closed(a.done) || deposed() }); err != nil {
				return nil, true, err
			}
			switch {
			case !closed(a.done):
				taken = true
			case a.err == nil:
				return a.reply, true, nil
			case !worthRetrying(a.err):
				return nil, taken, a.err
			default:
				taken = taken || !refusedUntouched(a.err)
			}
		}
		wake.Sleep(w.ctx, retryInterval)
	}
}

func (a *attempt) finish(reply []byte, err error) {
	a.reply, a.err = reply, err
	close(a.done)
}

// refusedUntouched reports whether a node turned the request away unread.
func refusedUntouched(err error) bool {
	code := proto.CodeOf(err)
	return code == proto.CodeNotLeader || code == proto.CodeBusy
}

// worthRetrying is false for a leader's considered refusal.
func worthRetrying(err error) bool {
	refusals := []proto.Code{proto.CodeUnsupported, proto.CodeBadRequest, proto.CodeNodeNotFound, proto.CodeUnsafe}
	return !slices.Contains(refusals, proto.CodeOf(err))
}
