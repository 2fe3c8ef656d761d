package api

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// spoolReserveBytes is the space that an upload leaves to the node's streams.
	spoolReserveBytes = 128 << 20
	// spoolCheckBytes is how much is written between looks at the free space.
	spoolCheckBytes = 8 << 20
)

// SetSpoolDir names the directory where an upload waits while it is checked, and
// removes whatever is in it. Call it before serving. The default is the system's
// directory for temporary files.
func (s *Service) SetSpoolDir(dir string) {
	s.spoolDir = dir
	_ = os.RemoveAll(dir) // a leftover costs only space, and newSpool reports a directory that is of no use
}

// spool is a temporary file that never fills its disk. It is encrypted with a key that
// only this process has, so it is no concern of a rotation, whenever that comes.
type spool struct {
	keys      *seal.Ring
	sealed    *seal.Writer
	file      *os.File
	dir       string
	allowance int // bytes that may be written before the next look
}

func newSpool(dir string) (*spool, error) {
	if dir == "" {
		dir = os.TempDir()
	}
	err := os.MkdirAll(dir, 0o700)
	var file *os.File
	if err == nil {
		file, err = os.CreateTemp(dir, "restore-*")
	}
	if err != nil {
		return nil, fmt.Errorf("make a file for the archive: %w", err)
	}
	s := &spool{keys: seal.NewRing([]byte(rand.Text())), file: file, dir: dir}
	if s.sealed, err = s.keys.NewWriter(file, ""); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

func (s *spool) Write(b []byte) (int, error) {
	if s.allowance -= len(b); s.allowance < 0 {
		free, err := vfs.Disk{}.FreeBytes(s.dir)
		if err != nil {
			return 0, err
		}
		if free < spoolReserveBytes {
			return 0, unavailable("this node's disk has no room to hold the archive while it is checked")
		}
		s.allowance = spoolCheckBytes
	}
	return s.sealed.Write(b)
}

// replay returns all that was written.
func (s *spool) replay() (io.Reader, error) {
	if err := s.sealed.Close(); err != nil {
		return nil, err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	r, err := seal.NewReader(bufio.NewReader(s.file))
	if err != nil {
		return nil, err
	}
	return r, r.Unlock(s.keys)
}

func (s *spool) discard() {
	// Nothing in it is needed any more, and the next start removes what is left.
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

// abandoned says why a restore should stop, or returns nil.
func abandoned(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return proto.Errorf(proto.CodeUnavailable, "the restore was given up: %v", context.Cause(ctx))
}
