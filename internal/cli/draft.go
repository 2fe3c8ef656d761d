package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// draft is a file that takes its name only once it is whole and on disk.
type draft struct {
	*os.File
	path string
}

// occupied reports whether there is a file at path. It refuses what a rename would
// put an end to without being a file: a directory, a device or a link.
func occupied(path string) (bool, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s exists, and is not a regular file", path)
	}
	return true, nil
}

func newDraft(path string) (*draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".flotilla-*.partial")
	if err != nil {
		return nil, fmt.Errorf("cannot write beside %s: %w", path, errors.Unwrap(err))
	}
	return &draft{file, path}, nil
}

// publish gives the draft its name. Unless replace is set, it fails if a file
// has taken that name in the meantime.
func (d *draft) publish(replace bool) error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	// A link claims a free name atomically, but not every file system has them.
	if replace || os.Link(d.Name(), d.path) != nil {
		if taken, err := occupied(d.path); err != nil {
			return err
		} else if taken && !replace {
			return fmt.Errorf("%s appeared while the backup ran, and is left as it is", d.path)
		}
		if err := os.Rename(d.Name(), d.path); err != nil {
			return err
		}
	}
	dir, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// discard removes the temporary name, and so the file unless it was published.
func (d *draft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}
