package main

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const queueName = "JOBS"

var (
	queueShare   = metric{label: "publish, consume and acknowledge, Go SDK ÷ nats.go", unit: lab.Ratio}
	queueMetrics = slices.Concat(
		costed(rate("publish, consume and acknowledge, Go SDK")),
		costed(rate("publish, consume and acknowledge, nats.go")),
		[]metric{queueShare},
		footprintOf("publish, consume and acknowledge, both clients"),
	)
)

// route is one client's way to pass messages from a publisher to a worker.
type route struct {
	stream    string
	publisher load.Publisher
	worker    load.Consumer

	passed int
	timed  cost
}

// queue compares the queue port with the NATS port, on one cluster. Each goes both first
// and last, so that drift falls on both.
func queue(t *trial) []float64 {
	sdk, nats := overSDK(t), overNATS(t)
	sdk.pass(t, backlog(t.WarmUp))
	nats.pass(t, backlog(t.WarmUp))
	for _, r := range []*route{nats, sdk, sdk, nats} {
		r.timed.add(r.pass(t, backlog(t.Duration/2)))
	}
	return slices.Concat(sdk.timed.figures(), nats.timed.figures(), []float64{sdk.timed.rate() / nats.timed.rate()}, t.footprint(sdk.passed+nats.passed))
}

// pass times the publisher and the worker side by side, from the first publish to the last ack.
func (r *route) pass(t *trial, messages int) cost {
	spent := t.costOf(func() load.Result {
		began := time.Now()
		both, ctx := errgroup.WithContext(t.Ctx)
		both.Go(func() error {
			_, err := load.Pipeline(ctx, totalling(messages), r.publisher)
			return err
		})
		both.Go(func() error {
			_, err := load.Consume(ctx, messages, harness.Patience, r.worker)
			return err
		})
		t.Must(both.Wait(), "pass messages through "+r.stream)
		return load.Result{Messages: messages, Elapsed: time.Since(began)}
	})
	r.passed += messages
	t.wantSequence(r.stream, r.passed, 0)
	return spent
}

func overNATS(t *trial) *route {
	config := streamConfig(streamName)
	config.Retention = jetstream.WorkQueuePolicy
	entrance := t.entrance(t.create(config)[0])
	worker := t.createWorker(entrance.JetStream(), streamName, jetstream.ConsumerConfig{MaxAckPending: load.Prefetch})
	return &route{stream: streamName, publisher: newPublisher(entrance, streamName, messageSize), worker: worker}
}

func overSDK(t *trial) *route {
	declarer := t.connect(t.Cluster.Nodes[0])
	t.Must(declarer.DeclareQueue(t.Ctx, client.QueueConfig{Name: queueName, Durable: true, Replicas: replicas}), "declare a queue")
	c := t.connect(t.entrance(t.Cluster.AwaitCurrent(queueName)))
	worker, err := c.Consume(t.Ctx, queueName, client.ConsumeOptions{Prefetch: load.Prefetch})
	t.Must(err, "subscribe")
	return &route{
		stream:    queueName,
		publisher: load.QueuePublisher{Client: c, Queue: queueName, Size: messageSize},
		worker:    load.QueueConsumer{Consumer: worker},
	}
}

// connect returns a client that stays at the node, as nats.go does.
func (t *trial) connect(n *harness.Node) *client.Client {
	c, err := client.Connect(t.Ctx, "melon://"+n.QueueAddr, client.Options{SeedsOnly: true, MaxPending: load.WindowMessages, MaxPendingBytes: load.WindowBytes})
	t.Must(err, "connect")
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(t.Ctx, harness.Patience)
		defer cancel()
		_ = c.Close(ctx) // all that counts has been confirmed
	})
	return c
}
