package state

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/encoding/protowire"
)

// timetable gives messages a time each. It holds millions, in about 20 bytes each
// that the collector need not scan, and a checkpoint copies next to nothing.
type timetable struct {
	seqs seqSet
	size int
	// byTime also has the timers of removed messages, until they reach the front or
	// outnumber the rest. That spares an index by sequence.
	byTime *btree.BTreeG[timer]
}

type timer struct {
	at  int64
	seq uint64
}

func (a timer) before(b timer) bool { return a.at < b.at || a.at == b.at && a.seq < b.seq }

func newTimetable() *timetable {
	return &timetable{byTime: btree.NewBTreeGOptions(timer.before, btree.Options{NoLocks: true})}
}

func (t *timetable) has(seq uint64) bool { return t.size > 0 && t.seqs.Contains(seq) }

// add is for a message that was never in the table, or left it through take.
func (t *timetable) add(seq uint64, at int64) {
	t.seqs.Add(seq)
	t.size++
	t.byTime.Load(timer{at, seq})
}

// take removes a timer, and reports whether it was there.
func (t *timetable) take(due timer) bool {
	_, found := t.byTime.Delete(due)
	return found && t.remove(due.seq)
}

func (t *timetable) remove(seq uint64) bool {
	if t.size == 0 || !t.seqs.CheckedRemove(seq) {
		return false
	}
	const slack = 1024
	if t.size--; t.byTime.Len() > 2*t.size+slack {
		live := newTimetable().byTime
		for due := range t.all() {
			live.Load(due)
		}
		t.byTime = live
	}
	return true
}

// first returns the earliest timer, or one that is never due.
func (t *timetable) first() timer {
	for due, ok := t.byTime.Min(); ok; due, ok = t.byTime.Min() {
		if t.has(due.seq) {
			return due
		}
		t.byTime.PopMin()
	}
	return timer{at: never}
}

// all yields the timers, earliest first.
func (t *timetable) all() iter.Seq[timer] {
	return func(yield func(timer) bool) {
		t.byTime.Scan(func(due timer) bool { return !t.has(due.seq) || yield(due) })
	}
}

// snapshot returns a copy, which is nil for an empty table so that it is not saved.
func (t *timetable) snapshot() *timetable {
	if t.size == 0 {
		return nil
	}
	return &timetable{seqs: *t.seqs.snapshot(), size: t.size, byTime: t.byTime.Copy()}
}

// value undoes snapshot.
func (t *timetable) value() *timetable {
	if t == nil {
		return newTimetable()
	}
	return t
}

// MarshalBinary writes each timer, earliest first, as its distance from the one
// before: a uvarint for the time, and a zigzag one for the sequence.
func (t *timetable) MarshalBinary() (b []byte, _ error) {
	var last timer
	for due := range t.all() {
		b = binary.AppendVarint(binary.AppendUvarint(b, uint64(due.at-last.at)), int64(due.seq-last.seq))
		last = due
	}
	return b, nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (t *timetable) UnmarshalBinary(b []byte) error {
	*t = *newTimetable()
	for last := (timer{}); len(b) > 0; {
		wait, step, rest, ok := twoUvarints(b)
		last = timer{last.at + int64(wait), last.seq + uint64(protowire.DecodeZigZag(step))}
		if !ok || t.has(last.seq) {
			return errors.New("a timetable is malformed")
		}
		t.add(last.seq, last.at)
		b = rest
	}
	return nil
}
