package wire

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// Text agrees with encoding/json, except where that repairs something.
func FuzzText(f *testing.F) {
	for _, seed := range []string{`"a\"\\\/\b\f\n\r\t\u00e9"`, `"\ud83d\udea2"`, `"\ud83d\u0041"`, `"\udea2\ud83d"`, "\"\xff\"", `"\ufffd"`, `null`, `5`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		var got Text
		var want string
		err, wantErr := json.Unmarshal(value, &got), json.Unmarshal(value, &want)
		agrees := string(got) == want || !utf8.ValidString(string(got)) && strings.ContainsRune(want, utf8.RuneError)
		if (err == nil) != (wantErr == nil) || !agrees {
			t.Errorf("got %q, %v; want %q, %v", got, err, want, wantErr)
		}
	})
}

func TestIsText(t *testing.T) {
	for text, want := range map[string]bool{
		"\t\n\r \x7f\ud7ff\ue000\ufffd\U00010000\U0010ffff": true,
		"\x00": false, "\x1f": false, "\ufffe": false, "\uffff": false, "\xed\xa0\x80": false, "\xff": false,
	} {
		if IsText(text) != want {
			t.Errorf("IsText(%q) is not %v", text, want)
		}
	}
}
