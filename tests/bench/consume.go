package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// backlogPerSecond turns a duration into a backlog, which has to be stored
// first and is the same for every system.
const backlogPerSecond = 25_000

func backlog(d time.Duration) int { return max(1, int(d.Seconds()*backlogPerSecond)) }

// consume times one worker through a backlog, until the server has every ack.
func consume(retention jetstream.RetentionPolicy) func(*trial) []float64 {
	return func(t *trial) []float64 {
		warm, measured := backlog(t.warmUp), backlog(t.duration)
		consumer := t.consumerOfBacklog(retention, jetstream.AckExplicitPolicy, warm+measured)
		work(t, consumer, warm)
		began := time.Now()
		work(t, consumer, measured)
		harness.Await(t, "every ack to be recorded", func() error { return wantAckFloor(t.ctx, consumer, warm+measured) })
		return []float64{float64(measured) / time.Since(began).Seconds()}
	}
}

// replay times one reader through a backlog, which it does not acknowledge.
func replay(t *trial) []float64 {
	warm, measured := backlog(t.warmUp), 2*backlog(t.duration)
	messages, err := t.consumerOfBacklog(jetstream.LimitsPolicy, jetstream.AckNonePolicy, warm+measured).Messages()
	t.must(err, "start pulling")
	defer messages.Stop()
	ctx, cancel := context.WithTimeout(t.ctx, t.duration+harness.Patience)
	defer cancel()
	defer context.AfterFunc(ctx, messages.Stop)()
	var began time.Time
	var last jetstream.Msg
	for i := range warm + measured {
		if i == warm {
			began = time.Now()
		}
		last, err = messages.Next()
		t.must(err, "pull")
	}
	elapsed := time.Since(began)
	if about, err := last.Metadata(); err != nil || int(about.Sequence.Stream) != warm+measured {
		t.Fatalf("the last of %d messages is %+v: %v", warm+measured, about, err)
	}
	return []float64{float64(measured) / elapsed.Seconds()}
}

func (t *trial) consumerOfBacklog(retention jetstream.RetentionPolicy, ack jetstream.AckPolicy, messages int) jetstream.Consumer {
	config := streamConfig(streamName)
	config.Retention = retention
	_, err := t.cluster.Nodes[0].JetStream().CreateStream(t.ctx, config)
	t.must(err, "create a stream")
	p := newPipeline(t.cluster.AwaitCurrent(streamName), messageSize)
	total := p.run(t, func(sent int) bool { return sent < messages })
	t.wantStored(p.js, streamName, total, total)
	t.cluster.AwaitCurrent(streamName)

	created, err := p.js.CreateConsumer(t.ctx, streamName, jetstream.ConsumerConfig{Durable: "worker", AckPolicy: ack})
	t.must(err, "create a consumer")
	// In nats-server a consumer has a leader of its own.
	leader := t.cluster.Node(created.CachedInfo().Cluster.Leader)
	if leader == nil {
		t.Fatalf("the new consumer names no leader: %+v", created.CachedInfo().Cluster)
	}
	consumer, err := t.entrance(leader).JetStream().Consumer(t.ctx, streamName, "worker")
	t.must(err, "look up the consumer")
	return consumer
}

// work acknowledges count messages, with the client's default prefetch. It waits
// for the confirmation of the last ack only.
func work(t *trial, consumer jetstream.Consumer, count int) {
	ctx, cancel := context.WithTimeout(t.ctx, t.duration+harness.Patience)
	defer cancel()
	msgs, err := consumer.Messages(jetstream.StopAfter(count))
	t.must(err, "start pulling")
	defer msgs.Stop()
	defer context.AfterFunc(ctx, msgs.Stop)()
	for left := count; left > 0; left-- {
		msg, err := msgs.Next()
		t.must(err, "pull")
		if left > 1 {
			t.must(msg.Ack(), "acknowledge")
		} else {
			t.must(msg.DoubleAck(ctx), "acknowledge")
		}
	}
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
