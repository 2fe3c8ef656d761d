package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	manifestName = "manifest"
	draftName    = "manifest.tmp"
	incomingName = "incoming"

	// Other files are named by an id, in 16 hex digits, and one of these. A
	// segment and its index share an id. Ids mean nothing to another replica.
	segmentSuffix = ".seg"
	indexSuffix   = ".idx"
	stateSuffix   = ".state"
)

// directory is where a store's files are. It is safe for concurrent use.
type directory struct {
	fs   vfs.FS
	path string
	keys *seal.Ring
}

func (d directory) join(name string) string { return filepath.Join(d.path, name) }

func (d directory) file(id uint64, suffix string) string {
	return d.join(fmt.Sprintf("%016x%s", id, suffix))
}

func (d directory) incoming() directory { return directory{d.fs, d.join(incomingName), d.keys} }

func (d directory) sync() error { return d.fs.SyncDir(d.path) }

// parseName undoes directory.file.
func parseName(name string) (id uint64, suffix string, ok bool) {
	suffix = filepath.Ext(name)
	digits := strings.TrimSuffix(name, suffix)
	id, err := strconv.ParseUint(digits, 16, 63)
	known := suffix == segmentSuffix || suffix == indexSuffix || suffix == stateSuffix
	return id, suffix, err == nil && len(digits) == 16 && known
}

// remove deletes the files that have an id.
func (d directory) remove(id uint64) error {
	return errors.Join(
		d.fs.RemoveAll(d.file(id, indexSuffix)),
		d.fs.RemoveAll(d.file(id, segmentSuffix)),
		d.fs.RemoveAll(d.file(id, stateSuffix)),
	)
}

// sweep deletes the numbered files that a durable manifest does not name.
func (d directory) sweep(m *manifest) error {
	named := make(map[uint64]bool)
	for _, id := range m.fileIDs() {
		named[id] = true
	}
	names, err := d.fs.List(d.path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if id, _, ok := parseName(name); ok && !named[id] {
			if err := d.fs.RemoveAll(d.join(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// use opens a file that ought to exist, for the length of a call.
func (d directory) use(path string, do func(vfs.File) error) error {
	file, err := d.fs.Open(path)
	if err != nil {
		return missingIsDamage(path, err)
	}
	return errors.Join(do(file), file.Close())
}

// readStart returns the first bytes of a file, in buf if they fit.
func (d directory) readStart(path string, length int64, buf []byte) ([]byte, error) {
	err := d.use(path, func(file vfs.File) error {
		if _, err := checkSize(file, path, length); err != nil {
			return err
		}
		buf = resize(buf, int(length))
		return readAt(file, path, buf, 0)
	})
	return buf, err
}

// A harmlessError leaves no doubt about any file that a manifest names, so the
// work may be tried again. A failed sync is never one.
type harmlessError struct{ error }

func (e harmlessError) Unwrap() error { return e.error }

func isHarmless(err error) bool { return errors.As(err, new(harmlessError)) }

// harmlessIfUnopened marks a sync that never began, for want of a descriptor.
func harmlessIfUnopened(err error) error {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return harmlessError{err}
	}
	return err
}

// write makes a file. It does not make the name durable.
func (d directory) write(path string, data []byte, sync bool) error {
	file, err := d.fs.Create(path)
	if err != nil {
		return harmlessError{err}
	}
	if _, err = file.WriteAt(data, 0); err != nil {
		err = harmlessError{err}
	} else if sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// checkSize returns the size of a file that must have at least length bytes.
func checkSize(file vfs.File, path string, length int64) (int64, error) {
	size, err := file.Size()
	if err == nil && size < length {
		err = vfs.Damaged(path, "it has %d bytes of %d", size, length)
	}
	return size, err
}

// readAt fills b from a file that ought to be long enough.
func readAt(file vfs.File, path string, b []byte, offset int64) error {
	n, err := file.ReadAt(b, offset)
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return vfs.Damaged(path, "it ends before byte %d", offset+int64(len(b)))
	}
	return vfs.ReadError(path, err)
}

func missingIsDamage(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return vfs.Damaged(path, "it is missing")
	}
	return err
}

// resize returns n bytes of any content, reusing b if it can.
func resize(b []byte, n int) []byte {
	if cap(b) < n {
		return make([]byte, n)
	}
	return b[:n]
}
