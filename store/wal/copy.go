package wal

import (
	"errors"

	"github.com/flotillamq/flotilla/store/vfs"
)

// copyChunkBytes is how much is copied for each sync, and so the most that
// copying adds to a batch that others wait for.
const copyChunkBytes = 1 << 20

// copier moves the live records of one segment to the end of the WAL. A record
// is queued only if it is live at that moment, so it can undo no later change.
type copier struct {
	wal    *WAL
	victim uint64
	class  class
	moves  []move
	bytes  int64
}

// move is an entry that has been read from the victim.
type move struct {
	log   *Log
	index uint64
	data  []byte
}

func (w *WAL) copyForward(victim uint64, c class) error {
	cp := copier{wal: w, victim: victim, class: c}
	logs := w.Logs()
	for _, l := range logs {
		for _, index := range l.entriesIn(victim) {
			if err := cp.read(l, index); err != nil {
				return err
			}
			if cp.bytes < copyChunkBytes {
				continue
			}
			if err := cp.flush(nil); err != nil {
				return err
			}
		}
	}
	return cp.flush(logs)
}

// entriesIn returns the log's entries that lie in a segment.
func (l *Log) entriesIn(generation uint64) (indexes []uint64) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	for i := range l.index.slots {
		if l.index.slots[i].generation == generation {
			indexes = append(indexes, l.index.first+uint64(i))
		}
	}
	return indexes
}

func (cp *copier) read(l *Log, index uint64) error {
	s, data, source, err := l.locate(index)
	if errors.Is(err, ErrNoEntry) || errors.Is(err, ErrRemoved) {
		return nil
	}
	if err == nil {
		data, err = l.load(index, s, data, source)
	}
	if err != nil && !errors.Is(err, vfs.ErrDamaged) {
		return err
	}
	cp.moves, cp.bytes = append(cp.moves, move{l, index, data}), cp.bytes+s.cost()
	return nil
}

// flush commits the entries that have been read, and the labels and votes of logs.
func (cp *copier) flush(logs []*Log) error {
	w := cp.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range cp.moves {
		if err := cp.moveEntry(m); err != nil {
			return err
		}
	}
	cp.moves, cp.bytes = nil, 0
	for _, l := range logs {
		if err := cp.movePinned(&l.labelPin, l.writeLabel); err != nil {
			return err
		}
		if err := cp.movePinned(&l.votePin, l.writeVote); err != nil {
			return err
		}
	}
	return w.commit()
}

// moveEntry keeps the entry's first checksum. A damaged entry thus stays damaged,
// whatever could be read of it, and harms only its own log.
func (cp *copier) moveEntry(m move) error {
	live := func() bool {
		s := m.log.index.at(m.index)
		return s != nil && s.generation == cp.victim
	}
	if !live() {
		return nil
	}
	if err := cp.wal.awaitRoom(entryRoom(m.data), cp.class); err != nil || !live() {
		return err
	}
	s := m.log.index.at(m.index)
	cp.wal.releaseSlot(*s)
	m.log.place(s, m.index, m.data)
	return nil
}

func (cp *copier) movePinned(p *pin, write func()) error {
	if p.generation != cp.victim {
		return nil
	}
	if err := cp.wal.awaitRoom(p.bytes, cp.class); err != nil || p.generation != cp.victim {
		return err
	}
	write()
	return nil
}
