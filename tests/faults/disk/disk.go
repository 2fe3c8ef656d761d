// Package disk is a file system of real files whose power can be cut, for a
// process that may be killed at any instant.
//
// Every change goes through to the real files, after a note of how to undo it
// has gone into a journal beside the data directory. A sync only drops notes, and
// never waits for the real disk. PowerCut, in another process, undoes what is left.
//
// Invariants:
//   - What a successful sync covered survives every power cut.
//   - Nothing else is promised, but that a sector and a rename are atomic.
//   - What a failed sync covered stays readable, but no later sync makes it
//     durable unless it is written again. Linux behaves so.
//   - A note whose change never happened is harmless, so a kill needs no care.
//
// It is kinder than a real disk in two ways. Moving or removing a directory makes
// the names inside it durable. And files that bypass vfs.FS, of which meta/raft.db
// is the one that matters, never lose a write, stall or fail, though they take space.
//
// It is not for import outside Flotilla, and may change in any release.
package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/tests/faults/panel"
)

// FS is a vfs.FS for one data directory. It is safe for concurrent use.
type FS struct {
	root     string
	switches *panel.Panel

	mu      sync.Mutex // makes a note and its change one step
	journal *journal
}

// Open takes up the journal of dataDir where the last process left it.
func Open(dataDir string, switches *panel.Panel) (*FS, error) {
	j, err := openJournal(dataDir)
	if err != nil {
		return nil, err
	}
	return &FS{root: dataDir, switches: switches, journal: j}, nil
}

// change runs do under the lock, once the disk is not stalled.
func (d *FS) change(do func() error) error {
	_ = d.switches.Disk.AwaitOpen(context.Background()) // which never ends
	d.mu.Lock()
	defer d.mu.Unlock()
	return do()
}

// sync is change for a step that makes something durable.
func (d *FS) sync(do func() error) error {
	d.switches.Disk.Pass(time.Now())
	if d.switches.SkipSync.Load() {
		return nil
	}
	return d.change(do)
}

// Create implements vfs.FS.
func (d *FS) Create(path string) (vfs.File, error) {
	var f *file
	err := d.change(func() (err error) {
		if !exists(path) {
			err = d.journal.create(path)
		}
		if err == nil {
			f, err = d.open(path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := f.Truncate(0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Open implements vfs.FS.
func (d *FS) Open(path string) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f, err := d.open(path)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Rename implements vfs.FS.
func (d *FS) Rename(from, to string) error {
	return d.change(func() error { return d.journal.rename(from, to) })
}

// RemoveAll implements vfs.FS.
func (d *FS) RemoveAll(path string) error {
	return d.change(func() error { return d.journal.remove(path) })
}

// MkdirAll implements vfs.FS. Like the real one, it syncs the parent.
func (d *FS) MkdirAll(path string) error {
	if err := d.change(func() error { return os.MkdirAll(path, 0o700) }); err != nil {
		return err
	}
	return d.SyncDir(filepath.Dir(filepath.Clean(path)))
}

// List implements vfs.FS.
func (*FS) List(dir string) ([]string, error) { return vfs.Disk{}.List(dir) }

// SyncDir implements vfs.FS.
func (d *FS) SyncDir(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	dir = filepath.Clean(dir)
	return d.sync(func() error {
		return d.journal.settle(func(path string) bool { return filepath.Dir(path) == dir })
	})
}

// FreeBytes implements vfs.FS.
func (d *FS) FreeBytes(dir string) (uint64, error) {
	if room, limited := d.room(); limited {
		return uint64(room), nil
	}
	return vfs.Disk{}.FreeBytes(dir)
}

func (d *FS) room() (bytes int64, limited bool) {
	capacity := d.switches.Capacity.Load()
	if capacity == 0 {
		return 0, false
	}
	return max(0, capacity-Used(d.root)), true
}

// Used is the size of the files under dir, which may be changing.
func Used(dir string) (bytes int64) {
	eachFile(dir, func(info fs.FileInfo) { bytes += info.Size() })
	return bytes
}

// eachFile passes over whatever vanishes during the walk.
func eachFile(root string, visit func(fs.FileInfo)) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			visit(info)
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
