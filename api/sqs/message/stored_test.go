package message

import (
	"reflect"
	"testing"

	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func TestATraceContextIsStoredAsEveryDoorsAndComesBackUnchanged(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	text := func(s wire.Text) wire.Attribute { return wire.Attribute{DataType: stringType, StringValue: s} }
	full := Attributes{"traceparent": text(parent), "tracestate": text("a=b")}
	for name := 'a'; len(full) < maxAttributes; name++ {
		full[string(name)] = text("x")
	}
	for _, c := range []struct {
		sent Attributes
		want proto.TraceContext
	}{
		{full, proto.TraceContext{Parent: parent, State: "a=b"}},
		{Attributes{"traceparent": text(parent)}, proto.TraceContext{Parent: parent}},
		{Attributes{"traceparent": text(parent), "tracestate": text(" a=b")}, proto.TraceContext{Parent: parent}},
		{Attributes{"traceparent": text(parent), "tracestate": {DataType: numberType, StringValue: "1"}}, proto.TraceContext{Parent: parent}},
		{Attributes{"traceparent": text(parent + "\n"), "tracestate": text("a=b")}, proto.TraceContext{}},
		{Attributes{"traceparent": {DataType: "String.w3c", StringValue: parent}}, proto.TraceContext{}},
	} {
		header := Header(c.sent, "")
		if got := natswire.TraceContext(header); got != c.want {
			t.Errorf("%v is stored with %+v", c.sent, got)
		}
		if got := Read(header, []byte("x")).Attributes; !reflect.DeepEqual(got, c.sent) {
			t.Errorf("%v comes back as %v", c.sent, got)
		}
	}
}
