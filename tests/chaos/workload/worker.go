package workload

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	workersPerStream = 2
	workerPause      = 20 * time.Millisecond
	fetchBatch       = 32
	fetchWait        = 250 * time.Millisecond
	// dropEvery is how rarely a worker ignores a delivery, which must then come again.
	dropEvery = 50
	// Of every doomEvery messages of a Keyed stream, one is always refused and one terminated.
	doomEvery = 8
)

// worker pulls from its stream's durable consumer. It asks once for each ack to be
// confirmed: if that was lost, the message returns.
type worker struct {
	stream   *history.Stream
	consumer handle[jetstream.Consumer]
}

func (w *worker) step(c *client) {
	consumer, ok := w.consumer.get(c, func(ctx context.Context) (jetstream.Consumer, error) {
		return c.js.Consumer(ctx, w.stream.Name, durable)
	})
	if !ok {
		return
	}
	pull := c.begin()
	batch, err := consumer.Fetch(fetchBatch, jetstream.FetchMaxWait(fetchWait))
	if err != nil {
		c.end(pull, err)
		return
	}
	var acks sync.WaitGroup
	defer acks.Wait()
	for msg := range batch.Messages() {
		d := deliveryOf(msg)
		d.Request = c.end(pull, nil)
		if d.Delay > 0 {
			d.SentBy = lastDelivery(c, consumer)
		}
		record(c.load, &w.stream.Deliveries, d)
		if c.load.finishing.Load() || c.random.IntN(dropEvery) > 0 {
			acks.Go(func() { w.answer(c, d.Seq, msg) })
		}
	}
	c.end(pull, batch.Error())
}

// lastDelivery returns the time of a consumer's latest delivery on its stream's clock, or zero.
func lastDelivery(c *client, consumer jetstream.Consumer) (at time.Time) {
	c.do(func(ctx context.Context) error {
		info, err := consumer.Info(ctx)
		if err == nil && info.Delivered.Last != nil {
			at = *info.Delivered.Last
		}
		return err
	})
	return at
}

func deliveryOf(msg jetstream.Msg) (d history.Delivery) {
	d.Subject, d.Content = msg.Subject(), contentOf(msg.Subject(), msg.Headers(), msg.Data())
	// Without metadata it stays at sequence 0, where the checker finds it.
	if meta, err := msg.Metadata(); err == nil {
		d.Seq, d.ConsumerSeq, d.Count, d.Stored = meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumDelivered, meta.Timestamp
	}
	return d
}

// answer confirms an ack, except for the messages that are to become dead letters.
func (w *worker) answer(c *client, seq uint64, msg jetstream.Msg) {
	ack, verdict := history.Ack{Seq: seq}, "+ACK"
	switch {
	case w.stream.Keyed && seq%doomEvery == 0:
		_ = msg.Nak() // if it is lost, the delivery times out
		return
	case w.stream.Keyed && seq%doomEvery == 1:
		ack.Terminate, verdict = true, "+TERM"
	}
	ack.Request = c.do(func(ctx context.Context) error {
		_, err := c.js.Conn().RequestWithContext(ctx, msg.Reply(), []byte(verdict))
		return err
	})
	record(c.load, &w.stream.Acks, ack)
	if ack.Outcome == history.Done {
		c.progress.Add(1)
	}
}
