package queuewire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// BufferBytes is the size of a Reader's buffer. A larger frame gets memory of its own.
const BufferBytes = 32 << 10

// headBytes holds a frame's type and id, if they come before its payload.
const headBytes = 256

// LengthError is for a frame whose length is out of range. Only the length has been read.
type LengthError struct {
	Length uint32
	Max    int
}

func (e *LengthError) Error() string {
	return fmt.Sprintf("a frame's length must be 1 to %d bytes, not %d", e.Max, e.Length)
}

// Reader splits a stream of bytes into frames.
type Reader struct {
	// Max is the greatest length that it accepts. It may change between frames.
	Max int
	// Reserve, if set, is asked before memory is taken for a frame beyond BufferBytes.
	Reserve func(bytes int) error

	in *bufio.Reader
}

// NewReader returns a Reader of frames up to maxFrame long.
func NewReader(r io.Reader, maxFrame int) *Reader {
	return &Reader{Max: maxFrame, in: bufio.NewReaderSize(r, BufferBytes)}
}

// Next returns a frame for Parse, which is valid until the Reader is next used.
// After any error but a *LengthError, the Reader has lost its place.
func (r *Reader) Next() ([]byte, error) {
	prefix, err := r.take(lengthBytes)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(prefix)
	switch {
	case length == 0 || int64(length) > int64(r.Max):
		return nil, &LengthError{Length: length, Max: r.Max}
	case length <= BufferBytes:
		return r.take(int(length))
	case r.Reserve != nil:
		if err := r.Reserve(int(length)); err != nil {
			return nil, err
		}
	}
	data := make([]byte, length)
	_, err = io.ReadFull(r.in, data)
	return data, err
}

func (r *Reader) take(n int) ([]byte, error) {
	data, err := r.in.Peek(n)
	if err != nil {
		return nil, err
	}
	return data, r.Discard(n)
}

// Glimpse follows a *LengthError. It returns the type and id that the frame starts
// with, if any, and consumes nothing.
func (r *Reader) Glimpse() Frame {
	head, _ := r.in.Peek(headBytes) // what has arrived will do
	f, _ := Parse(head)             // it is cut short
	return Frame{Type: f.Type, CorrID: f.CorrID}
}

// Discard skips n bytes.
func (r *Reader) Discard(n int) error {
	_, err := r.in.Discard(n)
	return err
}
