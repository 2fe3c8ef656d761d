package wal

import (
	"fmt"
	"sync"
)

// Entry is one entry of a log. Indexes start at 1. Data, of up to 64 MiB, is
// shared and not copied: neither the caller nor the WAL ever modifies it.
type Entry struct {
	Index, Term uint64
	Kind        uint8
	Data        []byte
}

// Vote is a Raft member's current term, and the last vote that it cast.
type Vote struct {
	Term, VoteTerm uint64
	Candidate      string
}

// Log is one Raft member's entries and vote. It is safe for concurrent use.
// A change can be read as soon as it is queued, before it is durable.
type Log struct {
	wal   *WAL
	id    uint64
	label []byte

	// The WAL's lock guards the rest.
	vote              Vote
	labelPin, votePin pin
	index             index
	durable           uint64
	lastPinned        uint64 // no later entry was in an old segment when the cleaner last looked
	removed           bool
	progress          sync.Cond // durable rose, entries were dropped, or the WAL stopped
}

func (w *WAL) newLog(id uint64) *Log {
	l := &Log{wal: w, id: id}
	l.progress.L = &w.mu
	w.logs[id] = l
	return l
}

// Label returns what the log was created with. The caller must not modify it.
func (l *Log) Label() []byte { return l.label }

// Vote returns the last vote that was set.
func (l *Log) Vote() Vote {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.vote
}

// Bounds returns the indexes of the first and last entries, or zeros if there are none.
func (l *Log) Bounds() (first, last uint64) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.index.first, l.index.last()
}

// Durable returns the index up to which entries are synced. It is never beyond
// the last entry, so it falls when the log is truncated.
func (l *Log) Durable() uint64 {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.durable
}

// WaitDurable returns once the entry is synced. It returns early, and without
// an error, if the entry is truncated or was never appended.
func (l *Log) WaitDurable(index uint64) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	for ; !l.removed; l.progress.Wait() {
		if index <= l.durable || index > l.index.last() {
			return nil
		}
		if l.wal.failure != nil {
			return l.wal.failure
		}
	}
	return ErrRemoved
}

// Term returns an entry's term, from memory, and whether the log has the entry.
func (l *Log) Term(index uint64) (uint64, bool) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if s := l.index.at(index); s != nil {
		return s.term, true
	}
	return 0, false
}

// BytesAfter returns the size of the entries after index, with a fixed overhead for each.
func (l *Log) BytesAfter(index uint64) int64 {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.index.bytesAfter(index)
}

// IndexKeeping returns the first index of the longest tail that is no larger
// than bytes, as BytesAfter counts them. That is one past the last entry if even
// that entry is larger, and zero if the log is empty.
func (l *Log) IndexKeeping(bytes int64) uint64 {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.index.keeping(bytes)
}

// FirstUnpinned returns the lowest index to compact to that releases all of the
// log's entries in the segments that OnPinned has asked for. That is the first
// index if there are none, and one past the last if even the last entry is there.
func (l *Log) FirstUnpinned() uint64 {
	w := l.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.horizon > w.oldest {
		if pinned := l.index.lastOlder(w.horizon, l.lastPinned); pinned != 0 {
			return pinned + 1
		}
	}
	return l.index.first
}

// Entry returns ErrNoEntry for an index that is out of bounds, and
// vfs.ErrDamaged if the entry cannot be read back.
func (l *Log) Entry(index uint64) (Entry, error) {
	s, data, source, err := l.locate(index)
	if err != nil {
		return Entry{}, err
	}
	if data, err = l.load(index, s, data, source); err != nil {
		return Entry{}, fmt.Errorf("read entry %d: %w", index, err)
	}
	return Entry{Index: index, Term: s.term, Kind: s.kind, Data: data}, nil
}

// locate returns an entry's slot, with either its data or a segment to pass to load.
func (l *Log) locate(index uint64) (slot, []byte, *segment, error) {
	w := l.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	s := l.index.at(index)
	switch {
	case l.removed:
		return slot{}, nil, nil, ErrRemoved
	case w.closed:
		return slot{}, nil, nil, ErrClosed
	case s == nil:
		return slot{}, nil, nil, ErrNoEntry
	}
	if data, ok := w.cache.get(s.ticket); ok {
		return *s, data, nil, nil
	}
	source := w.segment(s.generation)
	source.readers.Add(1)
	return *s, nil, source, nil
}

// readData reads an entry's data unchecked, and leaves the segment's readers.
func readData(source *segment, s slot) ([]byte, error) {
	defer source.readers.Done()
	if s.length == 0 {
		return nil, nil
	}
	return source.readEntry(s)
}
