package hazards

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// A new leader got an ack for a delivery that it never knew of, and skipped the earlier messages.
// https://github.com/nats-io/nats-server/pull/6469
func TestAnAckAfterAFailoverSkipsNothing(t *testing.T) {
	c := start(t, faults.Options{})
	drive.CreateStream(t, c.Nodes[0].JetStream(), "JOBS", 3)
	leader := c.AwaitCurrent("JOBS")
	js := c.Live(leader)[0].JetStream()
	consumer := consume(t, drive.OpenStream(t, js, "JOBS"), time.Second)
	drive.Publish(t, js, "JOBS", 1, 10)

	tenth := drive.Fetch(t, consumer, 10)[9]
	leader.Kill()
	drive.Confirm(t, tenth)
	again := drive.Fetch(t, consumer, 9)
	for i, msg := range again {
		if seq := drive.Metadata(t, msg).Sequence.Stream; seq != uint64(i+1) {
			t.Fatalf("redelivery %d is of message %d", i+1, seq)
		}
	}
	drive.Confirm(t, again...)
	drive.WantStanding(t, consumer, drive.Standing{Deliveries: 19, LastDelivered: 10, AckFloor: 10})
}

// The same, for a push consumer with flow control.
func TestAnAckAfterAFailoverSkipsNothingThatWasPushed(t *testing.T) {
	c := start(t, faults.Options{})
	drive.CreateStream(t, c.Nodes[0].JetStream(), "JOBS", 3)
	leader := c.AwaitCurrent("JOBS")
	js := c.Live(leader)[0].JetStream()
	drive.Publish(t, js, "JOBS", 1, 10)
	consumer, err := js.CreatePushConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{
		Durable: "worker", DeliverSubject: "work", AckWait: time.Second, FlowControl: true, IdleHeartbeat: time.Second,
	})
	must(t, err)
	pushed := make(chan jetstream.Msg, 1000)
	consuming, err := consumer.Consume(func(msg jetstream.Msg) { pushed <- msg })
	must(t, err)
	defer consuming.Stop()
	next := func() (jetstream.Msg, uint64) {
		select {
		case msg := <-pushed:
			return msg, drive.Metadata(t, msg).Sequence.Stream
		case <-time.After(harness.Patience):
			t.Fatal("gave up waiting for a delivery")
			return nil, 0
		}
	}

	tenth, seq := next()
	for seq != 10 {
		tenth, seq = next()
	}
	leader.Kill()
	drive.Confirm(t, tenth)
	for again := map[uint64]bool{}; len(again) < 9; {
		if msg, seq := next(); seq != 10 { // whose ack may have come after its deadline
			drive.Confirm(t, msg)
			again[seq] = true
		}
	}
	info, err := consumer.Info(t.Context())
	must(t, err)
	if info.AckFloor.Stream != 10 || info.NumAckPending != 0 || info.NumPending != 0 {
		t.Fatalf("the ack floor is %d, with %d unacknowledged and %d pending", info.AckFloor.Stream, info.NumAckPending, info.NumPending)
	}
}

// After a power loss the ack floor fell back, or stood beyond the end of the stream.
// https://github.com/nats-io/nats-server/issues/8036
func TestAPowerCutKeepsTheAckFloor(t *testing.T) {
	c := start(t, faults.Options{})
	last := sized[uint64](50, 1000)
	streams := map[string]jetstream.RetentionPolicy{"LOG": jetstream.LimitsPolicy, "QUEUE": jetstream.WorkQueuePolicy}
	js := c.Nodes[0].JetStream()
	for name, retention := range streams {
		create(t, js, jetstream.StreamConfig{Name: name, Replicas: 3, Retention: retention})
		drive.Publish(t, js, name, 1, last)
		drive.Confirm(t, drive.Fetch(t, drive.CreateWorker(t, js, name), int(last))...)
	}
	c.PowerCutHard(c.Nodes...)
	c.Restart()

	js = c.Nodes[0].JetStream()
	for name := range streams {
		consumer, err := js.Consumer(t.Context(), name, "worker")
		must(t, err)
		drive.Publish(t, js, name, last+1, last+1)
		drive.WantRedelivery(t, consumer, last+1, 1)
		drive.WantStanding(t, consumer, drive.Standing{Deliveries: last + 1, LastDelivered: last + 1, AckFloor: last, AckPending: 1})
	}
}
