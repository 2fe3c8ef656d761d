package replica

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
	"github.com/flotillamq/flotilla/store/wal"
)

func TestAColdStartElectsAndEveryReplicaReplays(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.publish("kept")
	applied := c.query(wire.Query{}).Index
	c.powerOff("a", "b", "c")
	for _, id := range []proto.NodeID{"a", "b", "c"} {
		c.start(id)
	}
	// No client asks for anything meanwhile.
	for _, id := range []proto.NodeID{"a", "b", "c"} {
		c.await("a replay", func() bool { return c.replica(id).position().Index >= applied })
	}
	if got := c.body(seq); got != "kept" {
		t.Errorf("got %q", got)
	}
}

func TestFollowersOfAQuietStreamApplyItsLastWrite(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	_, followers := c.leader()
	c.Isolate(followers[1])
	seq := c.publish("last")
	has := func(id proto.NodeID) func() bool {
		r := c.replica(id)
		return func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.store.Totals().LastSeq == seq
		}
	}
	c.await("the follower that was there", has(followers[0]))
	c.HealAll()
	c.await("the follower that returned", has(followers[1]))
}

func TestAMemberThatLosesOnlyItsLeaderDisturbsNobody(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	leader, followers := c.leader()
	term := c.replica(leader).stable.Term()
	c.Cut(leader, followers[0])
	// This fails only after the member has gone without a leader for seconds.
	if receipt := receive(t, c.startPublish(followers[0], "lost")); proto.CodeOf(receipt.Err.Err()) != proto.CodeUnavailable {
		t.Errorf("a write through that member gave %+v", receipt)
	}
	c.HealAll()
	c.wantIdentical("a", "b", "c")
	if now := c.replica(followers[0]).stable.Term(); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestALeaderWithABadDiskGivesWay(t *testing.T) {
	for name, spoil := range map[string]func(*cluster, proto.NodeID){
		"stalled":     func(c *cluster, id proto.NodeID) { c.stall(id) },
		"failed sync": func(c *cluster, id proto.NodeID) { c.nodes[id].fs.FailNextSync(syscall.EIO) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			old, followers := c.leader()
			c.publish("one")
			spoil(c, old)
			c.await("another leader", func() bool {
				c.publish("more")
				leader, _ := c.leader()
				return leader != old
			})
			c.wantIdentical(followers...)
		})
	}
}

func TestAFailedWriteOfTheTermStopsOnlyTheReplica(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	_, followers := c.leader()
	c.Isolate(followers[0])
	r := c.replica(followers[0])
	c.nodes[followers[0]].fs.SetHook(func(faultfs.Op) error { return syscall.EIO })
	_ = r.instance.Load().transport.Nominate() // the library would panic here
	c.await("the quarantine", func() bool { return r.quarantined() && r.instance.Load() == nil })
	c.publish("the others go on")
}

func TestAnEntryFromANewerReleasePausesTheReplica(t *testing.T) {
	for name, entry := range map[string]func(term uint64) []byte{
		"version": func(term uint64) []byte {
			return proto.Pack(nil, &proto.Entry{Version: proto.SemanticsVersion + 1, Term: term})
		},
		"field": func(term uint64) []byte {
			return append(proto.Pack(nil, &proto.Entry{Version: 1, Term: term}), 15<<3, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			c.publish("one")
			r := c.replica("a")
			r.instance.Load().raft.Apply(entry(r.stable.Term()), 0)
			for range 2 {
				c.await("the quarantine", c.replica("a").quarantined)
				if err := *c.replica("a").fault.Load(); !errors.Is(err, proto.ErrNewerFormat) {
					t.Fatalf("it stopped with %v", err)
				}
				c.powerOff("a") // nor is it skipped after a restart
				c.start("a")
			}
		})
	}
}

func TestAHungDiskDoesNotKeepCallsAtTheOldLeader(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(nil)
	c.publish("one")
	old, _ := c.leader()
	beating := c.pull(proto.Pull{Batch: 100, Heartbeat: 10 * time.Millisecond}) // has the leader wait for Apply
	var hung atomic.Bool
	release := make(chan struct{})
	t.Cleanup(func() { close(release) })
	c.nodes[old].fs.SetHook(func(op faultfs.Op) error {
		if strings.HasPrefix(op.Path, "/streams") || hung.Load() {
			hung.Store(true)
			<-release
		}
		return nil
	})
	if seq := c.publish("two"); seq != 2 {
		t.Errorf("got sequence %d", seq)
	}
	c.wantEnd(beating, proto.EndLeaderChanged)
}

func TestACheckpointThatFindsNoRoomIsTakenLater(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	r, disk := c.replica("a"), c.nodes["a"].fs
	disk.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpCreate && strings.HasSuffix(op.Path, ".state") {
			return syscall.ENOSPC
		}
		return nil
	})
	c.publish(string(make([]byte, testCheckpointBytes)))
	c.await("the warning", func() bool { return strings.Contains(c.log.String(), "a checkpoint has to wait") })
	c.publish("three")
	disk.SetHook(nil)
	c.await("the checkpoint", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.checkpointer.index > 0
	})
}

func TestTheLogGivesWayToTheWALButNotPastAWorkingFollower(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	leader, followers := c.leader()
	r := c.replica(leader)
	c.stall(followers[0])
	for range 3 {
		c.publish("more")
	}
	applied, behind := r.position().Index, r.progress.of(c.replica(followers[0]).address.Member).match
	if first := r.checkpointer.firstToKeep(applied, 0); first != 1 {
		t.Errorf("with no pressure, the log would start at %d", first)
	}
	if first := r.checkpointer.firstToKeep(applied, applied+1); first != behind && c.nodes[followers[0]].host.Healthy() {
		t.Errorf("under pressure it would start at %d, with a follower at %d", first, behind)
	}
	c.Isolate(followers[0])
	c.await("the log to let go of that follower", func() bool { return r.checkpointer.firstToKeep(applied, applied+1) == applied })
}

func TestAnIdleStreamLetsGoOfTheWAL(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	r, host := c.replica("a"), c.nodes["a"].host
	applied := r.position().Index
	other, err := host.wal.Create(nil)
	c.must(err)
	c.nodes["a"].fs.SetCapacity(c.nodes["a"].fs.Used() + 1<<20) // room for a checkpoint, but no segment
	for index := uint64(1); err == nil; index++ {
		err = other.Append(wal.Entry{Index: index, Term: 1, Data: make([]byte, 64<<10)})
	}
	c.await("compaction", func() bool {
		first, _ := r.log.Bounds()
		return first >= applied
	})
	c.must(other.Remove())
	c.nodes["a"].fs.SetCapacity(1 << 40)
	c.powerOff("a")
	c.start("a")
	if got := c.body(1); got != "one" {
		t.Errorf("got %q", got)
	}
}

func TestAnUnknownTypeOfEntryPausesTheReplica(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	c.powerOff("a")
	c.editLog("a", func(log *wal.Log) {
		_, last := log.Bounds()
		c.must(log.Append(wal.Entry{Index: last + 1, Term: 2, Kind: 99}))
	})
	c.start("a")
	if fault := c.replica("a").fault.Load(); fault == nil || !errors.Is(*fault, proto.ErrNewerFormat) {
		t.Errorf("the replica's fault is %v", fault)
	}
}

func TestAnotherNodesFilesAreRefused(t *testing.T) {
	c := newCluster(t, "a")
	c.powerOff("a")
	c.nodes["z"] = &node{fs: c.nodes["a"].fs}
	if err := c.open("z"); !errors.Is(err, vfs.ErrDamaged) {
		t.Errorf("got %v; want damage", err)
	}
}

func TestADigestIsNotTakenAgainAtRestart(t *testing.T) {
	c := newCluster(t, "a")
	index := c.query(wire.Query{Digest: true}).Index
	c.powerOff("a")
	c.start("a")
	if c.info(); c.replica("a").digests.find(index) != nil {
		t.Error("the replay read the whole stream")
	}
}

func TestTheStoreOfAMemberThatWasNeverBornIsSwept(t *testing.T) {
	c := newCluster(t, "a")
	c.powerOff("a")
	disk := c.nodes["a"].fs
	unborn, err := store.Create(store.Options{FS: disk, Dir: "/streams/9"})
	c.must(errors.Join(err, unborn.Close(), disk.MkdirAll("/streams/lost+found")))
	c.start("a")
	if names, err := disk.List("/streams"); !slices.Equal(names, []string{"1", "lost+found"}) {
		t.Errorf("the directories are %v (%v)", names, err)
	}
}

func TestRemoveLeavesNothingBehind(t *testing.T) {
	c := newCluster(t, "a")
	c.publishPast("a", 1)
	c.must(c.nodes["a"].host.Remove(streamID))
	c.assignment.Store(&proto.Assignment{})
	c.powerOff("a")
	c.start("a")
	names, err := c.nodes["a"].fs.List("/streams")
	if held := c.nodes["a"].host.Held(); len(names)+len(held) > 0 || err != nil {
		t.Errorf("directories %v and streams %v remain (%v)", names, held, err)
	}
}

func TestALeaderWhoseClockJumpsExpiresNothingEarly(t *testing.T) {
	const day = 24 * time.Hour
	c := newCluster(t, "a", "b", "c")
	c.reassign(func(a *proto.Assignment) { a.Config.MaxAge = day })
	c.publish("one")
	leader, followers := c.leader()
	c.nodes[leader].skew.Store(int64(2 * day))
	c.publish("two")
	if got := c.info().State.Messages; got != 2 {
		t.Errorf("%d of 2 messages are left", got)
	}
	for _, id := range followers {
		c.nodes[id].skew.Store(int64(2 * day))
	}
	c.await("the majority's clock to count", func() bool { return c.info().State.Messages == 0 })
}
