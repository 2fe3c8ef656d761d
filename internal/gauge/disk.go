package gauge

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/store/vfs"
)

// stallTicks makes five seconds, since a checkpoint's sync may have much to write.
// Counted in ticks, a freeze of the process is not held against the disk.
const stallTicks = 50

// watchedFS notes the operations under way, and any sync that fails.
type watchedFS struct {
	vfs.FS
	logger zerolog.Logger
	failed atomic.Bool

	mu      sync.Mutex
	now     uint64
	pending map[uint64]int // by the tick at which they began
}

func watch(inner vfs.FS, logger zerolog.Logger) *watchedFS {
	return &watchedFS{FS: inner, logger: logger, pending: map[uint64]int{}}
}

// tick returns the age of the oldest operation.
func (w *watchedFS) tick() (age uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.now++
	for began := range w.pending {
		age = max(age, w.now-began)
	}
	return age
}

func (w *watchedFS) begin() (began uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending[w.now]++
	return w.now
}

func (w *watchedFS) end(began uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending[began]--; w.pending[began] == 0 {
		delete(w.pending, began)
	}
}

func (w *watchedFS) noteSync(err error) error {
	if err != nil && !vfs.Exhausted(err) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrClosed) && !w.failed.Swap(true) {
		w.logger.Error().Err(err).Msg("the disk failed a sync, so this node takes no more writes; check the disk, and restart the node")
	}
	return err
}

func (w *watchedFS) file(f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return watchedFile{f, w}, nil
}

func (w *watchedFS) Create(path string) (vfs.File, error) {
	defer w.end(w.begin())
	return w.file(w.FS.Create(path))
}

func (w *watchedFS) Open(path string) (vfs.File, error) {
	defer w.end(w.begin())
	return w.file(w.FS.Open(path))
}

func (w *watchedFS) Rename(from, to string) error {
	defer w.end(w.begin())
	return w.FS.Rename(from, to)
}

func (w *watchedFS) SyncDir(dir string) error {
	defer w.end(w.begin())
	return w.noteSync(w.FS.SyncDir(dir))
}

type watchedFile struct {
	vfs.File
	disk *watchedFS
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	defer f.disk.end(f.disk.begin())
	return f.File.ReadAt(p, offset)
}

func (f watchedFile) WriteAt(p []byte, offset int64) (int, error) {
	defer f.disk.end(f.disk.begin())
	return f.File.WriteAt(p, offset)
}

func (f watchedFile) Allocate(size int64) error {
	defer f.disk.end(f.disk.begin())
	return f.File.Allocate(size)
}

func (f watchedFile) Drain(offset, length int64) error {
	defer f.disk.end(f.disk.begin())
	return f.disk.noteSync(f.File.Drain(offset, length))
}

func (f watchedFile) Truncate(size int64) error {
	defer f.disk.end(f.disk.begin())
	return f.File.Truncate(size)
}

func (f watchedFile) Sync() error {
	defer f.disk.end(f.disk.begin())
	return f.disk.noteSync(f.File.Sync())
}
