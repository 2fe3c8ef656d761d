package display

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzSafe(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b[2J", "\xff\u009b", "{\"a\":\"\u009b\"}\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if shown := Safe(text); !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
			t.Errorf("%q is shown as %q", text, shown)
		}
	})
}
