package disk

import (
	"errors"
	"io/fs"
	"path/filepath"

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
	o := s.options
	current, path := o.Keys.Current(), filepath.Join(o.Dir, snapshotFile)
	// A crash may have left these, under any key.
	if err := errors.Join(o.FS.RemoveAll(path+temporarySuffix), o.FS.RemoveAll(s.db.path+temporarySuffix)); err != nil {
		return err
	}
	if old := s.db.sealing; old.Key != current {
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
