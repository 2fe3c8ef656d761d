package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Disk is the operating system's file system.
type Disk struct{}

// Create implements FS.
func (Disk) Create(path string) (File, error) { return open(path, os.O_CREATE|os.O_TRUNC) }

// Open implements FS.
func (Disk) Open(path string) (File, error) { return open(path, 0) }

// Rename implements FS.
func (Disk) Rename(from, to string) error { return os.Rename(from, to) }

// RemoveAll implements FS.
func (Disk) RemoveAll(path string) error { return os.RemoveAll(path) }

// MkdirAll implements FS.
func (d Disk) MkdirAll(path string) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err := d.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	// Even if it existed: whoever made it may have died before syncing.
	return d.SyncDir(parent)
}

// List implements FS.
func (Disk) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// SyncDir implements FS.
func (Disk) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// FreeBytes implements FS.
func (Disk) FreeBytes(dir string) (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}

type diskFile struct{ *os.File }

func open(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return diskFile{f}, nil
}

// maxWriteBytes keeps the kernel from looking for long runs of free memory to cache a write in.
const maxWriteBytes = 64 << 10

func (f diskFile) WriteAt(p []byte, offset int64) (written int, err error) {
	for written < len(p) && err == nil {
		at := offset + int64(written)
		var n int
		n, err = f.File.WriteAt(p[written:min(len(p), written+maxWriteBytes-int(at%maxWriteBytes))], at)
		written += n
	}
	return written, err
}

func (f diskFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
