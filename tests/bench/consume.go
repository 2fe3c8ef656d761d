package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
)

// backlogPerSecond turns a duration into a backlog, which has to be stored
// first and is the same for every system.
const backlogPerSecond = 25_000

func backlog(d time.Duration) int { return max(1, int(d.Seconds()*backlogPerSecond)) }

// consume times one worker through a backlog, until the server has every ack.
func consume(retention jetstream.RetentionPolicy) func(*trial) []float64 {
	return func(t *trial) []float64 {
		warm, measured := backlog(t.WarmUp), backlog(t.Duration)
		worker := t.consumerOfBacklog(retention, jetstream.AckExplicitPolicy, warm+measured)
		t.work(warm, worker)
		spent := t.costOf(func() load.Result {
			began := time.Now()
			result := t.work(measured, worker)
			harness.Await(t, "every ack to be recorded", func() error { return wantAckFloor(t.Ctx, worker.Consumer, warm+measured) })
			result.Elapsed = time.Since(began)
			return result
		})
		return append(spent.figures(), t.footprint(warm+measured)...)
	}
}

// replay times one reader through a backlog, which it does not acknowledge.
func replay(t *trial) []float64 {
	warm, measured := backlog(t.WarmUp), 2*backlog(t.Duration)
	reader := t.consumerOfBacklog(jetstream.LimitsPolicy, jetstream.AckNonePolicy, warm+measured)
	t.work(warm, reader)
	spent := t.costOf(func() load.Result { return t.work(measured, reader) })
	harness.Await(t, "every delivery to be recorded", func() error { return wantAckFloor(t.Ctx, reader.Consumer, warm+measured) })
	return append(spent.figures(), t.footprint(warm+measured)...)
}

func (t *trial) consumerOfBacklog(retention jetstream.RetentionPolicy, ack jetstream.AckPolicy, messages int) load.JetStreamConsumer {
	config := streamConfig(streamName)
	config.Retention = retention
	p := newPublisher(t.create(config)[0], streamName, messageSize)
	t.publish(load.Pipeline, totalling(messages), p)
	t.wantAcked(p)
	t.Cluster.AwaitCurrent(streamName)

	created := t.createWorker(p.JS, streamName, jetstream.ConsumerConfig{AckPolicy: ack})
	// In nats-server a consumer has a leader of its own.
	group := created.Consumer.CachedInfo().Cluster
	leader := t.Cluster.Node(group.Leader)
	if leader == nil {
		t.Fatalf("the new consumer names no leader: %+v", group)
	}
	js := t.entrance(leader).JetStream()
	consumer, err := js.Consumer(t.Ctx, streamName, workerName)
	t.Must(err, "look up the consumer")
	return load.JetStreamConsumer{Conn: js.Conn(), Consumer: consumer}
}

const workerName = "worker"

func (t *trial) createWorker(js jetstream.JetStream, stream string, config jetstream.ConsumerConfig) load.JetStreamConsumer {
	config.Durable = workerName
	consumer, err := js.CreateConsumer(t.Ctx, stream, config)
	t.Must(err, "create a consumer")
	return load.JetStreamConsumer{Conn: js.Conn(), Consumer: consumer}
}

// work fails the run unless the workers take exactly so many messages.
func (t *trial) work(messages int, workers ...load.Consumer) load.Result {
	result, err := load.Consume(t.Ctx, messages, harness.Patience, workers...)
	t.Must(err, "consume")
	return result
}

func wantAckFloor(ctx context.Context, consumer jetstream.Consumer, seq int) error {
	info, err := consumer.Info(ctx)
	if err != nil {
		return err
	}
	if int(info.AckFloor.Stream) != seq || int(info.Delivered.Consumer) != seq {
		return fmt.Errorf("the ack floor is %d after %d deliveries, want %d", info.AckFloor.Stream, info.Delivered.Consumer, seq)
	}
	return nil
}
