package wal

import (
	"runtime"
	"slices"
	"time"
)

const (
	// confirmDelay is how long after the last batch an empty one follows it, and
	// the witness is woken.
	confirmDelay = 100 * time.Millisecond
	// witnessInterval is how often the witness is woken when batches never pause.
	witnessInterval = time.Second
	// evictBytes is the unit in which synced batches leave the page cache. The newest entries are in
	// the WAL's own, and the kernel is slower to find a fresh page than to reuse one.
	evictBytes = 1 << 20
)

// writer commits batches, one at a time. It never waits for a batch to fill:
// whatever arrives during one sync makes the next batch.
type writer struct {
	wal     *WAL
	encoder encoder
	// unconfirmed is set while the last batch on disk has records. Until another
	// follows it, damage to that batch would pass for a torn write.
	unconfirmed bool
	// witnessDue is when to wake the witness at the latest. It is zero if no records
	// have been synced since the last time.
	witnessDue time.Time
	shared     bool // the last batch had entries of several logs
}

func (wr *writer) run() {
	if err := wr.serve(); err != nil {
		wr.wal.fail(err)
	}
}

func (wr *writer) serve() error {
	quiet := time.NewTimer(confirmDelay)
	defer quiet.Stop()
	for {
		select {
		case <-wr.wal.wakeWriter:
			if err := wr.drain(); err != nil {
				return err
			}
			if wr.unconfirmed || !wr.witnessDue.IsZero() {
				quiet.Reset(confirmDelay)
			}
		case <-quiet.C:
			wr.confirm()
			wr.wakeWitness()
		case <-wr.wal.stop:
			if err := wr.drain(); err != nil {
				return err
			}
			wr.confirm()
			return wr.drain()
		}
	}
}

// confirm queues an empty batch, if one is called for and there is room.
func (wr *writer) confirm() {
	wr.wal.mu.Lock()
	defer wr.wal.mu.Unlock()
	if wr.unconfirmed {
		wr.wal.makeRoom(0, urgent)
	}
}

// drain commits batches until none is left, or the WAL has failed.
func (wr *writer) drain() error {
	w := wr.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue.batches) > 0 && w.failure == nil {
		b := w.queue.batches[0]
		if b == w.queue.open && wr.shared {
			// The first log wakes the writer ahead of the rest, who could share its sync.
			w.mu.Unlock()
			runtime.Gosched()
			w.mu.Lock()
		}
		if b == w.queue.open {
			w.closeBatch()
		}
		w.mu.Unlock()
		err := w.writing.time(func() error { return wr.commit(b) })
		w.mu.Lock()
		if err != nil {
			return err
		}
		wr.unconfirmed = len(b.records) > 0
		wr.shared = slices.ContainsFunc(b.marks, func(m mark) bool { return m.log != b.marks[0].log })
		w.finishBatch()
		if wr.unconfirmed {
			wr.paceWitness()
		}
	}
	return nil
}

// paceWitness follows each batch that has records.
func (wr *writer) paceWitness() {
	if wr.witnessDue.IsZero() {
		wr.witnessDue = time.Now().Add(witnessInterval)
	} else if time.Until(wr.witnessDue) <= 0 {
		wr.wakeWitness()
	}
}

func (wr *writer) wakeWitness() {
	wr.witnessDue = time.Time{}
	wr.wal.wakeWitness.raise()
}

func (wr *writer) commit(b *batch) error {
	if err := wr.encoder.write(b); err != nil {
		return err
	}
	began := time.Now()
	if err := b.segment.file.Sync(); err != nil {
		return err
	}
	if report := wr.wal.options.OnSync; report != nil {
		report(time.Since(began))
	}
	if from, to := b.offset&^(evictBytes-1), b.end()&^(evictBytes-1); to > from {
		b.segment.file.Evict(from, to-from)
	}
	return nil
}
