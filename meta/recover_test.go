package meta

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// The lost majority returns, and has even elected a leader of its own.
func TestRecoveryOutranksTheOldMajority(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	leader, followers := c.roles(c.nodes...)
	survivor, others := followers[0], []*node{leader, followers[1]}
	kept := c.hold("kept")
	wantError(t, survivor.Recover(t.Context()), proto.CodeUnsafe, "a majority of its voters works")

	c.Isolate(survivor.id)
	eventually(t, "it is cut off", func() bool {
		return !slices.ContainsFunc(others, func(n *node) bool { return n.links.Up(survivor.id) || survivor.links.Up(n.id) })
	})
	stray := leader.create("stray", 2)
	for _, n := range others {
		eventually(t, "the replica exists", func() bool { return n.replicas.has(stray) })
	}
	check(t, survivor.Recover(t.Context()))
	kept, fresh := survivor.StreamByID(kept.ID), survivor.create("fresh", 1)
	if kept.Revision < 1<<32 || uint64(fresh.ID) <= kept.Revision {
		t.Fatalf("the old stream is at revision %d, and the new one has id %d", kept.Revision, fresh.ID)
	}

	c.HealAll()
	c.awaitVoting(c.nodes...)
	c.awaitSameMaps(c.nodes...)
	leader.stop()
	c.awaitSynced(leader.start())
	last := leader.create("last", 2)
	for _, n := range others {
		n.awaitLog("recovered without this node")
		eventually(t, "the reconciler has run", func() bool { return n.replicas.has(kept) })
		if n.StreamByID(last.ID) == nil || n.StreamByID(stray.ID) != nil || !slices.Equal(n.Strays(), []proto.StreamID{stray.ID}) {
			t.Errorf("%s has %d streams, and strays %v", n.id, len(n.AllStreams()), n.Strays())
		}
	}
}

func TestDamagedMajorityWaitsForARecovery(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	a, damaged, wiped := c.nodes[0], c.nodes[1], c.nodes[2]
	s := c.hold("orders")
	damaged.stop()
	wiped.stop()
	damaged.spoil("raft.db")
	heir := c.add("heir", 3)
	heir.name = wiped.name
	damaged.start()
	heir.start()
	c.AwaitLinks(a.id, damaged.id, heir.id)

	a.awaitLog("has lost its files")
	wantError(t, a.CheckQuorum(), proto.CodeUnavailable, "b (it has lost its meta files)")
	wantError(t, damaged.CatchUp(t.Context()), proto.CodeUnavailable, "damaged or lost")
	wantError(t, damaged.Recover(t.Context()), proto.CodeUnsafe, "has no map")

	check(t, a.Recover(t.Context()))
	c.awaitSynced(a, damaged, heir)
	c.awaitVoting(a, damaged, heir)
	if heir.StreamByID(s.ID) == nil || len(damaged.replicas.Held()) != 1 {
		t.Error("the stream is gone")
	}
}

func TestRecoveryTakesTheLongestLogWhole(t *testing.T) {
	c := newCluster(t).found("a")
	voter, ahead, behind := c.nodes[0], c.add("b", 0).start(), c.add("c", 0)
	c.awaitSynced(voter, ahead)
	check(t, voter.SetDraining(t.Context(), ahead.id, true))
	ahead.stop() // so that a stays the only voter
	c.awaitSynced(voter, behind.start())
	behind.stop()
	c.awaitSynced(voter, ahead.start())
	voter.create("known", 1)
	voter.stop()
	ahead.stop()

	check(t, ahead.open())
	index, term := ahead.store.Last()
	check(t, ahead.store.StoreLog(logEntry(index+1, term, createOn("a", "uncommitted"))))
	ahead.stop()
	ahead.start()
	behind.start()
	c.AwaitLinks(ahead.id, behind.id)
	for _, n := range []*node{ahead, behind} {
		eventually(t, "it has started", func() bool { return len(n.voters()) > 0 })
	}
	wantError(t, behind.Recover(t.Context()), proto.CodeUnsafe, "node b has a longer meta log")
	check(t, ahead.Recover(t.Context()))
	eventually(t, "the other has the map", func() bool { return behind.Stream(tenant, "uncommitted") != nil })
}

// Entering an epoch is a write that a test can refuse room for.
func TestFullDiskPausesAMember(t *testing.T) {
	c := newCluster(t).found("a")
	a, b, cramped := c.nodes[0], c.add("b", 0), new(crampedDisk)
	b.fs = cramped
	c.awaitSynced(a, b.start())
	a.stop()
	cramped.full.Store(true)
	eventually(t, "the voter is gone", func() bool { return b.CheckQuorum() != nil })
	wantError(t, b.Recover(t.Context()), proto.CodeNoRoom, "no space left")
	b.awaitLog("sits out until its disk has room")
	if b.Err() != nil || !b.DiskHealthy() {
		t.Fatalf("it has stopped: %v", b.Err())
	}
	cramped.full.Store(false)
	c.awaitSynced(a.start(), b)
	s := a.create("after", 2)
	eventually(t, "it has resumed", func() bool { return b.replicas.has(s) })
}
