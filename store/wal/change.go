package wal

import (
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/store/vfs"
)

// maxCandidateBytes keeps a vote within one block of the reserve.
const maxCandidateBytes = 1024

// Append adds entries after the last one, or at any index if the log is empty.
// It returns before they are synced, but blocks while too much awaits a sync.
// After ErrNoSpace, the log has none of them.
func (l *Log) Append(entries ...Entry) error {
	if err := checkEntries(entries); err != nil {
		return err
	}
	var scratch [64]uint32
	sums := appendChecksums(scratch[:0], entries)

	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if len(entries) == 0 {
		return l.accepting()
	}
	for i, entry := range entries {
		err := l.awaitRoom(entryRoom(entry.Data), bulk)
		if i > 0 && errors.Is(err, ErrNoSpace) {
			return l.takeBack(entries[0].Index, err)
		}
		if err != nil {
			return err
		}
		if !l.index.accepts(entry.Index) {
			return fmt.Errorf("entry %d does not follow the log's last, %d", entry.Index, l.index.last())
		}
		l.writeEntry(entry, sums[i])
	}
	return nil
}

// takeBack drops the part of an Append that fitted. Entries are placed one by
// one because together they may be larger than any segment.
func (l *Log) takeBack(from uint64, refusal error) error {
	if err := l.truncate(from); err != nil {
		// This must not pass for ErrNoSpace, which promises that nothing changed.
		return fmt.Errorf("only some of the entries from %d were appended: %s", from, err.Error())
	}
	return refusal
}

// TruncateFrom drops the entry at index and all after it, durably.
func (l *Log) TruncateFrom(index uint64) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.truncate(index)
}

func (l *Log) truncate(index uint64) error {
	r := record{kind: kindTruncate, log: l.id, index: index}
	if err := l.awaitRoom(r.size(), urgent); err != nil {
		return err
	}
	l.wal.enqueue(r)
	l.dropFrom(index)
	return l.wal.commit()
}

// Reset replaces all entries with base, durably and atomically.
func (l *Log) Reset(base Entry) error {
	if err := checkEntries([]Entry{base}); err != nil {
		return err
	}
	sum := vfs.Checksum(0, base.Data)
	r := record{kind: kindReset, log: l.id}
	size, c := r.size()+entryRoom(base.Data), bulk
	if size <= blockSize {
		c = urgent
	}

	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if err := l.awaitRoom(size, c); err != nil {
		return err
	}
	l.wal.enqueue(r)
	l.dropFrom(0)
	l.writeEntry(base, sum)
	return l.wal.commit()
}

// Compact drops the entries before first, but never the last entry. It does not
// wait for a sync, so a crash soon after may bring them back.
func (l *Log) Compact(first uint64) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	nothingToDrop := func() bool { return min(first, l.index.last()) <= l.index.first }
	if err := l.accepting(); err != nil || nothingToDrop() {
		return err
	}
	r := record{kind: kindCompact, log: l.id}
	if err := l.awaitRoom(r.size(), urgent); err != nil || nothingToDrop() {
		return err
	}
	r.index = min(first, l.index.last())
	l.wal.enqueue(r)
	l.wal.releaseSlots(l.index.dropBefore(r.index))
	return nil
}

// SetVote replaces the vote, durably and atomically.
func (l *Log) SetVote(vote Vote) error {
	if len(vote.Candidate) > maxCandidateBytes {
		return fmt.Errorf("a candidate's name of %d bytes is over the limit of %d", len(vote.Candidate), maxCandidateBytes)
	}
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if err := l.awaitRoom(voteRecord(l.id, vote).size(), urgent); err != nil {
		return err
	}
	l.vote = vote
	l.writeVote()
	return l.wal.commit()
}

// Remove deletes the log, durably. Later calls fail with ErrRemoved.
func (l *Log) Remove() error {
	w := l.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	r := record{kind: kindRemove, log: l.id}
	if err := l.awaitRoom(r.size(), urgent); err != nil {
		return err
	}
	w.enqueue(r)
	l.removed = true
	l.dropFrom(0)
	w.movePin(&l.labelPin, pin{})
	w.movePin(&l.votePin, pin{})
	delete(w.logs, l.id)
	return w.commit()
}

func (l *Log) accepting() error {
	if l.removed {
		return ErrRemoved
	}
	return l.wal.accepting()
}

func (l *Log) awaitRoom(size int64, c class) error {
	if err := l.accepting(); err != nil {
		return err
	}
	if err := l.wal.awaitRoom(size, c); err != nil {
		return err
	}
	return l.accepting() // the log may have been removed during the wait
}

func (l *Log) dropFrom(index uint64) {
	l.wal.releaseSlots(l.index.dropFrom(index))
	l.durable = min(l.durable, l.index.last())
	l.wal.queue.lowerMarks(l, l.index.last())
	l.progress.Broadcast()
}

func checkEntries(entries []Entry) error {
	for i, entry := range entries {
		switch {
		case entry.Index == 0:
			return errors.New("an entry has index 0, but indexes start at 1")
		case i > 0 && entry.Index != entries[i-1].Index+1:
			return fmt.Errorf("entry %d does not follow entry %d", entry.Index, entries[i-1].Index)
		case len(entry.Data) > maxDataBytes:
			return fmt.Errorf("entry %d has %d bytes, over the limit of %d", entry.Index, len(entry.Data), maxDataBytes)
		}
	}
	return nil
}

func appendChecksums(sums []uint32, entries []Entry) []uint32 {
	for _, entry := range entries {
		sums = append(sums, vfs.Checksum(0, entry.Data))
	}
	return sums
}
