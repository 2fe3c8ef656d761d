package display

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func graphic(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func TestSafeTextIsAllGraphic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		if safe := Safe(text + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))); !graphic(safe) {
			t.Fatalf("got %q", safe)
		}
		raw, _ := json.Marshal(text)
		var decoded string
		if safe := SafeJSON(raw); json.Unmarshal([]byte(safe), &decoded) != nil || decoded != text || !graphic(safe) {
			t.Fatalf("got JSON %q", safe)
		}
	})
}

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Safe("é \"q\" \\ \x1b[2J\u009b\u202e\xff\r"), `é "q" \ \x1b[2J\u009b\u202e\xff\r`},
		{Count(999), "999"}, {Count(1234567), "1,234,567"}, {Count(-123), "-123"},
		{Plural(1, "node"), "1 node"}, {Plural(0, "node"), "0 nodes"},
		{Bytes(1023), "1023 B"}, {Bytes(1536), "1.5 KiB"}, {Bytes(1<<20 - 1), "1.0 MiB"}, {Bytes(math.MaxUint64), "16.0 EiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestACellCannotBreakItsTable(t *testing.T) {
	var page Page
	page.Row("A", "B", "C")
	page.Row("a\tb\nc", "", "x")
	page.Gap()
	page.Field("Empty", "")
	page.Field("Full", "y")
	var out strings.Builder
	const want = "A        B  C\n" + `a\tb\nc  -  x` + "\n\nFull:  y\n"
	if err := page.Print(&out); err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestProgress(t *testing.T) {
	show := func(bar bool) string {
		var out strings.Builder
		p := NewProgress(&out, bar, "Work")
		p.Show(Step{Done: 1, Total: 2, Text: "half\a"})
		p.Show(Step{Done: 1, Total: 2, Text: "half\a"})
		if bar {
			p.Show(Step{Done: 3, Total: 2})
			p.Show(Step{Text: "unknown"})
		}
		p.Close()
		return out.String()
	}
	if got := show(false); got != "Work: 50% half\\a\n" {
		t.Errorf("plain: got %q", got)
	}
	got := show(true)
	if !strings.Contains(got, `Work [============            ] 50% half\a`) || !strings.Contains(got, "] 100%") ||
		strings.Contains(got, "\n") || !strings.HasSuffix(got, eraseLine) {
		t.Errorf("bar: got %q", got)
	}
}
