package setup

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	dirMode  = 0o700
	fileMode = 0o600
)

func absolute(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the directory's name is empty")
	}
	return filepath.Abs(dir)
}

// writeTree fills a directory that is missing or empty. Of two that race, the
// second fails at the first file, since they go in the same order.
func writeTree(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and keys are never overwritten: choose another directory", dir)
	}
	if err := os.Chmod(dir, dirMode); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := create(filepath.Join(dir, name), files[name]); err != nil {
			return fmt.Errorf("%s is incomplete: %w", dir, err)
		}
	}
	return nil
}

// create writes a new file. It syncs, since a lost key can lose a cluster's data.
func create(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		_ = os.Remove(path) // the first failure is the one to report
	}
	return err
}

// replace lets a node that reloads see the old file or the new, and no mixture.
func replace(path string, content []byte) error {
	draft := path + "." + rand.Text()
	if err := create(draft, content); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return nil
}
