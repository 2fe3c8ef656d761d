package api

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// checkInterval paces the look at whether what is awaited can still happen.
	checkInterval = 3 * time.Second
	// maxBlocked rides out a node's restart.
	maxBlocked = time.Minute
)

// await waits for a recorded change to be done, however long it takes, unless it
// stays blocked. done must be cheap; blocked is first called after delay.
func (s *Service) await(ctx context.Context, pending string, delay time.Duration, done func() (bool, error), blocked func() error) error {
	check := time.NewTimer(delay)
	defer check.Stop()
	lastClear := time.Now()
	for {
		changed := s.meta.Changed()
		if finished, err := done(); finished || err != nil {
			return err
		}
		cause := s.meta.Err()
		select {
		case <-changed:
		case <-ctx.Done():
			cause = ctx.Err()
		case <-check.C:
			if err := blocked(); err == nil {
				lastClear = time.Now()
			} else if time.Since(lastClear) > maxBlocked {
				cause = err
			}
			check.Reset(checkInterval)
		}
		if cause != nil {
			return proto.Errorf(proto.CodeOutcomeUnknown, "stopped waiting, but %s: %v", pending, cause)
		}
	}
}
