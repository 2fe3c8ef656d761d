package faults

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/flotillamq/flotilla/tests/harness"
)

// Kind is a kind of file in a data directory.
type Kind int

// The kinds. The first four exist for each stream, State only after a checkpoint.
const (
	Segment Kind = iota
	Index
	State
	Manifest
	WAL
	MetaDB
	MetaSnapshot
	MetaMember
	Identity
)

var kinds = [...]struct {
	name, pattern string
	aim           aimer
}{
	Segment:      {"segment", "streams/*/*.seg", aimPastHeader},
	Index:        {"index", "streams/*/*.idx", aimPastHeader},
	State:        {"state", "streams/*/*.state", aimAnywhere},
	Manifest:     {"manifest", "streams/*/manifest", aimAnywhere},
	WAL:          {"WAL", "wal/*.wal", aimAtBatch},
	MetaDB:       {"meta database", "meta/raft.db", aimAtBoltValue},
	MetaSnapshot: {"meta snapshot", "meta/snapshot", aimAnywhere},
	MetaMember:   {"meta member", "meta/member", aimAnywhere},
	Identity:     {"identity", "identity", aimAnywhere},
}

func (k Kind) String() string { return kinds[k].name }

// FlipBit flips a bit that is in use, in one of the node's files of a kind. It
// says what it did, or that there is no such file. The node may be running.
func (c *Cluster) FlipBit(n *harness.Node, kind Kind) (what string, ok bool) {
	c.t.Helper()
	return c.damage(n, kind, flip(c.random.IntN(8)))
}

// Truncate is like FlipBit, but cuts the file off before a byte that is in use.
func (c *Cluster) Truncate(n *harness.Node, kind Kind) (what string, ok bool) {
	c.t.Helper()
	return c.damage(n, kind, func(file *os.File, offsets []int64) (string, error) {
		return fmt.Sprintf("cut to %d bytes", offsets[0]), file.Truncate(offsets[0])
	})
}

// Delete is like FlipBit, but removes the file.
func (c *Cluster) Delete(n *harness.Node, kind Kind) (what string, ok bool) {
	c.t.Helper()
	return c.damage(n, kind, func(file *os.File, _ []int64) (string, error) { return "deleted", os.Remove(file.Name()) })
}

// Damage is a cluster's FlipBit, Truncate or Delete.
type Damage func(n *harness.Node, kind Kind) (what string, ok bool)

// Inflict does damage and logs it, and fails if there is no file to do it to.
func (c *Cluster) Inflict(damage Damage, n *harness.Node, kind Kind) {
	c.t.Helper()
	what, ok := damage(n, kind)
	if !ok {
		c.t.Fatalf("%s has no %v file to damage", n.Name, kind)
	}
	c.t.Logf("%s", what)
}

// harm damages a file at the offsets that an aimer chose, and says how.
type harm func(file *os.File, offsets []int64) (how string, err error)

func flip(bit int) harm {
	return func(file *os.File, offsets []int64) (how string, err error) {
		for _, offset := range offsets {
			var b [1]byte
			if _, err := file.ReadAt(b[:], offset); err != nil {
				return "", err
			}
			b[0] ^= 1 << bit
			if _, err := file.WriteAt(b[:], offset); err != nil {
				return "", err
			}
		}
		return fmt.Sprintf("flipped bit %d at %v", bit, offsets), nil
	}
}

func (c *Cluster) damage(n *harness.Node, kind Kind, do harm) (what string, ok bool) {
	c.t.Helper()
	return damage(c.t, n, kind, kinds[kind].aim, rand.New(rand.NewPCG(c.random.Uint64(), 0)), do)
}

// damage harms the first file of a kind, in a random order, in which aim finds a byte.
// It spares those of the cluster's own streams, whose damage no client would meet.
func damage(t harness.T, n *harness.Node, kind Kind, aim aimer, random *rand.Rand, do harm) (what string, ok bool) {
	t.Helper()
	paths, _ := fs.Glob(os.DirFS(n.DataDir), kinds[kind].pattern) // only a bad pattern is an error
	own := n.OwnStreamDirs()
	paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(own, filepath.Base(filepath.Dir(path))) })
	random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	for _, path := range paths {
		switch how, err := damageFile(filepath.Join(n.DataDir, path), aim, random, do); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, io.EOF): // a running node has removed or shortened it
		case err != nil:
			t.Fatalf("damage %s of %s: %v", path, n.Name, err)
		case how != "":
			return fmt.Sprintf("%s of %s: %s", path, n.Name, how), true
		}
	}
	return "", false
}

func damageFile(path string, aim aimer, random *rand.Rand, do harm) (how string, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	contents, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if offsets := aim(contents, random); len(offsets) > 0 {
		return do(file, offsets)
	}
	return "", nil
}

// FlipText changes one bit of text in the one segment that holds it. It serves any
// node, with faults or without.
func FlipText(t harness.T, n *harness.Node, text []byte) {
	t.Helper()
	aim := func(contents []byte, _ *rand.Rand) []int64 {
		if at := bytes.Index(contents, text); at >= 0 {
			return []int64{int64(at + len(text)/2)}
		}
		return nil
	}
	harness.Await(t, "the message to reach its file", func() error {
		if _, ok := damage(t, n, Segment, aim, rand.New(rand.NewPCG(0, 0)), flip(0)); !ok {
			return fmt.Errorf("no segment of %s holds %q", n.Name, text)
		}
		return nil
	})
}
