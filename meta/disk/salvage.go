package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Salvage is Everything for a Store that may be damaged. It leaves out a file that is,
// and a log that does not continue what is left, so the result may be old, or nothing.
func Salvage(o Options) (state []byte, entries []*raft.Log, err error) {
	s := &Store{options: o}
	if snap, err := readSnapshot(o); err == nil {
		s.snapshot = snap
	} else if !isLost(err) {
		return nil, nil, err
	}
	if s.entries, err = readLog(filepath.Join(o.Dir, databaseFile), o.Keys); err != nil && !isLost(err) {
		return nil, nil, err
	}
	if first, _ := s.bounds(); first != s.snapshot.Index+1 && !s.logHas(s.snapshot.Index, s.snapshot.Term) {
		s.entries = nil
	}
	state, entries = s.Everything()
	return state, entries, nil
}

func isLost(err error) bool {
	return errors.Is(err, vfs.ErrDamaged) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

// readLog returns the whole log of the database at path, or none of it.
func readLog(path string, keys *seal.Ring) (entries []*raft.Log, err error) {
	if err := checkPages(path); err != nil {
		return nil, err
	}
	err = guardPages(path, func() error {
		db, err := openDatabase(path, keys)
		if err != nil {
			return err
		}
		defer db.abandon()
		entries, err = db.entries()
		return err
	})
	return entries, err
}
