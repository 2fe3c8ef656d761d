package natswire

import (
	"bytes"
	"fmt"
	"io"
)

// MaxControlLine bounds a frame's first line, its line break included.
const MaxControlLine = 4096

// The buffer follows the traffic: small for the many quiet connections, large
// for a busy one, and larger still only for a frame that needs it.
const (
	minBuffer       = 1 << 10
	streamingBuffer = 256 << 10
	shrinkAfter     = 8 // reads in a row that left it mostly empty
)

// Reader parses a client's frames in place.
type Reader struct {
	source     io.Reader
	maxPayload int

	buf        []byte
	start, end int // buf[start:end] is read but not yet parsed
	need       int // the frame at start is known to take at least this much
	smallReads int
	frame      Frame
}

// NewReader returns a Reader that refuses a header and body above maxPayload.
func NewReader(source io.Reader, maxPayload int) *Reader {
	return &Reader{source: source, maxPayload: maxPayload, buf: make([]byte, minBuffer)}
}

// Next returns a frame that is valid until the next call. Bad input gives a
// *Violation. Any other error is the source's and loses no input, so Next may
// be called again after a timeout.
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

// parse takes one frame from the buffer, or else notes how much it needs.
func (r *Reader) parse() (complete bool, err error) {
	input := r.buf[r.start:r.end]
	length := bytes.IndexByte(input[:min(len(input), MaxControlLine)], '\n') + 1
	if length == 0 {
		r.need = len(input) + 1
		return false, checkPartialLine(input)
	}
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
	unparsed := r.buf[r.start:r.end]
	if size := r.nextSize(); size != len(r.buf) {
		r.buf, r.smallReads = make([]byte, size), 0
		copy(r.buf, unparsed)
	} else if r.start > 0 {
		copy(r.buf, unparsed)
	}
	r.start, r.end = 0, len(unparsed)

	n, err := r.source.Read(r.buf[r.end:])
	r.end += n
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

func (r *Reader) nextSize() int {
	size := len(r.buf)
	switch {
	case r.need > size:
		return max(r.need, min(2*size, r.maxPayload+MaxControlLine+len(LineEnd)))
	case r.end == size && size < streamingBuffer:
		return min(2*size, streamingBuffer)
	case r.smallReads >= shrinkAfter:
		return max(size/4, minBuffer, r.need)
	}
	return size
}
