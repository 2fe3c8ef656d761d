package datadir

import (
	"errors"
	"path/filepath"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// checkKeys covers the meta files too, since the WAL is recovered before they are
// opened. Any other fault is left to a file's owner.
func (d *Dir) checkKeys() error {
	paths := d.identityPaths()
	names, _ := d.disk.List(d.MetaDir())
	for _, name := range names {
		if filepath.Ext(name) != ".tmp" {
			paths = append(paths, filepath.Join(d.MetaDir(), name))
		}
	}
	for _, path := range paths {
		if key, err := vfs.KeyOf(d.disk, path); err == nil {
			if _, err := identityFormat.With(d.keys).Cipher(path, vfs.Header{Key: key}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Rekey puts the identity's files under the current key, one after the other. It returns
// the keys that they had, so that no change passes unseen; zero stands for plain text.
// Call it after Commit.
func (d *Dir) Rekey() (found []seal.KeyID, failure error) {
	for _, path := range d.identityPaths() {
		key, err := vfs.KeyOf(d.disk, path) // what cannot be told may be plain
		if err != nil || key != d.keys.Current() {
			failure = errors.Join(failure, d.writeIdentity(path))
		}
		found = append(found, key)
	}
	return found, failure
}
