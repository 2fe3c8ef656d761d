package store

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto/subject"
)

// maxListed is how many of a subject's newest sequences are kept in memory.
const maxListed = 64

// subjectState sums up the live messages of one subject. It lists the newest
// ones, with none missing between them: a subject with a short history needs no
// search at all, and a long one needs none near its end.
type subjectState struct {
	count   uint64
	floor   uint64   // no live message is older; a hint of the first
	earlier []uint64 // the listed sequences before last, ascending
	last    uint64

	oldest     *oldestNotes // may be nil; no checkpoint reads it, so changing it needs no edit
	generation uint64       // the table's, when this was made
}

func (st *subjectState) allListed() bool { return st.count == uint64(len(st.earlier))+1 }

func (st *subjectState) firstListed() uint64 {
	if len(st.earlier) > 0 {
		return st.earlier[0]
	}
	return st.last
}

func (st *subjectState) add(seq uint64) {
	if len(st.earlier) == maxListed-1 {
		st.earlier = st.earlier[:copy(st.earlier, st.earlier[1:])]
	}
	st.earlier = append(st.earlier, st.last)
	st.last = seq
	st.count++
}

// remove takes out one of several messages. It reports false if that was the
// only one listed, in which case the caller must find and set last.
func (st *subjectState) remove(seq uint64) bool {
	st.count--
	switch n := len(st.earlier); {
	case seq == st.last && n == 0:
		return false
	case seq == st.last:
		st.last, st.earlier = st.earlier[n-1], st.earlier[:n-1]
	case seq >= st.firstListed():
		i, _ := slices.BinarySearch(st.earlier, seq)
		st.earlier = slices.Delete(st.earlier, i, i+1)
	}
	if st.allListed() {
		st.floor = st.firstListed()
	} else if seq == st.floor {
		st.floor++
	}
	return true
}

// lowerBound returns a sequence that the subject's first message at or after
// from cannot precede. There must be such a message.
func (st *subjectState) lowerBound(from uint64) uint64 {
	if from < st.firstListed() && !st.allListed() {
		return max(from, st.floor)
	}
	if i, _ := slices.BinarySearch(st.earlier, from); i < len(st.earlier) {
		return st.earlier[i]
	}
	return st.last
}

// countFrom counts the messages at or after from, if the state can tell.
func (st *subjectState) countFrom(from uint64) (n uint64, known bool) {
	switch {
	case from > st.last:
		return 0, true
	case from <= st.floor:
		return st.count, true
	case from < st.firstListed() && !st.allListed():
		return 0, false
	}
	i, _ := slices.BinarySearch(st.earlier, from)
	return uint64(len(st.earlier)-i) + 1, true
}

type subjectTree = btree.Map[string, *subjectState]

// subjectTable holds the subjects that have live messages. They are in order,
// so a pattern visits only those that share its leading tokens, and are copied
// on write, so a checkpoint takes its view of a million in constant time.
type subjectTable struct {
	tree       *subjectTree
	generation uint64
	frozen     bool // a checkpoint is reading the states of older generations
}

func (t *subjectTable) len() int { return t.tree.Len() }

func (t *subjectTable) clear() { t.tree = new(subjectTree) }

func (t *subjectTable) delete(name string) { t.tree.Delete(name) }

// get returns a state to read, or nil.
func (t *subjectTable) get(name string) *subjectState {
	state, _ := t.tree.Get(name)
	return state
}

// edit returns a state to change, or nil.
func (t *subjectTable) edit(name string) *subjectState {
	state := t.get(name)
	if state == nil || !t.frozen || state.generation == t.generation {
		return state
	}
	clone := *state
	clone.earlier, clone.generation = slices.Clone(state.earlier), t.generation
	t.tree.Set(strings.Clone(name), &clone)
	return &clone
}

func (t *subjectTable) add(name string, seq uint64) {
	if state := t.edit(name); state != nil {
		state.add(seq)
		return
	}
	t.tree.Set(strings.Clone(name), &subjectState{count: 1, floor: seq, last: seq, generation: t.generation})
}

// freeze returns a view that another goroutine may read until thaw.
func (t *subjectTable) freeze() *subjectTree {
	t.generation++
	t.frozen = true
	return t.tree.Copy()
}

func (t *subjectTable) thaw() { t.frozen = false }

// matchSubjects visits each subject that passes the filter, once. It reports
// false if visit did, or if it would have to look at more than budget subjects.
func matchSubjects(tree *subjectTree, f subject.Filter, budget int, visit func(string, *subjectState) bool) bool {
	patterns, going := f.Patterns(), true
	var earlier subject.Tree[struct{}] // a consumer may have thousands of patterns
	for i := 0; i < len(patterns) && going; i++ {
		pattern := patterns[i]
		prefix, literal := literalPrefix(pattern)
		tree.Ascend(prefix, func(name string, state *subjectState) bool {
			if !strings.HasPrefix(name, prefix) {
				return false
			}
			if budget--; budget < 0 {
				going = false
			} else if subject.Match(pattern, name) && (i == 0 || len(earlier.AppendMatches(nil, name)) == 0) {
				going = visit(name, state)
			}
			return going && !literal
		})
		if i < len(patterns)-1 {
			earlier.Add(pattern, struct{}{})
		}
	}
	return going
}

// literalPrefix returns what precedes a pattern's first wildcard, and whether
// that is all of it.
func literalPrefix(pattern string) (prefix string, literal bool) {
	for i := range len(pattern) {
		if c := pattern[i]; (c == '*' || c == '>') &&
			(i == 0 || pattern[i-1] == '.') && (i+1 == len(pattern) || pattern[i+1] == '.') {
			return pattern[:i], false
		}
	}
	return pattern, true
}
