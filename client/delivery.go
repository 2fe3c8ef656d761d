package client

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/lane"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// Delivery is a classic queue's message, or a stream queue's entry. Its methods are retried
// as publishes are, over any connection, and are safe to call again after an unknown outcome.
type Delivery struct {
	ID   string
	Body []byte
	// Time is when it was stored.
	Time time.Time
	// Count is 1 for a message's first delivery.
	Count int
	// Redelivered says that it may have been seen before. A dead letter has it set too.
	Redelivered bool
	// Partition and Offset are a stream queue entry's place. Each partition counts from 0.
	Partition int
	Offset    uint64
	// TraceParent and TraceState are the W3C Trace Context that it was published with, if any.
	TraceParent, TraceState string

	from    *subscription
	receipt string // empty for a stream queue's entry outside a group
	settled bool   // guarded by the Consumer's mutex
}

// Ack removes a classic queue's message, and succeeds if that is gone already. In a stream
// queue it commits the group's position, for this entry and all before it in its partition.
// Without a group there is no position, and it does nothing.
func (d *Delivery) Ack(ctx context.Context) error {
	if d.receipt == "" {
		return nil
	}
	return d.settle(ctx, d.call("acknowledge in", queuewire.TypeAck, &queuewire.Ack{Receipt: d.receipt}, 0))
}

// AckAsync is Ack without the wait. The Consumer's Flush and Close report a failure.
// It blocks only while Options.MaxPending are unconfirmed, and ctx bounds only that.
func (d *Delivery) AckAsync(ctx context.Context) error {
	if d.receipt == "" {
		return nil
	}
	call := d.call("acknowledge in", queuewire.TypeAck, &queuewire.Ack{Receipt: d.receipt}, 0)
	call.Ledger = &d.from.consumer.acks
	return d.submit(ctx, call)
}

// Nack puts a classic queue's message at the back of the queue. The delivery counts as failed.
func (d *Delivery) Nack(ctx context.Context) error {
	return d.nack(ctx, "requeue in", queuewire.Nack{Requeue: true})
}

// Reject sends a classic queue's message to the dead-letter queue, or discards it if there is none.
func (d *Delivery) Reject(ctx context.Context) error {
	return d.nack(ctx, "reject in", queuewire.Nack{})
}

func (d *Delivery) nack(ctx context.Context, verb string, payload queuewire.Nack) error {
	if err := d.classic(); err != nil {
		return err
	}
	payload.Receipt = d.receipt
	return d.settle(ctx, d.call(verb, queuewire.TypeNack, &payload, 0))
}

// Touch restarts a classic queue's acknowledgement timeout. It is refused with the
// code "stale" if the message is no longer out under this delivery.
func (d *Delivery) Touch(ctx context.Context) error {
	if err := d.classic(); err != nil {
		return err
	}
	call := d.call("touch in", queuewire.TypeTouch, &queuewire.Ack{Receipt: d.receipt}, 0)
	applied := readApplied(call)
	if err := d.lanes().Do(ctx, d.route(), call); err != nil || *applied {
		return err
	}
	return fault.Refused(string(proto.CodeStale), "touch in %q: the delivery is no longer in flight", call.Object)
}

// AckAndPublish acknowledges the delivery and publishes the messages as one step, which
// happens once however often the message is delivered. They reach their queues a moment later.
//
// It reports false if the delivery was finished already: by another worker, by the queue,
// or by an earlier try of this call whose answer was lost. Then this try has sent nothing.
// A stream queue's entry needs a group, and is finished once a later one of its partition is.
func (d *Delivery) AckAndPublish(ctx context.Context, messages ...Message) (applied bool, err error) {
	if d.receipt == "" {
		return false, badRequest("an entry of a stream queue can be acknowledged with a publish only in a group")
	}
	payload := &queuewire.AckPublish{Ack: queuewire.Ack{Receipt: d.receipt}, Messages: make([]queuewire.Publish, len(messages))}
	bodyBytes := 0
	for i := range messages {
		if payload.Messages[i], err = messages[i].payload(); err != nil {
			return false, err
		}
		bodyBytes += len(messages[i].Body)
	}
	call := d.call("acknowledge and publish in", queuewire.TypeAckPublish, payload, bodyBytes)
	outcome := readApplied(call)
	if err := d.settle(ctx, call); err != nil {
		return false, err
	}
	return *outcome, nil
}

func (d *Delivery) classic() error {
	if d.receipt == "" || d.from.stream {
		return badRequest("an entry of a stream queue can only be acknowledged")
	}
	return nil
}

func (d *Delivery) call(verb string, t queuewire.Type, payload queuewire.Payload, bodyBytes int) *lane.Call {
	return &lane.Call{Verb: verb, Object: d.from.consumer.queue, Request: link.NewRequest(t, payload, bodyBytes)}
}

// readApplied returns where it will say whether the call took effect, once that has succeeded.
func readApplied(call *lane.Call) *bool {
	var reply queuewire.Settled
	call.Read = func(_ *link.Conn, f queuewire.Frame) error { return f.Decode(&reply) }
	return &reply.Applied.Value
}

func (d *Delivery) lanes() *lane.Dispatcher { return d.from.consumer.client.lanes }

func (d *Delivery) route() lane.Route {
	return lane.Route{Queue: d.from.consumer.queue, Own: d.from.conn}
}

func (d *Delivery) submit(ctx context.Context, call *lane.Call) error {
	if err := d.lanes().Submit(ctx, d.route(), call); err != nil {
		return err
	}
	d.from.letGo(d)
	return nil
}

func (d *Delivery) settle(ctx context.Context, call *lane.Call) error {
	if err := d.submit(ctx, call); err != nil {
		return err
	}
	return d.lanes().Await(ctx, call)
}
