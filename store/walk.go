package store

import (
	"iter"
	"math"

	"github.com/flotillamq/flotilla/proto/subject"
)

// unlimited is a budget that never runs out.
const unlimited = math.MaxInt

// A place is a live record's row. The zero place is none.
type place struct {
	segment *segment
	table   *table
	row     int
}

func (p place) found() bool { return p.table != nil }

func (p place) seq() uint64 { return p.table.rows[p.row].seq }

func (p place) ref() (Ref, bool) {
	if !p.found() {
		return Ref{}, false
	}
	return p.table.ref(p.row), true
}

// A selector picks messages by subject. The zero selector picks them all.
type selector struct {
	filter    subject.Filter
	literal   string
	isLiteral bool
}

func literally(name string) selector { return selector{literal: name, isLiteral: true} }

func selecting(f subject.Filter) selector {
	if len(f) != 1 {
		return selector{filter: f}
	}
	if f[0] == ">" {
		return selector{}
	}
	if _, literal := literalPrefix(f[0]); literal {
		return literally(f[0])
	}
	return selector{filter: f}
}

func (sel *selector) all() bool { return !sel.isLiteral && len(sel.filter) == 0 }

// verdicts remember what a filter made of a table's subjects.
type verdicts [pageRows]uint8

const (
	undecided = iota
	passed
	refused
)

// picks reports whether a row is live and selected.
func (sel *selector) picks(t *table, r *row, memo *verdicts) bool {
	switch {
	case r.dead:
		return false
	case sel.isLiteral:
		return t.subjects[r.subject] == sel.literal
	case len(sel.filter) == 0:
		return true
	}
	if memo[r.subject] == undecided {
		memo[r.subject] = refused
		if sel.filter.Match(t.subjects[r.subject]) {
			memo[r.subject] = passed
		}
	}
	return memo[r.subject] == passed
}

// locate finds a live message, and stops the store if it cannot tell.
func (s *Store) locate(seq uint64) place {
	at, err := s.tryLocate(seq)
	if err != nil {
		s.fail(err)
	}
	return at
}

func (s *Store) tryLocate(seq uint64) (place, error) {
	if s.err != nil || seq < s.totals.FirstSeq {
		return place{}, s.err
	}
	i := s.segmentFrom(seq)
	if i == len(s.segments) || seq < s.segments[i].FirstSeq {
		return place{}, nil
	}
	t, err := s.tableAt(s.segments[i], seq)
	if err != nil {
		return place{}, err
	}
	if j := t.search(seq); t.rows[j].seq == seq && !t.rows[j].dead {
		return place{s.segments[i], t, j}, nil
	}
	return place{}, nil
}

// tablesFrom yields the tables that reach from, in order, with their segments.
// The loop's body must not change the store.
func (s *Store) tablesFrom(from uint64) iter.Seq2[*segment, *table] {
	return func(yield func(*segment, *table) bool) {
		for next := from; s.err == nil; {
			i := s.segmentFrom(next)
			if i == len(s.segments) {
				return
			}
			t := s.table(s.segments[i], next)
			if t == nil || !yield(s.segments[i], t) {
				return
			}
			next = t.bounds().lastSeq + 1
		}
	}
}

// forward finds the first selected message at or after from. If it looks at
// budget rows in vain, it returns the sequence to resume from, and otherwise 0.
func (s *Store) forward(from uint64, sel selector, budget int) (at place, resume uint64) {
	from = max(from, s.totals.FirstSeq)
	for seg, t := range s.tablesFrom(from) {
		var memo verdicts
		for j := t.search(from); j < len(t.rows); j++ {
			if sel.picks(t, &t.rows[j], &memo) {
				return place{seg, t, j}, 0
			}
			if budget--; budget == 0 {
				return place{}, t.rows[j].seq + 1
			}
		}
	}
	return place{}, 0
}

// backward is like forward, but finds the last selected message before a
// sequence.
func (s *Store) backward(before uint64, sel selector, budget int) (at place, resume uint64) {
	for i := min(s.segmentFrom(before), len(s.segments)-1); i >= 0 && s.err == nil; i-- {
		seg := s.segments[i]
		o, err := s.loadOutline(seg)
		if s.fail(err); err != nil {
			break
		}
		for p := o.search(before); p >= 0 && o.pages[p].lastSeq >= s.totals.FirstSeq; p-- {
			t, err := s.loadTable(seg, o, p)
			if s.fail(err); err != nil {
				break
			}
			var memo verdicts
			for j := t.search(before) - 1; j >= 0; j-- {
				if sel.picks(t, &t.rows[j], &memo) {
					return place{seg, t, j}, 0
				}
				if budget--; budget == 0 {
					return place{}, t.rows[j].seq
				}
			}
		}
	}
	return place{}, 0
}

// countRange counts the selected messages from one sequence up to another.
func (s *Store) countRange(from, before uint64, sel selector) (n uint64) {
	for _, seg := range s.segments[s.segmentFrom(from):] {
		if seg.FirstSeq >= before {
			break
		}
		if sel.all() && from <= seg.FirstSeq && seg.LastSeq < before {
			n += uint64(seg.Live)
			continue
		}
		for next := from; next < before && next <= seg.LastSeq; {
			t := s.table(seg, next)
			if t == nil {
				return 0
			}
			var memo verdicts
			for j, end := t.search(from), t.search(before); j < end; j++ {
				if sel.picks(t, &t.rows[j], &memo) {
					n++
				}
			}
			next = t.bounds().lastSeq + 1
		}
	}
	return n
}
