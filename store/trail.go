package store

import (
	"slices"

	"github.com/flotillamq/flotilla/proto/subject"
)

// maxTrail is how many messages one visit to the subject table finds.
const maxTrail = 1024

// A trail is what the last search with wildcards learnt from the subject table. Without
// it, a reader of sparse messages would visit all its subjects for each of them.
//
// Every live message that passes the filter, from first to before end, is in seqs. That
// cannot go stale: such messages may be removed, but new ones come after end.
type trail struct {
	filter     subject.Filter
	first, end uint64
	seqs       []uint64 // ascending

	// A trail serves many searches, so they pool their budgets for one: saved is
	// their sum, and tooLittle the most that has failed since the last trail.
	saved, tooLittle int
}

// lowerBound returns a sequence that the filter's first message at or after from cannot precede.
func (t *trail) lowerBound(from uint64, f subject.Filter) uint64 {
	if from < t.first || from >= t.end || !slices.Equal(f, t.filter) {
		return from
	}
	if i, _ := slices.BinarySearch(t.seqs, from); i < len(t.seqs) {
		return t.seqs[i]
	}
	return t.end
}

// lay replaces the trail, for as much of the range as the subjects' lists tell. It reports
// false, and leaves none, if it would have to look at more subjects than it can afford.
func (t *trail) lay(tree *subjectTree, f subject.Filter, first, end uint64, budget int) bool {
	if t.saved += budget; t.saved > 2*t.tooLittle {
		budget, t.saved = t.saved, 0
	}
	t.filter, t.first, t.end, t.seqs = append(t.filter[:0], f...), first, end, t.seqs[:0]
	whole := matchSubjects(tree, f, budget, func(_ string, state *subjectState) bool {
		if first < state.firstListed() && !state.allListed() {
			t.end = min(t.end, state.lowerBound(first))
			return true
		}
		for _, seq := range state.earlier {
			t.add(seq)
		}
		t.add(state.last)
		return true
	})
	if !whole {
		t.end, t.tooLittle = 0, max(t.tooLittle, budget)
		return false
	}
	t.tooLittle = 0
	t.trim()
	return true
}

func (t *trail) add(seq uint64) {
	if seq < t.first || seq >= t.end {
		return
	}
	if t.seqs = append(t.seqs, seq); len(t.seqs) == 2*maxTrail {
		t.trim()
	}
}

// trim sorts the trail, and ends it after maxTrail messages at the latest.
func (t *trail) trim() {
	slices.Sort(t.seqs)
	if len(t.seqs) > maxTrail {
		t.end = min(t.end, t.seqs[maxTrail])
	}
	within, _ := slices.BinarySearch(t.seqs, t.end)
	t.seqs = t.seqs[:within]
}
