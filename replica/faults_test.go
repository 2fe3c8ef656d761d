package replica

import (
	"bytes"
	"errors"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/election"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestAColdStartElectsAndEveryReplicaReplays(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.publish("kept")
	applied := c.replica("a").position().Index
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
	for name, entry := range map[string]func(term uint64) any{
		"version": func(term uint64) any { return proto.Entry{Version: proto.SemanticsVersion + 1, Term: term} },
		"field":   func(term uint64) any { return map[int]uint64{1: 1, 2: term, 99: 1} },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			c.publish("one")
			r := c.replica("a")
			r.instance.Load().raft.Apply(proto.Encode(entry(r.stable.Term())), 0)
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

func TestAReplicaThatLostItsCheckpointDoesNotVote(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.publish("one")
	c.powerOff("c")
	c.must(c.nodes["c"].fs.RemoveAll("/streams/1/manifest"))
	c.start("c")
	if role := c.replica("c").Status().Role; role != election.Unfit {
		t.Fatalf("its role is %d", role)
	}
	c.publish("two")
	c.powerOff("b")
	if receipt := receive(t, c.startPublish("gateway", "three")); receipt.Err == nil {
		t.Fatal("one sound replica of three acknowledged a write")
	}
}

func TestAStoreThatTheLogDoesNotKnowIsNotOverwritten(t *testing.T) {
	c := newCluster(t, "a")
	c.publishPast("a", 1)
	n, a := c.nodes["a"], c.assignment.Load()
	c.must(c.replica("a").close(nil))
	delete(n.host.replicas, streamID)
	if err := n.host.Ensure("cluster", a, a.Members[0]); !errors.Is(err, vfs.ErrDamaged) {
		t.Errorf("got %v; want damage", err)
	}
}

// spoilMessage flips a bit of a body that has reached a node's segment.
func (c *cluster) spoilMessage(id proto.NodeID, body string) {
	c.must(c.replica(id).checkpointer.write(true))
	c.powerOff(id)
	disk := c.nodes[id].fs
	names, err := disk.List("/streams/1")
	c.must(err)
	for _, name := range names {
		file := path.Join("/streams/1", name)
		content, err := vfs.ReadFile(disk, file)
		c.must(err)
		if at := bytes.Index(content, []byte(body)); at >= 0 {
			c.must(disk.FlipBit(file, int64(at), 0))
			c.start(id)
			return
		}
	}
	c.t.Fatalf("no file holds %q", body)
}

func TestADamagedMessageIsReportedAndNotServed(t *testing.T) {
	c := newCluster(t, "a")
	bad, good := c.publish("precious"), c.publish("intact")
	c.spoilMessage("a", "precious")
	if got := c.body(good); got != "intact" {
		t.Errorf("its neighbour reads %q", got)
	}
	_, err := c.via("gateway").Query(t.Context(), wire.Query{Lookup: &proto.Lookup{Seq: bad}})
	if proto.CodeOf(err) != proto.CodeDamaged || !strings.Contains(c.log.String(), "a stored message is damaged") {
		t.Errorf("the read gave %v; want damage, and a line in the log", err)
	}
}

func TestALeaderWithADamagedMessageLetsAnIntactReplicaServeIt(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.publish("precious")
	c.wantIdentical("a", "b", "c")
	c.spoilMessage("a", "precious")
	c.await("the damaged replica to lead", func() bool {
		leader, _ := c.leader()
		if leader != "a" {
			c.replica(leader).reopen(c.replica(leader).instance.Load())
		}
		return leader == "a"
	})
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
}

func TestAnIdleStreamLetsGoOfTheWAL(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	r := c.replica("a")
	applied := r.position().Index
	c.nodes["a"].host.unpin(r.log)
	c.await("compaction", func() bool {
		first, _ := r.log.Bounds()
		return first >= applied
	})
	c.powerOff("a")
	c.start("a")
	if got := c.body(1); got != "one" {
		t.Errorf("got %q", got)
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
