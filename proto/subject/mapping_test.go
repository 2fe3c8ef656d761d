package subject

import (
	"errors"
	"strings"
	"testing"
)

func TestMapping(t *testing.T) {
	for _, c := range []struct{ source, dest, in, want string }{
		{"", "", "a.b", "a.b"},
		{"a.*", "", "a.b", "a.b"},
		{"", "to.>", "a.b", "to.a.b"},
		{"a", "b.c", "a", "b.c"},
		{"a.*", "$KV.b", "a.x", "$KV.b"},
		{"a.*.*.>", "$2.{{wildcard(1)}}.{{ Wildcard( 2 ) }}.>", "a.x.y.z.z", "y.x.y.z.z"},
		{"*", "{{split(1,-)}}", "-a--b-", "a.b"},
		{"*", "{{split(1,-)}}", "--", "--"},
		{"*", "{{splitFromLeft(1,2)}}", "12345", "12.345"},
		{"*", "{{SplitFromRight(1, 2)}}", "12345", "123.45"},
		{"*", "{{splitfromleft(1,5)}}", "12345", "12345"},
		{"*", "{{sliceFromLeft(1,2)}}", "12345", "12.34.5"},
		{"*", "{{sliceFromRight(1,2)}}", "12345", "1.23.45"},
		{"*", "{{sliceFromRight(1,2)}}", "1234", "12.34"},
		{"*", "{{sliceFromLeft(1,0)}}", "1234", "1234"},
		{"*", "{{left(1,2)}}.{{right(1,2)}}.{{left(1,9)}}", "12345", "12.45.12345"},
		// FNV-1a of "a" is 0xe40c292c, and of "foobar" 0xbf9cf968.
		{"a", "{{partition(1000)}}", "a", "220"},
		{"*.x.*", "{{partition(1000,2,1)}}", "bar.x.foo", "720"},
		{"*", "{{partition(0,1)}}.{{random(0)}}.{{random(1)}}", "a", "0.0.0"},
	} {
		m, err := NewMapping(c.source, c.dest)
		if err != nil {
			t.Errorf("%q to %q: %v", c.source, c.dest, err)
		} else if got, ok := m.Apply(c.in); !ok || got != c.want {
			t.Errorf("%q to %q maps %q to %q, %t; want %q", c.source, c.dest, c.in, got, ok, c.want)
		}
	}
}

func TestMappingLeavesOtherSubjectsAlone(t *testing.T) {
	for _, dest := range []string{"", "b.$1"} {
		m, _ := NewMapping("a.*", dest)
		if got, ok := m.Apply("a.b.c"); ok || got != "a.b.c" {
			t.Errorf("to %q: got %q, %t", dest, got, ok)
		}
	}
}

func TestRandomMappingCoversItsRange(t *testing.T) {
	m, _ := NewMapping("a", "{{random(3)}}")
	seen := map[string]bool{}
	for range 1000 {
		got, _ := m.Apply("a")
		seen[got] = true
	}
	if len(seen) != 3 || !seen["0"] || !seen["2"] {
		t.Errorf("got %v", seen)
	}
}

func TestBadMappings(t *testing.T) {
	for want, cases := range map[error][][2]string{
		errSubject:    {{"a..b", "c"}, {">.a", ""}, {"a.>", "b"}, {"a", "b.>"}, {"", "b"}, {"*", "*"}},
		errDestToken:  {{"a", "b..c"}, {"a", "b c"}, {">", ">.>"}, {"*", "{{split(1,.)}}.."}},
		errDestLength: {{"a", strings.Repeat("b", maxDestBytes+1)}},
		errFunction:   {{"*", "{{upper(1)}}"}, {"*", "{{wildcard}}"}},
		errIndex:      {{"*", "$2"}, {"*", "$0"}, {"a", "$1"}, {"*", "{{partition(2,1,2)}}"}, {"*", "{{left(-1,1)}}"}},
		errFewArgs:    {{"*", "{{wildcard()}}"}, {"*", "{{left(1)}}"}, {"*", "{{split(1)}}"}},
		errManyArgs:   {{"*", "{{wildcard(1,1)}}"}, {"*", "{{split(1,a,b)}}"}},
		errArgument:   {{"*", "{{left(1,x)}}"}, {"*", "{{partition()}}"}, {"*", "{{random(-1)}}"}, {"*", "{{partition(4294967296)}}"}},
	} {
		for _, c := range cases {
			if _, err := NewMapping(c[0], c[1]); !errors.Is(err, want) {
				t.Errorf("%q to %.40q: got %v, want %v", c[0], c[1], err, want)
			}
		}
	}
}

func FuzzMapping(f *testing.F) {
	f.Add("a.*.>", "{{sliceFromRight(1,2)}}.{{partition(3,1)}}.>", "a.bcd.e")
	f.Add("*.*", "{{split(2,)}}.$1.{{right(1,1)}}", "ab.cd")
	f.Fuzz(func(t *testing.T, source, dest, in string) {
		m, err := NewMapping(source, dest)
		if err != nil || !Valid(in) {
			return
		}
		if out, ok := m.Apply(in); !Valid(out) || ok != FilterOf(source).Match(in) {
			t.Errorf("%q to %q maps %q to %q, %t", source, dest, in, out, ok)
		}
	})
}
