package natswire

import (
	"bytes"
	"math"
)

// Op is the kind of a client's frame.
type Op uint8

// The operations. OpPub covers HPUB.
const (
	OpConnect Op = iota + 1
	OpPub
	OpSub
	OpUnsub
	OpPing
	OpPong

	opHeaderPub // only until the control line is parsed
)

// Frame is one operation from a client. Its slices point into the Reader's
// buffer.
type Frame struct {
	Op      Op
	Subject []byte // PUB, SUB
	Reply   []byte // PUB
	Queue   []byte // SUB
	SID     []byte // SUB, UNSUB
	Max     int    // UNSUB: deliveries in all, or zero to stop now
	Header  []byte // PUB
	Body    []byte // PUB; the JSON of CONNECT
}

// sizes are the lengths that a publish declares.
type sizes struct{ header, total int }

const longestVerb = len("CONNECT")

// cutVerb returns the operation that a control line starts with, or zero, and
// the rest of the line.
func cutVerb(line []byte) (Op, []byte) {
	var verb [longestVerb]byte
	n := 0
	for ; n < len(line) && n < len(verb); n++ {
		c := line[n] &^ ('a' - 'A')
		if c < 'A' || c > 'Z' {
			break
		}
		verb[n] = c
	}
	rest := line[n:]
	if string(verb[:n]) == "CONNECT" { // its JSON may follow with no space
		return OpConnect, rest
	}
	if len(rest) > 0 && !isSpace(rest[0]) {
		return 0, nil
	}
	switch string(verb[:n]) {
	case "PUB":
		return OpPub, rest
	case "HPUB":
		return opHeaderPub, rest
	case "SUB":
		return OpSub, rest
	case "UNSUB":
		return OpUnsub, rest
	case "PING":
		return OpPing, rest
	case "PONG":
		return OpPong, rest
	}
	return 0, nil
}

// parseLine sets f from a control line. The sizes matter only for OpPub.
func (f *Frame) parseLine(line []byte) (sizes, error) {
	op, rest := cutVerb(line)
	*f = Frame{Op: op}
	var room [5][]byte // one more than any operation takes
	switch op {
	case OpPub, opHeaderPub:
		return f.parsePub(splitArgs(room[:0], rest))
	case OpSub:
		return sizes{}, f.parseSub(splitArgs(room[:0], rest))
	case OpUnsub:
		return sizes{}, f.parseUnsub(splitArgs(room[:0], rest))
	case OpConnect:
		f.Body = bytes.TrimSpace(rest)
	case OpPing, OpPong:
	default:
		return sizes{}, malformed("unknown operation")
	}
	return sizes{}, nil
}

func (f *Frame) parsePub(args [][]byte) (sizes, error) {
	numbers := 1
	if f.Op == opHeaderPub {
		f.Op, numbers = OpPub, 2
	}
	subjects := len(args) - numbers
	if subjects != 1 && subjects != 2 {
		return sizes{}, malformed("a publish has the wrong number of arguments")
	}
	f.Subject = args[0]
	if subjects == 2 {
		f.Reply = args[1]
	}
	size := sizes{total: parseCount(args[len(args)-1])}
	if numbers == 2 {
		size.header = parseCount(args[subjects])
	}
	if size.header < 0 || size.total < size.header {
		return sizes{}, malformed("a publish has a bad size")
	}
	return size, nil
}

func (f *Frame) parseSub(args [][]byte) error {
	switch len(args) {
	case 2:
		f.Subject, f.SID = args[0], args[1]
	case 3:
		f.Subject, f.Queue, f.SID = args[0], args[1], args[2]
	default:
		return malformed("SUB has the wrong number of arguments")
	}
	return nil
}

func (f *Frame) parseUnsub(args [][]byte) error {
	if len(args) != 1 && len(args) != 2 {
		return malformed("UNSUB has the wrong number of arguments")
	}
	f.SID = args[0]
	if len(args) == 2 {
		if f.Max = parseCount(args[1]); f.Max < 0 {
			return malformed("UNSUB has a bad count")
		}
	}
	return nil
}

// setPayload takes a publish's header, body and closing line break.
func (f *Frame) setPayload(payload []byte, size sizes) error {
	if string(payload[size.total:]) != LineEnd {
		return malformed("a payload does not end at its declared size")
	}
	f.Body = payload[size.header:size.total:size.total]
	if size.header == 0 {
		return nil
	}
	f.Header = payload[:size.header:size.header]
	if !validHeader(f.Header) {
		return malformed("a header block is not framed as NATS/1.0")
	}
	return nil
}

// splitArgs appends the line's words to args, as far as its capacity goes.
func splitArgs(args [][]byte, line []byte) [][]byte {
	for i := 0; i < len(line) && len(args) < cap(args); i++ {
		start := i
		for i < len(line) && !isSpace(line[i]) {
			i++
		}
		if i > start {
			args = append(args, line[start:i])
		}
	}
	return args
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r') }

// parseCount returns -1 for anything but digits, and saturates, so that a huge
// size reads as too large instead of wrapping around.
func parseCount(digits []byte) int {
	n := 0
	for _, c := range digits {
		switch {
		case c < '0' || c > '9':
			return -1
		case n >= math.MaxInt/10:
			n = math.MaxInt
		default:
			n = n*10 + int(c-'0')
		}
	}
	return n
}
