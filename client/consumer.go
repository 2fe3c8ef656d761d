package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/lane"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const defaultPrefetch = 100

// ConsumeOptions are a Consumer's settings.
type ConsumeOptions struct {
	// Group names the consumers that share the work. Each group of a classic queue gets
	// its own copy of what is published after its first member came. A stream queue
	// divides its partitions among a group's members, and keeps the group's positions.
	Group string
	// Prefetch is 100 by default, and at most 10,000. It bounds a classic queue's
	// unsettled deliveries, and a stream queue's unread entries.
	Prefetch int
	// From is where a stream queue is read from, in the partitions where the group has no position.
	From Start
}

// Start is a place in a stream queue. The zero Start is its end, so only new entries come.
type Start struct {
	offset    queuewire.Optional[int64]
	positions map[int]uint64
}

// FromOffset starts every partition at an offset, or at its oldest entry if that is later.
// FromOffset(0) reads all there is.
func FromOffset(offset uint64) Start { return Start{offset: wireOffset(offset)} }

// FromPositions starts each partition at its offset in the map, or else at its oldest entry.
func FromPositions(offsets map[int]uint64) Start {
	return Start{offset: wireOffset(0), positions: maps.Clone(offsets)}
}

func wireOffset(offset uint64) queuewire.Optional[int64] {
	return queuewire.Some(int64(min(offset, math.MaxInt64)))
}

// Consumer receives a queue's messages, over a connection of its own. It lasts through
// any outage, until it is closed, its queue or group is deleted, or the cluster refuses it.
type Consumer struct {
	client       *Client
	queue, group string
	prefetch     int32
	offset       queuewire.Optional[int64]
	acks         lane.Ledger

	life context.Context // its cause is an *Error
	end  context.CancelCauseFunc
	// grace outlasts life, while the subscriptions are wound down in good order.
	grace    context.Context
	abort    context.CancelFunc
	retiring sync.WaitGroup
	started  crew.Bell
	arrived  crew.Bell
	done     chan struct{}

	mu      sync.Mutex    // guards the subscriptions' deliveries too
	current *subscription // nil between two
	failure *fault.Error  // of the last try to subscribe
	// positions has, by partition, the offset after the last entry that Next returned.
	positions []queuewire.Optional[int64]
}

// Consume subscribes to a classic or a stream queue, which must exist. The context bounds only that.
func (c *Client) Consume(ctx context.Context, queue string, options ConsumeOptions) (*Consumer, error) {
	consumer, err := c.newConsumer(queue, options)
	if err != nil {
		return nil, err
	}
	if !c.adopt(consumer) {
		consumer.abort()
		return nil, lane.Closed("client")
	}
	select {
	case <-consumer.started:
		return consumer, nil
	case <-consumer.life.Done():
		err = context.Cause(consumer.life)
	case <-ctx.Done():
		err = consumer.stalled(ctx.Err())
	case <-time.After(c.retryFor):
		err = consumer.stalled(fmt.Errorf("gave up after %v", c.retryFor))
	}
	_ = consumer.Close(ctx) // it has acknowledged nothing
	return nil, err
}

func (c *Client) newConsumer(queue string, options ConsumeOptions) (*Consumer, error) {
	if options.Prefetch < 0 || options.Prefetch > proto.MaxPrefetch {
		return nil, badRequest("Prefetch must be 1 to %d, not %d", proto.MaxPrefetch, options.Prefetch)
	}
	consumer := &Consumer{
		client: c, queue: queue, group: options.Group, prefetch: int32(cmp.Or(options.Prefetch, defaultPrefetch)),
		offset: options.From.offset, started: crew.NewBell(), arrived: crew.NewBell(), done: make(chan struct{}),
	}
	for partition, offset := range options.From.positions {
		if partition < 0 || partition >= proto.MaxPartitions {
			return nil, badRequest("a stream queue has no partition %d", partition)
		}
		for len(consumer.positions) <= partition {
			consumer.positions = append(consumer.positions, queuewire.Optional[int64]{})
		}
		consumer.positions[partition] = wireOffset(offset)
	}
	consumer.grace, consumer.abort = context.WithCancel(c.dialer.Crew.Context())
	consumer.life, consumer.end = context.WithCancelCause(consumer.grace)
	return consumer, nil
}

// adopt starts a consumer, unless the Client is closed.
func (c *Client) adopt(consumer *Consumer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.consumers == nil {
		return false
	}
	c.consumers[consumer] = struct{}{}
	return c.dialer.Crew.Go(consumer.run)
}

// stalled returns the error for a wait that ended before anything came.
func (c *Consumer) stalled(cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return fault.Unavailable("consume %q: %w (the last try: %s)", c.queue, cause, c.failure.Message)
	}
	return fault.Unavailable("consume %q: %w", c.queue, cause)
}

// Next waits for a delivery. It fails when ctx ends, which harms nothing, and for good
// once the Consumer has ended.
func (c *Consumer) Next(ctx context.Context) (*Delivery, error) {
	for {
		switch {
		case c.life.Err() != nil:
			return nil, context.Cause(c.life)
		case ctx.Err() != nil:
			c.arrived.Ring() // the ring that this call took may have been for another
			return nil, c.stalled(ctx.Err())
		}
		if d := c.take(); d != nil {
			return d, nil
		}
		select {
		case <-c.arrived:
		case <-ctx.Done():
		case <-c.life.Done():
		}
	}
}

// All yields what Next returns, up to and including its first error. After Close it just ends.
func (c *Consumer) All(ctx context.Context) iter.Seq2[*Delivery, error] {
	return func(yield func(*Delivery, error) bool) {
		for {
			d, err := c.Next(ctx)
			if errors.Is(err, ErrClosed) || !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// Node returns the name of the node that the Consumer is subscribed at, or "" while it is at none.
func (c *Consumer) Node() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		return ""
	}
	return c.current.conn.Node
}

// Flush waits for the calls of AckAsync so far. It fails if any has since the last Flush.
func (c *Consumer) Flush(ctx context.Context) error { return c.client.lanes.Flush(ctx, &c.acks) }

// Close unsubscribes, and does a Flush. What a classic queue had sent ahead goes back as if
// it had never left, unless ctx ends first. What Next returned and nobody settled is redelivered.
func (c *Consumer) Close(ctx context.Context) error {
	c.end(lane.Closed("consumer"))
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	c.abort()
	<-c.done
	c.client.mu.Lock()
	delete(c.client.consumers, c)
	c.client.mu.Unlock()
	return c.Flush(ctx)
}
