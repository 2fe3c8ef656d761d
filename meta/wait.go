package meta

import (
	"context"
	"time"
)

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
