package hazards

import (
	"cmp"
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

var (
	full = flag.Bool("full", false, "run each hazard at its full size, which takes long")
	seed = flag.Uint64("seed", 1, "the seed of the choices of victim and damage")
)

// bulkBytes is the size of a message that is there to fill files quickly.
const bulkBytes = 256 << 10

func sized[T any](inCI, inFull T) T {
	if *full {
		return inFull
	}
	return inCI
}

// keepUp repeats a step for that long at full size, and otherwise takes it once.
func keepUp(inFull time.Duration, step func()) {
	until := time.Now().Add(sized(0, inFull))
	for step(); time.Now().Before(until); {
		step()
	}
}

// start begins a hazard, beside others unless they are at full size.
func start(t *testing.T, o faults.Options) *faults.Cluster {
	t.Helper()
	if !*full {
		t.Parallel()
	}
	o.Seed = *seed
	return faults.Start(t, o)
}

func create(t *testing.T, js jetstream.JetStream, config jetstream.StreamConfig) jetstream.Stream {
	t.Helper()
	stream, err := js.CreateStream(t.Context(), config)
	if err != nil {
		t.Fatalf("create stream %s: %v", config.Name, err)
	}
	return stream
}

// bucket keeps the last message of each subject under its name, as a key-value bucket does.
func bucket(name string, replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}, Replicas: replicas, MaxMsgsPerSubject: 1}
}

func consume(t *testing.T, stream jetstream.Stream, ackWait time.Duration) jetstream.Consumer {
	t.Helper()
	consumer, err := stream.CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "worker", AckWait: ackWait})
	if err != nil {
		t.Fatalf("create a consumer: %v", err)
	}
	return consumer
}

// pour publishes count messages, many at a time. It returns the first error, once
// every message that was sent has its answer.
func pour(js jetstream.JetStream, count int, message func(i int) *nats.Msg) (err error) {
	const windowBytes, windowMessages = 2 << 20, 1000
	for i := 0; i < count && err == nil; {
		var window []jetstream.PubAckFuture
		for size := 0; i < count && size < windowBytes && len(window) < windowMessages; i++ {
			msg := message(i)
			future, err := js.PublishMsgAsync(msg, drive.NoRetry)
			if err != nil {
				return err
			}
			window, size = append(window, future), size+msg.Size()
		}
		for _, future := range window {
			select {
			case <-future.Ok():
			case refusal := <-future.Err():
				err = cmp.Or(err, refusal)
			case <-time.After(harness.Patience):
				return errors.New("a publish was never answered")
			}
		}
	}
	return err
}

// fill publishes count messages of one size to a subject.
func fill(t *testing.T, js jetstream.JetStream, subject string, count, size int) {
	t.Helper()
	data := drive.Noise(0, size)
	must(t, pour(js, count, func(int) *nats.Msg { return &nats.Msg{Subject: subject, Data: data} }))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantMessagesFromEach has each node lead in turn, so that its own files are read.
func wantMessagesFromEach(t *testing.T, c *faults.Cluster, stream string, last uint64) {
	t.Helper()
	for _, n := range c.Nodes {
		drive.StepDown(c.Cluster, stream, n)
		drive.WantMessages(t, n.JetStream(), stream, last)
	}
	drive.WantIdentical(t, c.Cluster, stream, len(c.Nodes))
}
