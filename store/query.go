package store

import (
	"iter"
	"sort"

	"github.com/flotillamq/flotilla/proto/subject"
)

// A search with wildcards can be answered from the messages or from the subject
// table, and either may be a million times quicker. So they take turns, with a
// budget that starts here and grows until one of them finishes.
const (
	firstBudget  = 32
	budgetGrowth = 4
)

// Ref describes a live message.
func (s *Store) Ref(seq uint64) (Ref, bool) { return s.locate(seq).ref() }

// Next returns the first live message at or after from that passes the filter.
func (s *Store) Next(from uint64, f subject.Filter) (Ref, bool) {
	return s.next(from, selecting(f)).ref()
}

func (s *Store) next(from uint64, sel selector) place {
	switch {
	case sel.isLiteral:
		state := s.subjects.get(sel.literal)
		if state == nil || state.last < from {
			return place{}
		}
		from = state.lowerBound(from)
	case !sel.all():
		from = s.trail.lowerBound(from, sel.filter)
		for budget, known := firstBudget, false; !known; budget *= budgetGrowth {
			at, resume := s.forward(from, sel, budget)
			if resume == 0 {
				return at
			}
			from, known = s.lowerBound(resume, sel.filter, budget)
		}
	}
	at, _ := s.forward(from, sel, unlimited)
	return at
}

// lowerBound asks the subject table how far a search can jump ahead.
func (s *Store) lowerBound(from uint64, f subject.Filter, budget int) (bound uint64, known bool) {
	known = s.trail.lay(s.subjects.tree, f, from, s.totals.LastSeq+1, budget)
	return s.trail.lowerBound(from, f), known
}

// Last returns the last live message that passes the filter.
func (s *Store) Last(f subject.Filter) (Ref, bool) {
	sel, before := selecting(f), s.totals.LastSeq+1
	for budget := firstBudget; ; budget *= budgetGrowth {
		var last uint64
		if matchSubjects(s.subjects.tree, f, budget, func(_ string, state *subjectState) bool {
			last = max(last, state.last)
			return true
		}) {
			return s.Ref(last)
		}
		var at place
		if at, before = s.backward(before, sel, budget); before == 0 {
			return at.ref()
		}
	}
}

// Scan yields the live messages at or after from that pass the filter, in
// order. The loop's body may use and change the store.
func (s *Store) Scan(from uint64, f subject.Filter) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for sel, next := selecting(f), from; ; {
			ref, ok := s.next(next, sel).ref()
			if !ok || !yield(ref) {
				return
			}
			next = ref.Seq + 1
		}
	}
}

// Count returns how many live messages at or after from pass the filter. It
// reads tables only if from falls deep inside the history of a subject, and
// then those on the shorter side of it.
func (s *Store) Count(from uint64, f subject.Filter) uint64 {
	if s.err != nil || from > s.totals.LastSeq {
		return 0
	}
	n := s.count(max(from, s.totals.FirstSeq), f)
	if s.err != nil {
		return 0
	}
	return n
}

func (s *Store) count(from uint64, f subject.Filter) uint64 {
	sel, first, end := selecting(f), s.totals.FirstSeq, s.totals.LastSeq+1
	if sel.all() {
		if from == first {
			return s.totals.Messages
		}
		return s.countRange(from, end, sel)
	}
	var total, after uint64
	exact := true
	// Subjects are in memory and rows may not be, so allow several for each row.
	budget := int(min(end-from, unlimited/budgetGrowth)) * budgetGrowth
	finished := matchSubjects(s.subjects.tree, f, budget, func(_ string, state *subjectState) bool {
		n, known := state.countFrom(from)
		total, after, exact = total+state.count, after+n, exact && known
		return true
	})
	switch {
	case !finished:
		return s.countRange(from, end, sel)
	case from == first:
		return total
	case exact:
		return after
	case total == s.totals.Messages:
		return s.countRange(from, end, selector{})
	case from-first < end-from:
		return total - s.countRange(first, from, sel)
	}
	return s.countRange(from, end, sel)
}

// SeqAtTime returns the first live message stored at or after a time, or else
// LastSeq + 1.
func (s *Store) SeqAtTime(time int64) uint64 {
	seq := s.totals.LastSeq + 1
	i := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].LastTime >= time })
	if i < len(s.segments) && s.err == nil {
		if at := s.next(s.recordAtTime(s.segments[i], time), selector{}); at.found() {
			seq = at.seq()
		}
	}
	if s.err != nil {
		return 0
	}
	return seq
}

// recordAtTime returns the first record, live or dead, stored at or after a time
// that the segment reaches.
func (s *Store) recordAtTime(seg *segment, time int64) uint64 {
	o, err := s.loadOutline(seg)
	if s.fail(err); err != nil {
		return 0
	}
	i := sort.Search(len(o.pages), func(i int) bool { return o.pages[i].lastTime >= time })
	t, err := s.loadTable(seg, o, i)
	if s.fail(err); err != nil {
		return 0
	}
	return t.rows[sort.Search(len(t.rows), func(j int) bool { return t.rows[j].time >= time })].seq
}

// SubjectCount returns how many live messages have exactly this subject.
func (s *Store) SubjectCount(subject string) uint64 {
	if state := s.subjects.get(subject); state != nil && s.err == nil {
		return state.count
	}
	return 0
}

// SubjectState sums up the live messages of one subject.
type SubjectState struct {
	Subject        string
	Count, LastSeq uint64
}

// Subjects yields the subjects that pass the filter and have live messages. The
// loop's body may use and change the store.
func (s *Store) Subjects(f subject.Filter) iter.Seq[SubjectState] {
	return func(yield func(SubjectState) bool) {
		matchSubjects(s.subjects.tree.Copy(), f, unlimited, func(name string, _ *subjectState) bool {
			state := s.subjects.get(name) // the copy's may be out of date
			return s.err == nil && (state == nil || yield(SubjectState{name, state.count, state.last}))
		})
	}
}

// Deleted yields the sequences from FirstSeq to LastSeq that hold no live
// message, in order.
func (s *Store) Deleted() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for seq := max(s.totals.FirstSeq, 1); seq <= s.totals.LastSeq; {
			start, end := s.liveRun(seq)
			for ; seq < start; seq++ {
				if s.err != nil || !yield(seq) {
					return
				}
			}
			seq = end
		}
	}
}

// liveRun returns the next live sequence, or else LastSeq + 1, and one up to
// which all are live. A segment without gaps is one run, and needs no table.
func (s *Store) liveRun(from uint64) (start, end uint64) {
	if i := s.segmentFrom(from); i < len(s.segments) {
		if seg := s.segments[i]; uint64(seg.Live) == seg.LastSeq-seg.FirstSeq+1 {
			return max(from, seg.FirstSeq), seg.LastSeq + 1
		}
	}
	if at := s.next(from, selector{}); at.found() {
		return at.seq(), at.seq() + 1
	}
	return s.totals.LastSeq + 1, s.totals.LastSeq + 1
}
