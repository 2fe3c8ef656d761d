package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/flotillamq/flotilla/store/vfs"
)

// holderFormat is that of the file that names the process with the lock. It only
// improves an error message, so nothing depends on writing or reading it.
var holderFormat = vfs.Format{Magic: "FLOTHOLD", Version: 1}

// Lock keeps other processes out of a directory until the result is closed.
//
// It locks the directory itself. A lock file could not be made on a full disk,
// and deleting one that looks stale would let a second process in.
func Lock(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	holderPath := filepath.Join(dir, "holder")
	switch err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case err == nil:
		_ = os.WriteFile(holderPath, holderFormat.Seal([]byte(strconv.Itoa(os.Getpid()))), 0o600)
		return file, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		err = fmt.Errorf("data directory %s is in use by %s; stop it, or choose another with --data-dir", dir, holder(holderPath))
	default:
		err = fmt.Errorf("lock data directory %s: %w", dir, err)
	}
	return nil, errors.Join(err, file.Close())
}

func holder(path string) string {
	pid, err := holderFormat.Read(vfs.Disk{}, path)
	if err != nil {
		return "another process"
	}
	return fmt.Sprintf("another process (pid %s)", pid)
}
