package meta

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/flotillamq/flotilla/meta/founding"
	"github.com/flotillamq/flotilla/store/seal"
)

// Rekey puts the member's files under the current key, and returns the keys that they
// may still need; zero stands for plain text. Those that were set aside stay as they
// are, until the node has rejoined.
func (g *Group) Rekey() (needed []seal.KeyID, err error) {
	// The founding record goes last, so that its key speaks for a whole directory.
	g.creating.Lock()
	if g.store != nil {
		err = g.store.Rekey()
	}
	if err == nil {
		err = g.founder.Rekey()
	}
	g.creating.Unlock()

	dirs := []string{g.config.Dir}
	aside, listErr := g.config.FS.List(g.asideDir())
	if !errors.Is(listErr, fs.ErrNotExist) {
		err = errors.Join(err, listErr)
	}
	for _, name := range aside {
		dirs = append(dirs, filepath.Join(g.asideDir(), name))
	}
	for _, dir := range dirs {
		key, _ := founding.KeyOf(g.config.FS, dir) // what cannot be told may be plain
		needed = append(needed, key)
	}
	return needed, err
}
