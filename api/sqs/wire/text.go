package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// IsText reports whether s has only the characters that XML, and so SQS, allows.
func IsText(s string) bool {
	for _, r := range s {
		if !isCharacter(r) {
			return false
		}
	}
	return utf8.ValidString(s)
}

func isCharacter(r rune) bool {
	if r < ' ' {
		return r == '\t' || r == '\n' || r == '\r'
	}
	return r != 0xFFFE && r != 0xFFFF
}

// Text is a string that JSON decoding does not repair. encoding/json would put U+FFFD
// in place of a stray byte or surrogate, and so store what the client did not send.
type Text string

// notUTF8 stands for half of a surrogate pair.
const notUTF8 = 0xFF

// UnmarshalJSON expects valid JSON, as encoding/json gives it.
func (t *Text) UnmarshalJSON(value []byte) error {
	if value[0] == 'n' {
		return nil
	}
	if value[0] != '"' {
		return &json.UnmarshalTypeError{Value: "another type", Type: reflect.TypeFor[string]()}
	}
	var text strings.Builder
	text.Grow(len(value) - 2)
	for rest := value[1 : len(value)-1]; len(rest) > 0; {
		literal, escape, found := bytes.Cut(rest, []byte{'\\'})
		if text.Write(literal); !found {
			break
		}
		rest = unescape(&text, escape)
	}
	*t = Text(text.String())
	return nil
}

// unescape takes what follows a backslash, and returns what follows the escape.
func unescape(text *strings.Builder, escape []byte) (rest []byte) {
	if i := strings.IndexByte(`"\/bfnrt`, escape[0]); i >= 0 {
		text.WriteByte("\"\\/\b\f\n\r\t"[i])
		return escape[1:]
	}
	r, rest := codeUnit(escape[1:])
	if !utf16.IsSurrogate(r) {
		text.WriteRune(r)
		return rest
	}
	if digits, ok := bytes.CutPrefix(rest, []byte(`\u`)); ok {
		low, afterPair := codeUnit(digits)
		if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
			text.WriteRune(r)
			return afterPair
		}
	}
	text.WriteByte(notUTF8)
	return rest
}

func codeUnit(digits []byte) (unit rune, rest []byte) {
	n, _ := strconv.ParseUint(string(digits[:4]), 16, 16) // valid JSON has four
	return rune(n), digits[4:]
}
