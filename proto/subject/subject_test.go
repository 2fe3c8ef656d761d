package subject

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A small alphabet makes random subjects and patterns meet often.
const maxTokens = 3

func joined(tokens ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(tokens), 1, maxTokens), func(t []string) string { return strings.Join(t, ".") })
}

var (
	subjects = joined("a", "b", "ab", "*", ">")
	patterns = joined("a", "b", "ab", "*", "*", ">").Filter(ValidPattern)
)

func TestValidity(t *testing.T) {
	type verdict struct{ subject, pattern bool }
	for want, texts := range map[verdict][]string{
		{true, true}:   {"a", "a.b", "*", ">", "a.*.>", "a>.b", "a.>b.c", "$JS.API", "ü.\xff"},
		{true, false}:  {">.a", "a.>.b", ">.>"},
		{false, false}: {"", ".", ".a", "a.", "a..b", "a b", "a\tb", "a\r", "\na"},
	} {
		for _, text := range texts {
			if got := (verdict{Valid(text), ValidPattern(text)}); got != want {
				t.Errorf("%q: got %+v, want %+v", text, got, want)
			}
		}
	}
}

func TestLiteral(t *testing.T) {
	for pattern, want := range map[string]bool{"a.b": true, "a*.>b": true, "*": false, "a.*.b": false, "a.>": false} {
		if got := Literal(pattern); got != want {
			t.Errorf("%q: got %v", pattern, got)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern string
		yes, no []string
	}{
		{"a.b", []string{"a.b"}, []string{"a", "a.b.c", "a.bc", "A.b", "a.*", "a.>"}},
		{"*", []string{"a", "*", ">"}, []string{"a.b"}},
		{"a.*.c", []string{"a.b.c"}, []string{"a.c", "a.b.b.c", "a.b.d"}},
		{"a.>", []string{"a.b", "a.b.c"}, []string{"a", "ab.c", ">"}},
		{"a*", []string{"a*"}, []string{"ab"}},
	} {
		for _, s := range slices.Concat(c.yes, c.no) {
			if got := Match(c.pattern, s); got != slices.Contains(c.yes, s) {
				t.Errorf("Match(%q, %q) = %v", c.pattern, s, got)
			}
		}
	}
}

// everySubject has a witness for any overlap between the generated patterns.
func everySubject() []string {
	all := []string{"a", "b", "ab"}
	for i := 0; strings.Count(all[i], ".") < maxTokens-1; i++ {
		all = append(all, all[i]+".a", all[i]+".b", all[i]+".ab")
	}
	return all
}

func TestOverlapMeansASharedSubject(t *testing.T) {
	witnesses := everySubject()
	filters := rapid.SliceOfN(patterns, 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		f, g := Filter(filters.Draw(t, "f")), Filter(filters.Draw(t, "g"))
		want := slices.ContainsFunc(witnesses, func(s string) bool { return f.Match(s) && g.Match(s) })
		if got := f.Overlaps(g); got != want {
			t.Fatalf("Overlaps = %v", got)
		}
		for _, a := range f {
			for _, b := range g {
				want := slices.ContainsFunc(witnesses, func(s string) bool { return Match(a, s) && Match(b, s) })
				if got := Overlap(a, b); got != want {
					t.Fatalf("Overlap(%q, %q) = %v", a, b, got)
				}
			}
		}
	})
}

func TestFilterOf(t *testing.T) {
	if !FilterOf("").Match("a.b") || !FilterOf("a.*").Match("a.b") || FilterOf("b.*").Match("a.b") {
		t.Error("the empty filter must match all, and any other only its pattern")
	}
}
