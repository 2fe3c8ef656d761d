package wal

import (
	"sync/atomic"
	"time"
)

// stallLimit is how long a write or a sync may take on a healthy disk.
const stallLimit = 2 * time.Second

// Healthy reports whether the WAL is fit for new work. It is not after a failure
// or Close, while it cannot get a new segment, or while a write or a sync has
// hung for over two seconds. It takes no lock.
func (w *WAL) Healthy() bool {
	return !w.stopped.Load() && !w.starved.Load() &&
		!w.writing.stalled() && !w.preparing.stalled() && !w.witnessing.stalled()
}

// stopwatch times one goroutine's I/O, so that noticing a stall needs no timer.
type stopwatch struct {
	origin  time.Time    // gives started a monotonic clock
	started atomic.Int64 // one more than the nanoseconds since origin; zero at rest
}

func (s *stopwatch) time(operation func() error) error {
	s.started.Store(int64(time.Since(s.origin)) + 1)
	defer s.started.Store(0)
	return operation()
}

func (s *stopwatch) stalled() bool {
	started := s.started.Load()
	return started != 0 && time.Since(s.origin)-time.Duration(started) > stallLimit
}
