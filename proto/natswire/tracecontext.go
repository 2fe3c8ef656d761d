package natswire

import (
	"bytes"

	"github.com/flotillamq/flotilla/proto"
)

// TraceParent returns the value of a block's first traceparent, or nil, without copying.
func TraceParent(block []byte) []byte { return valueInAnyCase(block, proto.TraceParentName) }

// TraceContext returns the valid part of the one in a block.
func TraceContext(block []byte) proto.TraceContext {
	parent := TraceParent(block)
	if parent == nil {
		return proto.TraceContext{}
	}
	return proto.NewTraceContext(string(parent), string(valueInAnyCase(block, proto.TraceStateName)))
}

// WithTraceContext returns a block with t added. That is block itself if t is none, or
// if block has a traceparent already.
func WithTraceContext(block []byte, t proto.TraceContext) []byte {
	if t.Parent == "" || TraceParent(block) != nil {
		return block
	}
	fields := []Field{{proto.TraceParentName, t.Parent}, {proto.TraceStateName, t.State}}
	if t.State == "" {
		fields = fields[:1]
	}
	return Extend(block, fields...)
}

// valueInAnyCase is for the names that clients also spell as their HTTP libraries do.
func valueInAnyCase(block []byte, name string) []byte {
	for n, value := range Fields(block) {
		if len(n) == len(name) && bytes.EqualFold(n, []byte(name)) {
			return value
		}
	}
	return nil
}
