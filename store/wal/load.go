package wal

import (
	"errors"
	"io/fs"

	"github.com/flotillamq/flotilla/store/vfs"
)

// load recovers the WAL, or starts a new one, and reports whether the last batch
// has records. It changes no file of a WAL that it refuses.
func (w *WAL) load(k *keeper) (unconfirmed bool, err error) {
	files, err := listFiles(w.options.FS, w.options.Dir)
	if err != nil {
		return false, err
	}
	generations := files[suffixSegment]
	if len(generations) == 0 {
		if !w.options.Create || len(files[suffixFree]) > 0 {
			return false, w.noSegments()
		}
		if err := w.start(k); err != nil {
			return false, err
		}
		generations = []uint64{1}
	}
	if err := w.openSegments(generations); err != nil {
		return false, err
	}
	if err := w.witness.open(); err != nil {
		return false, err
	}
	if unconfirmed, err = w.recover(); err != nil {
		return false, err
	}
	if err := w.witness.settle(); err != nil {
		return false, err
	}
	// The last process may have died between a rename and its sync.
	if err := k.syncDir(); err != nil {
		return false, err
	}
	return unconfirmed, k.adopt(files)
}

// listFiles returns the generations, in order, that have each suffix.
func listFiles(fsys vfs.FS, dir string) (map[string][]uint64, error) {
	names, err := fsys.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := map[string][]uint64{}
	for _, name := range names {
		if generation, suffix, ok := parseFileName(name); ok {
			files[suffix] = append(files[suffix], generation)
		}
	}
	return files, nil
}

// start makes the witness's file, and then the first segment with a batch in it.
// So a WAL that has a segment, and lacks either, can only be a damaged one.
func (w *WAL) start(k *keeper) error {
	if err := w.options.FS.MkdirAll(w.options.Dir); err != nil {
		return err
	}
	if err := w.witness.create(); err != nil {
		return err
	}
	first := &batch{batchHeader: batchHeader{sequence: 1, oldest: 1}}
	s, err := k.create(order{generation: 1, size: min(firstSegmentBytes, w.options.SegmentBytes)}, w.options.Keys.Current(), first)
	if err != nil {
		return err
	}
	return s.close()
}

func (w *WAL) openSegments(generations []uint64) error {
	for i, generation := range generations {
		if i > 0 && generation != generations[i-1]+1 {
			return w.missing(generations[i-1] + 1)
		}
		s := newSegment(w.options.Dir, generation)
		file, err := w.options.FS.Open(s.path)
		if err != nil {
			return err
		}
		s.file = file
		w.segments = append(w.segments, s)
		if err := s.readHeader(); err != nil {
			return err
		}
		if err := s.unlock(w.options.Keys, s.key); err != nil {
			return err
		}
	}
	return nil
}

func (w *WAL) noSegments() error {
	return vfs.Damaged(w.options.Dir, "it holds no segment of the write-ahead log")
}

func (w *WAL) missing(generation uint64) error {
	return vfs.Damaged(filePath(w.options.Dir, generation, suffixSegment), "it is missing")
}

// adopt takes over the free files of the last process, and removes its unfinished ones.
func (k *keeper) adopt(files map[string][]uint64) error {
	options := &k.wal.options
	for _, generation := range files[suffixNew] {
		if err := options.FS.RemoveAll(filePath(options.Dir, generation, suffixNew)); err != nil {
			return err
		}
	}
	for _, generation := range files[suffixFree] {
		f := freeFile{path: filePath(options.Dir, generation, suffixFree)}
		var err error
		if f.key, err = vfs.KeyOf(options.FS, f.path); errors.Is(err, vfs.ErrDamaged) {
			// Nothing says which key its old batches have.
			if err := options.FS.RemoveAll(f.path); err != nil {
				return err
			}
			continue
		} else if err != nil {
			return err
		}
		file, err := options.FS.Open(f.path)
		if err != nil {
			return err
		}
		f.size, err = file.Size()
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		k.free = append(k.free, f)
	}
	return nil
}
