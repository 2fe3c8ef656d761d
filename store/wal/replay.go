package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// replay rebuilds the logs from their records. It starts in the middle of their
// history, and meets copies late: so a log may lack its label, or have gaps
// among its entries, until the last record has been applied.
type replay struct {
	logs   map[uint64]*replayedLog
	lastID uint64
	keys   *seal.Ring
	text   []byte // space to decrypt in
}

func newReplay(keys *seal.Ring) replay { return replay{logs: map[uint64]*replayedLog{}, keys: keys} }

type replayedLog struct {
	label             []byte
	vote              Vote
	labelPin, votePin pin
	slots             btree.Map[uint64, slot]
}

// readRecords applies those of the batch at the segment's end.
func (p *replay) readRecords(s *segment, records []byte) error {
	for offset := s.end + batchHeaderSize; len(records) > 0; {
		rec, err := parseRecord(records)
		if errors.Is(err, proto.ErrNewerFormat) {
			return fmt.Errorf("%s was %w", s.path, err)
		}
		if err != nil {
			return vfs.Damaged(s.path, "at byte %d, %v", offset, err)
		}
		if rec.kind == kindEntry {
			if err := p.openEntry(s, &rec, records[:rec.size()], offset); err != nil {
				return err
			}
		}
		offset, records = offset+rec.size(), records[rec.size():]
		p.apply(rec, s.generation, offset-rec.storedBytes())
	}
	return nil
}

// openEntry gives an encrypted entry its checksum.
func (p *replay) openEntry(s *segment, r *record, stored []byte, offset int64) (err error) {
	if s.headless {
		if err := s.unlock(p.keys, r.key); err != nil {
			return err
		}
		s.headless = false
	}
	if r.key != s.key {
		return vfs.Damaged(s.path, "the entry at byte %d is not under the segment's key", offset)
	}
	if r.key != 0 {
		p.text, r.sum, err = s.openSealed(p.text, stored, offset)
	}
	return err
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
		// Anything but a copy shows a truncation, whose own record Salvage may have lost.
		if old, ok := l.slots.Get(r.index); ok && (old.term != r.term || old.sum != r.sum) {
			l.truncate(r.index)
		}
		l.slots.Load(r.index, slot{
			term: r.term, generation: generation, offset: uint32(offset), length: uint32(len(r.data)),
			sum: r.sum, kind: r.entryKind,
		})
	case kindTruncate:
		l.truncate(r.index)
	case kindCompact:
		for i, _, ok := l.slots.Min(); ok && i < r.index; i, _, ok = l.slots.Min() {
			l.slots.PopMin()
		}
	case kindReset:
		l.slots.Clear()
	}
}

func (l *replayedLog) truncate(from uint64) {
	for i, _, ok := l.slots.Max(); ok && i >= from; i, _, ok = l.slots.Max() {
		l.slots.PopMax()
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
