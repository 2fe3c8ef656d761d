package httpguard

import (
	"net/http"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// TraceContext returns the valid part of a request's.
func TraceContext(r *http.Request) proto.TraceContext {
	// The names are spelled as net/http keeps them, which spares a copy.
	return proto.NewTraceContext(r.Header.Get("Traceparent"), strings.Join(r.Header["Tracestate"], ","))
}
