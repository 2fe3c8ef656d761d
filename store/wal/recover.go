package wal

import (
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// recovery walks the chain of batches, from the oldest segment on.
type recovery struct {
	wal    *WAL
	replay replay
	buffer []byte // the segment being read
	last   batch  // the last good one, without its records
	torn   bool   // a header follows it
}

// recover replays the open segments, and moves those past the end to the ready list.
func (w *WAL) recover() (unconfirmed bool, err error) {
	r := recovery{wal: w, replay: newReplay(w.options.Keys)}
	inUse, err := r.readChain()
	if err != nil {
		return false, err
	}
	w.segments, w.ready = w.segments[:inUse], slices.Clone(w.segments[inUse:])
	if err := r.checkEnds(); err != nil {
		return false, err
	}
	if err := r.replay.install(w); err != nil {
		return false, err
	}
	for _, s := range w.segments[:r.last.oldest-w.segments[0].generation] {
		if s.live > 0 {
			return false, vfs.Damaged(s.path, "it holds live records, but the last batch has released it")
		}
	}
	w.queue.last, w.queue.synced, w.oldest = r.last.sequence, r.last.sequence, r.last.oldest
	return r.last.length > 0, r.settle()
}

// readChain follows the seals, and returns how many segments are in use.
// The buffer is left holding the last of them.
func (r *recovery) readChain() (int, error) {
	for i, s := range r.wal.segments {
		sealed, err := r.readSegment(s)
		if err != nil || !sealed {
			return i + 1, err
		}
	}
	return 0, r.wal.missing(r.wal.current().generation + 1)
}

func (r *recovery) fill(s *segment) error {
	r.buffer = slices.Grow(r.buffer[:0], int(s.size))[:s.size]
	return s.read(r.buffer, 0)
}

// readSegment replays batches up to the seal, or up to the first bad one.
func (r *recovery) readSegment(s *segment) (sealed bool, err error) {
	if err := r.fill(s); err != nil {
		return false, err
	}
	for !sealed {
		header, records, ok := parseBatch(r.buffer[s.end:], s)
		if !ok {
			r.torn = header.sequence != 0
			return false, nil
		}
		switch err := header.checkFlags(s); {
		case err != nil:
			return false, err
		case r.last.segment != nil && header.sequence != r.last.sequence+1:
			return false, vfs.Damaged(s.path, "batch %d, at byte %d, follows batch %d", header.sequence, s.end, r.last.sequence)
		case header.oldest > s.generation || !header.sealed() && s.end+header.span() > s.limit():
			return false, vfs.Damaged(s.path, "the batch at byte %d is impossible", s.end)
		}
		if err := r.replay.readRecords(s, records); err != nil {
			return false, err
		}
		r.last = batch{batchHeader: header, segment: s, offset: s.end}
		s.end += header.span()
		if len(records) > 0 {
			s.filled += header.span()
			s.batches++
			r.wal.queue.needed = header.sequence
		}
		sealed = header.sealed()
	}
	return true, nil
}

// checkEnds makes sure that the chain has lost nothing at either end. Even a
// header is proof enough of a later batch: it was written only after the sync of
// the one before.
func (r *recovery) checkEnds() error {
	w, tail := r.wal, r.wal.current()
	if r.hasBatch(tail, tail.end+blockSize) {
		return r.brokenChain()
	}
	for _, s := range w.ready {
		if err := r.fill(s); err != nil {
			return err
		}
		if r.hasBatch(s, blockSize) {
			return r.brokenChain()
		}
	}
	first := w.segments[0]
	switch {
	case r.last.segment == nil && first.generation == 1:
		return vfs.Damaged(first.path, "its first batch fails its checksum")
	case r.last.segment == nil:
		return w.missing(first.generation - 1)
	case r.last.oldest < first.generation:
		return w.missing(r.last.oldest)
	case r.last.sequence < w.witness.sequence:
		return vfs.Damaged(tail.path, "it ends with batch %d, at byte %d, but batch %d was synced",
			r.last.sequence, tail.end, w.witness.sequence)
	}
	return nil
}

func (r *recovery) hasBatch(s *segment, from int64) bool {
	for offset := from; offset < s.size; offset += blockSize {
		if _, ok := parseBatchHeader(r.buffer[offset:], s); ok {
			return true
		}
	}
	return false
}

func (r *recovery) brokenChain() error {
	tail := r.wal.current()
	return vfs.Damaged(tail.path, "the batch at byte %d fails its checksum, and is not the last", tail.end)
}

// settle makes what was recovered the truth on disk, before anything builds on it.
//
// The last good batch may be only in the page cache, and after a failed sync its
// pages pass for clean: so it is written again, not merely synced. The block after
// it is cleared, so that no mixture of old and new sectors can revive a torn batch.
func (r *recovery) settle() error {
	again := make([]byte, r.last.span())
	if err := r.last.segment.read(again, r.last.offset); err != nil {
		return err
	}
	if err := overwrite(r.last.segment.file, again, r.last.offset); err != nil {
		return err
	}
	tail := r.wal.current()
	if r.torn {
		r.wal.options.Logger.Warn().Str("file", tail.path).Int64("offset", tail.end).
			Msg("dropping a torn batch from the end of the write-ahead log")
	}
	return overwrite(tail.file, zeros[:blockSize], tail.end)
}

func overwrite(file vfs.File, b []byte, offset int64) error {
	if _, err := file.WriteAt(b, offset); err != nil {
		return err
	}
	return file.Sync()
}
