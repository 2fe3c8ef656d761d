package wal

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// scrubBytes is the most that a scrub reads between two calls of its pace.
const scrubBytes = 256 << 10

// Scrub checks the segments as Open would. It calls pace before each piece, holding
// no lock, and stops with its error. It goes on past damage, and returns the first
// as vfs.ErrDamaged. The WAL then rids itself of that segment, and only a log that
// has lost an entry is harmed: Options.OnDamaged is told of it.
func (w *WAL) Scrub(pace func(bytes int) error) error {
	w.mu.Lock()
	segments := slices.Concat(w.segments, w.ready)
	w.mu.Unlock()
	var damage error
	for _, s := range segments {
		end, err := w.syncedEnd(s)
		if err == nil {
			err = w.scrubSegment(s, end, pace)
		}
		if errors.Is(err, vfs.ErrDamaged) {
			if w.condemnIfNeeded(s) {
				damage = cmp.Or(damage, err)
				w.checkEntriesIn(s.generation)
			}
		} else if err != nil {
			return errors.Join(err, damage)
		}
	}
	return damage
}

// syncedEnd returns the offset before which a segment's bytes will not change.
func (w *WAL) syncedEnd(s *segment) (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.queue.batches, func(b *batch) bool { return b.segment == s }); i >= 0 {
		return w.queue.batches[i].offset, w.accepting()
	}
	return s.end, w.accepting()
}

// condemnIfNeeded reports false for a segment that was released while it was read,
// whose file may be gone or recycled.
func (w *WAL) condemnIfNeeded(s *segment) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.generation < w.oldest {
		return false
	}
	w.condemn(s.generation)
	return true
}

// checkEntriesIn finds the entries that a damaged segment has lost.
func (w *WAL) checkEntriesIn(generation uint64) {
	for _, l := range w.Logs() {
		for _, index := range l.entriesIn(generation) {
			_, _ = l.Entry(index) // it reports damage, and the cleaner will meet any other failure
		}
	}
}

// scrubSegment opens the file anew, so that it misses one that was deleted, and
// does not keep the keeper waiting.
func (w *WAL) scrubSegment(s *segment, end int64, pace func(int) error) (err error) {
	onDisk := newSegment(w.options.Dir, s.generation)
	if onDisk.file, err = w.options.FS.Open(s.path); errors.Is(err, fs.ErrNotExist) {
		return w.missing(s.generation)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, onDisk.close()) }()
	if err := pace(segmentHeaderSize); err != nil {
		return err
	}
	if err := onDisk.readHeader(); err != nil {
		return err
	}
	in := bufio.NewReaderSize(io.NewSectionReader(pacedSegment{onDisk, pace}, blockSize, end-blockSize), scrubBytes)
	for offset := int64(blockSize); offset < end; {
		span, err := scrubBatch(in, onDisk, offset, end)
		if err != nil {
			return err
		}
		offset += span
	}
	return nil
}

// scrubBatch checks the next batch, a block at a time, and returns its span.
func scrubBatch(in io.Reader, s *segment, offset, end int64) (int64, error) {
	var block [blockSize]byte
	if _, err := io.ReadFull(in, block[:]); err != nil {
		return 0, err
	}
	header, ok := parseBatchHeader(block[:], s)
	if !ok || header.span() > end-offset {
		return 0, vfs.Damaged(s.path, "the header of the batch at byte %d fails its checksum", offset)
	}
	records := block[batchHeaderSize:min(blockSize, batchHeaderSize+header.length)]
	sum := vfs.Checksum(s.seed, records)
	for left := header.length - int64(len(records)); left > 0; left -= blockSize {
		if _, err := io.ReadFull(in, block[:]); err != nil {
			return 0, err
		}
		sum = vfs.Checksum(sum, block[:min(blockSize, left)])
	}
	if sum != header.sum {
		return 0, vfs.Damaged(s.path, "the batch at byte %d fails its checksum", offset)
	}
	return header.span(), nil
}

type pacedSegment struct {
	segment *segment
	pace    func(bytes int) error
}

func (p pacedSegment) ReadAt(b []byte, offset int64) (int, error) {
	if err := p.pace(len(b)); err != nil {
		return 0, err
	}
	if err := p.segment.read(b, offset); err != nil {
		return 0, err
	}
	return len(b), nil
}
