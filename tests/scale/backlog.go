package main

import (
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// mostConsumed keeps the run short. What matters is the backlog that lies behind those messages.
const mostConsumed = 500_000

// backlog fills a work queue, where each ack also removes its message, and then starts to drain it.
func backlog(t *trial) {
	js := t.start(replicas)
	stream := t.createStream(js, jetstream.StreamConfig{Name: "WORK", Retention: jetstream.WorkQueuePolicy})
	consumer, err := stream.CreateConsumer(t.Ctx, jetstream.ConsumerConfig{Durable: "worker"})
	t.Must(err, "create a consumer")
	t.record(publishRate, float64(t.size)/t.publish(js, t.size, "WORK"))
	t.WantStored(js, "WORK", t.size, t.size)

	consumed := min(t.size, mostConsumed)
	result, err := load.Consume(t.Ctx, consumed, harness.Patience, load.JetStreamConsumer{Conn: js.Conn(), Consumer: consumer})
	t.Must(err, "consume")
	t.record(metric{label: "consume and acknowledge the oldest", unit: lab.PerSecond, shape: rate}, result.Rate())
	t.WantStored(js, "WORK", t.size-consumed, t.size-consumed)
	t.record(metric{label: "peak memory, all nodes", unit: lab.Megabytes}, float64(t.Cluster.Usage().PeakResident))
}
