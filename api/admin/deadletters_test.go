package admin

import (
	"context"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const redriveOrders = "POST /v1/streams/ORDERS/redrive"

func (f *fake) DeadLetterRoutes(context.Context) ([]proto.DeadLetterRoute, error) {
	targets := []proto.DeadLetterTarget{{Stream: "DLQ", State: &proto.StreamState{}}, {Stream: "SILENT"}}
	return []proto.DeadLetterRoute{
		{Stream: "JOBS", Consumer: "a", Prefix: "dlq", Targets: targets},
		{Stream: "JOBS", Consumer: "b", Prefix: "gone", Waiting: 2, Problem: "why"},
	}, nil
}

func (f *fake) DeadLetters(_ context.Context, _ string, s proto.DeadSelection) (*proto.DeadPage, error) {
	letter := &proto.Letter{Seq: 3, Reason: proto.Terminated, Time: 1e9, Consumer: "a", Prefix: "orders", Deliveries: 2}
	m := jsrules.DeadLetter("JOBS", letter, &proto.Message{Subject: "jobs.x"})
	return &proto.DeadPage{Letters: []proto.Stored{{Seq: 7, Message: m}}, Next: 8}, f.note("DeadLetters", s)
}

func (f *fake) Redrive(_ context.Context, _ string, s proto.DeadSelection) (*proto.Redrive, error) {
	return &proto.Redrive{Redriven: 5, Outbox: proto.OutboxState{Letters: 1, Problem: "why"}, Next: 8, UpTo: 9}, f.note("Redrive", s)
}

func (f *fake) RedriveThese(_ context.Context, _ string, seqs []uint64) (*proto.Redrive, error) {
	return &proto.Redrive{Redriven: 2}, f.note("RedriveThese", seqs)
}

func TestListDeadLetterRoutes(t *testing.T) {
	want(t, newFake().ask("GET /v1/dead-letters", ""), 200, `{"consumers":[`+
		`{"stream":"JOBS","consumer":"a","prefix":"dlq","queues":[{"stream":"DLQ","messages":0},{"stream":"SILENT"}],"waiting":0},`+
		`{"stream":"JOBS","consumer":"b","prefix":"gone","queues":[],"waiting":2,"problem":"why"}]}`)
}

func TestPeekDeadLetters(t *testing.T) {
	f := newFake()
	want(t, f.ask("GET /v1/streams/ORDERS/dead-letters?from=4&origin=JOBS&consumer=a&subject=jobs.*", ""), 200,
		`"dead":{"stream":"JOBS","consumer":"a","seq":3,"subject":"jobs.x","deliveries":2,"reason":"terminated","time":"1970-01-01T00:00:01Z"}}],"next":8}`)
	f.wantCalls(t, "DeadLetters {4 0 10 JOBS a jobs.*}")
}

func TestRedrive(t *testing.T) {
	f := newFake()
	want(t, f.ask(redriveOrders, `{"seqs":[4,6]}`), 200, `{"redriven":2,"waiting":0}`)
	want(t, f.ask(redriveOrders, `{"all":true,"from":2,"up_to":9,"origin":"JOBS"}`), 202, `{"redriven":5,"waiting":1,"problem":"why","next":8,"up_to":9}`)
	f.wantCalls(t, "RedriveThese [4 6]", "Redrive {2 9 1000 JOBS  }")
}

func TestARedriveMustSayWhich(t *testing.T) {
	f := newFake()
	for body, cause := range map[string]string{
		``:                            "either seqs or all",
		`{"origin":"JOBS"}`:           "either seqs or all",
		`{"all":true,"seqs":[1]}`:     "either seqs or all",
		`{"seqs":[1],"consumer":"a"}`: "cannot be combined",
		`{"seqs":[0]}`:                "none of them 0",
		`{"seqs":[1` + strings.Repeat(",1", proto.MaxDeadLetters) + `]}`: "up to 1000",
		`{"all":true,"limit":-1}`:       "limit must",
		`{"all":true,"subject":"a..b"}`: "not a valid subject",
		`{"all":true,"origin":"a b"}`:   "not a valid stream name",
	} {
		want(t, f.ask(redriveOrders, body), 400, cause)
	}
	f.wantCalls(t)
}
