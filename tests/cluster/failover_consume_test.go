package cluster

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func nak(t *testing.T, conn *nats.Conn, msg jetstream.Msg) {
	t.Helper()
	if _, err := conn.Request(msg.Reply(), []byte("-NAK"), harness.Patience); err != nil {
		t.Fatalf("nak %s: %v", msg.Reply(), err)
	}
}

func wantRedelivery(t *testing.T, consumer jetstream.Consumer, seq, count uint64) jetstream.Msg {
	t.Helper()
	msg := fetch(t, consumer, 1)[0]
	if meta := metadata(t, msg); meta.Sequence.Stream != seq || meta.NumDelivered != count {
		t.Fatalf("got delivery %d of message %d, want delivery %d of message %d", meta.NumDelivered, meta.Sequence.Stream, count, seq)
	}
	return msg
}

type standing struct {
	deliveries, lastDelivered, ackFloor uint64
	ackPending, redelivered             int
}

func wantStanding(t *testing.T, consumer jetstream.Consumer, want standing) {
	t.Helper()
	info := consumerInfo(t, consumer)
	got := standing{info.Delivered.Consumer, info.Delivered.Stream, info.AckFloor.Stream, info.NumAckPending, info.NumRedelivered}
	if got != want {
		t.Fatalf("the consumer stands at %+v, want %+v", got, want)
	}
}

// park returns a pull that the leader holds, with nothing to give it.
func park(t *testing.T, consumer jetstream.Consumer) jetstream.MessageBatch {
	t.Helper()
	batch, err := consumer.Fetch(1, jetstream.FetchMaxWait(harness.Patience))
	if err != nil {
		t.Fatalf("fetch: %v", err)
	}
	harness.Await(t, "the pull to wait", func() error { return atLeast(uint64(consumerInfo(t, consumer).NumWaiting), 1) })
	return batch
}

func TestConsumerSurvivesFailover(t *testing.T) {
	for _, f := range []fault{kill, freeze} {
		t.Run(f.name, func(t *testing.T) {
			c := harness.Start(t, harness.Options{})
			createStream(t, c.Nodes[0].JetStream(), "JOBS", 3)
			leader := c.AwaitCurrent("JOBS")
			js := c.Live(leader)[0].JetStream()
			consumer := createWorker(t, js, "JOBS")

			publish(t, js, "JOBS", 1, 5)
			msgs := fetch(t, consumer, 5)
			confirm(t, msgs[0], msgs[1], msgs[3])
			nak(t, js.Conn(), msgs[2])
			third := wantRedelivery(t, consumer, 3, 2)
			before := standing{deliveries: 6, lastDelivered: 5, ackFloor: 2, ackPending: 2, redelivered: 1}
			wantStanding(t, consumer, before)

			waiting := park(t, consumer)
			f.inflict(leader)
			if got := collect(waiting); len(got) > 0 || !errors.Is(waiting.Error(), jetstream.ErrConsumerLeadershipChanged) {
				t.Fatalf("the waiting pull ended with %d messages and error %v, want a leadership change", len(got), waiting.Error())
			}

			wantStanding(t, consumer, before)
			nak(t, js.Conn(), third)
			confirm(t, wantRedelivery(t, consumer, 3, 3), msgs[4])
			wantStanding(t, consumer, standing{deliveries: 7, lastDelivered: 5, ackFloor: 5})

			f.undo(leader)
			c.AwaitReady()
			wantIdentical(t, c, "JOBS", 3)
		})
	}
}
