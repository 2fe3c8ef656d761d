// Package vfs is the one door to the disk, so that tests can put a faulty disk
// behind it. It also holds the header that every file starts with.
//
// We assume that a sync is honest and that a rename is atomic. We do not assume
// that writes are atomic or ordered, nor that a name is durable before its
// directory is synced. A file's failed sync may leave pages that can be read but
// will never be written. A directory's does not: we assume that a later sync
// either covers the same names or fails too, as on a file system with a journal.
//
// It is not for import outside Flotilla, and may change in any release.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

// FS is a file system. Its errors match those of package io/fs.
type FS interface {
	// Create makes an empty file, in place of any that has the name.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	Rename(from, to string) error
	// RemoveAll removes a file or a tree. A missing one is no error.
	RemoveAll(path string) error
	// MkdirAll makes a directory and its missing parents, durably. It takes a parent
	// that exists to be durable, so concurrent callers must make a shared one first.
	MkdirAll(path string) error
	// List returns a directory's names in order.
	List(dir string) ([]string, error)
	// SyncDir makes the creations, renames and removals in dir durable.
	SyncDir(dir string) error
	// FreeBytes is the space left on the volume that holds dir.
	FreeBytes(dir string) (uint64, error)
}

// File is an open file. Its methods may be called concurrently.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the contents and the size durable. Never retry a failure: the
	// kernel may have dropped the pages, and a second call would succeed.
	Sync() error
	// Allocate makes the file at least that long, with space that reads as zeros and
	// is its own. Where that cannot be done the error is errors.ErrUnsupported.
	Allocate(size int64) error
	// Drain does most of a later Sync's work a little at a time, since one large sync
	// would hold up the small ones that share its disk. It makes nothing durable, and
	// may do nothing. A failure is Sync's, and must not be retried.
	Drain(offset, length int64) error
	// Evict says that a synced part is not likely to be read. It changes nothing but speed.
	Evict(offset, length int64)
}

// ErrDamaged marks a bad checksum, or a file that is short or missing.
var ErrDamaged = errors.New("damaged")

// Damaged returns an ErrDamaged that names the file and the cause.
func Damaged(path, format string, args ...any) error {
	return fmt.Errorf("%s is %w: %s", path, ErrDamaged, fmt.Sprintf(format, args...))
}

// ReadError makes an ErrDamaged of a failure that says that the disk cannot give
// a file's bytes back. It returns any other as it is.
func ReadError(path string, err error) error {
	if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EBADMSG) {
		return fmt.Errorf("%s is %w: %w", path, ErrDamaged, err)
	}
	return err
}

// Full reports whether err is a want of space.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Exhausted reports whether err is a want of space or of descriptors, which passes.
func Exhausted(err error) bool {
	return Full(err) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
