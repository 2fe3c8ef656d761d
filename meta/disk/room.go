package disk

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// reservedBytes holds the log between two snapshots, unless its entries are large.
	reservedBytes = 2 << 20
	// stallTimeout is how long a write may take on a disk that is well.
	stallTimeout = 5 * time.Second
)

// ErrPaused is what writes fail with from when one has found no room until Resume.
var ErrPaused = errors.New("paused for want of disk space")

// reserve keeps zeros written past the pages in use, so that on a full disk the member
// can still start, vote, and commit the deletion that makes room. Bolt would grow its
// file by a hole. Its next sync covers the zeros.
func (d *database) reserve() error {
	r, err := readRoot(d.path, d.file)
	if err != nil {
		return err
	}
	used := int64(r.pages * r.pageSize)
	if d.reserved >= used+reservedBytes/2 {
		return nil
	}
	from := max(used, d.reserved)
	written, err := d.file.WriteAt(make([]byte, used+reservedBytes-from), from)
	d.reserved = from + int64(written)
	if vfs.Exhausted(err) {
		return nil // this is what the reserve is for
	}
	return err
}

// lacksRoom reports whether a write failed for want of space, and may be tried again.
// A sync that fails may not be, whatever its reason. Bolt reports that as a bare
// errno, and a failure to grow its file as mere text.
func lacksRoom(err error) bool {
	if failed, isPath := errors.AsType[*os.PathError](err); isPath {
		return failed.Op != "sync" && vfs.Exhausted(err)
	}
	return strings.Contains(err.Error(), "file resize error") && strings.HasSuffix(err.Error(), syscall.ENOSPC.Error())
}

// Resume ends a pause, and does nothing otherwise. The write that failed may be half
// done, so the files are read again as after a crash. No Raft instance may be running.
func (s *Store) Resume() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !errors.Is(s.failure, ErrPaused) {
		return s.failure
	}
	s.failure = nil
	return s.reload("resume", func() error { return nil })
}

// reload runs persist, and then takes the contents from the files.
func (s *Store) reload(what string, persist func() error) error {
	fresh := &Store{options: s.options, db: s.db}
	return s.writeLocked(what, func() error {
		if err := persist(); err != nil {
			return err
		}
		return fresh.load()
	}, func() { s.contents = fresh.contents })
}

// stop records why writes fail from now on.
func (s *Store) stop(what string, cause error) {
	s.failure = fmt.Errorf("the meta group could not %s in %s: %w", what, s.options.Dir, cause)
	if lacksRoom(cause) {
		s.failure = fmt.Errorf("%w: %w", ErrPaused, s.failure)
	} else if !isNewer(cause) {
		s.broken.Store(true)
	}
	s.options.OnFailure(s.failure)
}

// Healthy is false while a write hangs, and after one has failed for another cause
// than space. It does not block.
func (s *Store) Healthy() bool {
	began := s.writeBegan.Load()
	return !s.broken.Load() && (began == nil || time.Since(*began) < stallTimeout)
}
