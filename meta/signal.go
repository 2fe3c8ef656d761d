package meta

import (
	"context"
	"sync"
	"time"
)

// signal wakes everyone who waits for it. The zero signal is ready to use.
type signal struct {
	mu   sync.Mutex
	wake chan struct{}
}

// next returns a channel that the next fire closes. Take it before reading
// whatever the signal guards.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake == nil {
		s.wake = make(chan struct{})
	}
	return s.wake
}

// detach returns the channel of those who wait so far, for the caller to close.
// It is nil if nobody does.
func (s *signal) detach() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	wake := s.wake
	s.wake = nil
	return wake
}

func (s *signal) fire() {
	if wake := s.detach(); wake != nil {
		close(wake)
	}
}

// poke leaves a token in a channel of capacity one, unless one is there.
func poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pause waits for either channel or for the timer, any of which may be nil. It
// reports whether ctx is still live.
func pause(ctx context.Context, a, b <-chan struct{}, timer <-chan time.Time) bool {
	select {
	case <-a:
	case <-b:
	case <-timer:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
