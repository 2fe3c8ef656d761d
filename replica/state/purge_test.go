package state_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestPurge(t *testing.T) {
	for purge, left := range map[proto.Purge][]uint64{
		{}:                         nil,
		{Filter: ">"}:              nil,
		{Filter: "k.a"}:            {2, 4},
		{Filter: "k.*"}:            {4},
		{Filter: "nothing"}:        {1, 2, 3, 4, 5},
		{Before: 1}:                {1, 2, 3, 4, 5},
		{Before: 3}:                {3, 4, 5},
		{Before: 99}:               nil,
		{Keep: 2}:                  {4, 5},
		{Keep: 99}:                 {1, 2, 3, 4, 5},
		{Filter: "k.a", Before: 5}: {2, 4, 5},
		{Filter: "k.a", Keep: 2}:   {2, 3, 4, 5},
		{Before: 3, Keep: 1}:       {3, 4, 5},
		{Before: 5, Keep: 4}:       {2, 3, 4, 5},
	} {
		t.Run(fmt.Sprintf("%+v", purge), func(t *testing.T) {
			s := newStream(t, proto.StreamConfig{})
			s.durable(filtered("c"))
			s.publish("k.a", "k.b", "k.a", "z", "k.a")
			equal(t, "purged", s.purge(purge).Purged, uint64(5-len(left)))
			s.wantMessages(left...)
			s.wantCounts("c", uint64(len(left)), 0)
			equal(t, "the next receipt", s.send(on("z")), proto.Receipt{Seq: 6})
		})
	}
}

func TestAPurgeOfAllMovesConsumersToTheEnd(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", AckWait: time.Second})
	s.durable(proto.ConsumerConfig{Name: "future", Start: proto.StartAtSeq, StartSeq: 5})
	s.publish("a", "a", "a")
	s.pull("c", 2)
	s.judge("c", proto.Nak, 1)
	s.purge(proto.Purge{})
	s.wantCounts("c", 0, 0)
	s.wantFloor("c", 2, 3)
	s.wantNothingDue()
	s.publish("a", "a")
	s.wantPull("c", 4, 5)
	s.wantPull("future", 5)
}

func TestRemove(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.publish("a", "a", "a")
	s.pull("c", 1)
	s.remove(1)
	s.remove(2)
	for _, seq := range []uint64{0, 2, 4} {
		wantCode(t, s.tryRemove(seq), proto.CodeMessageNotFound)
	}
	s.wantMessages(3)
	s.wantCounts("c", 1, 0)
}

func TestEraseTakesTheBytesOffTheDisk(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.write(proto.Batch{Publishes: run(on("a"), withBody("a", "secret"), withBody("a", "public"))})
	wantCode(t, s.command(proto.Command{Remove: &proto.Remove{Seq: 2, Erase: true}}).Err, "")
	s.wantCounts("c", 2, 0)
	s.restart()
	var disk []byte
	for _, data := range s.files() {
		disk = append(disk, data...)
	}
	equal(t, "the erased body is on disk", bytes.Contains(disk, []byte("secret")), false)
	equal(t, "its neighbour is on disk", bytes.Contains(disk, []byte("public")), true)
}

func TestDenyDeleteStopsNeitherPurgesNorLimits(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DenyDelete: true, MaxMessages: 2})
	s.publish("a", "a", "a")
	wantCode(t, s.tryRemove(2), proto.CodeDeleteDenied)
	s.wantMessages(2, 3)
	s.purge(proto.Purge{})
	s.wantMessages()
}

func TestDenyPurgeStopsEveryKindOfPurge(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DenyPurge: true})
	s.publish("a", "a")
	for _, purge := range []proto.Purge{{}, {Filter: "a"}, {Before: 2}, {Keep: 1}} {
		wantCode(t, s.purge(purge).Err, proto.CodePurgeDenied)
	}
	s.remove(2)
	s.wantMessages(1)
}
