package replica

import (
	"bytes"
	"errors"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// rotate gives a running node a new key, and waits until its files need no other.
func (c *cluster) rotate(id proto.NodeID, keys ...[]byte) {
	c.t.Helper()
	n := c.nodes[id]
	n.keys.Rotate(keys...)
	c.await("every file to be under the new key", func() bool {
		counts, err := n.host.KeysInUse()
		c.must(err)
		return len(counts) == 1 && counts[n.keys.Current()] > 0
	})
}

func (c *cluster) holdsInPlain(id proto.NodeID, text string) bool {
	disk := c.nodes[id].fs
	for _, dir := range []string{"/wal", "/streams/1"} {
		names, err := disk.List(dir)
		c.must(err)
		for _, name := range names {
			if content, _ := vfs.ReadFile(disk, path.Join(dir, name)); bytes.Contains(content, []byte(text)) {
				return true
			}
		}
	}
	return false
}

func TestAnIdleNodeIsEncryptedRotatedAndDecrypted(t *testing.T) {
	c := newCluster(t, "a")
	buried, logged := c.bury("precious and old", "a"), c.publish("precious and new")
	for _, keys := range [][][]byte{{[]byte("first")}, {[]byte("second")}, nil} {
		c.rotate("a", keys...)
		if plain := c.holdsInPlain("a", "precious"); plain != (keys == nil) {
			t.Fatalf("with keys %q, whether plain text is on disk is %v", keys, plain)
		}
		c.powerOff("a")
		c.nodes["a"].keys = seal.NewRing(keys...)
		c.start("a")
		if old, recent := c.body(buried), c.body(logged); old != "precious and old" || recent != "precious and new" {
			t.Fatalf("with keys %q, the messages are %q and %q", keys, old, recent)
		}
	}
}

func TestANodeWithoutItsKeyTouchesNothing(t *testing.T) {
	c := newCluster(t, "a")
	key := []byte("right")
	c.rotate("a", key)
	seq := c.bury("precious", "a")
	c.powerOff("a")
	n := c.nodes["a"]
	intact := n.fs
	for name, spoil := range map[string]func(){
		"an intact disk":     func() {},
		"no WAL":             func() { c.must(n.fs.RemoveAll("/wal")) },
		"only a damaged WAL": func() { c.must(errors.Join(n.fs.RemoveAll("/streams"), n.fs.RemoveAll("/wal/confirmed"))) },
		"only a WAL set aside": func() {
			c.must(errors.Join(n.fs.RemoveAll("/streams"), n.fs.MkdirAll("/aside"), n.fs.Rename("/wal", "/aside/wal-0000")))
		},
	} {
		n.fs, n.keys = intact.PowerCut(), seal.NewRing([]byte("wrong"))
		spoil()
		var changes atomic.Int64
		n.fs.SetHook(func(faultfs.Op) error {
			changes.Add(1)
			return nil
		})
		err := c.open("a")
		c.must(n.mesh.Close())
		if !errors.Is(err, seal.ErrKey) || errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), seal.IDOf(key).String()) || changes.Load() > 0 {
			t.Fatalf("with %s, Open = %v, after %d changes", name, err, changes.Load())
		}
	}
	n.fs, n.keys = intact, seal.NewRing(key)
	c.start("a")
	if body := c.body(seq); body != "precious" {
		t.Fatalf("with the right key, the message is %q", body)
	}
}

func TestNodesWithDifferentKeysCatchUpAndRepairEachOther(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.rotate("b", []byte("of b"))
	c.rotate("c", []byte("of c"))
	c.powerOff("c")
	c.bury("precious", "a", "b")
	c.start("c")
	c.awaitLog("installed a checkpoint", 1)
	c.wantIdentical("a", "b", "c")

	for i, id := range []proto.NodeID{"a", "b"} {
		c.powerOff(id)
		c.must(c.nodes[id].fs.RemoveAll("/streams/1"))
		c.start(id)
		c.awaitLog("repaired a replica", i+1)
		c.wantIdentical("a", "b", "c")
	}
	if !c.holdsInPlain("a", "precious") || c.holdsInPlain("b", "precious") || c.holdsInPlain("c", "precious") {
		t.Fatal("the plain text should be on the disk of node a, and of no other")
	}
}

// Without a manifest, a node needs the key of every file that it finds.
func TestAKeyThatIsNoLongerInUseIsNotMissedAfterAPowerCut(t *testing.T) {
	c := newCluster(t, "a")
	c.rotate("a", []byte("first"))
	c.bury("precious", "a")
	c.rotate("a", []byte("second"))
	for range 20 {
		disk := c.nodes["a"].fs.PowerCut()
		c.must(disk.RemoveAll("/streams/1/manifest"))
		c.must(checkKeys(Config{FS: disk, WALDir: "/wal", StreamsDir: "/streams", AsideDir: "/aside", Keys: seal.NewRing([]byte("second"))}))
	}
}
