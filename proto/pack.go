package proto

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Packable is a type that every write or delivery passes through, where CBOR's reflection
// would cost more than the work. It takes the protocol buffers wire format instead.
type Packable interface {
	// Fields passes each field to one of the functions below, in order of tag. That
	// one list serves both to write and to read. A zero value is left out.
	Fields(*Coder)
}

// Coder writes or reads one Packable.
type Coder struct {
	data    []byte // what has been written, or is yet to be read
	reading bool
	strict  bool
	err     error
	text    string // the last that was read: a run of acks names one consumer
}

// Pack appends v's encoding to b. Equal values give equal bytes.
func Pack(b []byte, v Packable) []byte {
	c := Coder{data: b}
	v.Fields(&c)
	return c.data
}

// Unpack is Decode for a Packable, which must be zero. Its byte slices then point into data.
func Unpack(data []byte, v Packable) error {
	return unpack(&Coder{reading: true, strict: true}, data, v)
}

// UnpackTransient is Unpack, but skips unknown fields.
func UnpackTransient(data []byte, v Packable) error { return unpack(&Coder{reading: true}, data, v) }

func unpack(c *Coder, data []byte, v Packable) error {
	outer := c.data
	c.data = data
	v.Fields(c)
	c.seek(protowire.MaxValidNumber + 1)
	if c.err == nil {
		c.data = outer
	}
	return c.err
}

var errMalformedField = errors.New("a field is cut short, or of the wrong kind")

func (c *Coder) fail(err error) {
	if err != nil && c.err == nil {
		c.err, c.data = err, nil
	}
}

// seek passes the unknown fields that come before a tag. If a field with that tag
// follows, it returns its kind and the length of its head.
func (c *Coder) seek(tag protowire.Number) (kind protowire.Type, head int) {
	// Most fields of most types are absent, and every known tag takes one byte.
	if len(c.data) == 0 || c.data[0] < 0x80 && protowire.Number(c.data[0]>>3) > tag {
		return 0, 0
	}
	return c.search(tag)
}

func (c *Coder) search(tag protowire.Number) (kind protowire.Type, head int) {
	for len(c.data) > 0 {
		next, kind, head := protowire.ConsumeTag(c.data)
		switch {
		case head < 0 || next > protowire.MaxValidNumber:
			c.fail(errMalformedField)
		case next == tag:
			return kind, head
		case next > tag:
			return 0, 0
		default:
			c.skip(next, kind, head)
		}
	}
	return 0, 0
}

func (c *Coder) skip(tag protowire.Number, kind protowire.Type, head int) {
	switch size := protowire.ConsumeFieldValue(tag, kind, c.data[head:]); {
	case size < 0:
		c.fail(errMalformedField)
	case c.strict:
		c.fail(fmt.Errorf("%w: field %d", ErrNewerFormat, tag))
	default:
		c.data = c.data[head+size:]
	}
}

func (c *Coder) readNumber(tag protowire.Number) uint64 {
	kind, head := c.seek(tag)
	if head == 0 {
		return 0
	}
	n, size := protowire.ConsumeVarint(c.data[head:])
	if size < 0 || kind != protowire.VarintType {
		c.fail(errMalformedField)
		return 0
	}
	c.data = c.data[head+size:]
	return n
}

func (c *Coder) readBytes(tag protowire.Number) (b []byte, found bool) {
	kind, head := c.seek(tag)
	if head == 0 {
		return nil, false
	}
	b, size := protowire.ConsumeBytes(c.data[head:])
	if size < 0 || kind != protowire.BytesType {
		c.fail(errMalformedField)
		return nil, false
	}
	c.data = c.data[head+size:]
	return b[:len(b):len(b)], true
}

// lengthBytes is the width of a nested value's length. It is padded, so that it can be
// filled in afterwards without moving the value, unless that has 256 MiB or more.
const lengthBytes = 4

// open starts a nested value, and returns what close needs to end it.
func (c *Coder) open(tag protowire.Number) (start int) {
	c.data = append(protowire.AppendTag(c.data, tag, protowire.BytesType), make([]byte, lengthBytes)...)
	return len(c.data)
}

func (c *Coder) close(start int) {
	const more = 0x80
	n := len(c.data) - start
	if n >= 1<<(7*lengthBytes) {
		c.data = slices.Replace(c.data, start-lengthBytes, start, protowire.AppendVarint(nil, uint64(n))...)
		return
	}
	*(*[lengthBytes]byte)(c.data[start-lengthBytes:]) = [...]byte{byte(n) | more, byte(n>>7) | more, byte(n>>14) | more, byte(n >> 21)}
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint32 | ~uint64
}

func narrow[T integer](c *Coder, n uint64) T {
	if uint64(T(n)) != n {
		c.fail(errMalformedField)
	}
	return T(n)
}

// Number codes an integer.
func Number[T integer](c *Coder, tag protowire.Number, v *T) {
	if c.reading {
		*v = narrow[T](c, c.readNumber(tag))
	} else {
		c.data = appendUnlessZero(c.data, tag, uint64(*v))
	}
}

// Flag codes a bool.
func Flag(c *Coder, tag protowire.Number, v *bool) {
	if c.reading {
		*v = c.readNumber(tag) != 0
	} else {
		c.data = appendFlag(c.data, tag, *v)
	}
}

// Text codes a string, which need not be UTF-8.
func Text[T ~string](c *Coder, tag protowire.Number, v *T) {
	if !c.reading {
		c.data = appendBytes(c.data, tag, string(*v))
	} else if b, found := c.readBytes(tag); found {
		if c.text != string(b) {
			c.text = string(b)
		}
		*v = T(c.text)
	}
}

// Bytes codes a byte slice.
func Bytes(c *Coder, tag protowire.Number, v *[]byte) {
	if !c.reading {
		c.data = appendBytes(c.data, tag, *v)
	} else if b, _ := c.readBytes(tag); len(b) > 0 {
		*v = b
	}
}

// numbers codes a list of integers, as one run.
func numbers[T integer](c *Coder, tag protowire.Number, v *[]T) {
	if c.reading {
		run, _ := c.readBytes(tag)
		*v = readNumbers[T](c, run)
	} else if len(*v) > 0 {
		start := c.open(tag)
		for _, n := range *v {
			c.data = protowire.AppendVarint(c.data, uint64(n))
		}
		c.close(start)
	}
}

func readNumbers[T integer](c *Coder, run []byte) []T {
	if len(run) == 0 {
		return nil
	}
	count := 0
	for _, b := range run {
		count += int(^b >> 7) // only a number's last byte lacks the top bit
	}
	list := make([]T, 0, count)
	for len(run) > 0 {
		n, size := protowire.ConsumeVarint(run)
		if size < 0 {
			c.fail(errMalformedField)
			return nil
		}
		list, run = append(list, narrow[T](c, n)), run[size:]
	}
	return list
}

type pointerTo[T any] interface {
	*T
	Packable
}

func (c *Coder) writeNested(tag protowire.Number, v Packable) {
	start := c.open(tag)
	v.Fields(c)
	c.close(start)
}

// Optional codes a Packable that may be nil.
func Optional[T any, P pointerTo[T]](c *Coder, tag protowire.Number, v **T) {
	if !c.reading {
		if *v != nil {
			c.writeNested(tag, P(*v))
		}
	} else if b, found := c.readBytes(tag); found {
		*v = new(T)
		c.fail(unpack(c, b, P(*v)))
	}
}

// List codes a list of Packables, as a field for each.
func List[T any, P pointerTo[T]](c *Coder, tag protowire.Number, v *[]T) {
	if !c.reading {
		for i := range *v {
			c.writeNested(tag, P(&(*v)[i]))
		}
		return
	}
	if count := c.count(tag); count > 0 {
		*v = make([]T, count)
	}
	for i := range *v {
		b, _ := c.readBytes(tag)
		c.fail(unpack(c, b, P(&(*v)[i])))
	}
}

// count looks ahead, through a run of fields with one tag.
func (c *Coder) count(tag protowire.Number) (n int) {
	ahead := *c
	for _, found := ahead.readBytes(tag); found; _, found = ahead.readBytes(tag) {
		n++
	}
	c.fail(ahead.err)
	return n
}

func message(c *Coder, tag protowire.Number, m *Message) {
	if !c.reading {
		start := c.open(tag)
		c.data = m.AppendTo(c.data)
		c.close(start)
	} else if b, found := c.readBytes(tag); found {
		c.fail(m.Decode(b))
	}
}

// Rare codes what is seldom set, or seldom sent, as CBOR.
func Rare[T any](c *Coder, tag protowire.Number, v **T) { rare(c, tag, v, *v != nil) }

// RareList is Rare for a list.
func RareList[T any](c *Coder, tag protowire.Number, v *[]T) { rare(c, tag, v, len(*v) > 0) }

func rare(c *Coder, tag protowire.Number, v any, set bool) {
	if !c.reading {
		if set {
			start := c.open(tag)
			c.data = appendEncoded(c.data, v)
			c.close(start)
		}
		return
	}
	switch b, found := c.readBytes(tag); {
	case found && c.strict:
		c.fail(Decode(b, v))
	case found:
		c.fail(DecodeTransient(b, v))
	}
}
