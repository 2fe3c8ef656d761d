// Package beat runs a node's periodic work at the same instants.
//
// Waking a process costs far more than any of that work. So ticks fall on multiples of their
// period by the wall clock, where those of all periods meet, and those of other nodes too.
//
// It is not for import outside Flotilla, and may change in any release.
package beat

import (
	"context"
	"time"
)

// Until returns the time to the next tick of a period.
func Until(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}

// Every calls do once in each period, until ctx ends. After the first, it goes by the monotonic clock.
func Every(ctx context.Context, period time.Duration, do func()) {
	next := time.Now()
	next = next.Add(-time.Duration(next.UnixNano()) % period)
	timer := time.NewTimer(period)
	defer timer.Stop()
	for {
		next = next.Add((time.Since(next)/period + 1) * period) // ticks that were missed are dropped
		timer.Reset(time.Until(next))
		select {
		case <-timer.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}
