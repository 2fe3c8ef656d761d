package queuewire

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
)

// maxListItems keeps a frame of tiny elements from growing a hundredfold in memory.
const maxListItems = 4096

// Payload is a pointer to one of this package's payload types.
type Payload interface {
	// fields shows each field to c.
	fields(c *codec)
}

// Optional is a value that may be null.
type Optional[T any] struct {
	Value T
	Valid bool
}

// Some returns an Optional that is not null.
func Some[T any](v T) Optional[T] { return Optional[T]{Value: v, Valid: true} }

// codec writes the fields that it is shown or, when decoding, reads the one that
// the input has next.
type codec struct {
	decoding bool

	out    []byte
	sparse bool // zero values are left out

	in    scanner
	key   []byte // of the value that comes next
	taken bool   // a field has claimed that value
}

// omitZero has the object's remaining fields written only if they are set.
func (c *codec) omitZero() { c.sparse = true }

// at reports whether the named field's value is to be read or written now.
func (c *codec) at(name string, zero bool) bool {
	if c.decoding {
		if c.taken || string(c.key) != name {
			return false
		}
		c.taken = true
		return true
	}
	if zero && c.sparse {
		return false
	}
	c.separate()
	c.out = append(append(append(c.out, '"'), name...), '"', ':')
	return true
}

func (c *codec) separate() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

func (c *codec) mustBe(what string) {
	c.in.fail(badFrame("field %q must be %s", c.key, what))
}

// null consumes a null, if that comes next.
func (c *codec) null() bool { return c.in.peek() == 'n' && c.in.word("null") }

func (c *codec) readObject(p Payload) {
	outer := c.key
	for more := c.in.open('{', '}'); more; more = c.in.next('}') {
		c.key, c.taken = c.in.key(), false
		if p.fields(c); !c.taken {
			c.in.skip()
		}
	}
	c.key, c.taken = outer, true
}

func (c *codec) writeObject(p Payload) {
	outer := c.sparse
	c.out, c.sparse = append(c.out, '{'), false
	p.fields(c)
	c.out, c.sparse = append(c.out, '}'), outer
}

// field shows c a field, whose kind of value is one of the functions below.
func field[T comparable](c *codec, name string, v *T, kind func(*codec, *T)) {
	var zero T
	if c.at(name, *v == zero) {
		kind(c, v)
	}
}

func optional[T any](c *codec, name string, v *Optional[T], kind func(*codec, *T)) {
	if c.at(name, !v.Valid) {
		nullable(c, v, kind)
	}
}

func nullable[T any](c *codec, v *Optional[T], kind func(*codec, *T)) {
	switch {
	case c.decoding && c.null():
		*v = Optional[T]{}
	case c.decoding:
		v.Valid = true
		kind(c, &v.Value)
	case v.Valid:
		kind(c, &v.Value)
	default:
		c.out = append(c.out, "null"...)
	}
}

func list[T any](c *codec, name string, v *[]T, kind func(*codec, *T)) {
	if !c.at(name, len(*v) == 0) {
		return
	}
	if c.decoding {
		*v = readList(c, kind)
		return
	}
	c.out = append(c.out, '[')
	for i := range *v {
		c.separate()
		kind(c, &(*v)[i])
	}
	c.out = append(c.out, ']')
}

func readList[T any](c *codec, kind func(*codec, *T)) (items []T) {
	if c.null() {
		return nil
	}
	if c.in.peek() != '[' {
		c.mustBe("an array")
	}
	for more := c.in.open('[', ']'); more; more = c.in.next(']') {
		if len(items) == maxListItems {
			c.mustBe(fmt.Sprintf("an array of at most %d elements", maxListItems))
		}
		items = append(items, *new(T))
		kind(c, &items[len(items)-1])
	}
	return items
}

func object[T any, P interface {
	*T
	Payload
}](c *codec, v *T) {
	switch {
	case !c.decoding:
		c.writeObject(P(v))
	case c.in.peek() == '{':
		c.readObject(P(v))
	default:
		c.mustBe("an array of objects")
	}
}

func boolean(c *codec, v *bool) {
	if !c.decoding {
		c.out = strconv.AppendBool(c.out, *v)
		return
	}
	literal := string(c.in.skip())
	if *v = literal == "true"; !*v && literal != "false" {
		c.mustBe("true or false")
	}
}

func signed[T int | int32 | int64](c *codec, v *T) {
	if !c.decoding {
		c.out = strconv.AppendInt(c.out, int64(*v), 10)
		return
	}
	n, err := strconv.ParseInt(string(c.in.skip()), 10, 64)
	if *v = T(n); err != nil {
		c.mustBe("an integer")
	} else if int64(*v) != n {
		c.mustBe("a 32-bit integer")
	}
}

func unsigned(c *codec, v *uint64) {
	if !c.decoding {
		c.out = strconv.AppendUint(c.out, *v, 10)
		return
	}
	var err error
	if *v, err = strconv.ParseUint(string(c.in.skip()), 10, 64); err != nil {
		c.mustBe("an unsigned 64-bit integer")
	}
}

func position(c *codec, v *Optional[int64]) { nullable(c, v, signed) }

// text takes null for the empty string.
func text[T ~string](c *codec, v *T) {
	if !c.decoding {
		c.out = appendText(c.out, string(*v))
	} else if read := c.readText(); string(read) != string(*v) { // a reused payload keeps its string
		*v = T(read)
	}
}

func traceContext(c *codec, v *proto.TraceContext) {
	field(c, proto.TraceParentName, &v.Parent, textOrNothing)
	field(c, proto.TraceStateName, &v.State, textOrNothing)
}

// textOrNothing is for a field that is not worth refusing a message for.
func textOrNothing(c *codec, v *string) {
	if c.decoding && c.in.peek() != '"' {
		c.in.skip()
		*v = ""
		return
	}
	text(c, v)
}

func (c *codec) readText() []byte {
	if c.in.peek() == '"' {
		return c.in.text()
	}
	if !c.null() {
		c.mustBe("a string")
	}
	return nil
}

func appendText(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

func uuid(c *codec, v *string) {
	if !c.decoding {
		text(c, v)
		return
	}
	var ok bool
	if *v, ok = ParseID(string(c.readText())); !ok {
		c.mustBe("a UUID, such as 123e4567-e89b-12d3-a456-426614174000")
	}
}

// body shows c a message's body, which is decoded into new memory.
func body(c *codec, v *[]byte) {
	switch {
	case !c.at("bodyBase64", false):
	case c.decoding:
		var err error
		if *v, err = decodeBase64(c.readText()); err != nil {
			c.in.fail(proto.Errorf(proto.CodeBadRequest, `field "bodyBase64" is not valid base64: %v`, err))
		}
	default:
		c.out = append(base64.StdEncoding.AppendEncode(append(c.out, '"'), *v), '"')
	}
}

// decodeBase64 ignores white space, as .NET does.
func decodeBase64(encoded []byte) ([]byte, error) {
	decoded := make([]byte, base64.StdEncoding.DecodedLen(len(encoded)))
	n, err := base64.StdEncoding.Decode(decoded, encoded)
	if err != nil && bytes.ContainsAny(encoded, " \t") {
		encoded = bytes.ReplaceAll(bytes.ReplaceAll(encoded, []byte(" "), nil), []byte("\t"), nil)
		n, err = base64.StdEncoding.Decode(decoded, encoded)
	}
	if n < len(decoded)-2 {
		return bytes.Clone(decoded[:n]), err // so that a body's length tells what it costs to keep
	}
	return decoded[:n], err
}
