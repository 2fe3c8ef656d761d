// Package crew owns a client's goroutines, and has what they wait with.
//
// Invariant: once Stop has returned, no goroutine of the Crew runs, or ever will.
//
// It is not for import outside Flotilla, and may change in any release.
package crew

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Crew is a set of goroutines that end together.
type Crew struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex // keeps Go from adding to a group that Stop waits for
	running sync.WaitGroup
}

// New returns a Crew that needs a Stop.
func New() *Crew {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Crew{ctx: ctx, cancel: cancel}
}

// Context ends when the goroutines should.
func (c *Crew) Context() context.Context { return c.ctx }

// Go starts f, unless the Crew has stopped.
func (c *Crew) Go(f func()) (started bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(f)
	return true
}

// Stop ends the context with cause, and waits for the goroutines.
func (c *Crew) Stop(cause error) {
	c.mu.Lock()
	c.cancel(cause)
	c.mu.Unlock()
	c.running.Wait()
}

// Bell wakes one waiter, now or when it next waits. Rings do not add up.
type Bell chan struct{}

// NewBell returns a Bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

const (
	firstPause = 10 * time.Millisecond
	lastPause  = time.Second
)

// Backoff spaces out the attempts at something that keeps failing. Zero starts afresh.
type Backoff time.Duration

// Next returns a longer pause. It varies, so that clients do not all come back at once.
func (b *Backoff) Next() time.Duration {
	pause := min(max(2*time.Duration(*b), firstPause), lastPause)
	*b = Backoff(pause)
	return pause - rand.N(pause/4)
}

// Sleep returns after d, or as soon as ctx ends or early yields, which may be nil.
func Sleep(ctx context.Context, d time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
}
