// Package lane pipelines a client's requests, and retries them in order. Each route has
// a lane for as long as it has calls.
//
// Invariants:
//   - A lane has calls in flight on one connection at a time. It changes connection, or
//     sends a call again, only when all of them have been answered.
//   - A call fails as "nothing was done" only if that is true of every one of its tries.
//   - Lanes are bounded one by one, so a full queue cannot hold up the publishes and
//     acknowledgements that would empty it.
//
// It is not for import outside Flotilla, and may change in any release.
package lane

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/client/internal/pool"
)

// ErrClosed is the cause for a call that comes, or is still out, when its owner closes.
var ErrClosed = errors.New("closed")

// Closed returns the error for using what has been closed.
func Closed(what string) *fault.Error {
	return fault.Refused("closed", "the %s is %w", what, ErrClosed)
}

// Route says where calls go. Those with equal Routes keep their order.
type Route struct {
	// Queue has the calls go to its leader.
	Queue    string
	Exchange string
	// Own, while it serves, has them go over that connection instead.
	Own *link.Conn
	// Alone gives a call a lane to itself, if set to its request's ID.
	Alone uint64
}

// Limits bound each lane, and each call's tries.
type Limits struct {
	Calls, Bytes int
	RetryFor     time.Duration
}

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	crew   *crew.Crew
	pool   *pool.Pool
	limits Limits

	mu     sync.Mutex // guards the lanes, their calls and the calls' ledgers too
	lanes  map[Route]*lane
	closed bool
}

// New returns a Dispatcher. When the crew stops, its calls fail.
func New(crew *crew.Crew, pool *pool.Pool, limits Limits) *Dispatcher {
	return &Dispatcher{crew: crew, pool: pool, limits: limits, lanes: map[Route]*lane{}}
}

// Close refuses further calls. It must precede the crew's Stop.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

// Submit waits until the route has room, and queues the call. After an error it is not queued.
func (d *Dispatcher) Submit(ctx context.Context, route Route, c *Call) error {
	c.done = make(chan struct{})
	for ctx.Err() == nil {
		room, err := d.admit(route, c)
		if room == nil {
			return err
		}
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return fault.Unavailable("%s %q: %w", c.Verb, c.Object, ctx.Err())
}

// admit returns what to wait for, if the lane is full.
func (d *Dispatcher) admit(route Route, c *Call) (room <-chan struct{}, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, Closed("client")
	}
	l := d.lanes[route]
	if l == nil {
		l = newLane(d, route)
		d.lanes[route] = l
		d.crew.Go(l.run)
	}
	return l.add(c), nil
}

// Await waits for a submitted call. If ctx ends first, the call is not tried again.
func (d *Dispatcher) Await(ctx context.Context, c *Call) error {
	select {
	case <-c.done:
	case <-ctx.Done():
		d.mu.Lock()
		c.giveUp(ctx.Err())
		d.mu.Unlock()
	}
	return c.Err()
}

// Do is Submit, then Await.
func (d *Dispatcher) Do(ctx context.Context, route Route, c *Call) error {
	if err := d.Submit(ctx, route, c); err != nil {
		return err
	}
	return d.Await(ctx, c)
}

// Drain waits for the chosen ones among the calls that have been submitted so far.
func (d *Dispatcher) Drain(ctx context.Context, chosen func(Route, *Call) bool) error {
	var calls []*Call
	d.mu.Lock()
	for route, l := range d.lanes {
		for c := range l.calls {
			if !c.finished && chosen(route, c) {
				calls = append(calls, c)
			}
		}
	}
	d.mu.Unlock()
	for _, c := range calls {
		select {
		case <-c.done:
		case <-ctx.Done():
			return fault.Unknown("%s %q is not confirmed yet: %w", c.Verb, c.Object, ctx.Err())
		}
	}
	return nil
}

// Flush waits for a ledger's calls so far, and reports its failures since the last Flush
// that returned before this one began.
func (d *Dispatcher) Flush(ctx context.Context, ledger *Ledger) error {
	d.mu.Lock()
	own := new(ledger.unreported)
	ledger.flushes = append(ledger.flushes, own)
	d.mu.Unlock()

	err := d.Drain(ctx, func(_ Route, c *Call) bool { return c.Ledger == ledger })

	d.mu.Lock()
	defer d.mu.Unlock()
	ledger.flushes = slices.DeleteFunc(ledger.flushes, func(t *tally) bool { return t == own })
	if err != nil {
		return err
	}
	ledger.unreported = tally{}
	return own.err()
}
