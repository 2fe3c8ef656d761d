package disk

import (
	"errors"
	"io/fs"
	"os"

	"github.com/flotillamq/flotilla/store/vfs"
)

// attempt runs persist. If that meets damage, the database is first made again from
// memory, which was verified at Open and holds all that has been written since.
func (s *Store) attempt(persist func() error) error {
	damage := s.db.guard(persist)
	if !errors.Is(damage, vfs.ErrDamaged) {
		return damage
	}
	if err := s.rewrite(); err != nil {
		return err
	}
	if err := s.db.guard(persist); err != nil {
		return err
	}
	if s.options.OnRepair != nil {
		s.options.OnRepair(damage)
	}
	return nil
}

// guard runs f unless the file is gone or has a bad root page, neither of which Bolt would notice.
func (d *database) guard(f func() error) error {
	if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
		return vfs.Damaged(d.path, "it is missing")
	}
	if _, err := readRoot(d.path, d.file); err != nil {
		return err
	}
	return guardPages(d.path, f)
}

// rewrite replaces the database atomically.
func (s *Store) rewrite() error {
	path := s.db.path
	temporary := path + temporarySuffix
	db, err := createDatabase(temporary, s.options.Keys, &s.contents)
	if err != nil {
		return errors.Join(err, os.RemoveAll(temporary))
	}
	if err := os.Rename(temporary, path); err != nil {
		return errors.Join(err, db.close())
	}
	s.db.abandon()
	db.path = path
	*s.db = *db
	return s.options.FS.SyncDir(s.options.Dir)
}
