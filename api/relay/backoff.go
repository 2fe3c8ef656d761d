package relay

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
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
	wake.Sleep(ctx, pause-rand.N(pause/4))
}
