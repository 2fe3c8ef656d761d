package vfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which spares a journal commit when only the
// modification time has changed. Elsewhere, os.File.Sync serves.
func (f diskFile) Sync() error { return f.control("fdatasync", unix.Fdatasync) }

// Evict is only advice, so no failure matters.
func (f diskFile) Evict(offset, length int64) {
	_ = f.control("fadvise", func(fd int) error { return unix.Fadvise(fd, offset, length, unix.FADV_DONTNEED) })
}

func (f diskFile) Allocate(size int64) error {
	return f.control("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
}

// drainBytes takes a millisecond or so to write.
const drainBytes = 512 << 10

// Drain must pass on every failure: waiting uses up the report of a failed write,
// which the next sync would not repeat.
func (f diskFile) Drain(offset, length int64) error {
	const writeAndWait = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER
	for end := offset + length; end-offset > drainBytes; offset += drainBytes {
		err := f.control("sync_file_range", func(fd int) error { return unix.SyncFileRange(fd, offset, drainBytes, writeAndWait) })
		if errors.Is(err, unix.ENOSYS) { // as in some sandboxes
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f diskFile) control(op string, call func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	if err := conn.Control(func(fd uintptr) { failure = call(int(fd)) }); err != nil {
		return err
	}
	if failure != nil {
		return &fs.PathError{Op: op, Path: f.Name(), Err: failure}
	}
	return nil
}
