package lane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// longestWait is how long a lane waits for a connection before it looks for expired calls.
	longestWait = 250 * time.Millisecond
	// longestThrottle bounds the pause that a node may ask for.
	longestThrottle = 10 * time.Second
)

// lane works in rounds. A round sends on one connection, until a call fails or a better
// connection turns up, and then waits for what is in flight.
type lane struct {
	d     *Dispatcher
	route Route
	bell  crew.Bell

	// The Dispatcher's mutex guards the rest.
	calls  map[*Call]struct{} // queued, flying or failed
	bytes  int
	room   chan struct{} // nil unless somebody waits for it
	queued []*Call
	flying int
	failed []*Call // in this round, and to be sent again

	// window bounds the calls in flight. It starts again at one after a failure, so
	// that an outage puts few calls in doubt, and a throttle costs few bytes.
	window   int
	troubled bool // nothing has succeeded since a round failed
	backoff  crew.Backoff
	pause    time.Duration // that the node asked for
}

func newLane(d *Dispatcher, route Route) *lane {
	return &lane{d: d, route: route, bell: crew.NewBell(), calls: map[*Call]struct{}{}, window: d.limits.Calls}
}

// add queues a call, or returns what to wait for. An empty lane takes one of any size.
func (l *lane) add(c *Call) (room <-chan struct{}) {
	size, limits := len(c.Request.Frame), l.d.limits
	if len(l.calls) >= limits.Calls || len(l.calls) > 0 && l.bytes+size > limits.Bytes {
		if l.room == nil {
			l.room = make(chan struct{})
		}
		return l.room
	}
	c.deadline = time.Now().Add(limits.RetryFor)
	l.calls[c], l.bytes, l.queued = struct{}{}, l.bytes+size, append(l.queued, c)
	l.bell.Ring()
	return nil
}

// drop frees the room of a finished call.
func (l *lane) drop(c *Call) {
	delete(l.calls, c)
	l.bytes -= len(c.Request.Frame)
	c.Request.Frame = nil
	if l.room != nil {
		close(l.room)
		l.room = nil
	}
}

func (l *lane) run() {
	ctx := l.d.crew.Context()
	for l.regroup(ctx) {
		conn, err := l.connect(ctx)
		if err != nil {
			l.blameAll(err)
		} else if pause := l.round(conn); pause > 0 {
			crew.Sleep(ctx, pause, nil)
		}
	}
}

// regroup prepares a round. It reports false, and has removed the lane, if no call is left.
func (l *lane) regroup(ctx context.Context) bool {
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	if len(l.failed) > 0 {
		slices.SortFunc(l.failed, func(a, b *Call) int { return cmp.Compare(a.Request.ID, b.Request.ID) })
		l.queued, l.failed = append(l.failed, l.queued...), nil
	}
	now := time.Now()
	l.queued = slices.DeleteFunc(l.queued, func(c *Call) bool {
		if ctx.Err() != nil {
			c.giveUp(context.Cause(ctx))
		} else if now.After(c.deadline) {
			c.giveUp(fmt.Errorf("gave up after %v", l.d.limits.RetryFor))
		}
		if c.finished {
			l.drop(c)
		}
		return c.finished
	})
	if len(l.queued) == 0 {
		delete(l.d.lanes, l.route)
	}
	return len(l.queued) > 0
}

func (l *lane) connect(ctx context.Context) (*link.Conn, *fault.Error) {
	if conn := l.pick(""); conn != nil {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	return l.d.pool.Await(ctx, l.route.Queue)
}

func (l *lane) pick(stay string) *link.Conn {
	if own := l.route.Own; own != nil && own.Open() && !own.CutOff() && !l.inTrouble() {
		return own
	}
	return l.d.pool.Pick(l.route.Queue, stay)
}

func (l *lane) inTrouble() bool {
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	return l.troubled
}

// blameAll tells the queued calls why they cannot be sent.
func (l *lane) blameAll(err *fault.Error) {
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	for _, c := range l.queued {
		c.setback(err)
	}
}

// round returns how long to pause before the next.
func (l *lane) round(conn *link.Conn) time.Duration {
	for sending := true; ; {
		batch, busy := l.take(sending)
		if !busy {
			return l.conclude(conn)
		}
		for _, c := range batch {
			conn.Send(c.Request, func(reply link.Reply) { l.answered(conn, c, reply) })
		}
		<-l.bell
		sending = sending && l.pick(conn.Node) == conn
	}
}

// take returns the calls to send now, and whether any is in flight once they are.
func (l *lane) take(sending bool) (batch []*Call, busy bool) {
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	for sending && len(l.failed) == 0 && len(l.queued) > 0 && l.flying < l.window {
		c := l.queued[0]
		l.queued[0], l.queued = nil, l.queued[1:]
		if c.finished {
			l.drop(c)
			continue
		}
		c.flying, batch = true, append(batch, c)
		l.flying++
	}
	return batch, l.flying > 0
}

func (l *lane) answered(from *link.Conn, c *Call, reply link.Reply) {
	if reply.Err == nil && c.Read != nil {
		if err := c.Read(from, reply.Frame); err != nil {
			reply.Err = link.Unreadable(err)
		}
	}
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	c.flying = false
	if l.flying--; l.flying == 0 || len(l.queued) > 0 {
		l.bell.Ring()
	}
	if reply.Err == nil {
		c.finish(nil)
		l.window, l.troubled, l.backoff = min(l.window+1, l.d.limits.Calls), false, 0
	} else if c.setback(reply.Err); !errors.Is(reply.Err, fault.ErrRefused) {
		// A call that has been given up ends the round too, since the node is no better for that.
		l.failed, l.pause = append(l.failed, c), max(l.pause, reply.RetryAfter)
		return
	}
	l.drop(c)
}

// conclude draws the lessons of a round, and returns the pause that they call for.
func (l *lane) conclude(conn *link.Conn) time.Duration {
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	if len(l.failed) == 0 {
		return 0
	}
	pause := min(l.pause, longestThrottle)
	l.window, l.pause = 1, 0
	// A full queue is as full from any node.
	if slices.ContainsFunc(l.failed, func(c *Call) bool { return c.last.Code != string(proto.CodeThrottled) }) {
		l.troubled = true
		l.d.pool.Shun(conn.Node)
	} else if pause > 0 {
		return pause
	}
	return max(pause, l.backoff.Next())
}
