package main

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	queueName = "JOBS"
	// unackedLimit is the default of a NATS consumer.
	unackedLimit = 1000
)

var (
	queueShare   = metric{label: "publish, consume and acknowledge, Go SDK ÷ nats.go", unit: ratio}
	queueMetrics = []metric{
		{label: "publish, consume and acknowledge, Go SDK", unit: perSecond},
		{label: "publish, consume and acknowledge, nats.go", unit: perSecond},
		queueShare,
	}
)

// route is one client's way to pass messages from a publisher to a worker. Each of its
// functions returns once the cluster has confirmed all that it did.
type route struct {
	stream           string
	publish, consume func(t *trial, messages int)

	passed int
}

// queue compares the queue port with the NATS port, on one cluster. Each goes both first
// and last, so that drift falls on both.
func queue(t *trial) []float64 {
	sdk, nats := overSDK(t), overNATS(t)
	sdk.pass(t, backlog(t.warmUp))
	nats.pass(t, backlog(t.warmUp))
	half := backlog(t.duration / 2)
	took := map[*route]time.Duration{}
	for _, r := range []*route{nats, sdk, sdk, nats} {
		took[r] += r.pass(t, half)
	}
	rate := func(r *route) float64 { return float64(2*half) / took[r].Seconds() }
	return []float64{rate(sdk), rate(nats), rate(sdk) / rate(nats)}
}

// pass times the publisher and the worker side by side, from the first publish to the last ack.
func (r *route) pass(t *trial, messages int) time.Duration {
	began := time.Now()
	var published harness.Outcome
	var publisher sync.WaitGroup
	defer publisher.Wait()
	publisher.Go(func() {
		// A T can fail only on its own goroutine.
		published = harness.Run(func(own harness.T) {
			r.publish(&trial{T: own, settings: t.settings, ctx: t.ctx, cluster: t.cluster}, messages)
		})
	})
	r.consume(t, messages)
	if publisher.Wait(); published != harness.Passed {
		t.Fatalf("the publisher failed")
	}
	took := time.Since(began)
	r.passed += messages
	t.wantWorkedOff(r.stream, r.passed)
	return took
}

// wantWorkedOff fails the run unless a stream has stored that many messages, and holds none.
// It also lets the followers catch up, so that the next pass does not pay for this one.
func (t *trial) wantWorkedOff(name string, messages int) {
	js := t.cluster.AwaitCurrent(name).JetStream()
	defer js.Conn().Close()
	t.wantStored(js, name, 0, 0)
	stream, err := js.Stream(t.ctx, name)
	t.must(err, "get stream info")
	if stored := int(stream.CachedInfo().State.LastSeq); stored != messages {
		t.Fatalf("%s stored %d messages, of %d", name, stored, messages)
	}
}

func overNATS(t *trial) *route {
	config := streamConfig(streamName)
	config.Retention = jetstream.WorkQueuePolicy
	_, err := t.cluster.Nodes[0].JetStream().CreateStream(t.ctx, config)
	t.must(err, "create a stream")
	entrance := t.entrance(t.cluster.AwaitCurrent(streamName))
	worker, err := entrance.JetStream().CreateConsumer(t.ctx, streamName, jetstream.ConsumerConfig{Durable: "worker", MaxAckPending: unackedLimit})
	t.must(err, "create a consumer")
	p := newPipeline(entrance, messageSize)
	return &route{
		stream:  streamName,
		publish: func(t *trial, messages int) { p.run(t, func(sent int) bool { return sent < messages }) },
		consume: func(t *trial, messages int) { work(t, worker, messages) },
	}
}

func overSDK(t *trial) *route {
	declarer := t.connect(t.cluster.Nodes[0])
	t.must(declarer.DeclareQueue(t.ctx, client.QueueConfig{Name: queueName, Durable: true, Replicas: replicas}), "declare a queue")
	c := t.connect(t.entrance(t.cluster.AwaitCurrent(queueName)))
	worker, err := c.Consume(t.ctx, queueName, client.ConsumeOptions{Prefetch: unackedLimit})
	t.must(err, "subscribe")
	return &route{
		stream:  queueName,
		publish: func(t *trial, messages int) { fillQueue(t, c, messages) },
		consume: func(t *trial, messages int) { workQueue(t, worker, messages) },
	}
}

// connect returns a client that stays at the node, as nats.go does.
func (t *trial) connect(n *harness.Node) *client.Client {
	c, err := client.Connect(t.ctx, "melon://"+n.QueueAddr, client.Options{SeedsOnly: true, MaxPending: windowMessages, MaxPendingBytes: windowBytes})
	t.must(err, "connect")
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(t.ctx, harness.Patience)
		defer cancel()
		_ = c.Close(ctx) // all that counts has been confirmed
	})
	return c
}

// fillQueue keeps the same window in flight as a pipeline does.
func fillQueue(t *trial, c *client.Client, messages int) {
	ctx, cancel := context.WithTimeout(t.ctx, t.duration+harness.Patience)
	defer cancel()
	m := client.Message{Queue: queueName, Body: payload(messageSize)}
	window := make([]*client.Pending, windowMessages)
	for i := range messages + len(window) {
		var err error
		slot := &window[i%len(window)]
		if *slot != nil {
			_, err = (*slot).Wait(ctx)
			t.must(err, "publish")
		}
		if i < messages {
			*slot, err = c.PublishAsync(ctx, m)
			t.must(err, "publish")
		}
	}
}

func workQueue(t *trial, worker *client.Consumer, messages int) {
	ctx, cancel := context.WithTimeout(t.ctx, t.duration+harness.Patience)
	defer cancel()
	for range messages {
		d, err := worker.Next(ctx)
		t.must(err, "receive")
		t.must(d.AckAsync(ctx), "acknowledge")
	}
	t.must(worker.Flush(ctx), "acknowledge")
}
