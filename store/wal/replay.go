package wal

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/store/vfs"
)

// replay rebuilds the logs from their records. It starts in the middle of their
// history, and meets copies late: so a log may lack its label, or have gaps
// among its entries, until the last record has been applied.
type replay struct {
	logs   map[uint64]*replayedLog
	lastID uint64
}

type replayedLog struct {
	label             []byte
	vote              Vote
	labelPin, votePin pin
	slots             btree.Map[uint64, slot]
}

// apply takes a record whose data is at offset in the segment of that generation.
func (p *replay) apply(r record, generation uint64, offset int64) {
	p.lastID = max(p.lastID, r.log)
	l := p.logs[r.log]
	if l == nil {
		l = new(replayedLog)
		p.logs[r.log] = l
	}
	switch r.kind {
	case kindCreate:
		l.label, l.labelPin = slices.Clone(r.data), pin{generation, r.size()}
	case kindRemove:
		delete(p.logs, r.log)
	case kindVote:
		l.vote, l.votePin = Vote{r.term, r.voteTerm, string(r.data)}, pin{generation, r.size()}
	case kindEntry:
		l.slots.Load(r.index, slot{
			term: r.term, generation: generation, offset: uint32(offset), length: uint32(len(r.data)),
			sum: r.sum, kind: r.entryKind,
		})
	case kindTruncate:
		for i, _, ok := l.slots.Max(); ok && i >= r.index; i, _, ok = l.slots.Max() {
			l.slots.PopMax()
		}
	case kindCompact:
		for i, _, ok := l.slots.Min(); ok && i < r.index; i, _, ok = l.slots.Min() {
			l.slots.PopMin()
		}
	case kindReset:
		l.slots.Clear()
	}
}

// install gives the WAL its logs.
func (p *replay) install(w *WAL) error {
	w.lastID = p.lastID
	for id, replayed := range p.logs {
		if replayed.labelPin == (pin{}) {
			return vfs.Damaged(w.options.Dir, "log %d has records, but none that creates it", id)
		}
		l := w.newLog(id)
		l.label, l.vote = replayed.label, replayed.vote
		w.movePin(&l.labelPin, replayed.labelPin)
		w.movePin(&l.votePin, replayed.votePin)
		l.index.slots = make([]slot, 0, replayed.slots.Len())
		for i, s := range replayed.slots.Scan {
			if !l.index.accepts(i) {
				return vfs.Damaged(w.options.Dir, "log %d lacks the entries between %d and %d", id, l.index.last(), i)
			}
			l.index.push(i, s)
			w.segment(s.generation).live += s.cost()
		}
		l.durable = l.index.last()
	}
	return nil
}
