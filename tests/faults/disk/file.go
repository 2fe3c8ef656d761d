package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// file is a real file and its notes, which all of its handles share.
type file struct {
	*os.File
	disk  *FS
	inode string
	notes *os.File
}

// open needs d.mu, so that path names the same file throughout.
func (d *FS) open(path string) (*file, error) {
	contents, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	f := &file{File: contents, disk: d}
	if f.inode, f.notes, err = d.journal.track(path); err != nil {
		return nil, errors.Join(err, contents.Close())
	}
	return f, nil
}

func (f *file) Close() error { return errors.Join(f.File.Close(), f.notes.Close()) }

func (f *file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// WriteAt writes as much as there is room for.
func (f *file) WriteAt(data []byte, offset int64) (written int, err error) {
	err = f.disk.change(func() error {
		size, err := f.Size()
		if err != nil {
			return err
		}
		fits := data[:max(0, f.reach(size, offset+int64(len(data)))-offset)]
		if err := f.note(size, offset, offset+int64(len(fits))); err != nil {
			return err
		}
		if written, err = f.File.WriteAt(fits, offset); err == nil && written < len(data) {
			return f.failure("write", syscall.ENOSPC)
		}
		return err
	})
	return written, err
}

func (f *file) Truncate(to int64) error {
	return f.disk.change(func() error {
		size, err := f.Size()
		if err != nil || size == to {
			return err
		}
		if f.reach(size, to) < to {
			return f.failure("truncate", syscall.ENOSPC)
		}
		if err := f.note(size, min(size, to), max(size, to)); err != nil {
			return err
		}
		return f.File.Truncate(to)
	})
}

// Allocate needs only a longer file, since this disk counts sizes and not blocks.
func (f *file) Allocate(to int64) error {
	if size, err := f.Size(); err != nil || size >= to {
		return err
	}
	return f.Truncate(to)
}

func (*file) Drain(_, _ int64) error { return nil }

func (*file) Evict(_, _ int64) {}

func (f *file) Sync() error {
	return f.disk.sync(func() error {
		doubted := f.disk.journal.doubted
		switch {
		case f.disk.switches.FailNextSync.Swap(false):
			doubted[f.inode] = true
			return errors.Join(f.failure("sync", syscall.EIO), note{Kind: syncFailed}.appendTo(f.notes))
		case doubted[f.inode]:
			return note{Kind: synced}.appendTo(f.notes)
		default:
			return f.notes.Truncate(0)
		}
	})
}

// reach returns how far towards end there is room for a file of this size to grow.
func (f *file) reach(size, end int64) int64 {
	if end <= size {
		return end
	}
	if room, limited := f.disk.room(); limited {
		return min(end, size+room)
	}
	return end
}

// note records how to undo a change from start to end, in a file of this size.
func (f *file) note(size, start, end int64) error {
	n := note{Kind: changed, Size: size, Start: start, End: end}
	n.old = make([]byte, n.oldBytes())
	if _, err := f.ReadAt(n.old, start); err != nil {
		return err
	}
	return n.appendTo(f.notes)
}

func (f *file) failure(op string, cause error) error {
	return &fs.PathError{Op: op, Path: f.Name(), Err: cause}
}
