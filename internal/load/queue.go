package load

import (
	"context"
	"sync"

	"github.com/flotillamq/flotilla/client"
)

// QueuePublisher publishes through the Go SDK. For a pipeline, its client's MaxPending and
// MaxPendingBytes should be WindowMessages and WindowBytes.
type QueuePublisher struct {
	Client *client.Client
	Queue  string
	Size   int
}

func (p QueuePublisher) batch() int  { return 1 }
func (p QueuePublisher) window() int { return windowFor(p.Size) }

func (p QueuePublisher) compose() client.Message {
	return client.Message{Queue: p.Queue, Body: Payload(p.Size)}
}

func (p QueuePublisher) publish(ctx context.Context) error {
	_, err := p.Client.Publish(ctx, p.compose())
	return err
}

// pipe awaits the publishes in order, which is how one queue confirms them.
func (p QueuePublisher) pipe(ctx context.Context, slots int, done func(int, error)) (pipe, error) {
	type started struct {
		slot    int
		pending *client.Pending
	}
	inFlight := make(chan started, slots)
	var waiter sync.WaitGroup
	waiter.Go(func() {
		for s := range inFlight {
			_, err := s.pending.Wait(ctx)
			done(s.slot, err)
		}
	})
	start := func(slot int) error {
		pending, err := p.Client.PublishAsync(ctx, p.compose())
		if err == nil {
			inFlight <- started{slot, pending}
		}
		return err
	}
	return pipe{start: start, close: func() {
		close(inFlight)
		waiter.Wait()
	}}, nil
}

// QueueConsumer receives through the Go SDK, and has every acknowledgement confirmed.
type QueueConsumer struct{ Consumer *client.Consumer }

func (c QueueConsumer) consume(ctx context.Context, r *run, client int) error {
	for r.starting.Err() == nil {
		delivery, err := c.Consumer.Next(r.starting)
		if err != nil {
			if r.starting.Err() != nil {
				break
			}
			return err
		}
		if err := delivery.AckAsync(ctx); err != nil {
			return err
		}
		r.consumed(client, 1)
	}
	return c.Consumer.Flush(ctx)
}
