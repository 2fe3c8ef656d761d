package wal

// This file queues the records that stay live, which are labels, votes and
// entries, and keeps each segment's count of them. Callers hold the lock, and
// have made room.

// pin is a label's or a vote's claim on a segment. The zero pin claims none.
type pin struct {
	generation uint64
	bytes      int64
}

func (w *WAL) movePin(p *pin, to pin) {
	if p.generation != 0 {
		w.segment(p.generation).live -= p.bytes
	}
	if *p = to; to.generation != 0 {
		w.segment(to.generation).live += to.bytes
	}
}

func (w *WAL) enqueuePinned(p *pin, r record) {
	w.enqueue(r)
	w.movePin(p, pin{w.current().generation, r.size()})
}

func (l *Log) writeLabel() {
	l.wal.enqueuePinned(&l.labelPin, record{kind: kindCreate, log: l.id, data: l.label})
}

func (l *Log) writeVote() { l.wal.enqueuePinned(&l.votePin, voteRecord(l.id, l.vote)) }

func voteRecord(log uint64, v Vote) record {
	return record{kind: kindVote, log: log, term: v.Term, voteTerm: v.VoteTerm, data: []byte(v.Candidate)}
}

// writeEntry queues a new last entry.
func (l *Log) writeEntry(entry Entry, sum uint32) {
	s := slot{term: entry.Term, length: uint32(len(entry.Data)), sum: sum, kind: entry.Kind}
	l.place(&s, entry.Index, entry.Data)
	l.index.push(entry.Index, s)
	b := l.wal.queue.open
	b.marks = append(b.marks, mark{l, entry.Index})
}

// place queues an entry's record, and points its slot at it.
func (l *Log) place(s *slot, index uint64, data []byte) {
	w := l.wal
	offset := w.enqueue(record{
		kind: kindEntry, log: l.id, index: index, term: s.term, sum: s.sum, entryKind: s.kind, data: data,
		key: w.current().key,
	})
	s.generation, s.offset = w.current().generation, uint32(offset)
	s.ticket = w.cache.add(data, w.queue.open.sequence)
	w.current().live += s.cost()
}

func (w *WAL) releaseSlots(slots []slot) {
	for _, s := range slots {
		w.releaseSlot(s)
	}
}

func (w *WAL) releaseSlot(s slot) {
	w.segment(s.generation).live -= s.cost()
	w.cache.forget(s.ticket)
}
