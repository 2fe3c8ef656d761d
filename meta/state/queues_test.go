package state

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func declare(spec proto.QueueSpec, maxQueues int) Entry {
	spec.Replicas = 2
	config, consumers := spec.Configs()
	return with(create("t", ""), func(e *Entry) {
		e.CreateStream.Config, e.CreateStream.Declare = config, &Declaration{Consumers: consumers, MaxQueues: maxQueues}
	})
}

func streamQueue(name string) proto.QueueSpec {
	return proto.QueueSpec{Name: name, QueueConfig: proto.QueueConfig{Partitions: 2}}
}

func TestAQueueComesWithItsConsumerAndOutlastsRedeclarations(t *testing.T) {
	s := threePeers()
	spec := proto.QueueSpec{Name: "a.b", Replicas: 2, DeadLetter: "dead", MaxDeliveries: 3, AckTimeout: time.Minute}
	a := mustApply(t, s, declare(spec, 0))
	if own := a.Consumers[proto.QueueConsumer]; a.QueueSpec() != spec || own.ID != uint64(a.ID) || own.Revision != a.Revision {
		t.Errorf("got %+v, with %+v", a.QueueSpec(), own)
	}
	unplaced := with(declare(proto.QueueSpec{Name: "a.b"}, 1), func(e *Entry) { e.CreateStream.Unplaced = "no room" })
	for _, again := range []Entry{declare(spec, 0), declare(streamQueue("a.b"), 0), unplaced} {
		if mustApply(t, s, again) != a {
			t.Errorf("%+v changed the queue", again.CreateStream)
		}
	}
	if plain := mustApply(t, s, create("t", "plain")); mustApply(t, s, declare(proto.QueueSpec{Name: "plain"}, 0)) != plain {
		t.Error("a declaration replaced a stream")
	}
	mustApply(t, s, drop("t", "a~b"))
	mustApply(t, s, drop("t", "plain"))
	if s.usage != (usage{}) {
		t.Errorf("%+v stays in use", s.usage)
	}
}

func TestMaxQueuesCountsOneTenantsClassicQueues(t *testing.T) {
	s := threePeers()
	mustApply(t, s, create("t", "plain"))
	mustApply(t, s, with(declare(proto.QueueSpec{Name: "theirs"}, 1), func(e *Entry) { e.CreateStream.Tenant = "u" }))
	mustApply(t, s, declare(streamQueue("before"), 1))
	first := mustApply(t, s, declare(proto.QueueSpec{Name: "first"}, 1))
	mustApply(t, s, put(first.ID, "_grp:g", ""))
	mustApply(t, s, declare(streamQueue("after"), 1))
	wantRefusal(t, s, declare(proto.QueueSpec{Name: "second"}, 1), proto.CodeLimit, "limit of 1 queues")
	mustApply(t, s, drop("t", "first"))
	mustApply(t, s, declare(proto.QueueSpec{Name: "second"}, 1))
	mustApply(t, s, declare(proto.QueueSpec{Name: "third"}, 0))
}

func TestAQueueCannotOpenWithoutItsConsumer(t *testing.T) {
	s := threePeers()
	bare := with(declare(proto.QueueSpec{Name: "q"}, 0), func(e *Entry) { e.CreateStream.Declare = nil })
	wantRefusal(t, s, bare, proto.CodeStreamConfig, "needs the consumer")
	wantRefusal(t, s, with(declare(proto.QueueSpec{Name: "q"}, 0), func(e *Entry) {
		e.CreateStream.Declare.Consumers[0].Start = "novel"
	}), proto.CodeConsumerConfig, "novel")

	finish := Entry{UpdateStream: &UpdateStream{Tenant: "t", Config: bare.CreateStream.Config, Restore: "r"}}
	bare.CreateStream.Config.Metadata = map[string]string{proto.RestoreMarker: "r"}
	id := mustApply(t, s, bare).ID
	wantRefusal(t, s, finish, proto.CodeStreamConfig, "needs the consumer")
	mustApply(t, s, put(id, proto.QueueConsumer, ""))
	mustApply(t, s, finish)
	wantRefusal(t, s, Entry{DeleteConsumer: &DeleteConsumer{Stream: id, Name: proto.QueueConsumer}}, proto.CodeBadRequest, "holds the messages")
}

func TestAnUpdateKeepsAQueueOne(t *testing.T) {
	s := threePeers()
	spec := streamQueue("q")
	spec.ExactlyOnce, spec.DedupWindow, spec.MaxAge = true, time.Hour, time.Minute // only a queue may have these together
	a := mustApply(t, s, declare(spec, 0))
	e := Entry{UpdateStream: &UpdateStream{Tenant: "t", Config: a.Config}}
	e.UpdateStream.Config.Queue = nil
	if mustApply(t, s, e) != a {
		t.Error("leaving the queue out counted as a change")
	}
	e.UpdateStream.Config.Description = "new"
	if c := mustApply(t, s, e).Config; c.Description != "new" || c.Queue == nil || *c.Queue != spec.QueueConfig {
		t.Errorf("got %+v", c)
	}
	e.UpdateStream.Config.Subjects = []string{"other"}
	wantRefusal(t, s, e, proto.CodeStreamConfig, "must keep its subjects")
}

func TestSubscribersConsumersStayFitForThem(t *testing.T) {
	s := threePeers()
	queue, plain := mustApply(t, s, declare(proto.QueueSpec{Name: "q"}, 0)).ID, mustApply(t, s, create("t", "plain", "plain")).ID
	for unfit, change := range map[string]func(*proto.ConsumerConfig){
		"filters":      func(c *proto.ConsumerConfig) { c.Filters = []string{">"} },
		"idle limit":   func(c *proto.ConsumerConfig) { c.IdleLimit = time.Hour },
		"ordering key": func(c *proto.ConsumerConfig) { c.OrderBy = proto.OrderBySubject },
		"priority":     func(c *proto.ConsumerConfig) { c.Priority, c.Groups = proto.PriorityOverflow, []string{"g"} },
		"headers-only": func(c *proto.ConsumerConfig) { c.HeadersOnly = true },
		"push":         func(c *proto.ConsumerConfig) { c.DeliverTo = "inbox" },
		"acks other":   func(c *proto.ConsumerConfig) { c.Ack = proto.AckAll },
	} {
		changed := func(stream proto.StreamID, name string) Entry {
			return with(put(stream, name, ""), func(e *Entry) { change(&e.PutConsumer.Put.Config) })
		}
		wantRefusal(t, s, changed(queue, proto.QueueConsumer), proto.CodeConsumerConfig, unfit)
		wantRefusal(t, s, changed(queue, "_grp:g"), proto.CodeConsumerConfig, unfit)
		for stream, name := range map[proto.StreamID]string{queue: "other", plain: proto.QueueConsumer} {
			mustApply(t, s, changed(stream, name))
			mustApply(t, s, Entry{DeleteConsumer: &DeleteConsumer{Stream: stream, Name: name}})
		}
	}
}

func TestADeletionByIDSparesASuccessor(t *testing.T) {
	s := threePeers()
	old := mustApply(t, s, create("t", "orders"))
	byID := with(drop("t", "orders"), func(e *Entry) { e.DeleteStream.ID = old.ID })
	mustApply(t, s, byID)
	mustApply(t, s, create("t", "orders"))
	wantRefusal(t, s, byID, proto.CodeStreamNotFound, "orders")
}
