package cluster

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// park returns a pull that the leader holds, with nothing to give it.
func park(t *testing.T, consumer jetstream.Consumer) jetstream.MessageBatch {
	t.Helper()
	batch, err := consumer.Fetch(1, jetstream.FetchMaxWait(harness.Patience))
	if err != nil {
		t.Fatalf("fetch: %v", err)
	}
	harness.Await(t, "the pull to wait", func() error { return drive.AtLeast(uint64(drive.ConsumerInfo(t, consumer).NumWaiting), 1) })
	return batch
}

func TestConsumerSurvivesFailover(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	for _, f := range []fault{kill, freeze} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{})
			drive.CreateStream(t, c.Nodes[0].JetStream(), "JOBS", 3)
			leader := c.AwaitCurrent("JOBS")
			js := c.Live(leader)[0].JetStream()
			consumer := drive.CreateWorker(t, js, "JOBS")

			drive.Publish(t, js, "JOBS", 1, 5)
			msgs := drive.Fetch(t, consumer, 5)
			drive.Confirm(t, msgs[0], msgs[1], msgs[3])
			drive.Nak(t, js.Conn(), msgs[2])
			third := drive.WantRedelivery(t, consumer, 3, 2)
			before := drive.Standing{Deliveries: 6, LastDelivered: 5, AckFloor: 2, AckPending: 2, Redelivered: 1}
			drive.WantStanding(t, consumer, before)

			waiting := park(t, consumer)
			f.inflict(leader)
			if got := drive.Collect(waiting); len(got) > 0 || !errors.Is(waiting.Error(), jetstream.ErrConsumerLeadershipChanged) {
				t.Fatalf("the waiting pull ended with %d messages and error %v, want a leadership change", len(got), waiting.Error())
			}

			drive.WantStanding(t, consumer, before)
			drive.Nak(t, js.Conn(), third)
			drive.Confirm(t, drive.WantRedelivery(t, consumer, 3, 3), msgs[4])
			drive.WantStanding(t, consumer, drive.Standing{Deliveries: 7, LastDelivered: 5, AckFloor: 5})

			f.undo(leader)
			c.AwaitReady()
			drive.WantIdentical(t, c, "JOBS", 3)
		})
	}
}
