package subject

import (
	"slices"
	"testing"
)

// The tree and the plain comparisons are two readings of a pattern, and must agree.
func FuzzMatch(f *testing.F) {
	f.Add("a.*.c", "a.b.c")
	f.Add("a.>", "*.b.>")
	f.Add(">.a", "a..b")
	f.Fuzz(func(t *testing.T, pattern, other string) {
		matches, overlaps := Match(pattern, other), Overlap(pattern, other)
		var tree Tree[int]
		tree.Add(pattern, 1)
		found, overlapping := tree.AppendMatches(nil, other), slices.Collect(tree.Overlapping(other))
		if !tree.Remove(pattern, 1) || !tree.Empty() {
			t.Fatalf("%q cannot be taken out of a tree", pattern)
		}
		if !ValidPattern(pattern) || !Valid(other) {
			return
		}
		if matches != (len(found) == 1) || Literal(pattern) && matches != (pattern == other) {
			t.Errorf("Match(%q, %q) is %t, and the tree finds %v", pattern, other, matches, found)
		}
		if ValidPattern(other) && (overlaps != (len(overlapping) == 1) || overlaps != Overlap(other, pattern)) {
			t.Errorf("Overlap(%q, %q) is %t, and the tree finds %v", pattern, other, overlaps, overlapping)
		}
	})
}
