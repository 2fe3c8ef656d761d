package wal

import (
	"fmt"
	"slices"
)

// maxQueuedBytes bounds the records that await a sync, give or take one.
const maxQueuedBytes = 16 << 20

// class says how a change is treated when room is short.
type class bool

const (
	// bulk waits while the queue is full, and leaves the reserve alone.
	bulk class = false
	// urgent is for small changes that a node needs to vote, and to free space.
	urgent class = true
)

// queue holds the batches that are not yet synced. The WAL's lock guards it.
type queue struct {
	batches []*batch // in order; the writer has the first
	open    *batch   // the last of them, while it still takes records
	spare   *batch   // a finished one, for its slices
	bytes   int64
	last    uint64 // the sequence of the newest batch
	synced  uint64 // the sequence of the newest synced batch
	needed  uint64 // the same, of those that have records
	bulky   bool   // the batches of the last segment to be sealed averaged over bulkyBytes
}

// supply is how those who need a segment talk to the keeper.
type supply struct {
	wanted   int64  // the size of the largest segment that is awaited
	refusals uint64 // counts the keeper's failures
	cause    error  // of the last one
}

// awaitRoom returns once the open batch can take so many bytes of records.
// It may release the lock meanwhile, so callers check their state afterwards.
func (w *WAL) awaitRoom(size int64, c class) error {
	refusals := w.supply.refusals
	for {
		switch err := w.accepting(); {
		case err != nil:
			return err
		case c == bulk && w.queue.bytes >= maxQueuedBytes:
		case w.makeRoom(size, c):
			return nil
		case c == urgent && w.starved.Load() && len(w.queue.batches) > 0:
			refusals = w.supply.refusals // what is queued may yet release a segment
		case w.supply.refusals != refusals:
			return fmt.Errorf("%w: %w", ErrNoSpace, w.supply.cause)
		default:
			w.supply.wanted = max(w.supply.wanted, segmentSizeFor(size))
			w.wakeKeeper.raise()
		}
		w.progress.Wait()
	}
}

// makeRoom opens a batch that can take so many bytes of records, in the first
// segment where they fit. It reports whether there is one.
func (w *WAL) makeRoom(size int64, c class) bool {
	s := w.current()
	start := s.end + batchHeaderSize
	if w.queue.open != nil {
		start = w.queue.open.end()
	}
	for skipped := 0; ; skipped++ {
		limit, isLast := s.limit(), skipped == len(w.ready)
		if isLast && c == bulk {
			limit -= s.reserve()
		}
		if wholeBlocks(start+size) <= limit {
			for range skipped {
				w.rollOver()
			}
			w.openBatch()
			return true
		}
		if isLast {
			return false
		}
		s, start = w.ready[skipped], blockSize+batchHeaderSize
	}
}

// rollOver seals the current segment, and takes the next into use.
func (w *WAL) rollOver() {
	w.openBatch()
	w.queue.open.flags |= flagSeal
	w.closeBatch()
	w.queue.bulky = w.current().filled > w.current().batches*bulkyBytes
	w.segments = append(w.segments, w.ready[0])
	w.ready = slices.Delete(w.ready, 0, 1)
	w.wakeKeeper.raise()
}

func (w *WAL) openBatch() {
	q := &w.queue
	if q.open != nil {
		return
	}
	if q.open, q.spare = q.spare, nil; q.open == nil {
		q.open = new(batch)
	}
	q.last++
	q.open.sequence, q.open.segment, q.open.offset = q.last, w.current(), w.current().end
	q.batches = append(q.batches, q.open)
	w.wakeWriter.raise()
}

// closeBatch ends the open batch. Memory now shows exactly what the disk will
// once that batch is synced, so this is the moment to say which segments it needs.
func (w *WAL) closeBatch() {
	b := w.queue.open
	w.queue.open = nil
	b.segment.end += b.span()
	if len(b.records) > 0 {
		b.segment.filled += b.span()
		b.segment.batches++
	}
	for _, s := range w.segments {
		if b.oldest = s.generation; s.live > 0 {
			break
		}
	}
}

// enqueue adds a record to the open batch, in room that the caller has made,
// and returns the offset of its data.
func (w *WAL) enqueue(r record) int64 {
	b := w.queue.open
	b.records = append(b.records, r)
	b.length += r.size()
	b.cancels = b.cancels || r.kind != kindEntry
	w.queue.bytes += r.size()
	return b.end() - r.storedBytes()
}

// commit waits until everything that is queued has been synced.
func (w *WAL) commit() error {
	for sequence := w.queue.last; w.queue.synced < sequence; w.progress.Wait() {
		if w.failure != nil {
			return w.failure
		}
	}
	return nil
}

// finishBatch announces that the first batch of the queue is synced.
func (w *WAL) finishBatch() {
	q := &w.queue
	b := q.batches[0]
	q.batches = slices.Delete(q.batches, 0, 1)
	q.bytes -= b.length
	q.synced = b.sequence
	if len(b.records) > 0 {
		q.needed = b.sequence
	}
	for _, m := range b.marks {
		m.log.durable = max(m.log.durable, m.index)
		m.log.progress.Broadcast()
	}
	w.cache.trim(q.synced)
	w.progress.Broadcast()
	if b.oldest > w.oldest {
		w.oldest = b.oldest
		w.wakeKeeper.raise()
	}
	if b.sealed() || b.cancels {
		w.wakeCleaner.raise()
	}
	clear(b.records)
	clear(b.marks)
	*b = batch{records: b.records[:0], marks: b.marks[:0]}
	q.spare = b
}

// lowerMarks keeps the queued batches from making a log durable beyond index,
// since the entries that they hold there have been dropped.
func (q *queue) lowerMarks(l *Log, index uint64) {
	for _, b := range q.batches {
		for i := range b.marks {
			if m := &b.marks[i]; m.log == l {
				m.index = min(m.index, index)
			}
		}
	}
}
