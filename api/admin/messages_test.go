package admin

import (
	"reflect"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const (
	publishOrder = "POST /v1/publish/orders.a"
	fourth       = `{"seq":4,"subject":"orders.a","time":"1970-01-01T00:00:01Z","headers":{"K":["1","2"]},"body":"aGk="`
	sixth        = `{"seq":6,"subject":"orders.b","time":"1970-01-01T00:00:02Z","headers":{},"body":""`
)

func TestPublish(t *testing.T) {
	f := newFake()
	f.stale, f.receipt.Duplicate = true, true
	w := f.ask(publishOrder, "hi", "nats-msg-id", "m", "Nats-Expected-Last-Sequence", "6", "Cookie", "secret", "Authorization", "secret",
		"Flotilla-Header-Trace", "a", "Flotilla-Header-Trace", "b\r\nNats-Rollup: all")
	want(t, w, 200, `{"stream":"ORDERS","seq":7,"duplicate":true}`)
	f.wantCalls(t, "Publish orders.a", "Post orders.a hi true")
	const header = "NATS/1.0\r\nTrace: a\r\nTrace: b  Nats-Rollup: all\r\nNats-Expected-Last-Sequence: 6\r\nNats-Msg-Id: m\r\n\r\n"
	expected := proto.Publish{
		Message: proto.Message{Subject: "orders.a", Header: []byte(header), Body: []byte("hi"), ID: "m"}, ExpectLastSeq: new(uint64(6)),
	}
	if !reflect.DeepEqual(f.published, expected) {
		t.Errorf("published %+v with header %q", f.published, f.published.Header)
	}
	if f.ask(publishOrder, "", "Accept", "*/*"); f.published.Header != nil {
		t.Errorf("a plain message has header %q", f.published.Header)
	}
}

func TestPublishRefusesHeadersByName(t *testing.T) {
	for _, c := range []struct {
		name   string
		status int
		cause  string
	}{
		{"Nats-TTL", 403, "Nats-TTL"},
		{"Flotilla-Header-Nats-TTL", 403, "Nats-TTL"},
		{"Nats-Batch-Id", 501, "Nats-Batch-Id"},
		{"Nats-Trace-Dest", 501, "Nats-Trace-Dest"},
		{"Nats-Msg-Deliver-After", 400, "Nats-Msg-Deliver-After"},
		{"Nats-Expected-Last-Sequence", 400, "Nats-Expected-Last-Sequence"},
		{"Nats-Expected-Stream", 412, "wrong_stream"},
		{"Flotilla-Header-", 400, "needs a name"},
	} {
		f := newFake()
		want(t, f.ask(publishOrder, "", c.name, "x"), c.status, c.cause)
		f.wantCalls(t)
	}
}

func TestAPublishThatIsNotStoredFails(t *testing.T) {
	f := newFake()
	want(t, f.ask("POST /v1/publish/other", "x"), 404, refusal(proto.CodeStreamNotFound), "dropped")
	want(t, f.ask("POST /v1/publish/heard", "x"), 404, "reached core subscribers")
	f.failures["Streams"] = errNoLeader
	want(t, f.ask("POST /v1/publish/other", "x"), 503)
	f.wantCalls(t, "Post other x false", "Post heard x false")

	f.receipt.Err = proto.Errorf(proto.CodeWrongLastSequence, "it is 6")
	w := f.ask(publishOrder, "")
	want(t, w, 412, refusal(proto.CodeWrongLastSequence))
	wantHeader(t, w, "Flotilla-Leader", "n1")
	f.wantCalls(t, "Publish orders.a", "Post orders.a  true")
}

func TestAPublishThatIsNotAdmittedReachesNoSubscriber(t *testing.T) {
	for code, status := range map[proto.Code]int{proto.CodeRateLimited: 429, proto.CodeOverQuota: 403, proto.CodeSuspended: 403, proto.CodeRevoked: 401} {
		f := newFake()
		f.receipt.Err, f.failures["Post"] = proto.Errorf(code, "no"), proto.Errorf(code, "no")
		want(t, f.ask(publishOrder, "hi"), status, refusal(code))
		f.wantCalls(t, "Publish orders.a")
		want(t, f.ask("POST /v1/publish/heard", "hi"), status, refusal(code))
	}
}

func TestPeek(t *testing.T) {
	f := newFake()
	want(t, f.ask("GET "+orders+"/messages/4", ""), 200, fourth+"}")
	for query, messages := range map[string]string{
		"": fourth + "}," + sixth + "}", "?limit=1": fourth + "}", "?from=5": sixth + "}", "?subject=*.b": sixth + "}", "?from=7": "",
	} {
		want(t, f.ask("GET "+orders+"/messages"+query, ""), 200, `{"messages":[`+messages+"]}")
	}
}

func TestAPeekIsBoundedInBytes(t *testing.T) {
	f := newFake()
	// A header without fields counts, and costs the test nothing to encode.
	large := []byte(strings.Repeat("x", proto.MaxScanBytes))
	f.messages[0].Message.Header, f.messages[1].Message.Header = large, large
	if got := replyOf[schema.Messages](t, f.ask("GET "+orders+"/messages", "")); len(got.Messages) != 1 {
		t.Errorf("got %d messages, want 1", len(got.Messages))
	}
}
