package store

import "encoding/binary"

// appendSized appends v after its length.
func appendSized[T string | []byte](b []byte, v T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(v))), v...)
}

// A cursor reads uvarints and sized strings. Once the input runs out it yields
// zeros, so that a decoder need only check done at its end.
type cursor struct {
	rest   []byte
	broken bool
}

func (c *cursor) number() uint64 {
	v, n := binary.Uvarint(c.rest)
	if n <= 0 {
		c.rest, c.broken = nil, true
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

// count reads how many items follow. Each takes a byte at least, so the result
// is safe to allocate for.
func (c *cursor) count() int {
	n := c.number()
	if n > uint64(len(c.rest)) {
		c.rest, c.broken = nil, true
		return 0
	}
	return int(n)
}

func (c *cursor) sized() []byte {
	n := c.count()
	v := c.rest[:n]
	c.rest = c.rest[n:]
	return v
}

// done reports whether the input held exactly what was read.
func (c *cursor) done() bool { return !c.broken && len(c.rest) == 0 }
