package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

var (
	workQueue = proto.StreamConfig{Retention: proto.RetainWorkQueue}
	interest  = proto.StreamConfig{Retention: proto.RetainInterest, DuplicateWindow: time.Minute}
)

func TestAWorkQueueKeepsAJobUntilItIsSettled(t *testing.T) {
	s := newStream(t, workQueue)
	s.publish("a", "a", "a", "a", "a")
	s.durable(proto.ConsumerConfig{Name: "c", MaxDeliver: 1})
	s.pull("c", 4)
	s.ack("c", 1)
	s.judge("c", proto.Terminate, 2)
	s.judge("c", proto.Nak, 3) // out of deliveries, but nobody has dealt with it
	s.ack("c", 5)              // not delivered yet
	s.wantMessages(3, 4, 5)

	s.dropDurable("c")
	s.durable(filtered("successor"))
	s.wantPull("successor", 3, 4, 5)
}

func TestAWorkQueueAdmitsOnlyConsumersThatDoNotCompete(t *testing.T) {
	s := newStream(t, workQueue)
	s.durable(filtered("first", "k.*"))
	for code, config := range map[proto.Code]proto.ConsumerConfig{
		proto.CodeWorkQueueUnfiltered: filtered("e"),
		proto.CodeWorkQueueOverlap:    filtered("e", "*.a"),
		proto.CodeWorkQueueAck:        {Name: "e", Filters: []string{"z"}, Ack: proto.AckAll},
		proto.CodeWorkQueueStart:      {Name: "e", Filters: []string{"z"}, Start: proto.StartNew},
	} {
		wantCode(t, s.ephemeral(config).Err, code)
	}
	wantCode(t, s.ephemeral(filtered("e", "z")).Err, "")
}

func TestAWorkQueuesWiderFilterGoesBackForJobs(t *testing.T) {
	s := newStream(t, workQueue)
	s.durable(filtered("c", "a"))
	s.publish("a", "b", "a", "a", "b")
	s.pull("c", 3)
	s.ack("c", 1, 3)
	s.wantFloor("c", 2, 3)

	s.durable(filtered("c"))
	s.wantCounts("c", 2, 1)
	s.wantFloor("c", 2, 1) // job 2 has yet to go out
	s.wantPull("c", 2, 5)
	s.wantFloor("c", 2, 1) // delivery 3 is still open, though job 2 went out after it
	s.ack("c", 2, 4, 5)
	s.wantFloor("c", 5, 5)
	s.wantMessages()
}

func TestInterestStoresOnlyWhatAConsumerWants(t *testing.T) {
	s := newStream(t, interest)
	equal(t, "receipt", s.send(withID("x")), proto.Receipt{Seq: 1})
	equal(t, "its repeat", s.send(withID("x")), proto.Receipt{Seq: 1, Duplicate: true})
	s.durable(proto.ConsumerConfig{Name: "c", Filters: []string{"a"}, Start: proto.StartAtSeq, StartSeq: 3})
	s.publish("a", "a", "b")
	s.wantMessages(3)
	equal(t, "last sequence", s.state().LastSeq, 4)
}

func TestInterestWaitsForEveryConsumer(t *testing.T) {
	s := newStream(t, interest)
	s.durable(filtered("explicit", "a"))
	s.durable(proto.ConsumerConfig{Name: "all", Ack: proto.AckAll})
	s.durable(proto.ConsumerConfig{Name: "none", Ack: proto.AckNone, Filters: []string{"b"}})
	s.publish("a", "b", "z", "a")
	s.pull("explicit", 2)
	s.ack("explicit", 4)
	s.pull("all", 4)
	s.wantMessages(1, 2, 3, 4)
	s.ack("all", 4)
	s.wantMessages(1, 2)
	s.wantPull("none", 2)
	s.wantMessages(1)
	s.judge("explicit", proto.Terminate, 1)
	s.wantMessages()
}

func TestInterestKeepsAMessageThatRanOutOfDeliveries(t *testing.T) {
	s := newStream(t, interest)
	s.durable(proto.ConsumerConfig{Name: "c", MaxDeliver: 1})
	s.durable(filtered("other"))
	s.publish("a")
	s.pull("c", 1)
	s.judge("c", proto.Nak, 1)
	s.dropDurable("other")
	s.wantMessages(1)
	s.ack("c", 1)
	s.wantMessages()
}

func TestInterestEndsWithAConsumerOrItsFilter(t *testing.T) {
	s := newStream(t, interest)
	s.durable(filtered("d", "a", "b"))
	s.ephemeral(filtered("e", "b", "y", "z"))
	s.publish("a", "b", "y", "z")
	s.durable(filtered("d", "b"))
	s.wantMessages(2, 3, 4)
	s.ephemeral(filtered("e", "b", "z"))
	s.wantMessages(2, 4)
	s.commit(proto.Entry{DropIdle: []string{"e"}})
	s.wantMessages(2)
	s.dropDurable("d")
	s.wantMessages()
}

func TestInterestPassesFromOneConsumerToAnotherWithinADefinition(t *testing.T) {
	s := newStream(t, interest)
	s.durable(filtered("old"))
	s.publish("a", "b")
	s.unassign("old")
	s.durable(filtered("new", "b"))
	s.wantMessages(2)
}

func TestAChangeOfRetention(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c", "a"))
	s.publish("a", "a", "b", "a")
	s.pull("c", 2)
	s.ack("c", 1)
	s.wantMessages(1, 2, 3, 4)
	s.update(func(c *proto.StreamConfig) { c.Retention = proto.RetainInterest })
	s.wantMessages(2, 4)
	s.update(func(c *proto.StreamConfig) { c.Retention = proto.RetainLimits })
	s.ack("c", 2)
	s.dropDurable("c")
	s.wantMessages(2, 4)
}
