package subject

import (
	"iter"
	"slices"
	"strings"
)

// Tree finds the values whose patterns match a subject. The zero Tree is empty.
// Reads may run together, but not with a change.
type Tree[V comparable] struct {
	values   []V
	literals map[string]*Tree[V]
	one      *Tree[V] // under "*"
	tail     *Tree[V] // under ">"
}

// Add files v under a valid pattern.
func (t *Tree[V]) Add(pattern string, v V) {
	for token := range strings.SplitSeq(pattern, ".") {
		next := t.child(token)
		if next == nil {
			next = new(Tree[V])
			t.setChild(token, next)
		}
		t = next
	}
	t.values = append(t.values, v)
}

// Remove undoes one Add, and reports whether there was one.
func (t *Tree[V]) Remove(pattern string, v V) bool {
	token, rest, more := strings.Cut(pattern, ".")
	next := t.child(token)
	if next == nil {
		return false
	}
	removed := false
	if more {
		removed = next.Remove(rest, v)
	} else if i := slices.Index(next.values, v); i >= 0 {
		next.values, removed = slices.Delete(next.values, i, i+1), true
	}
	if next.Empty() {
		t.setChild(token, nil)
	}
	return removed
}

// Empty reports whether the tree holds nothing.
func (t *Tree[V]) Empty() bool {
	return len(t.values) == 0 && len(t.literals) == 0 && t.one == nil && t.tail == nil
}

// AppendMatches appends the value of every pattern that matches the subject.
func (t *Tree[V]) AppendMatches(found []V, subject string) []V {
	if t.tail != nil {
		found = append(found, t.tail.values...)
	}
	token, rest, more := strings.Cut(subject, ".")
	for _, next := range [...]*Tree[V]{t.literals[token], t.one} {
		switch {
		case next == nil:
		case more:
			found = next.AppendMatches(found, rest)
		default:
			found = append(found, next.values...)
		}
	}
	return found
}

// Overlapping yields, in no fixed order, the value of every pattern that shares
// a subject with the given one.
func (t *Tree[V]) Overlapping(pattern string) iter.Seq[V] {
	return func(yield func(V) bool) { t.overlapping(pattern, yield) }
}

func (t *Tree[V]) overlapping(pattern string, yield func(V) bool) bool {
	token, rest, more := strings.Cut(pattern, ".")
	descend := func(next *Tree[V]) bool {
		switch {
		case next == nil:
			return true
		case token == anyTail:
			return next.yieldOwn(yield) && next.overlapping(anyTail, yield)
		case more:
			return next.overlapping(rest, yield)
		}
		return next.yieldOwn(yield)
	}
	if t.tail != nil && !t.tail.yieldOwn(yield) || !descend(t.one) {
		return false
	}
	if token != anyToken && token != anyTail {
		return descend(t.literals[token])
	}
	for _, next := range t.literals {
		if !descend(next) {
			return false
		}
	}
	return true
}

func (t *Tree[V]) yieldOwn(yield func(V) bool) bool {
	return !slices.ContainsFunc(t.values, func(v V) bool { return !yield(v) })
}

func (t *Tree[V]) child(token string) *Tree[V] {
	switch token {
	case anyToken:
		return t.one
	case anyTail:
		return t.tail
	}
	return t.literals[token]
}

func (t *Tree[V]) setChild(token string, next *Tree[V]) {
	switch {
	case token == anyToken:
		t.one = next
	case token == anyTail:
		t.tail = next
	case next == nil:
		delete(t.literals, token)
	case t.literals == nil:
		t.literals = map[string]*Tree[V]{token: next}
	default:
		t.literals[token] = next
	}
}
