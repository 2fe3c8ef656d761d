package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// wantEvents compares those of the last entry, but for their configurations.
func (s *stream) wantEvents(want ...proto.Event) {
	s.t.Helper()
	var got []proto.Event
	for _, e := range s.outcome.Events {
		equal(s.t, "an event has a consumer if it is about one", e.Consumer != nil, e.Kind >= proto.ConsumerFound)
		e.Config, e.Consumer, e.Former = nil, nil, nil
		got = append(got, e)
	}
	equal(s.t, "events", got, want)
}

func TestVerdictsAreAnnouncedOnce(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", MaxDeliver: 1, AckWait: time.Minute, SampleRate: "100"})
	s.publish("a", "a", "a")
	s.pull("c", 3)
	s.pass(time.Second)
	verdicts := proto.Batch{Acks: []proto.Ack{
		{Consumer: "c", Seq: 1, ConsumerSeq: 1},
		{Consumer: "c", Seq: 2, ConsumerSeq: 2, Kind: proto.Terminate, Reason: "why"},
		{Consumer: "c", Seq: 3, ConsumerSeq: 3, Kind: proto.Nak},
	}}
	s.write(verdicts)
	s.wantEvents(
		proto.Event{Kind: proto.DeliveryAcked, Seq: 1, ConsumerSeq: 1, Deliveries: 1, Elapsed: time.Second},
		proto.Event{Kind: proto.DeliveryTerminated, Seq: 2, ConsumerSeq: 2, Deliveries: 1, Detail: "why"},
		proto.Event{Kind: proto.DeliveryRefused, Seq: 3, ConsumerSeq: 3, Deliveries: 1},
		proto.Event{Kind: proto.DeliveriesExhausted, Seq: 3, Deliveries: 1},
	)
	s.write(verdicts)
	s.wantEvents()
}

func TestChangesAreAnnouncedWithConfigurationsThatStayAsTheyWere(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", Description: "first"})
	s.wantEvents(proto.Event{Kind: proto.ConsumerCreated})
	created := s.outcome.Events[0]
	s.durable(proto.ConsumerConfig{Name: "c", Description: "second"})
	s.wantEvents(proto.Event{Kind: proto.ConsumerChanged})
	changed := s.outcome.Events[0]
	s.update(func(c *proto.StreamConfig) { c.Description = "changed" })
	s.wantEvents(proto.Event{Kind: proto.StreamChanged})
	s.dropDurable("c")
	s.wantEvents(proto.Event{Kind: proto.ConsumerDropped})
	list(t, "descriptions", []string{created.Consumer.Description, changed.Former.Description, changed.Consumer.Description}, "first", "first", "second")
}

func TestOnlyAStoredMessageIsRepublished(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Republish: &proto.Republish{}, MaxPerSubject: 1, DuplicateWindow: time.Minute})
	s.publish("a", "b")
	s.sendAll(withID("i"), withID("i"))
	s.wantEvents(proto.Event{Kind: proto.MessageStored, Seq: 1, Message: &proto.Stored{Seq: 3, Time: epoch, Message: withID("i").Message}})
}

func TestANewDeliverSubjectGetsAllThatIsPending(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", DeliverTo: "old"})
	s.publish("a")
	s.wantPull("c", 1)
	s.durable(proto.ConsumerConfig{Name: "c", DeliverTo: "new"})
	s.wantPull("c", 1)
}
