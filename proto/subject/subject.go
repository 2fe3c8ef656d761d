// Package subject validates and matches subjects: tokens joined by dots. In a
// pattern, the token "*" matches any one token, and a final ">" one or more.
// In a subject that is being matched, those are ordinary tokens.
//
// It is not for import outside Flotilla, and may change in any release.
package subject

import "strings"

const (
	anyToken = "*"
	anyTail  = ">"
)

// Valid reports whether s can be published to: it has no empty token and no
// white space.
func Valid(s string) bool {
	previous := byte('.')
	for i := range len(s) {
		c := s[i]
		if c == '.' && previous == '.' || c == ' ' || c == '\t' || c == '\r' || c == '\n' {
			return false
		}
		previous = c
	}
	return previous != '.'
}

// ValidPattern reports whether p is Valid, with ">" nowhere but last.
func ValidPattern(p string) bool {
	return Valid(p) && !strings.HasPrefix(p, ">.") && !strings.Contains(p, ".>.")
}

// Literal reports whether p has no wildcard.
func Literal(p string) bool {
	for token := range strings.SplitSeq(p, ".") {
		if token == anyToken || token == anyTail {
			return false
		}
	}
	return true
}

// Match reports whether the pattern matches the subject.
func Match(pattern, subject string) bool {
	return compare(pattern, subject, false)
}

// Overlap reports whether some subject matches both patterns.
func Overlap(a, b string) bool {
	return compare(a, b, true)
}

func compare(a, b string, bIsPattern bool) bool {
	for {
		x, restA, moreA := strings.Cut(a, ".")
		y, restB, moreB := strings.Cut(b, ".")
		if x == anyTail || bIsPattern && y == anyTail {
			return true
		}
		if x != y && x != anyToken && (!bIsPattern || y != anyToken) {
			return false
		}
		if !moreA || !moreB {
			return moreA == moreB
		}
		a, b = restA, restB
	}
}

// Filter matches what any of its patterns does. An empty one matches everything.
type Filter []string

// FilterOf returns the filter of one pattern, or the empty filter for "".
func FilterOf(pattern string) Filter {
	if pattern == "" {
		return nil
	}
	return Filter{pattern}
}

// Patterns returns the filter's patterns, with ">" standing in for none.
func (f Filter) Patterns() []string {
	if len(f) == 0 {
		return []string{anyTail}
	}
	return f
}

// Match reports whether the filter lets the subject through.
func (f Filter) Match(subject string) bool {
	for _, p := range f {
		if Match(p, subject) {
			return true
		}
	}
	return len(f) == 0
}

// Overlaps reports whether some subject passes both filters.
func (f Filter) Overlaps(other Filter) bool { return f.Overlapper()(other) }

// Overlapper returns Overlaps for many calls. It never compares two literal patterns
// one by one.
func (f Filter) Overlapper() func(other Filter) bool {
	var own Tree[struct{}]
	for _, p := range f.Patterns() {
		own.Add(p, struct{}{})
	}
	return func(other Filter) bool {
		for _, p := range other.Patterns() {
			for range own.Overlapping(p) {
				return true
			}
		}
		return false
	}
}
