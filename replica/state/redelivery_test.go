package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// delivered returns a stream whose one message has gone out to consumer "c".
func delivered(t *testing.T, config proto.ConsumerConfig) *stream {
	s := newStream(t, proto.StreamConfig{})
	config.Name = "c"
	s.durable(config)
	s.publish("a")
	s.wantPull("c", 1)
	return s
}

func (s *stream) wantRedeliveryAfter(wait time.Duration) {
	s.t.Helper()
	s.wantDueIn(wait)
	s.pass(wait - 1)
	s.wantPull("c")
	s.pass(1)
	list(s.t, "stirred", s.outcome.Stirred, "c")
	s.wantPull("c", 1)
}

func TestAckWaitRedeliversUntilAnAck(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute})
	s.wantRedeliveryAfter(time.Minute)
	s.restart()
	s.wantRedeliveryAfter(time.Minute)
	s.ack("c", 1)
	s.wantNothingDue()
}

func TestWithoutAckWaitOnlyANakRedelivers(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{})
	s.wantNothingDue()
	s.judge("c", proto.Nak, 1, 1)
	list(t, "stirred", s.outcome.Stirred, "c")
	s.wantPull("c", 1)
}

func TestBackoffReplacesAckWaitAndRepeatsItsLastValue(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Hour, Backoff: []time.Duration{time.Second, time.Minute}})
	s.wantRedeliveryAfter(time.Second)
	s.wantRedeliveryAfter(time.Minute)
	s.wantRedeliveryAfter(time.Minute)
}

func TestANaksDelayReplacesTheAckDeadline(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute})
	for _, delay := range []time.Duration{time.Second, time.Hour} {
		s.nakAfter("c", 1, delay)
		s.wantRedeliveryAfter(delay)
	}
	s.nakAfter("c", 1, -time.Second)
	s.wantPull("c", 1)
}

func TestProgressRestartsTheAckDeadline(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute})
	s.pass(59 * time.Second)
	s.judge("c", proto.Progress, 1)
	s.wantRedeliveryAfter(time.Minute)

	s.pass(time.Hour) // due, but nobody has pulled it
	s.judge("c", proto.Progress, 1)
	s.wantRedeliveryAfter(time.Minute)
}

func TestASettledMessageNeverComesBack(t *testing.T) {
	for _, verdict := range []proto.AckKind{proto.Acknowledge, proto.Terminate} {
		s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute})
		s.pass(time.Minute) // a late verdict still counts
		s.judge("c", verdict, 1)
		s.judge("c", proto.Nak, 1)
		s.nakAfter("c", 1, time.Second)
		s.judge("c", proto.Progress, 1)
		s.pass(time.Hour)
		s.wantPull("c")
		s.wantCounts("c", 0, 0)
	}
}

func TestAnAckMayShareAnEntryWithTheRedelivery(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute})
	s.pass(time.Minute)
	_, plan := s.plan("c", 1)
	s.commit(proto.Entry{Deliveries: []proto.Deliver{plan}, Batches: s.numbered(proto.Batch{Acks: []proto.Ack{{Consumer: "c", Seq: 1}}})})
	s.wantFloor("c", 2, 1)
	s.wantNothingDue()
}

func TestMaxDeliverGivesUpAndMakesRoom(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute, MaxDeliver: 2, MaxAckPending: 1})
	s.publish("a")
	s.wantRedeliveryAfter(time.Minute)
	s.wantCounts("c", 1, 1)
	s.pass(time.Minute)
	list(t, "stirred", s.outcome.Stirred, "c")
	s.wantCounts("c", 1, 0)
	s.wantPull("c", 2)
	s.wantMessages(1, 2)
}

func TestALowerMaxDeliverStopsARedeliveryThatIsDue(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{})
	s.judge("c", proto.Nak, 1)
	s.durable(proto.ConsumerConfig{Name: "c", MaxDeliver: 1})
	s.wantPull("c")
}

func TestMaxAckPendingHoldsBackOnlyFirstDeliveries(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", MaxAckPending: 2})
	s.publish("a", "a", "a", "a", "a")
	s.wantPull("c", 1, 2)
	s.judge("c", proto.Nak, 2, 1)
	s.wantPull("c", 1, 2)
	s.ack("c", 2)
	list(t, "stirred by an ack", s.outcome.Stirred, "c")
	s.wantPull("c", 3)
	s.remove(1)
	list(t, "stirred by a removal", s.outcome.Stirred, "c")
	s.wantPull("c", 4)
}

func TestConsumersMayShareADeadline(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{AckWait: time.Minute})
	s.durable(proto.ConsumerConfig{Name: "twin", AckWait: time.Minute})
	s.wantPull("twin", 1)
	s.ack("twin", 1)
	s.wantRedeliveryAfter(time.Minute)
}
