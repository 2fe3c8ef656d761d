package state

import (
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func reassign(stream proto.StreamID, layout uint64, members ...proto.MemberID) Entry {
	return Entry{Reassign: &Reassign{Stream: stream, Layout: layout, Members: members}}
}

func settle(stream proto.StreamID, layout uint64) Entry {
	return Entry{Settle: &Settle{Stream: stream, Layout: layout}}
}

func renew(stream proto.StreamID, lost, member proto.MemberID) Entry {
	return Entry{Renew: &Renew{Stream: stream, Lost: lost, Member: member}}
}

func recoverStream(stream proto.StreamID, layout uint64, survivor proto.MemberID) Entry {
	return Entry{RecoverStream: &RecoverStream{Stream: stream, Layout: layout, Survivor: survivor}}
}

func scale(replicas int, layout uint64, members ...proto.MemberID) Entry {
	return with(update("t", "orders", "orders.>"), func(e *Entry) {
		e.UpdateStream.Config.Replicas, e.UpdateStream.Layout, e.UpdateStream.Members = replicas, layout, members
	})
}

func TestMembersChange(t *testing.T) {
	const orders = 4
	steps := []struct {
		what  string
		entry Entry
		want  string // revision, layout, members, joining and leaving
	}{
		{"create", create("t", "orders", "orders.>"), "r4 l0 [a.1 b.1] +[] -[]"},
		{"move", reassign(orders, 0, "a.2", "c.2"), "r5 l5 [a.1 c.2] +[c.2] -[b.1]"},
		{"the same again", reassign(orders, 5, "a.3", "c.3"), "r5 l5 [a.1 c.2] +[c.2] -[b.1]"},
		{"reorder midway", reassign(orders, 5, "c.4", "a.4"), "r7 l7 [c.2 a.1] +[c.2] -[b.1]"},
		{"turn back", reassign(orders, 7, "a.5", "b.5"), "r8 l8 [a.1 b.1] +[b.1] -[c.2]"},
		{"another change keeps the layout", put(orders, "billing", ""), "r9 l8 [a.1 b.1] +[b.1] -[c.2]"},
		{"settle", settle(orders, 8), "r10 l8 [a.1 b.1] +[] -[]"},
		{"settle again", settle(orders, 8), "r10 l8 [a.1 b.1] +[] -[]"},
		{"a node that left returns as a new member", scale(3, 8, "a.6", "b.6", "c.6"), "r12 l12 [a.1 b.1 c.6] +[c.6] -[]"},
		{"shrink midway", scale(1, 12, "a.7"), "r13 l13 [a.1] +[] -[b.1 c.6]"},
		{"take back one leaver", scale(2, 13, "a.8", "b.8"), "r14 l14 [a.1 b.1] +[b.1] -[c.6]"},
		{"fewer than the replicas", reassign(orders, 14, "a.9"), "r15 l15 [a.1] +[] -[b.1 c.6]"},
	}
	s := threePeers()
	describe := func(a *proto.Assignment) string {
		return fmt.Sprintf("r%d l%d %v +%v -%v", a.Revision, a.Layout, a.Members, a.Joining, a.Leaving)
	}
	var history []*proto.Assignment
	for _, step := range steps {
		history = append(history, mustApply(t, s, step.entry))
	}
	// Checked afterwards, so that a step that modified an earlier assignment shows.
	for i, a := range history {
		if got := describe(a); got != steps[i].want || fmt.Sprint(a.Founders) != "[a.1 b.1]" {
			t.Errorf("%s: got %s with founders %v, want %s", steps[i].what, got, a.Founders, steps[i].want)
		}
	}

	removeC := Entry{RemovePeer: &RemovePeer{Node: "c"}}
	if err := apply(s, removeC).Err; proto.CodeOf(err) != proto.CodeUnsafe {
		t.Errorf("removing a leaver's node gave %v", err)
	}
	mustApply(t, s, settle(orders, 15))
	mustApply(t, s, removeC)
	if a, b := s.Load("a").Replicas, s.Load("b").Replicas; a != 1 || b != 0 {
		t.Errorf("the loads are %d and %d", a, b)
	}
}

func TestLostMembersAreRenewedOrRecovered(t *testing.T) {
	const orders = 4
	steps := []struct {
		entry Entry
		want  string // epoch, layout, founders, members, joining, leaving and lost
	}{
		{create("t", "orders"), "e0 l0 [a.1 b.1] [a.1 b.1] +[] -[] x[]"},
		{renew(orders, "b.1", "b.2"), "e0 l5 [a.1 b.1] [a.1 b.2] +[b.2] -[] x[b.1]"},
		{renew(orders, "b.2", "b.3"), "e0 l6 [a.1 b.1] [a.1 b.3] +[b.3] -[] x[b.1 b.2]"},
		{settle(orders, 6), "e0 l6 [a.1 b.1] [a.1 b.3] +[] -[] x[]"},
		{reassign(orders, 6, "a.4", "c.4"), "e0 l8 [a.1 b.1] [a.1 c.4] +[c.4] -[b.3] x[]"},
		{renew(orders, "a.1", "a.5"), "e0 l9 [a.1 b.1] [a.5 c.4] +[c.4 a.5] -[b.3] x[a.1]"},
		{recoverStream(orders, 9, "b.6"), "e10 l10 [b.6] [b.6] +[] -[a.5 c.4] x[]"},
	}
	s := threePeers()
	var history []*proto.Assignment
	for _, step := range steps {
		history = append(history, mustApply(t, s, step.entry))
	}
	for i, a := range history {
		got := fmt.Sprintf("e%d l%d %v %v +%v -%v x%v", a.Epoch, a.Layout, a.Founders, a.Members, a.Joining, a.Leaving, a.Lost)
		if got != steps[i].want {
			t.Errorf("step %d: got %s, want %s", i, got, steps[i].want)
		}
	}
	if a, b := s.Load("a").Replicas, s.Load("b").Replicas; a != 0 || b != 1 {
		t.Errorf("the loads are %d and %d", a, b)
	}
}

func TestLeaversAreCountedUntilTheySettleOrTheirStreamGoes(t *testing.T) {
	s := threePeers()
	want := func(when string, leavers int) {
		t.Helper()
		if a, b := s.Leavers("a"), s.Leavers("b"); a != 0 || b != leavers {
			t.Errorf("%s, a has %d leavers and b %d", when, a, b)
		}
	}
	var moved *proto.Assignment
	for _, name := range []string{"deleted", "settled"} {
		moved = mustApply(t, s, reassign(mustApply(t, s, create("t", name)).ID, 0, "a.2", "c.2"))
	}
	mustApply(t, s, put(moved.ID, "billing", ""))
	want("midway", 2)
	mustApply(t, s, settle(moved.ID, moved.Layout))
	want("after one has settled", 1)
	mustApply(t, s, drop("t", "deleted"))
	want("after the other's deletion", 0)
}
