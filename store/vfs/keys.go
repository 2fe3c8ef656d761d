package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/flotillamq/flotilla/store/seal"
)

// CountKeys adds the files in a directory to counts, by the key that their headers
// name, or zero for none. Files may come and go meanwhile.
func CountKeys(fsys FS, dir string, counts map[seal.KeyID]int) error {
	return VisitKeys(fsys, dir, nil, func(_ string, key seal.KeyID) { counts[key]++ })
}

// CheckKeys fails with seal.ErrKey if a file in a directory names a key that is not in
// the ring. It leaves any other fault for whoever reads the files.
func CheckKeys(fsys FS, dir string, keys *seal.Ring) (missing error) {
	_ = VisitKeys(fsys, dir, nil, func(path string, key seal.KeyID) {
		if missing == nil && !keys.Has(key) {
			_, missing = Format{keys: keys}.Cipher(path, Header{Key: key})
		}
	})
	return missing
}

// VisitKeys passes on the key of each file in a directory that has an intact header.
// It does not open those that an optional known answers for.
func VisitKeys(fsys FS, dir string, known func(name string) (seal.KeyID, bool), visit func(path string, key seal.KeyID)) error {
	names, failure := fsys.List(dir)
	if errors.Is(failure, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if known != nil {
			if key, ok := known(name); ok {
				visit(path, key)
				continue
			}
		}
		switch key, err := KeyOf(fsys, path); {
		case err == nil:
			visit(path, key)
		case !errors.Is(err, ErrDamaged) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EISDIR):
			failure = err
		}
	}
	return failure
}
