package proto

import (
	"encoding/hex"
	"strings"
)

// The names of W3C Trace Context, as headers, attributes and fields.
const (
	TraceParentName = "traceparent"
	TraceStateName  = "tracestate"
)

const (
	traceParentBytes = len("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	// maxTraceBytes is as much of a tracestate as the standard asks everyone to pass on.
	maxTraceBytes = 512
)

// TraceContext is the trace that a message belongs to, as its publisher wrote it. The zero value is none.
type TraceContext struct{ Parent, State string }

// NewTraceContext leaves out what is malformed or too long: a message is never refused for its trace.
// What it keeps comes back unchanged from a header block.
func NewTraceContext(parent, state string) TraceContext {
	if _, valid := ParseTraceParent(parent); !valid {
		return TraceContext{}
	}
	if len(state) > maxTraceBytes || !printable(state) {
		state = ""
	}
	return TraceContext{parent, strings.TrimSpace(state)}
}

func printable[T string | []byte](text T) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' && c != '\t' || c > '~' {
			return false
		}
	}
	return true
}

// TraceParent is what a traceparent says.
type TraceParent struct {
	TraceID [16]byte
	SpanID  [8]byte
	Flags   byte
}

// ParseTraceParent does not allocate, as OpenTelemetry's parser would for each message.
func ParseTraceParent[T string | []byte](text T) (p TraceParent, valid bool) {
	if len(text) < traceParentBytes || len(text) > maxTraceBytes {
		return p, false
	}
	var b [traceParentBytes]byte
	copy(b[:], text)
	var version, flags [1]byte
	valid = b[2] == '-' && b[35] == '-' && b[52] == '-' &&
		lowerHex(version[:], b[:2]) && lowerHex(p.TraceID[:], b[3:35]) && lowerHex(p.SpanID[:], b[36:52]) && lowerHex(flags[:], b[53:])
	if rest := text[traceParentBytes:]; len(rest) > 0 { // a later version may add fields
		valid = valid && version[0] != 0 && rest[0] == '-' && rest[len(rest)-1] > ' ' && printable(rest)
	}
	p.Flags = flags[0]
	return p, valid && version[0] != 0xff && p.TraceID != [16]byte{} && p.SpanID != [8]byte{}
}

func lowerHex(into, digits []byte) bool {
	for _, c := range digits {
		if c >= 'A' && c <= 'F' {
			return false
		}
	}
	_, err := hex.Decode(into, digits)
	return err == nil
}
