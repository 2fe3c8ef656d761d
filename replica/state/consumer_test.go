package state_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestStartPolicies(t *testing.T) {
	second := func(n int64) int64 { return epoch + n*int64(time.Second) }
	for name, test := range map[string]struct {
		proto.ConsumerConfig
		now, later []uint64
	}{
		"all":                {proto.ConsumerConfig{Start: proto.StartAll}, []uint64{2, 4, 5}, []uint64{7, 8}},
		"new":                {proto.ConsumerConfig{Start: proto.StartNew}, nil, []uint64{7, 8}},
		"last":               {proto.ConsumerConfig{Start: proto.StartLast}, []uint64{5}, []uint64{7, 8}},
		"last per subject":   {proto.ConsumerConfig{Start: proto.StartLastPerSubject}, []uint64{2, 5}, []uint64{7, 8}},
		"a sequence":         {proto.ConsumerConfig{Start: proto.StartAtSeq, StartSeq: 4}, []uint64{4, 5}, []uint64{7, 8}},
		"a removed sequence": {proto.ConsumerConfig{Start: proto.StartAtSeq, StartSeq: 1}, []uint64{2, 4, 5}, []uint64{7, 8}},
		"a future sequence":  {proto.ConsumerConfig{Start: proto.StartAtSeq, StartSeq: 8}, nil, []uint64{8}},
		"the last possible":  {proto.ConsumerConfig{Start: proto.StartAtSeq, StartSeq: math.MaxUint64}, nil, nil},
		"a time":             {proto.ConsumerConfig{Start: proto.StartAtTime, StartTime: second(4)}, []uint64{4, 5}, []uint64{7, 8}},
		"just after a time":  {proto.ConsumerConfig{Start: proto.StartAtTime, StartTime: second(4) + 1}, []uint64{5}, []uint64{7, 8}},
		"a future time":      {proto.ConsumerConfig{Start: proto.StartAtTime, StartTime: second(99)}, nil, []uint64{7, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, proto.StreamConfig{})
			for _, subject := range []string{"k.a", "k.b", "z", "k.a", "k.a", "z"} {
				s.pass(time.Second)
				s.publish(subject)
			}
			s.remove(1)
			test.Name, test.Filters = "c", []string{"k.*"}
			equal(t, "pending", s.ephemeral(test.ConsumerConfig).Consumer.Pending, uint64(len(test.now)))
			s.publish("k.a", "k.b")
			s.wantPull("c", slices.Concat(test.now, test.later)...)
			s.wantCounts("c", 0, len(test.now)+len(test.later))
		})
	}
}

func TestEveryStartPolicyBeginsAnEmptyStreamAtItsFirstMessage(t *testing.T) {
	for _, start := range []proto.StartPolicy{proto.StartAll, proto.StartNew, proto.StartLast, proto.StartLastPerSubject, proto.StartAtTime} {
		s := newStream(t, proto.StreamConfig{})
		equal(t, "position", s.ephemeral(proto.ConsumerConfig{Name: "c", Start: start}).Consumer.Delivered, proto.Position{})
		s.publish("a", "a")
		s.wantPull("c", 1, 2)
	}
}

func TestAWatchersCountFollowsReplacedAndRemovedKeys(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxPerSubject: 1})
	s.publish("a", "b", "c")
	s.ephemeral(proto.ConsumerConfig{Name: "w", Start: proto.StartLastPerSubject, Ack: proto.AckNone})
	s.publish("a")
	s.remove(3)
	s.wantCounts("w", 2, 0)
	s.wantPull("w", 2, 4)
	s.wantCounts("w", 0, 0)
}

func TestADeliveryCarriesItsMessageAndExactNumbers(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c", "a"))
	p := proto.Publish{Message: proto.Message{Subject: "a", Header: []byte("h"), Body: []byte("b"), ID: "i"}}
	s.write(proto.Batch{Publishes: run(p, on("z"), p, p, p)})
	s.remove(4)
	s.pass(time.Second)
	s.pull("c", 1)
	s.judge("c", proto.Nak, 1)
	equal(t, "deliveries", s.pull("c", 9), []proto.Delivery{
		{Seq: 1, Time: epoch, Message: p.Message, ConsumerSeq: 2, Count: 2, Pending: 2},
		{Seq: 3, Time: epoch, Message: p.Message, ConsumerSeq: 3, Count: 1, Pending: 1},
		{Seq: 5, Time: epoch, Message: p.Message, ConsumerSeq: 4, Count: 1, Pending: 0},
	})
	info := s.ConsumerInfo("c")
	equal(t, "delivered", info.Delivered, proto.Position{Consumer: 4, Stream: 5, Time: s.clock})
	equal(t, "redelivered", info.Redelivered, 1)
}

func TestAPlanThatIsNotCommittedChangesNothing(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a", "b")
	s.durable(proto.ConsumerConfig{Name: "c", Start: proto.StartLastPerSubject})
	s.publish("a")
	before := s.digest()
	s.plan("c", 9)
	equal(t, "digest", s.digest(), before)
	s.wantPull("c", 1, 2, 3)
}

func TestAPublishStirsOnlyTheConsumersThatWantIt(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("a", "a"))
	s.durable(filtered("b", "b"))
	s.restart()
	s.publish("a", "a", "z")
	list(t, "stirred", s.outcome.Stirred, "a")
	s.pass(time.Second)
	list(t, "stirred by an empty entry", s.outcome.Stirred)
}

func TestTheAckFloorStopsAtTheOldestOpenDelivery(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c", "a"))
	s.publish("z", "a", "z", "a", "a")
	s.pull("c", 3)
	s.ack("c", 5)
	s.wantFloor("c", 0, 0)
	s.ack("c", 2)
	s.wantFloor("c", 1, 3)
	s.judge("c", proto.Nak, 4)
	s.wantPull("c", 4)
	s.wantFloor("c", 1, 3)
	s.ack("c", 4, 4)
	s.wantFloor("c", 4, 5)
	s.wantCounts("c", 0, 0)
}

func TestAckNoneSettlesOnDelivery(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", Ack: proto.AckNone, AckWait: time.Second, MaxAckPending: 1})
	s.publish("a", "a")
	s.wantPull("c", 1, 2)
	s.wantFloor("c", 2, 2)
	s.wantNothingDue()
	s.judge("c", proto.Nak, 1)
	s.wantPull("c")
}

func TestAckAllSettlesEarlierDeliveries(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", Ack: proto.AckAll})
	s.publish("a", "a", "a", "a", "a")
	s.pull("c", 5)
	s.ack("c", 2)
	s.wantFloor("c", 2, 2)
	s.judge("c", proto.Terminate, 4)
	s.wantFloor("c", 2, 2)
	s.remove(5)
	s.ack("c", 5)
	s.wantFloor("c", 5, 5)
}

func TestAckAllIgnoresAnAckMeantForAnEarlierConsumerOfTheName(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	config := proto.ConsumerConfig{Name: "c", Ack: proto.AckAll}
	s.durable(config)
	s.publish("a", "a", "a")
	s.pull("c", 3)
	s.dropDurable("c")
	s.durable(config)
	s.pull("c", 2)
	s.ack("c", 3)
	s.wantCounts("c", 1, 2)
}

func TestAcksForAMissingConsumerAreOrphans(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	result := s.write(proto.Batch{Acks: []proto.Ack{{Consumer: "gone", Seq: 1}, {Consumer: "c", Seq: 1}, {Consumer: "gone", Seq: 2}}})
	list(t, "orphans", result.Orphans, 0, 2)
}
