package subject

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type filed struct {
	pattern string
	value   int
}

// model is a tree, and a list that it must agree with.
type model struct {
	tree Tree[filed]
	list []filed
}

func drawFiled(t *rapid.T) filed {
	return filed{patterns.Draw(t, "pattern"), rapid.IntRange(0, 1).Draw(t, "value")}
}

func (m *model) add(t *rapid.T) {
	f := drawFiled(t)
	m.tree.Add(f.pattern, f)
	m.list = append(m.list, f)
}

func (m *model) remove(t *rapid.T, f filed) {
	i := slices.Index(m.list, f)
	if removed := m.tree.Remove(f.pattern, f); removed != (i >= 0) {
		t.Fatalf("Remove(%v) = %v", f, removed)
	}
	if i >= 0 {
		m.list = slices.Delete(m.list, i, i+1)
	}
}

// want checks that got holds each entry whose pattern passes, as often as it was added.
func (m *model) want(t *rapid.T, got []filed, passes func(pattern string) bool) {
	surplus := make(map[filed]int)
	for _, f := range got {
		surplus[f]++
	}
	for _, f := range m.list {
		if passes(f.pattern) {
			surplus[f]--
		}
	}
	for f, n := range surplus {
		if n != 0 {
			t.Fatalf("the count of %v is off by %+d", f, n)
		}
	}
}

func (m *model) check(t *rapid.T) {
	s := subjects.Draw(t, "subject")
	m.want(t, m.tree.AppendMatches(nil, s), func(p string) bool { return Match(p, s) })
	q := patterns.Draw(t, "query")
	m.want(t, slices.Collect(m.tree.Overlapping(q)), func(p string) bool { return Overlap(p, q) })
	for range m.tree.Overlapping(q) {
		break // the runtime panics if the iterator goes on
	}
	if m.tree.Empty() != (len(m.list) == 0) {
		t.Fatalf("Empty = %v with %v", m.tree.Empty(), m.list)
	}
}

func TestTreeAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m model
		t.Repeat(map[string]func(*rapid.T){
			"add":        m.add,
			"remove any": func(t *rapid.T) { m.remove(t, drawFiled(t)) },
			"":           m.check,
		})
		for _, f := range rapid.Permutation(slices.Clone(m.list)).Draw(t, "order") {
			m.remove(t, f)
			m.check(t)
		}
	})
}

func TestMatchingAllocatesNothing(t *testing.T) {
	var tree Tree[int]
	for i, p := range []string{"a.b.c", "a.*.c", "a.>", "b.>"} {
		tree.Add(p, i)
	}
	found := make([]int, 0, 3)
	if n := testing.AllocsPerRun(10, func() { found = tree.AppendMatches(found[:0], "a.b.c") }); n != 0 || len(found) != 3 {
		t.Errorf("found %v with %v allocations", found, n)
	}
}
