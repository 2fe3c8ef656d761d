package vfs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which spares a journal commit when only the
// modification time has changed. Elsewhere, os.File.Sync serves.
func (f diskFile) Sync() error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error
	if err := conn.Control(func(fd uintptr) { syncErr = unix.Fdatasync(int(fd)) }); err != nil {
		return err
	}
	if syncErr != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: syncErr}
	}
	return nil
}

// Evict implements Evicter.
func (f diskFile) Evict(offset, length int64) {
	if conn, err := f.SyscallConn(); err == nil { // it is only advice, so no failure matters
		_ = conn.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), offset, length, unix.FADV_DONTNEED) })
	}
}
