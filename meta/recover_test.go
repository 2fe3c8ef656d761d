package meta

import (
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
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

func TestRecoveriesMadeApartDeleteNothing(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	winner, loser := c.nodes[0], c.nodes[1]
	c.hold("kept")
	c.nodes[2].stop()
	c.Isolate(winner.id)
	for _, n := range []*node{winner, loser} {
		eventually(t, "it is alone", func() bool { return n.CheckQuorum() != nil })
		check(t, n.Recover(t.Context()))
	}
	if winner.store.Epoch() == loser.store.Epoch() {
		t.Skip("both drew the same epoch")
	}
	if winner.store.Epoch() < loser.store.Epoch() {
		winner, loser = loser, winner
	}
	stray := loser.create("stray", 1)
	eventually(t, "the replica exists", func() bool { return loser.replicas.has(stray) })

	c.HealAll()
	eventually(t, "it has the winner's map", func() bool { return loser.StreamByID(stray.ID) == nil })
	if !slices.Equal(loser.Strays(), []proto.StreamID{stray.ID}) {
		t.Errorf("stream %d is no stray in a map at %d", stray.ID, loser.machine.applied())
	}
}

func TestIDsStayExactInJSONForSixtyRecoveries(t *testing.T) {
	var last uint64
	for range 60 {
		start := nextEpoch(last, nil) * state.EpochIndexes
		if start < last+state.EpochIndexes || start >= 1<<53 {
			t.Fatalf("the epoch after index %d starts at %d", last, start)
		}
		last = start + 1000
	}
}

func TestLoneNodeRecoversFromItsDamagedFiles(t *testing.T) {
	for _, test := range []struct {
		name, file          string
		trailing            uint64
		snapshot            bool
		recovers, keepsLate bool
	}{
		{name: "member", file: "member", trailing: 1, snapshot: true, recovers: true, keepsLate: true},
		{name: "snapshot of a whole log", file: "snapshot", trailing: 1000, snapshot: true, recovers: true, keepsLate: true},
		{name: "snapshot of a compacted log", file: "snapshot", trailing: 1, snapshot: true},
		{name: "log after a snapshot", file: "raft.db", trailing: 1, snapshot: true, recovers: true},
		{name: "log with no snapshot", file: "raft.db"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t)
			var id proto.ClusterID
			c.adjust = func(config *Config) { config.TrailingEntries, config.Cluster = test.trailing, id }
			a := c.found("a").nodes[0]
			id = a.Cluster()
			early := c.hold("early")
			if test.snapshot {
				check(t, a.raft.Load().Snapshot().Error())
			}
			late := c.hold("late")
			a.stop()
			a.spoil(test.file)
			err := a.start().Recover(t.Context())
			if !test.recovers {
				wantError(t, err, proto.CodeUnsafe, "no damaged files from which one can be read")
				return
			}
			check(t, err)
			a.stop()
			c.awaitSynced(a.start())
			c.hold("fresh")
			if a.Cluster() != id || a.StreamByID(early.ID) == nil || (a.StreamByID(late.ID) != nil) != test.keepsLate || len(a.replicas.Held()) != 3 {
				t.Errorf("cluster %s has %d streams, and the node holds %v", a.Cluster(), len(a.AllStreams()), a.replicas.Held())
			}
			if a.replicas.wasCurrent(early.ID) {
				t.Error("a member from before the recovery may replace another")
			}
			early, err = a.RecoverStream(t.Context(), early.ID, early.Layout, a.id)
			check(t, err)
			eventually(t, "the survivor may replace its old member", func() bool { return a.replicas.wasCurrent(early.ID) })
		})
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
	wantError(t, damaged.Recover(t.Context()), proto.CodeUnsafe, "has no map, but node a has")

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

// fullOnce refuses room to one sync of a directory. Bolt bypasses the FS, so this reaches
// a write to the database only when that has to make the file again.
type fullOnce struct {
	vfs.Disk
	armed atomic.Bool
}

func (d *fullOnce) SyncDir(dir string) error {
	if d.armed.Swap(false) {
		return &os.PathError{Op: "open", Path: dir, Err: syscall.ENOSPC}
	}
	return d.Disk.SyncDir(dir)
}

func TestRunningInstanceOutlivesAWriteWithNoRoom(t *testing.T) {
	for _, write := range []string{"store its vote", "append to its log"} {
		t.Run(write, func(t *testing.T) {
			c := newCluster(t)
			a, full := c.add("a", 1), new(fullOnce)
			a.fs = full
			c.awaitSynced(a.start())
			c.hold("before") // after which the member writes nothing unasked
			restarts := write == "store its vote"
			if restarts {
				a.stop()
				check(t, a.open())
			}
			a.lose("raft.db")
			full.armed.Store(true)
			if restarts {
				check(t, a.links.Start())
				a.Start(a.replicas)
				c.awaitSynced(a)
			}
			c.hold("after")
			a.awaitLog("paused for want of disk space: the meta group could not " + write)
			check(t, a.Err())
		})
	}
}
