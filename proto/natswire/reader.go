package natswire

import (
	"bytes"
	"fmt"
	"io"
)

// MaxControlLine bounds a frame's first line, its line break included.
const MaxControlLine = 4096

// A Reader's own buffer follows the traffic: small for the many quiet
// connections, and larger for a busy one.
const (
	minBuffer   = 1 << 10
	maxBuffer   = 64 << 10
	shrinkAfter = 8 // reads in a row that left it mostly empty
)

// Lender has the memory for frames that exceed a Reader's own buffer. A Reader
// borrows for one frame at a time.
type Lender interface {
	// Borrow returns exactly size bytes, and may wait for them.
	Borrow(size int) ([]byte, error)
	// Filled says that the whole frame has arrived.
	Filled()
	Return(buffer []byte)
}

// Reader parses a client's frames in place.
type Reader struct {
	source     io.Reader
	lender     Lender
	maxPayload int

	buf        []byte
	own        []byte // set aside while buf is borrowed
	start, end int    // buf[start:end] is read but not yet parsed
	need       int    // the frame at start is known to take at least this much
	smallReads int
	frame      Frame
}

// NewReader returns a Reader that refuses a header and body above maxPayload.
func NewReader(source io.Reader, lender Lender, maxPayload int) *Reader {
	return &Reader{source: source, lender: lender, maxPayload: maxPayload, buf: make([]byte, minBuffer)}
}

// Release returns what the Reader has borrowed, with any input in it. It is for
// when reading has ended.
func (r *Reader) Release() {
	if r.own != nil {
		r.lender.Return(r.buf)
		r.buf, r.own, r.start, r.end, r.need, r.frame = r.own, nil, 0, 0, 0, Frame{}
	}
}

// Next returns a frame that is valid until the next call. Bad input gives a
// *Violation. Any other error is the source's or the lender's and loses no
// input, so Next may be called again after a timeout.
func (r *Reader) Next() (*Frame, error) {
	for {
		if r.end-r.start >= r.need {
			complete, err := r.parse()
			if err != nil {
				return nil, err
			}
			if complete {
				return &r.frame, nil
			}
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// Peek returns the next frame's operation as soon as its control line has come, so that a frame
// can be refused before its payload takes memory. Its errors are those of Next.
func (r *Reader) Peek() (Op, error) {
	for {
		line, err := r.controlLine()
		if line != nil {
			_, err = r.frame.parseLine(line[:len(line)-1])
			return r.frame.Op, err
		}
		if err == nil {
			err = r.fill()
		}
		if err != nil {
			return 0, err
		}
	}
}

// controlLine returns the next one with its line break, or else notes that it needs more input.
func (r *Reader) controlLine() ([]byte, error) {
	input := r.buf[r.start:r.end]
	length := bytes.IndexByte(input[:min(len(input), MaxControlLine)], '\n') + 1
	if length == 0 {
		r.need = len(input) + 1
		return nil, checkPartialLine(input)
	}
	return input[:length], nil
}

// parse takes one frame from the buffer, or else notes how much it needs.
func (r *Reader) parse() (complete bool, err error) {
	line, err := r.controlLine()
	if line == nil {
		return false, err
	}
	input, length := r.buf[r.start:r.end], len(line)
	size, err := r.frame.parseLine(input[:length-1])
	if err != nil {
		return false, err
	}
	if r.frame.Op == OpPub {
		if size.total > r.maxPayload {
			return false, &Violation{PayloadTooLarge, fmt.Sprintf("%d bytes, with a limit of %d", size.total, r.maxPayload)}
		}
		r.need = length + size.total + len(LineEnd)
		if len(input) < r.need {
			return false, nil
		}
		if err := r.frame.setPayload(input[length:r.need], size); err != nil {
			return false, err
		}
		length = r.need
	}
	r.start, r.need = r.start+length, 0
	return true, nil
}

// checkPartialLine fails early on another protocol's greeting, which may never
// send a line break.
func checkPartialLine(input []byte) error {
	if len(input) <= longestVerb {
		return nil
	}
	if op, _ := cutVerb(input); op == 0 {
		return malformed("unknown operation")
	}
	if len(input) >= MaxControlLine {
		return &Violation{ControlLineTooLong, fmt.Sprintf("no line break within %d bytes", MaxControlLine)}
	}
	return nil
}

func (r *Reader) fill() error {
	if err := r.makeRoom(); err != nil {
		return err
	}
	n, err := r.source.Read(r.buf[r.end:])
	r.end += n
	if r.own != nil && r.end == len(r.buf) {
		r.lender.Filled()
	}
	if max(r.end, r.need) < len(r.buf)/4 {
		r.smallReads++
	} else {
		r.smallReads = 0
	}
	if n > 0 {
		return nil // a lasting error comes again
	}
	return err
}

// makeRoom moves the unparsed input to the start of a buffer that fits its frame.
// A borrowed buffer ends where its frame does, so nothing is left in it afterwards.
func (r *Reader) makeRoom() error {
	if r.start == r.end {
		r.Release()
	}
	unparsed := r.buf[r.start:r.end]
	switch size := r.nextSize(); {
	case r.own != nil:
		return nil
	case size > maxBuffer:
		borrowed, err := r.lender.Borrow(size)
		if err != nil {
			return err
		}
		r.own, r.buf = r.buf, borrowed
	case size != len(r.buf):
		r.buf, r.smallReads = make([]byte, size), 0
	case r.start == 0:
		return nil
	}
	r.start, r.end = 0, copy(r.buf, unparsed)
	return nil
}

func (r *Reader) nextSize() int {
	size := len(r.buf)
	switch {
	case r.need > size || r.end == size:
		return max(r.need, min(2*size, maxBuffer))
	case r.smallReads >= shrinkAfter:
		return max(size/4, minBuffer, r.need)
	}
	return size
}
