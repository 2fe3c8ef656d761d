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
		record(c.load, &w.stream.Deliveries, d)
		if c.load.finishing.Load() || c.random.IntN(dropEvery) > 0 {
			acks.Go(func() { w.confirm(c, d.Seq, msg) })
		}
	}
	c.end(pull, batch.Error())
}

func deliveryOf(msg jetstream.Msg) (d history.Delivery) {
	d.Content = contentOf(msg.Subject(), msg.Headers(), msg.Data())
	// Without metadata it stays at sequence 0, where the checker finds it.
	if meta, err := msg.Metadata(); err == nil {
		d.Seq, d.ConsumerSeq, d.Count = meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumDelivered
	}
	return d
}

func (w *worker) confirm(c *client, seq uint64, msg jetstream.Msg) {
	ack := history.Ack{Request: c.do(msg.DoubleAck), Seq: seq}
	record(c.load, &w.stream.Acks, ack)
	if ack.Outcome == history.Done {
		c.progress.Add(1)
	}
}
