// Package faultfs is a file system in memory that fails as a disk does. It
// loses and tears unsynced writes, flips bits, stalls and runs out of space.
//
// Invariants:
//   - What a successful sync covered survives every power cut.
//   - Nothing else is promised, but that a sector and a rename are atomic.
//   - One seed and one order of calls give one outcome.
//
// It is not for import outside Flotilla, and may change in any release.
package faultfs

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/flotillamq/flotilla/store/vfs"
)

const defaultCapacity = 1 << 40

// FS is a vfs.FS. It is safe for concurrent use. Relative paths start at the root.
type FS struct {
	mu       sync.Mutex
	random   *rand.Rand
	root     *node
	journal  []nameChange // not yet synced, oldest first
	used     int64
	capacity int64

	hook     func(Op) error
	syncErr  error
	released chan struct{} // not nil while syncs are stalled
	stalled  int
}

var _ vfs.FS = (*FS)(nil)

// node is a file or a directory.
type node struct {
	contents
	references int     // its name, and its open handles
	broken     []int64 // the offsets of sectors that cannot be read

	// These are nil for a file.
	names       map[string]*node
	syncedNames map[string]*node
}

func newDirectory() *node {
	return &node{references: 1, names: map[string]*node{}, syncedNames: map[string]*node{}}
}

func (n *node) isDirectory() bool { return n.names != nil }

// New returns an empty file system. The seed decides what power cuts keep.
func New(seed uint64) *FS {
	return &FS{
		random:   rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // Faults must be repeatable.
		root:     newDirectory(),
		capacity: defaultCapacity,
	}
}

// Create implements vfs.FS.
func (f *FS) Create(path string) (vfs.File, error) {
	var created vfs.File
	err := f.mutate(Op{Kind: OpCreate, Path: path}, func() error {
		at, err := f.locate(path)
		if err != nil {
			return err
		}
		n := at.node()
		switch {
		case n == nil:
			n = &node{references: 1}
			f.changeName(nameChange{node: n, to: at})
		case n.isDirectory():
			return syscall.EISDIR
		}
		created = f.open(path, n)
		return f.resize(n, 0)
	})
	return created, err
}

// Open implements vfs.FS.
func (f *FS) Open(path string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.findFile(path)
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return f.open(path, n), nil
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	return f.mutate(Op{Kind: OpRename, Path: from}, func() error {
		source, err := f.locate(from)
		if err != nil {
			return err
		}
		target, err := f.locate(to)
		if err != nil {
			return err
		}
		moved, replaced := source.node(), target.node()
		switch {
		case moved == nil:
			return syscall.ENOENT
		case replaced != nil && replaced.isDirectory():
			return syscall.EEXIST
		case replaced != nil && moved.isDirectory():
			return syscall.ENOTDIR
		case replaced == moved:
			return nil
		case replaced != nil:
			f.release(replaced)
		}
		f.changeName(nameChange{node: moved, from: source, to: target})
		return nil
	})
}

// RemoveAll implements vfs.FS. Removing a tree is not atomic.
func (f *FS) RemoveAll(path string) error {
	return f.mutate(Op{Kind: OpRemove, Path: path}, func() error {
		if at, err := f.locate(path); err == nil && at.node() != nil {
			f.remove(at)
		}
		return nil
	})
}

func (f *FS) remove(at place) {
	n := at.node()
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		f.remove(place{n, name})
	}
	f.changeName(nameChange{node: n, from: at})
	f.release(n)
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(path string) error {
	return f.mutate(Op{Kind: OpMkdir, Path: path}, func() error {
		dir, names := f.root, split(path)
		for i, name := range names {
			at := place{dir, name}
			missing := at.node() == nil
			if missing {
				f.changeName(nameChange{node: newDirectory(), to: at})
			}
			if missing || i == len(names)-1 {
				f.syncNames(dir)
			}
			if dir = at.node(); !dir.isDirectory() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.findDirectory(split(dir))
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	return slices.Sorted(maps.Keys(n.names)), nil
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(dir string) error {
	return f.mutate(Op{Kind: OpSyncDir, Path: dir}, func() error {
		n, err := f.findDirectory(split(dir))
		if err == nil {
			f.syncNames(n)
		}
		return err
	})
}

// FreeBytes implements vfs.FS.
func (f *FS) FreeBytes(dir string) (uint64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.findDirectory(split(dir)); err != nil {
		return 0, pathError("statfs", dir, err)
	}
	return uint64(max(f.capacity-f.used, 0)), nil
}

func (f *FS) findDirectory(names []string) (*node, error) {
	dir := f.root
	for _, name := range names {
		if dir = dir.names[name]; dir == nil {
			return nil, syscall.ENOENT
		}
		if !dir.isDirectory() {
			return nil, syscall.ENOTDIR
		}
	}
	return dir, nil
}

// locate returns the place that path names, which may be vacant.
func (f *FS) locate(path string) (place, error) {
	names := split(path)
	if len(names) == 0 {
		return place{}, syscall.EISDIR
	}
	dir, err := f.findDirectory(names[:len(names)-1])
	return place{dir, names[len(names)-1]}, err
}

func (f *FS) findFile(path string) (*node, error) {
	at, err := f.locate(path)
	switch {
	case err != nil:
		return nil, err
	case at.node() == nil:
		return nil, syscall.ENOENT
	case at.node().isDirectory():
		return nil, syscall.EISDIR
	}
	return at.node(), nil
}

// release drops a reference. As on a disk, an open file holds its space.
func (f *FS) release(n *node) {
	if n.references--; n.references == 0 {
		f.used -= n.size
	}
}

func (f *FS) resize(n *node, size int64) error {
	growth := size - n.size
	if growth > 0 && f.used+growth > f.capacity {
		return syscall.ENOSPC
	}
	f.used += growth
	n.resize(size)
	return nil
}

func split(path string) []string {
	return strings.FieldsFunc(filepath.Clean("/"+path), func(r rune) bool { return r == '/' })
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
