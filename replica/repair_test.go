package replica

import (
	"bytes"
	"errors"
	"path"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// fileWith returns a node's file in dir that holds the text, and where.
func (c *cluster) fileWith(id proto.NodeID, dir, text string) (file string, offset int64) {
	c.t.Helper()
	disk := c.nodes[id].fs
	names, err := disk.List(dir)
	c.must(err)
	for _, name := range names {
		content, _ := vfs.ReadFile(disk, path.Join(dir, name)) // it may have just been replaced
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			return path.Join(dir, name), int64(at)
		}
	}
	c.t.Fatalf("no file in %s holds %q", dir, text)
	return "", 0
}

func (c *cluster) flip(id proto.NodeID, dir, text string) {
	c.t.Helper()
	file, offset := c.fileWith(id, dir, text)
	c.must(c.nodes[id].fs.FlipBit(file, offset, 0))
}

// bury publishes until the message is in each node's store alone, and no longer in its log.
func (c *cluster) bury(body string, ids ...proto.NodeID) (seq uint64) {
	seq = c.publish(body)
	index := c.query(wire.Query{}).Index
	for _, id := range ids {
		c.publishPast(id, index)
	}
	c.wantIdentical(ids...)
	return seq
}

func (c *cluster) awaitLog(text string, times int) {
	c.t.Helper()
	c.await(text, func() bool { return strings.Count(c.log.String(), text) >= times })
}

func (c *cluster) makeLeader(id proto.NodeID) {
	c.await("the lead to pass", func() bool {
		_, err := c.via("gateway").StepDown(c.t.Context(), id)
		return err == nil
	})
}

var storeDamage = map[string]func(*cluster, proto.NodeID){
	"a flipped message":    func(c *cluster, id proto.NodeID) { c.flip(id, "/streams/1", "precious") },
	"a flipped manifest":   func(c *cluster, id proto.NodeID) { c.flip(id, "/streams/1", "FLOTMANI") },
	"a flipped state file": func(c *cluster, id proto.NodeID) { c.flip(id, "/streams/1", "limits") },
	"no directory":         func(c *cluster, id proto.NodeID) { c.must(c.nodes[id].fs.RemoveAll("/streams/1")) },
	"a short segment": func(c *cluster, id proto.NodeID) {
		name, offset := c.fileWith(id, "/streams/1", "precious")
		file, err := c.nodes[id].fs.Open(name)
		c.must(err)
		c.must(errors.Join(file.Truncate(offset), file.Close()))
	},
}

// stop leaves a node's files as they are after a checkpoint, with no leftovers.
func (c *cluster) stop(id proto.NodeID) {
	c.checkpoint(id)
	c.powerOff(id)
	c.start(id)
	c.must(c.nodes[id].fs.SyncDir(storeDir)) // or those that it has just removed could come back
	c.powerOff(id)
}

func TestADamagedStoreIsRepairedFromAPeerByTheSameMember(t *testing.T) {
	for name, spoil := range storeDamage {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			seq := c.bury("precious", "a", "b", "c")
			c.stop("c")
			spoil(c, "c")
			c.publish("meanwhile")
			c.nodes["c"].scrubRate = 1 << 30
			c.start("c")
			c.awaitLog("repaired a replica", 1)
			c.wantIdentical("a", "b", "c")
			c.makeLeader("c")
			if got := c.body(seq); got != "precious" || c.nodes["c"].host.Trouble() != nil {
				t.Errorf("it serves %q, and its trouble is %v", got, c.nodes["c"].host.Trouble())
			}
		})
	}
}

func TestALoneReplicaIsRepairedFromItsLogWhileThatIsWhole(t *testing.T) {
	for name, spoil := range storeDamage {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			seq := c.publish("precious")
			c.stop("a")
			spoil(c, "a")
			c.nodes["a"].scrubRate = 1 << 30
			c.start("a")
			c.awaitLog("repaired a replica", 1)
			if got := c.body(seq); got != "precious" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAReplicaWithoutAStoreDoesNotVote(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.bury("precious", "a", "b", "c")
	c.powerOff("b", "c")
	c.must(c.nodes["c"].fs.RemoveAll("/streams/1/manifest"))
	c.nodes["c"].fs.SetHook(func(op faultfs.Op) error {
		if strings.HasPrefix(op.Path, "/streams") {
			return syscall.EROFS // so that it cannot be repaired
		}
		return nil
	})
	c.start("c")
	if receipt := receive(t, c.startPublish("gateway", "more")); receipt.Err == nil || c.nodes["c"].host.Trouble() == nil {
		t.Fatalf("one sound replica of three gave %+v", receipt)
	}
	c.nodes["c"].fs.SetHook(nil)
	c.wantIdentical("a", "c")
}

func TestADamagedMessageWithNoOtherCopyIsReportedAndNotServed(t *testing.T) {
	c := newCluster(t, "a")
	bad, good := c.publish("precious"), c.bury("intact", "a")
	c.stop("a")
	c.flip("a", "/streams/1", "precious")
	c.start("a")
	if got := c.body(good); got != "intact" {
		t.Errorf("its neighbour reads %q", got)
	}
	_, err := c.via("gateway").Query(t.Context(), wire.Query{Lookup: &proto.Lookup{Seq: bad}})
	if proto.CodeOf(err) != proto.CodeDamaged || !strings.Contains(c.log.String(), "a stored message is damaged") {
		t.Errorf("the read gave %v; want damage, and a line in the log", err)
	}
	_, err = c.via("gateway").Execute(t.Context(), proto.Command{Purge: &proto.Purge{}})
	c.must(err)
	c.await("the damage to go with its message", func() bool { return c.replica("a").damage.Load() == nil })
}

func TestALeaderWithADamagedMessageLetsAnIntactReplicaServeIt(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.bury("precious", "a", "b", "c")
	c.stop("a")
	c.flip("a", "/streams/1", "precious")
	c.start("a")
	c.makeLeader("a")
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
	c.awaitLog("repaired a replica", 1)
	c.wantIdentical("a", "b", "c")
}

func TestTheScrubHasADamagedManifestWrittenAgain(t *testing.T) {
	c := newCluster(t, "a")
	seq := c.bury("precious", "a")
	c.stop("a")
	c.start("a")
	c.flip("a", "/streams/1", "FLOTMANI")
	c.must(c.replica("a").scrub(func(int) error { return nil }))
	c.await("a sound manifest", func() bool {
		manifest, _ := vfs.ReadFile(c.nodes["a"].fs.PowerCut(), "/streams/1/manifest")
		return bytes.HasPrefix(manifest, []byte("FLOTMANI"))
	})
	c.powerOff("a")
	c.start("a")
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
}

func TestADamagedLogEntryThatWasAppliedCostsNothing(t *testing.T) {
	c := newCluster(t, "a")
	seq := c.publish("precious")
	c.publish("later")
	c.powerOff("a")
	c.start("a")
	c.info()
	c.flip("a", "/wal", "precious")
	host := c.nodes["a"].host
	c.await("a sound WAL", func() bool { return host.wal.Scrub(func(int) error { return nil }) == nil })
	c.await("the log to let go of it", func() bool { first, _ := c.replica("a").log.Bounds(); return first > 1 })
	c.publish("last")
	c.powerOff("a")
	c.start("a")
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
}

func TestAPowerCutAtAnyStepOfARepairIsSurvived(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.bury("precious", "a", "b", "c")
	c.stop("c")
	storeDamage["a short segment"](c, "c")
	images := c.imagesUntil("c", func() { c.awaitLog("repaired a replica", 1) })
	for _, image := range images {
		c.nodes["c"].fs = image
		c.start("c")
		c.wantIdentical("a", "b", "c")
		c.powerOff("c")
	}
	if got := c.body(seq); got != "precious" || len(images) < 5 {
		t.Errorf("got %q after %d cuts", got, len(images))
	}
}

// imagesUntil starts a node, and returns what a power cut would have left at each sync
// of a directory or rename, until wait returns. It leaves the node off.
func (c *cluster) imagesUntil(id proto.NodeID, wait func()) (images []*faultfs.FS) {
	var mu sync.Mutex
	disk := c.nodes[id].fs
	disk.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpSyncDir || op.Kind == faultfs.OpRename {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, disk.PowerCut())
		}
		return nil
	})
	c.start(id)
	wait()
	c.powerOff(id)
	return images
}
