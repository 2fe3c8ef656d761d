package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	adminPause    = 300 * time.Millisecond
	scratchPrefix = "SCRATCH-"
	// scratchKept is how many streams outlive their creation, for a fault to lose.
	scratchKept = 2
)

// administrator keeps the meta group busy, by creating and deleting empty streams.
type administrator struct{ created int }

func (a *administrator) step(c *client) {
	name := func(number int) string { return fmt.Sprintf("%s%d-%d", scratchPrefix, c.load.options.Round, number) }
	a.created++
	config := jetstream.StreamConfig{Name: name(a.created), Replicas: 3}
	c.change(history.Change{Stream: config.Name}, func(ctx context.Context) error {
		_, err := c.js.CreateStream(ctx, config)
		return err
	})
	if a.created <= scratchKept {
		return
	}
	old, doubted := name(a.created-scratchKept), false
	c.change(history.Change{Stream: old, Delete: true}, func(ctx context.Context) error {
		err := c.js.DeleteStream(ctx, old)
		if doubted && errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		doubted = doubted || outcomeOf(err) == history.Unknown
		return err
	})
}

// change repeats a request until it is done.
func (c *client) change(attempt history.Change, request func(context.Context) error) {
	for c.connect() {
		attempt.Request = c.do(request)
		record(c.load, &c.load.history.Changes, attempt)
		if attempt.Outcome == history.Done {
			c.progress.Add(stride / 2) // a change costs many publishes' worth
			return
		}
		c.pause(retryPause)
	}
}
