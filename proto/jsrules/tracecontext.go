package jsrules

import (
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// AddTraceContext puts t in a message's header, unless the stream would then refuse the message
// for its size. A client's library may have added the context without the application's knowledge.
func AddTraceContext(m *proto.Message, t proto.TraceContext, stream *proto.StreamConfig) {
	header := natswire.WithTraceContext(m.Header, t)
	if limit := stream.MaxMessageSize; limit == 0 || uint64(len(header)+len(m.Body)) <= limit {
		m.Header = header
	}
}
