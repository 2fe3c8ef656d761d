package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Rekey replaces, from memory and each atomically, the files that are not under the
// current key. If it fails before one is replaced, as on a full disk, the Store goes on.
func (s *Store) Rekey() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.failure != nil {
		return s.failure
	}
	s.writeBegan.Store(new(time.Now()))
	defer s.writeBegan.Store(nil)
	o := s.options
	current, path := o.Keys.Current(), filepath.Join(o.Dir, snapshotFile)
	// A crash may have left these, under any key.
	if err := errors.Join(o.FS.RemoveAll(path+temporarySuffix), o.FS.RemoveAll(s.db.path+temporarySuffix)); err != nil {
		return err
	}
	if old := s.db.sealing; old.Key != current {
		if err := s.checkRoom(); err != nil {
			return err
		}
		if err := s.rewrite(); err != nil {
			if s.db.sealing != old {
				s.stop("replace its log", err) // a crash could bring back the old file, without later writes
			}
			return err
		}
	}
	if key, err := vfs.KeyOf(o.FS, path); errors.Is(err, fs.ErrNotExist) || err == nil && key == current {
		return o.FS.SyncDir(o.Dir)
	}
	return s.snapshot.write(o)
}

// checkRoom keeps a rewrite that can wait from taking the disk's last bytes, and from
// putting a database without a reserve in place of one that has it.
func (s *Store) checkRoom() error {
	const perEntry = 128 // about what wrapping, encoding and Bolt add
	needed := uint64(2 * reservedBytes)
	for _, e := range s.entries {
		needed += 2 * uint64(len(e.Data)+perEntry) // Bolt fills its pages by half
	}
	free, err := s.options.FS.FreeBytes(s.options.Dir)
	if err == nil && free < needed {
		return fmt.Errorf("a new %s needs %d bytes, and %d are free: %w", s.db.path, needed, free, syscall.ENOSPC)
	}
	return err
}
