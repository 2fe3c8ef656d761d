package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func partitioned(partitions int) proto.QueueSpec {
	return proto.QueueSpec{QueueConfig: proto.QueueConfig{Partitions: partitions}}
}

// The partitions were worked out apart from this code: FNV-1a over UTF-16 units, modulo 1000.
func TestAKeyHasThePartitionThatItHasInMelonMQ(t *testing.T) {
	s := startQueue(t, partitioned(1000))
	for key, want := range map[string]int{"a": 996, "customer-42": 86, "é": 692, "日本": 972, "😀": 992} {
		for _, m := range []proto.Message{
			{Subject: intoQueue, ID: key},
			{Subject: intoQueue, ID: "other", OrderKey: key},
			{Subject: intoQueue + "." + key, ID: "other"},
		} {
			stored := s.message(s.send(proto.Publish{Message: m}).Seq)
			partition, _ := stored.Place()
			equal(t, "the partition of "+show(m), partition, want)
		}
	}
}

func TestAPublishThatIsNotStoredTakesNoOffset(t *testing.T) {
	spec := partitioned(1)
	spec.ExactlyOnce, spec.DedupWindow = true, time.Hour
	s := startQueue(t, spec)
	first := proto.Publish{Message: proto.Message{Subject: intoQueue, ID: "id", Ordinal: 77}}
	s.send(first)
	equal(t, "duplicate", s.send(first).Duplicate, true)
	wantCode(t, s.send(delayed(intoQueue, time.Second)).Err, proto.CodeBadRequest)
	s.enqueue(1)
	list(t, "offsets", s.readOffsets(0, new(s.Open("", 0, proto.Place{})), 10), 0, 1)
}

func TestWhereAMemberStarts(t *testing.T) {
	s := startQueue(t, partitioned(1))
	s.enqueue(9)
	wantStart := func(kind proto.PlaceKind, offset, want uint64) {
		t.Helper()
		equal(t, "the start", s.Open("g", 0, proto.Place{Kind: kind, Offset: offset}).Offset, want)
	}
	wantCode(t, s.tryJoin(proto.Presence{Member: 1, Attempt: 1, Group: "g", Start: []uint64{2}}), "")
	wantCode(t, s.tryJoin(proto.Presence{Member: 2, Attempt: 1, Group: "g", Start: []uint64{9}}), "")
	s.leave(1, 0)
	s.restartUnchanged()
	wantStart(proto.PlaceAtEnd, 9, 2) // what the founder was sent and never committed is not skipped
	wantStart(proto.PlaceAsked, 7, 7)

	wantCode(t, s.settle(position("g", 0, 4)), "")
	wantCode(t, s.settle(position("g", 0, 3)), "")
	wantStart(proto.PlaceAtEnd, 9, 4)
	wantStart(proto.PlaceAsked, 0, 4)
	wantStart(proto.PlaceAsked, 7, 4)
	wantStart(proto.PlaceReached, 2, 4)
	wantStart(proto.PlaceReached, 7, 7)

	s.command(proto.Command{Clear: "g"})
	wantStart(proto.PlaceAsked, 0, 0)
}

func TestAStreamQueueRefusesWhatDoesNotFitIt(t *testing.T) {
	s := startQueue(t, partitioned(2))
	wantCode(t, s.settle(position("g", 2, 1)), proto.CodeBadRequest)
	wantCode(t, s.settle(position("g", -1, 1)), proto.CodeBadRequest)
	wantCode(t, s.settle(position("", 0, 1)), proto.CodeBadRequest)
	wantCode(t, s.tryJoin(proto.Presence{Member: 1, Attempt: 1, Group: "g", Start: []uint64{0}}), proto.CodeBadRequest)
	s.pass(time.Hour)
	wantCode(t, s.command(proto.Command{CloseIfIdle: time.Second}).Err, proto.CodeConflict)
}

func TestAStreamQueuesLimitsSpareWhatItForwards(t *testing.T) {
	spec := partitioned(1)
	spec.MaxLength, spec.MaxAge = 2, time.Second
	s := startQueue(t, spec)
	s.enqueue(1)
	ack, next := position("g", 0, 1), proto.Message{Subject: proto.QueueSubject("next")}
	ack.Check, ack.Forwards = proto.IfUnfinished, []proto.Message{next, next, next}
	wantCode(t, s.settle(ack), "")
	s.enqueue(2)
	s.update(func(c *proto.StreamConfig) { c.MaxPerSubject = 1 })
	s.pass(time.Minute)
	s.wantLetters(2, 3, 4)
}
