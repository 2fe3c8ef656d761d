package queuewire

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
)

// maxDepth bounds the nesting of a value, and so the stack.
const maxDepth = 64

// scanner reads JSON. Its first error sticks, and ends the input, so that callers
// need to look only when they are done.
type scanner struct {
	data  []byte
	at    int
	depth int
	err   *proto.Error
}

func (s *scanner) fail(err *proto.Error) {
	if s.err == nil {
		s.err = err
	}
	s.at = len(s.data)
}

func (s *scanner) expected(what string) {
	if s.err == nil {
		s.fail(badFrame("invalid JSON in the frame: expected %s at byte %d", what, s.at))
	}
}

// peek skips white space, and returns the next byte, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if b := s.data[s.at]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

// take consumes b, if it is the next token.
func (s *scanner) take(b byte) bool {
	found := s.peek() == b
	if found {
		s.at++
	}
	return found
}

func (s *scanner) need(b byte) {
	if !s.take(b) {
		s.expected(strconv.QuoteRune(rune(b)))
	}
}

func (s *scanner) end() {
	if s.peek(); s.at < len(s.data) {
		s.expected("the end")
	}
}

// open enters an object or an array, and reports whether it has a first element.
func (s *scanner) open(opener, closer byte) bool {
	s.need(opener)
	return !s.take(closer) && s.err == nil
}

// next follows an element, and reports whether another comes.
func (s *scanner) next(closer byte) bool {
	if s.take(',') {
		return true
	}
	s.need(closer)
	return false
}

func (s *scanner) key() []byte {
	key := s.text()
	s.need(':')
	return key
}

// skip checks a value of any kind, and returns it as it is written.
func (s *scanner) skip() []byte {
	first := s.peek()
	start := s.at
	switch first {
	case '"':
		s.quoted()
	case '{':
		s.skipElements('{', '}')
	case '[':
		s.skipElements('[', ']')
	default:
		if !s.word("null") && !s.word("true") && !s.word("false") {
			s.skipNumber()
		}
	}
	if s.err != nil {
		return nil
	}
	return s.data[start:s.at]
}

func (s *scanner) skipElements(opener, closer byte) {
	if s.depth++; s.depth > maxDepth {
		s.fail(badFrame("the frame's JSON is nested more than %d deep", maxDepth))
	}
	for more := s.open(opener, closer); more; more = s.next(closer) {
		if opener == '{' {
			s.key()
		}
		s.skip()
	}
	s.depth--
}

// word consumes w, if it comes next.
func (s *scanner) word(w string) bool {
	end := s.at + len(w)
	found := s.peekRaw() == w[0] && end <= len(s.data) && string(s.data[s.at:end]) == w
	if found {
		s.at = end
	}
	return found
}

// peekRaw is peek within a token, where white space counts.
func (s *scanner) peekRaw() byte {
	if s.at < len(s.data) {
		return s.data[s.at]
	}
	return 0
}

func (s *scanner) skipNumber() {
	s.word("-")
	if !s.word("0") {
		s.skipDigits("a value")
	}
	if s.word(".") {
		s.skipDigits("a fraction")
	}
	if s.word("e") || s.word("E") {
		_ = s.word("+") || s.word("-")
		s.skipDigits("an exponent")
	}
}

func (s *scanner) skipDigits(what string) {
	start := s.at
	for b := s.peekRaw(); '0' <= b && b <= '9'; b = s.peekRaw() {
		s.at++
	}
	if s.at == start {
		s.expected(what)
	}
}

// text reads a string. The result is part of the input, unless it had escapes.
func (s *scanner) text() []byte {
	raw, escaped := s.quoted()
	if escaped {
		return unescape(raw)
	}
	return raw
}

// quoted checks a string, and returns what stands between its quotes.
func (s *scanner) quoted() (raw []byte, escaped bool) {
	s.need('"')
	for start := s.at; s.err == nil; escaped = true {
		s.at += plainPrefix(s.data[s.at:])
		if s.word(`"`) {
			return s.data[start : s.at-1], escaped
		}
		if !s.word(`\`) {
			s.expected("the end of a string")
		} else if _, size := escapeAt(s.data[s.at:]); size > 0 {
			s.at += size
		} else {
			s.expected("an escape")
		}
	}
	return nil, false
}

// plainPrefix counts the bytes before the first quote, backslash or control character.
// Bodies make up most of the traffic, so it looks at eight bytes at a time.
func plainPrefix(b []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(b); n += 8 {
		w := binary.LittleEndian.Uint64(b[n:])
		// A byte below x borrows when x is subtracted, which sets a high bit that was clear.
		if ((w-ones*' ')|((w^(ones*'"'))-ones)|((w^(ones*'\\'))-ones))&^w&highs != 0 {
			break
		}
	}
	for n < len(b) && b[n] >= ' ' && b[n] != '"' && b[n] != '\\' {
		n++
	}
	return n
}

// escapeAt reads what follows a backslash. The size is zero if that is no escape.
func escapeAt(b []byte) (r rune, size int) {
	if len(b) >= 5 && b[0] == 'u' {
		if unit, err := strconv.ParseUint(string(b[1:5]), 16, 16); err == nil {
			return rune(unit), 5
		}
	} else if len(b) > 0 {
		if i := strings.IndexByte(`"\/bfnrt`, b[0]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 1
		}
	}
	return 0, 0
}

// unescape takes what quoted has checked. Half a surrogate pair becomes U+FFFD.
func unescape(raw []byte) []byte {
	text := make([]byte, 0, len(raw))
	for {
		plain, rest, found := bytes.Cut(raw, []byte{'\\'})
		if text = append(text, plain...); !found {
			return text
		}
		r, size := escapeAt(rest)
		if raw = rest[size:]; utf16.IsSurrogate(r) && len(raw) > 0 && raw[0] == '\\' {
			low, size := escapeAt(raw[1:])
			if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
				r, raw = pair, raw[1+size:]
			}
		}
		text = utf8.AppendRune(text, r)
	}
}
