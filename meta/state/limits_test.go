package state

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestLimitsRefuseOnlyGrowth(t *testing.T) {
	const orders = 4
	describe := func(text string) Entry {
		return with(update("t", "orders"), func(e *Entry) { e.UpdateStream.Config.Description = text })
	}
	tests := []struct {
		room           usage
		limit          string
		fits, overflow Entry
		release        Entry
	}{
		{usage{streams: proto.MaxStreams - 2}, "10000 streams", create("t", "x"), create("t", "y"), drop("t", "x")},
		{
			usage{consumers: proto.MaxDurableConsumers - 1}, "100000 durable consumers", put(orders, "x", ""), put(orders, "y", ""),
			Entry{DeleteConsumer: &DeleteConsumer{Stream: orders, Name: "x"}},
		},
		{usage{bytes: maxMapBytes - 4000}, "56 MiB", describe(strings.Repeat("x", 2000)), put(orders, "y", strings.Repeat("<", 200)), describe("")},
	}
	for _, test := range tests {
		s := threePeers()
		s.usage = test.room // stands for the rest of a large map
		mustApply(t, s, create("t", "orders"))
		mustApply(t, s, test.fits)
		wantRefusal(t, s, test.overflow, proto.CodeLimit, test.limit)
		mustApply(t, s, test.fits)
		mustApply(t, s, test.release)
		mustApply(t, s, test.overflow)
		for _, a := range s.Streams("t") {
			mustApply(t, s, drop("t", a.Config.Name))
		}
		if s.usage != test.room {
			t.Errorf("%s: the usage went from %+v to %+v", test.limit, test.room, s.usage)
		}
	}
}

func TestStreamHasALimitOfConsumers(t *testing.T) {
	s := threePeers()
	id := mustApply(t, s, create("t", "orders")).ID
	consumers := mustApply(t, s, put(id, "first", "")).Consumers
	for len(consumers) < proto.MaxStreamConsumers {
		consumers[proto.RandomID()] = &proto.ConsumerAssignment{}
	}
	wantRefusal(t, s, put(id, "more", ""), proto.CodeLimit, "20000 consumers")
	mustApply(t, s, put(id, "first", "changed"))
}

func TestUsageCoversTheSnapshot(t *testing.T) {
	s := New()
	var members []proto.MemberID
	for range 5 {
		member := proto.NewMemberID(proto.NodeID(proto.RandomID()))
		mustApply(t, s, Entry{AddPeer: &AddPeer{Member: member, Name: proto.RandomID()}})
		members = append(members, member)
	}
	s.applied = 1 << 40
	a := mustApply(t, s, with(create("t", "orders"), func(e *Entry) { e.CreateStream.Config.Replicas, e.CreateStream.Members = 5, members }))
	moving := *mustApply(t, s, with(put(a.ID, "billing", "<>"), func(e *Entry) { e.Time = 1 << 62 }))
	moving.Joining, moving.Leaving = members, members
	if size := len(marshal(&moving)); size > s.usage.bytes {
		t.Errorf("%d bytes count as %d", size, s.usage.bytes)
	}
}
