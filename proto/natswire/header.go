package natswire

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
)

// A header block is this version, an optional status, a line for each field and
// an empty line.
const headerVersion = "NATS/1.0"

// Field is one line of a header block. Names are case-sensitive.
type Field struct{ Name, Value string }

func validHeader(block []byte) bool {
	return bytes.HasPrefix(block, []byte(headerVersion)) && bytes.HasSuffix(block, []byte(LineEnd+LineEnd))
}

// Fields yields a header block's names and values in order, without copying.
// It skips lines that have no colon.
func Fields(block []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		_, rest, more := bytes.Cut(block, []byte{'\n'})
		for more {
			var line []byte
			line, rest, more = bytes.Cut(rest, []byte{'\n'})
			name, value, found := bytes.Cut(line, []byte{':'})
			if found && !yield(name, bytes.TrimSpace(value)) {
				return
			}
		}
	}
}

// Value returns the value of the first field of that name, or nil.
func Value(block []byte, name string) []byte {
	for n, value := range Fields(block) {
		if string(n) == name {
			return value
		}
	}
	return nil
}

// Status returns the header block of a status message.
func Status(code int, description string, fields ...Field) []byte {
	b := append(make([]byte, 0, 128), headerVersion+" "...)
	b = strconv.AppendInt(b, int64(code), 10)
	if description != "" {
		b = appendOneLine(append(b, ' '), description)
	}
	return closeHeader(append(b, LineEnd...), fields)
}

// Amend returns a new header block with the fields of block, which may be
// empty, and then the given ones, which replace any of the same name.
func Amend(block []byte, fields ...Field) []byte {
	b := append(make([]byte, 0, len(block)+256), headerVersion+LineEnd...)
	for name, value := range Fields(block) {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == string(name) }) {
			b = appendField(b, name, value)
		}
	}
	return closeHeader(b, fields)
}

// Extend returns a new header block with the bytes of block, which may be empty,
// and then the given fields, whatever their names.
func Extend(block []byte, fields ...Field) []byte {
	b := append(make([]byte, 0, len(block)+256), bytes.TrimSuffix(block, []byte(LineEnd))...)
	if len(block) == 0 {
		b = append(b, headerVersion+LineEnd...)
	}
	return closeHeader(b, fields)
}

// WithoutStatus returns a block that has only the version on its first line. That is
// block itself if it has no status, and nil if it has nothing else.
func WithoutStatus(block []byte) []byte {
	switch _, fields, _ := bytes.Cut(block, []byte{'\n'}); {
	case bytes.HasPrefix(block, []byte(headerVersion+LineEnd)):
		return block
	case len(fields) <= len(LineEnd):
		return nil
	default:
		return append([]byte(headerVersion+LineEnd), fields...)
	}
}

// Omit returns block without the fields whose names start with any of the prefixes.
// That is block itself if it has none of them, and nil if it has no others.
func Omit(block []byte, prefixes ...string) []byte {
	kept, omitted := []byte(headerVersion+LineEnd), false
	for name, value := range Fields(block) {
		if slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(name, []byte(p)) }) {
			omitted = true
		} else {
			kept = appendField(kept, name, value)
		}
	}
	switch {
	case !omitted:
		return block
	case len(kept) == len(headerVersion+LineEnd):
		return nil
	}
	return closeHeader(kept, nil)
}

func closeHeader(b []byte, fields []Field) []byte {
	for _, f := range fields {
		b = appendField(b, f.Name, f.Value)
	}
	return append(b, LineEnd...)
}

func appendField[T string | []byte](b []byte, name, value T) []byte {
	b = append(appendOneLine(b, name), ": "...)
	return append(appendOneLine(b, value), LineEnd...)
}

func appendOneLine[T string | []byte](b []byte, text T) []byte {
	for i := range len(text) {
		c := text[i]
		if c == '\r' || c == '\n' {
			c = ' '
		}
		b = append(b, c)
	}
	return b
}
