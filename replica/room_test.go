package replica

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// runShort sets the nodes' shortage, and waits until every node has heard.
func (c *cluster) runShort(s proto.Shortage, ids ...proto.NodeID) {
	for _, id := range ids {
		c.nodes[id].shortage.Store(uint32(s))
		for _, n := range c.nodes {
			c.await("the news", func() bool { return n.host == nil || n.mesh.Shortage(id) == s })
		}
	}
}

func (c *cluster) wantNoRoom(why string) {
	c.t.Helper()
	if err := receive(c.t, c.startPublish("gateway", "refused")).Err.Err(); proto.CodeOf(err) != proto.CodeNoRoom || !strings.Contains(err.Error(), why) {
		c.t.Fatalf("a publish gave %v; want no room: %s", err, why)
	}
}

func (c *cluster) purge(keep uint64) {
	c.t.Helper()
	_, err := c.via("gateway").Execute(c.t.Context(), proto.Command{Purge: &proto.Purge{Keep: keep}})
	c.must(err)
}

func TestWithoutRoomOnAMajorityOnlyPublishesAreRefused(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(nil)
	seq := c.publish("one")
	c.runShort(proto.ShortOfDisk, "a", "b")
	c.wantNoRoom("too little disk space is free on a, b")
	acked := make(chan error, 1)
	c.via("gateway").Ack(t.Context(), proto.Ack{Consumer: "worker", Seq: seq}, func(err error) { acked <- err })
	if err := receive(t, acked); err != nil || c.body(seq) != "one" {
		t.Errorf("the ack gave %v", err)
	}
	c.purge(0)
	c.runShort(0, "a", "b")
	if next := c.publish("two"); next != seq+1 {
		t.Errorf("the next message has sequence %d", next)
	}
	c.wantIdentical("a", "b", "c")
}

func TestWithoutRoomCopiesAreRefusedAndSchedulesWait(t *testing.T) {
	c := newCluster(t, "a")
	source := proto.Source{Stream: "O"}
	c.configure(func(config *proto.StreamConfig) { config.AllowSchedules, config.Sources = true, []proto.Source{source} })
	seq := c.send(scheduleIn(time.Hour))
	c.runShort(proto.ShortOfDisk, "a")
	c.skewClocks(time.Hour)
	ingest := proto.Command{Ingest: &proto.Ingest{Source: source.Key(), Copies: []proto.Copy{{Seq: 1, Publish: job("copy")}}}}
	if _, err := c.via("gateway").Execute(t.Context(), ingest); proto.CodeOf(err) != proto.CodeNoRoom || c.info().State.LastSeq != seq {
		t.Fatalf("copying gave %v, and left %+v", err, c.info().State)
	}
	c.runShort(0, "a")
	c.await("the schedule to fire", func() bool { return c.info().State.LastSeq == seq+1 })
	_, err := c.via("gateway").Execute(t.Context(), ingest)
	c.must(err)
}

func TestAShortageOfMemoryOnOneVoterRefusesPublishes(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.publish("one")
	c.runShort(proto.ShortOfMemory, "c")
	c.wantNoRoom("node c is short of memory")
}

func TestAMinorityThatIsShortOfDiskIsSparedUntilItIsNeeded(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	for range 3 {
		c.publish("early")
	}
	c.wantIdentical("a", "b", "c")
	full, others := c.leader()
	c.runShort(proto.ShortOfDisk, full)
	c.await("another leader", func() bool { leader, _ := c.leader(); return leader != full })
	for range 20 {
		c.publish("more")
	}
	// A write that is in flight when the stream outgrows its copy still gets there.
	if held := c.replica(full).contents.Load().Messages; held > 3+1 {
		t.Errorf("it grew from 3 to %d messages", held)
	}

	leader, _ := c.leader()
	c.replica(leader).progress.setBytes(c.replica(full).address.Member, 0) // as if it had missed a poll
	c.purge(1)
	c.await("the purge to reach it", func() bool { return c.replica(full).contents.Load().Messages == 1 })
	seq := c.publish("kept")
	for range 5 {
		c.publish("more")
	}
	c.powerOff(others[0])
	if got := c.body(seq); got != "kept" {
		t.Errorf("got %q", got)
	}
	c.wantNoRoom("too little disk space")
}

func TestAFollowerIsNotSparedWhileTheOtherIsClosed(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	_, followers := c.leader()
	c.runShort(proto.ShortOfDisk, followers[0])
	c.publish("one")
	closed := c.replica(followers[1])
	closed.life.Lock() // as during a repair
	defer closed.life.Unlock()
	closed.closeInstance()
	c.purge(0)
}

func TestAPurgeFreesDiskAtOnceOnANodeThatIsShort(t *testing.T) {
	c := newCluster(t, "a")
	c.powerOff("a")
	c.checkpointBytes = 1 << 30
	c.start("a")
	c.publish(string(make([]byte, 2*worthFreeingWhenShort)))
	c.runShort(proto.ShortOfDisk, "a")
	c.purge(0)
	c.await("the segment to go", func() bool {
		used, err := store.HasMessages(c.nodes["a"].host.storeOptions(c.replica("a").address))
		return !used && err == nil
	})
}

func TestAReplicaThatCouldNotWriteResumesUnaided(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	full, _ := c.leader()
	c.nodes[full].fs.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpWrite && strings.HasPrefix(op.Path, "/streams") {
			return syscall.ENOSPC
		}
		return nil
	})
	if first, second := c.publish("one"), c.publish("two"); first != 1 || second != 2 {
		t.Errorf("got sequences %d and %d", first, second)
	}
	c.awaitLog("until there is room", 2)
	c.nodes[full].fs.SetHook(nil)
	c.await("the leader to count on it again", func() bool {
		return !slices.ContainsFunc(c.info().Group.Replicas, func(r proto.ReplicaInfo) bool { return !r.Current })
	})
	c.wantIdentical("a", "b", "c")
}

func TestANodeWithNoQuorumIsInTrouble(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	host := c.nodes["a"].host
	c.must(host.Trouble())
	c.powerOff("b", "c")
	c.await("the trouble", func() bool { return strings.Contains(fmt.Sprint(host.Trouble()), `stream "S" has no quorum`) })
	c.start("b")
	c.await("its end", func() bool { return host.Trouble() == nil })
}
