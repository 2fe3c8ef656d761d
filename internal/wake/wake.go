// Package wake has the ways in which one goroutine tells others to look at some
// state again. A wake-up carries nothing, and several may count as one.
//
// Invariants:
//   - Waking never blocks.
//   - A waiter that takes its channel before it reads the state misses no change.
//
// It is not for import outside Flotilla, and may change in any release.
package wake

import (
	"context"
	"sync"
	"time"
)

// Signal wakes everyone who waits for it. The zero Signal is ready to use, and
// allocates nothing while nobody waits.
type Signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

// Detach returns the channel of those who wait so far, for the caller to close.
// It is nil if nobody does.
func (s *Signal) Detach() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.waiting
	s.waiting = nil
	return waiting
}

// Fire wakes those who wait so far.
func (s *Signal) Fire() {
	if waiting := s.Detach(); waiting != nil {
		close(waiting)
	}
}

// Poke leaves a token in a buffered channel, unless that is full.
func Poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep waits for d, and reports false if ctx ended the wait.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
