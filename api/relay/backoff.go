package relay

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
)

// backoff spaces out the attempts at something that keeps failing. Zero starts afresh.
type backoff time.Duration

func (b *backoff) wait(ctx context.Context) {
	pause := min(max(2*time.Duration(*b), firstPause), lastPause)
	*b = backoff(pause)
	// What one outage has stopped should not all come back at the same instant.
	select {
	case <-time.After(pause - rand.N(pause/4)):
	case <-ctx.Done():
	}
}
