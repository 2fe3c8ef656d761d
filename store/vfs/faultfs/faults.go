package faultfs

import (
	"maps"
	"slices"
	"sync"
	"syscall"
)

// OpKind is a kind of operation that changes the disk.
type OpKind string

// The operations that a hook sees.
const (
	OpCreate   OpKind = "create"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpAllocate OpKind = "allocate"
	OpDrain    OpKind = "drain"
	OpSync     OpKind = "sync"
	OpSyncDir  OpKind = "syncdir"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpMkdir    OpKind = "mkdir"
)

// Op is an operation that is about to happen. For an open file, Path is the
// name that it was opened by; for a rename, it is the old name.
type Op struct {
	Kind OpKind
	Path string
}

// SetHook has hook called before every operation that changes the disk, on the
// caller's goroutine and with no lock held: it may block, or call PowerCut. An
// error from it fails the operation. A nil hook removes it.
func (f *FS) SetHook(hook func(Op) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// mutate runs change under the lock, once the hook and any stall allow it.
func (f *FS) mutate(op Op, change func() error) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook != nil {
		if err := hook(op); err != nil {
			return pathError(string(op.Kind), op.Path, err)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if released := f.released; released != nil && (op.Kind == OpSync || op.Kind == OpSyncDir) {
		f.stalled++
		f.mu.Unlock()
		<-released
		f.mu.Lock()
		f.stalled--
	}
	return pathError(string(op.Kind), op.Path, change())
}

// StallSyncs makes every Sync and SyncDir hang until release is called.
// Calling release again does nothing.
func (f *FS) StallSyncs() (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	released := make(chan struct{})
	f.released = released
	return sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.released == released {
			f.released = nil
		}
		close(released)
	})
}

// Stalled returns how many syncs are hanging.
func (f *FS) Stalled() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stalled
}

// FailNextSync makes the next Sync of any file fail with err. As on Linux, a
// second Sync then succeeds without making the same writes durable.
func (f *FS) FailNextSync(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.syncErr = err
}

// SetCapacity limits the sum of all file sizes. Growth beyond it fails with
// syscall.ENOSPC, while writes within a file's size go on working. A capacity
// of zero is thus a disk that stays full whatever is removed.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// Used returns the sum of all file sizes, with removed files that are still open.
func (f *FS) Used() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used
}

// FlipBit inverts one bit, numbered 0 to 7, of the byte at offset, durably.
func (f *FS) FlipBit(path string, offset int64, bit uint) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.findFile(path)
	if err == nil && (offset < 0 || offset >= n.size || bit > 7) {
		err = syscall.EINVAL
	}
	if err == nil {
		n.flipBit(offset, bit)
	}
	return pathError("flip", path, err)
}

// BreakSector makes reads of the sector at offset fail with syscall.EIO, for as
// long as the file lasts. A power cut's image does not have the fault.
func (f *FS) BreakSector(path string, offset int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.findFile(path)
	if err == nil {
		n.broken = append(n.broken, offset/sectorSize*sectorSize)
	}
	return pathError("break", path, err)
}

// PowerCut returns what a machine would find after losing power now: all that
// was synced, and an arbitrary part of the rest. The result has f's capacity and
// none of its other faults. f is not changed, and may be cut again.
func (f *FS) PowerCut() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	views := map[*node]map[string]*node{}
	view := func(dir *node) map[string]*node {
		if views[dir] == nil {
			views[dir] = maps.Clone(dir.syncedNames)
		}
		return views[dir]
	}
	survives := chooseSurvivors(f.random, len(f.journal))
	for _, change := range f.journal {
		if survives() {
			change.apply(view)
		}
	}
	image := New(f.random.Uint64())
	image.capacity = f.capacity
	image.root = image.restore(f.root, view)
	return image
}

// restore copies n, which belongs to the file system that lost power, into f.
func (f *FS) restore(n *node, view func(dir *node) map[string]*node) *node {
	if !n.isDirectory() {
		restored := &node{references: 1, contents: n.afterPowerCut(f.random)}
		f.used += restored.size
		return restored
	}
	dir := newDirectory()
	for _, name := range slices.Sorted(maps.Keys(view(n))) {
		dir.names[name] = f.restore(view(n)[name], view)
	}
	maps.Copy(dir.syncedNames, dir.names)
	return dir
}
