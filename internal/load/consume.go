package load

import (
	"context"
	"fmt"
	"time"
)

// Prefetch is how many messages a queue's consumer holds. It is what NATS lets a consumer
// leave unacknowledged by default.
const Prefetch = 1000

// Consumer is one client's way to receive and acknowledge. It is in one run at a time.
type Consumer interface {
	// consume works until the run stops starting things, and returns once the server has
	// confirmed its acknowledgements.
	consume(ctx context.Context, r *run, client int) error
}

// Consume has the consumers take so many messages between them. The result has no latencies:
// how long a stored message has waited says nothing about the server.
//
// Several consumers may fetch more than is left of that number, so they must be given all there is.
func Consume(ctx context.Context, messages int, patience time.Duration, consumers ...Consumer) (Result, error) {
	result, err := drive(ctx, Plan{Messages: messages, Patience: patience}, len(consumers), func(ctx context.Context, r *run, client int) error {
		return consumers[client].consume(ctx, r, client)
	})
	if err == nil && result.Messages != messages {
		return Result{}, fmt.Errorf("%d messages were delivered, of %d", result.Messages, messages)
	}
	return result, err
}
