package meta

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

func TestRestartRoutesBeforeThereIsALeader(t *testing.T) {
	for name, adjust := range map[string]func(*Config){"from the log": func(*Config) {}, "from a snapshot": compactOften} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.adjust = adjust
			a := c.found("a", "b", "c").nodes[0]
			for _, name := range []string{"one", "two", "three", "four"} {
				a.create(name, 3)
			}
			cluster, image := a.Cluster(), a.image()
			for _, n := range c.nodes {
				n.stop()
			}

			a.start()
			if a.Cluster() != cluster || !bytes.Equal(a.image(), image) || a.Route(tenant, "four.x") == nil || a.Synced() {
				t.Fatalf("alone after a restart, it has %d streams in cluster %q", len(a.Streams(tenant)), a.Cluster())
			}
			c.awaitSynced(a, c.nodes[1].start(), c.nodes[2].start())
			a.create("five", 3)
			c.awaitSameMaps(c.nodes...)
		})
	}
}

func TestCrashedNodeKnowsTheStreamsThatItHolds(t *testing.T) {
	c := newCluster(t).found("a")
	a := c.nodes[0]
	s := a.create("orders", 1)
	eventually(t, "the replica exists", func() bool { return a.replicas.has(s) })
	a.fail(errors.New("crash")) // so that closing writes nothing
	a.stop()
	check(t, a.open())
	if a.Route(tenant, "orders.new") == nil {
		t.Error("the map is older than the replica")
	}
}

func TestLaggingNodeInstallsASnapshot(t *testing.T) {
	c := newCluster(t)
	c.adjust = compactOften
	c.found("a", "b", "c")
	leader, followers := c.roles(c.nodes...)
	lagging := followers[0]
	doomed := leader.create("doomed", 3)
	eventually(t, "the replica exists", func() bool { return lagging.replicas.has(doomed) })
	c.Isolate(lagging.id)

	check(t, leader.deleteByName(t.Context(), "doomed"))
	kept := leader.create("kept", 3)
	// Beyond the one request that the leader has waiting for the lagging node.
	beyond := leader.machine.applied() + 2
	leader.compactPast(beyond)
	followers[1].compactPast(beyond)
	c.HealAll()

	eventually(t, "the replicas follow", func() bool { return lagging.replicas.has(kept) && !lagging.replicas.has(doomed) })
	lagging.awaitLog("installed the meta leader's snapshot")
	c.AwaitLinks()
	leader.stop()
	lagging.create("after", 1) // it takes appends, and counts towards the majority

	image := lagging.image()
	lagging.stop()
	check(t, lagging.open())
	if !bytes.Equal(lagging.image(), image) {
		t.Error("the map changed across a restart")
	}
}

// A deposed leader's log can run past the snapshot that replaces it. An instance
// that is not reopened keeps that last index, and never takes another entry.
func TestSnapshotReplacesALongerStaleLog(t *testing.T) {
	c := newCluster(t)
	c.adjust = compactOften
	c.found("a", "b", "c")
	deposed, followers := c.roles(c.nodes...)
	deposed.stop()

	check(t, deposed.open())
	last, _ := deposed.store.LastIndex()
	var stale []*raft.Log
	for i := range uint64(500) {
		stale = append(stale, &raft.Log{Index: last + 1 + i, Term: deposed.store.Vote().Term, Data: state.Entry{}.Encode()})
	}
	check(t, deposed.store.StoreLogs(stale))
	deposed.stop()
	for _, n := range followers {
		n.compactPast(last + 5)
	}

	c.awaitSynced(deposed.start())
	deposed.awaitLog("installed the meta leader's snapshot")
	var newest uint64
	eventually(t, "it takes an entry", func() bool {
		check(t, deposed.CatchUp(t.Context()))
		newest, _ = deposed.store.LastIndex()
		return newest != 0
	})
	if newest >= last+500 {
		t.Errorf("it took no entry until %d, beyond its stale log", newest)
	}
}

func TestNewcomerStartsFromASnapshot(t *testing.T) {
	c := newCluster(t)
	c.adjust = compactOften
	a := c.found("a").nodes[0]
	a.compactPast(a.create("orders", 1).Revision)
	b := c.add("b", 0).start()
	c.awaitSynced(a, b)
	c.awaitSameMaps(a, b)
	b.awaitLog("installed the meta leader's snapshot")
}

// A leader sends a snapshot again when the reply to the first is lost.
func TestOlderSnapshotIsAcknowledgedButNotInstalled(t *testing.T) {
	c := newCluster(t).found("a")
	leader, follower := c.nodes[0], c.add("b", 0).start()
	c.awaitSynced(c.nodes...)
	leader.create("old", 1)
	var old *state.Snapshot
	leader.machine.read(func(s *state.State) { old = s.Snapshot() })
	var at raft.Log
	check(t, leader.store.GetLog(old.Applied, &at))
	newer := leader.create("new", 1)

	sender := leader.config.Network.Transport(raftnet.Options{Cluster: leader.Cluster(), Member: proto.NewMemberID(leader.id)})
	defer func() { check(t, sender.Close()) }()
	encoded := old.Encode()
	request := raft.InstallSnapshotRequest{
		Term: leader.raft.Load().CurrentTerm(), LastLogIndex: at.Index, LastLogTerm: at.Term, Size: int64(len(encoded)),
		Configuration: raft.EncodeConfiguration(leader.raft.Load().GetConfiguration().Configuration()), ConfigurationIndex: old.Voters.Index,
	}
	var response raft.InstallSnapshotResponse
	check(t, sender.InstallSnapshot("", raft.ServerAddress(follower.self.Member), &request, &response, bytes.NewReader(encoded)))

	first, _ := follower.store.FirstIndex()
	if !response.Success || first != 1 || follower.StreamByID(newer.ID) == nil {
		t.Errorf("the answer was %+v, and the log now starts at %d", response, first)
	}
}

func TestUnknownEntryStopsTheMemberEveryTime(t *testing.T) {
	c := newCluster(t).found("a")
	a := c.nodes[0]
	a.create("known", 1)
	check(t, a.CatchUp(t.Context()))
	a.raft.Load().Apply(proto.Encode(map[int]any{1: proto.SemanticsVersion, 99: "a future operation"}), 0)
	for range 2 {
		eventually(t, "the member stops", func() bool { return a.Err() != nil })
		if !errors.Is(a.Err(), proto.ErrNewerFormat) || a.Route(tenant, "known.x") == nil {
			t.Fatalf("it stopped with %v, and has %d streams", a.Err(), len(a.Streams(tenant)))
		}
		wantError(t, a.deleteByName(t.Context(), "known"), proto.CodeUnavailable, "has stopped: cannot apply entry")
		a.stop()
		a.start()
	}
}

// The library panics when it cannot store a term.
func TestFailedVoteStopsTheMemberButNotTheProcess(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	leader, followers := c.roles(c.nodes...)
	broken := followers[0]
	// No append may be the first write to fail, not even one that is on its way.
	c.Isolate(broken.id)
	leader.stop()
	eventually(t, "it has given its leader up", func() bool {
		_, hasLeader := broken.Leader()
		return !hasLeader && !broken.links.Up(leader.id)
	})
	eventually(t, "its commit index is noted", func() bool {
		_, entries := broken.store.Committed()
		return len(entries) > 0 && entries[len(entries)-1].Index >= broken.machine.revision()
	})
	check(t, broken.store.Close())
	c.HealAll()

	eventually(t, "the member stops", func() bool { return broken.Err() != nil })
	if !strings.Contains(broken.Err().Error(), "could not store its vote") {
		t.Errorf("it stopped with %v", broken.Err())
	}
	broken.awaitLog("member of the meta group has stopped")
}

// crampedDisk has no room for a snapshot while full is set.
type crampedDisk struct {
	vfs.Disk
	full    atomic.Bool
	refused atomic.Int32
}

func (d *crampedDisk) Create(path string) (vfs.File, error) {
	if d.full.Load() && strings.HasPrefix(filepath.Base(path), "snapshot") {
		d.refused.Add(1)
		return nil, &os.PathError{Op: "open", Path: path, Err: syscall.ENOSPC}
	}
	return d.Disk.Create(path)
}

func TestFullDiskOnlyPutsOffTheSnapshot(t *testing.T) {
	c := newCluster(t)
	c.adjust = compactOften
	a, cramped := c.add("a", 1), new(crampedDisk)
	a.fs = cramped
	cramped.full.Store(true)
	c.awaitSynced(a.start())
	s := a.create("big", 1)
	eventually(t, "a snapshot is refused", func() bool { return cramped.refused.Load() > 0 })
	check(t, a.deleteByName(t.Context(), "big"))
	cramped.full.Store(false)
	a.compactPast(s.Revision)
}
