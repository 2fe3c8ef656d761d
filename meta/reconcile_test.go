package meta

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

func TestReconcilerPlan(t *testing.T) {
	const mine, theirs, deleted, unheardOf = 3, 4, 5, 7
	m := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	feed(m, 1, addPeer("a"), addPeer("b"), createOn("a", "mine"), createOn("b", "theirs"), createOn("a", "deleted"),
		state.Entry{DeleteStream: &state.DeleteStream{Tenant: tenant, Name: "deleted"}})

	type ids = []proto.StreamID
	tests := []struct {
		name           string
		held           ids
		synced         bool
		ensure, remove ids
	}{
		{name: "an old map creates nothing"},
		{name: "an old map starts what is held", held: ids{mine}, ensure: ids{mine}},
		{name: "a current map creates", synced: true, ensure: ids{mine}},
		{name: "a committed deletion needs no leader", held: ids{deleted}, remove: ids{deleted}},
		{name: "an id beyond the map stays", held: ids{mine, unheardOf}, synced: true, ensure: ids{mine}},
		{name: "an old map removes nothing that exists", held: ids{theirs}},
		{name: "a current map removes what is elsewhere", held: ids{theirs}, synced: true, ensure: ids{mine}, remove: ids{theirs}},
	}
	for _, test := range tests {
		p := newReconciler(nil, nil).plan(m.state, "a", test.held, test.synced)
		var ensure ids
		for _, a := range p.ensure {
			ensure = append(ensure, a.ID)
		}
		if !slices.Equal(ensure, test.ensure) || !slices.Equal(p.remove, test.remove) {
			t.Errorf("%s: it would ensure %v and remove %v", test.name, ensure, p.remove)
		}
	}
}

func TestRecoveredMapIsNotTrustedForWhatItLost(t *testing.T) {
	const mine, theirs, deleted, stray = 3, 4, 5, 7
	m := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	feed(m, 1, addPeer("a"), addPeer("b"), createOn("a", "mine"), createOn("b", "theirs"), createOn("a", "deleted"),
		state.Entry{DeleteStream: &state.DeleteStream{Tenant: tenant, Name: "deleted"}})
	check(t, m.state.Recover(m.applied(), 1, "a.meta"))
	type ids = []proto.StreamID
	plan := func(held ...proto.StreamID) plan { return newReconciler(nil, nil).plan(m.state, "a", held, true) }

	if p := plan(mine, theirs, deleted, stray); !slices.Equal(p.remove, ids{deleted}) || len(p.ensure) != 1 || !p.inDoubt[mine] {
		t.Errorf("the plan is %+v", p)
	}
	if p := plan(); len(p.ensure) != 0 {
		t.Error("a founder that may have left would be made again")
	}

	// do returns the layout that the entry would make.
	do := func(e state.Entry) uint64 {
		feed(m, m.applied()+1, e)
		restored, err := state.Restore(m.state.Snapshot().Encode())
		check(t, err)
		m.state = restored
		return m.applied()
	}
	do(state.Entry{Settle: &state.Settle{Stream: theirs}})
	moved := do(state.Entry{Reassign: &state.Reassign{Stream: mine, Members: []proto.MemberID{"b.2"}}})
	renewed := do(state.Entry{Renew: &state.Renew{Stream: theirs, Lost: m.state.StreamByID(theirs).Members[0], Member: "b.3"}})
	if p := plan(mine, theirs); len(p.remove) != 0 || !p.inDoubt[mine] || len(plan().ensure) != 0 {
		t.Errorf("after layouts that are built on stale members, the plan is %+v", p)
	}
	if p := newReconciler(nil, nil).plan(m.state, "b", nil, true); len(p.ensure) != 2 || p.inDoubt[mine] || p.inDoubt[theirs] {
		t.Errorf("for the new members, the plan is %+v", p)
	}
	do(state.Entry{Settle: &state.Settle{Stream: mine, Layout: moved}})
	recovered := do(state.Entry{RecoverStream: &state.RecoverStream{Stream: theirs, Layout: renewed, Survivor: "b.4"}})
	if p := plan(mine, theirs); !slices.Equal(p.remove, ids{mine}) || m.state.StreamByID(theirs).Settled() {
		t.Errorf("with one stream settled and one yet to, the plan is %+v", p)
	}
	do(state.Entry{Settle: &state.Settle{Stream: theirs, Layout: recovered}})
	if p := plan(theirs, stray); !slices.Equal(p.remove, ids{theirs}) {
		t.Errorf("with both settled, the plan is %+v", p)
	}
}

func TestReconcilerFollowsChangesAndRetries(t *testing.T) {
	a := newCluster(t).found("a").nodes[0]
	a.replicas.fail("stuck", errors.New("disk on fire"))
	stuck, fine := a.create("stuck", 1), a.create("fine", 1)
	eventually(t, "the other replica starts", func() bool { return a.replicas.has(fine) })
	fine, err := a.PutConsumer(t.Context(), fine.ID, durable("billing"))
	check(t, err)
	eventually(t, "it gets its consumer", func() bool { return a.replicas.has(fine) })

	a.awaitLog("disk on fire")
	a.replicas.fail("stuck", nil)
	eventually(t, "the start is retried", func() bool { return a.replicas.has(stuck) })
	if calls := a.replicas.ensureCalls(fine.ID); calls != 2 {
		t.Errorf("two assignments took %d calls", calls)
	}

	a.replicas.fail("stuck", errors.New("file in use"))
	check(t, a.deleteByName(t.Context(), "stuck"))
	a.awaitLog("file in use")
	a.replicas.fail("stuck", nil)
	eventually(t, "the removal is retried", func() bool { return !a.replicas.has(stuck) })
}

func TestReturningNodeSkipsStreamsThatCameAndWent(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	a, absent := c.nodes[0], c.nodes[2]
	old := a.create("old", 3)
	eventually(t, "the replica exists", func() bool { return absent.replicas.has(old) })
	absent.stop()

	brief := a.create("brief", 3)
	for range 80 { // more than one append's worth, so that the replay pauses in between
		check(t, a.CatchUp(t.Context()))
	}
	check(t, a.deleteByName(t.Context(), "brief"))
	check(t, a.deleteByName(t.Context(), "old"))
	again := a.create("old", 3)

	absent.start()
	eventually(t, "the replicas match", func() bool { return slices.Equal(absent.replicas.Held(), []proto.StreamID{again.ID}) })
	if absent.replicas.ensureCalls(brief.ID) != 0 {
		t.Error("the replay started a member of a deleted stream")
	}
}

func TestReconcilerLooksOnlyAtWhatChanged(t *testing.T) {
	const untouched, deleted, created = 2, 3, 4
	type ids = []proto.StreamID
	m := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	feed(m, 1, addPeer("a"), createOn("a", "untouched"), createOn("a", "deleted"))
	r := newReconciler(nil, nil)
	since := r.plan(m.state, "a", ids{untouched, deleted}, true).settles
	feed(m, created, createOn("a", "created"), state.Entry{DeleteStream: &state.DeleteStream{Tenant: tenant, Name: "deleted"}})

	p, known := r.planChanges(m.state, "a", since)
	if !known || !slices.Equal(p.remove, ids{deleted}) || len(p.ensure) != 1 || p.ensure[0].ID != created {
		t.Errorf("the plan is %+v, known %t", p, known)
	}

	restored, err := state.Restore(m.state.Snapshot().Encode())
	check(t, err)
	if _, known := r.planChanges(restored, "a", p.settles); known {
		t.Error("a map from a snapshot is not read whole")
	}
	for what, p := range map[string]plan{
		"an old map":           r.plan(m.state, "a", nil, false),
		"an id beyond the map": r.plan(m.state, "a", ids{100}, true),
	} {
		if _, known := r.planChanges(m.state, "a", p.settles); known {
			t.Errorf("after %s, only changes are looked at", what)
		}
	}
}

func TestCallsForDifferentStreamsOverlap(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	got := succeeding(t.Context(), []int{1, 2, 3}, func(i int) error {
		arrived.Done()
		if arrived.Wait(); i == 2 {
			return errors.New("disk on fire")
		}
		return nil
	})
	if slices.Sort(got); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("%v succeeded", got)
	}
}
