package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const pullOrders = "POST " + consumer + "/pull"

func replyOf[T any](t *testing.T, w *httptest.ResponseRecorder) (reply T) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || w.Code != http.StatusOK {
		t.Fatalf("status %d, %v", w.Code, err)
	}
	return reply
}

func TestPutConsumer(t *testing.T) {
	f := newFake()
	want(t, f.ask("PUT "+orders+"/consumers/d", ""), 201,
		`"config":{"filters":[],"start":"all","ack":"explicit","ack_wait":"30s","max_deliver":0,"max_ack_pending":1000}`)
	if c := f.consumers[0].Config; !c.Durable || c.MaxWaiting != 512 {
		t.Errorf("put %+v", c)
	}
	const full = `{"filters":["a"],"start":"time","start_time":"2030-01-02T03:04:05Z","ack":"all","ack_wait":"1s","max_deliver":2,"max_ack_pending":-1}`
	want(t, f.ask("PUT "+orders+"/consumers/e", full), 201, full)
	want(t, f.ask("PUT "+orders+"/consumers/f", `{"start_seq":3}`), 201, `"start":"sequence","start_seq":3`)
}

func TestEveryFieldOfAConsumerIsKept(t *testing.T) {
	const config = `{"filters":["a"],"start":"sequence","start_seq":3,"ack":"explicit","ack_wait":"1s","max_deliver":2,"max_ack_pending":4,` +
		`"description":"d","backoff":["1s","5s"],"idle_limit":"6s","dead_letter":"dead","order_by":"header","order_header":"K",` +
		`"headers_only":true,"replay":true,"sample_rate":"7%","priority":"pinned","groups":["g"],"pin_ttl":"8s",` +
		`"deliver_to":"out","deliver_group":"q","flow_control":true,"heartbeat":"9s","rate_limit":10}`
	f := newFake()
	want(t, f.ask("PUT "+orders+"/consumers/d", config), 201, config)
	if waiting := f.consumers[0].Config.MaxWaiting; waiting != 0 {
		t.Errorf("a push consumer has max waiting %d", waiting)
	}
}

func TestANewConsumerTakesItsStreamsLimits(t *testing.T) {
	f := newFake()
	f.assignment.Config.ConsumerMaxAckPending, f.assignment.Config.ConsumerIdleLimit = 7, time.Hour
	want(t, f.ask("PUT "+consumer, ""), 200, `"max_ack_pending":-1}`)
	want(t, f.ask("PUT "+orders+"/consumers/d", `{"priority":"pinned"}`), 201, `"max_ack_pending":7,"idle_limit":"1h0m0s"`, `"pin_ttl":"2m0s"`)
}

func TestAPutChangesOnlyWhatItNames(t *testing.T) {
	f := newFake()
	old := &f.consumers[0].Config
	fill(reflect.ValueOf(old).Elem())
	old.Name, old.Start, old.StartSeq = "c", proto.StartAtTime, 0
	expected := *old
	expected.MaxAckPending, expected.DeadLetter = 5, ""
	want(t, f.ask("PUT "+consumer, `{"max_ack_pending":5,"dead_letter":"","replay":null}`), 200)
	if got := f.consumers[0].Config; !reflect.DeepEqual(got, expected) {
		t.Errorf("put %+v, want %+v", got, expected)
	}
	want(t, f.ask("PUT "+consumer, `{"ack_wait":"5s"}`), 400, "backoff")
	want(t, f.ask("PUT "+consumer, `{"backoff":["7s"]}`), 200, `"ack_wait":"7s"`)
	want(t, f.ask("PUT "+consumer, `{"ack_wait":"5s","backoff":[]}`), 200, `"ack_wait":"5s"`)
}

func TestConsumers(t *testing.T) {
	f := newFake()
	c := f.consumers[0]
	c.Pending, c.AckPending, c.Redelivered, c.Waiting = 1, 2, 3, 4
	c.Delivered, c.AckFloor = proto.Position{Stream: 6, Time: 1e9}, proto.Position{Stream: 5}
	want(t, f.ask("GET "+consumer, ""), 200, `{"name":"c","stream":"ORDERS","pending":1,"ack_pending":2,"redelivered":3,"waiting":4,`+
		`"delivered_seq":6,"ack_floor_seq":5,"last_delivery":"1970-01-01T00:00:01Z","config":`)
	c.Delayed, c.DeadLetters, c.Config.PauseUntil, c.Pins = 7, 8, 1e9, []proto.Pin{{Group: "free"}, {Group: "g", ID: "p", Since: 2e9}}
	want(t, f.ask("GET "+consumer, ""), 200, `"delayed":7,"dead_letters":8,"pins":[{"group":"g","id":"p","since":"1970-01-01T00:00:02Z"}]}`)
	for i := range consumersPerPage {
		f.consumers = append(f.consumers, &proto.ConsumerInfo{Config: proto.ConsumerConfig{Name: fmt.Sprint("d", i)}})
	}
	if got := replyOf[schema.Consumers](t, f.ask("GET "+orders+"/consumers", "")).Consumers; len(got) != len(f.consumers) {
		t.Errorf("listed %d of %d", len(got), len(f.consumers))
	}
}

func TestAPullKeepsWhatItGotHoweverItEnds(t *testing.T) {
	f, consumed := newFake(), 0
	f.onPull = func(p proto.Pull, sink proto.PullSink) {
		if !p.NoWait || p.Expires != time.Second || fmt.Sprintln(p.Group, p.MinPending, p.MinAckPending, p.Pin, p.Rank) != "g 1 2 p 3\n" {
			t.Errorf("asked for %+v", p)
		}
		for i, m := range f.messages {
			d := proto.Delivery{Seq: m.Seq, Time: m.Time, Message: m.Message, Count: 2, Pending: uint64(1 - i), ConsumerSeq: 8}
			sink.Deliver(&proto.Parcel{Deliveries: []proto.Delivery{d}}, func() { consumed++ })
		}
		sink.End(proto.PullEnd{Reason: proto.EndLeaderChanged})
	}
	want(t, f.ask(pullOrders, `{"batch":5,"wait":"1s","group":"g","min_pending":1,"min_ack_pending":2,"pin":"p","rank":3}`), 200,
		`{"messages":[`+fourth+`,"deliveries":2,"pending":1,"consumer_seq":8},`+sixth+`,"deliveries":2,"pending":0,"consumer_seq":8}]}`)
	f.wantCalls(t, "Pull c 5 16777216")
	if consumed != 2 {
		t.Errorf("consumed %d parcels, want 2", consumed)
	}
}

func TestAnEmptyPullSaysWhy(t *testing.T) {
	for _, c := range []struct {
		end    proto.PullEnd
		status int
		reply  string
	}{
		{proto.PullEnd{Reason: proto.EndExpired}, 200, `{"messages":[]}`},
		{proto.PullEnd{Reason: proto.EndFailed, Err: proto.ConsumerNotFound("c")}, 404, "consumer_not_found"},
		{proto.PullEnd{Reason: proto.EndConsumerDeleted}, 404, "consumer_not_found"},
		{proto.PullEnd{Reason: proto.EndTooManyWaiting}, 503, "busy"},
		{proto.PullEnd{Reason: proto.EndLeaderChanged}, 503, "unavailable"},
		{proto.PullEnd{Reason: proto.EndBatchOverLimit, Limit: 3}, 400, "exceed 3"},
		{proto.PullEnd{Reason: proto.EndExpiresOverLimit, Limit: 1e9}, 400, "exceed 1s"},
		{proto.PullEnd{Reason: proto.EndNextTooLarge}, 413, "message_too_large"},
		{proto.PullEnd{Reason: proto.EndPushBased}, 409, "pushes"},
		{proto.PullEnd{Reason: proto.EndBadRequest, Err: proto.Errorf(proto.CodeBadRequest, "why")}, 400, "why"},
		{proto.PullEnd{Reason: proto.EndWrongPin}, 409, "not_pinned"},
		{proto.PullEnd{Reason: proto.EndUnpinned}, 409, "not_pinned"},
	} {
		f := newFake()
		f.onPull = func(_ proto.Pull, sink proto.PullSink) { sink.End(c.end) }
		want(t, f.ask(pullOrders, ""), c.status, c.reply)
	}
}

func TestAPullOutlivesALeaderAndFitsItsConsumer(t *testing.T) {
	f := newFake()
	ends := []proto.PullEnd{{Reason: proto.EndBytesOverLimit, Limit: 99}, {Reason: proto.EndLeaderChanged}, {Reason: proto.EndDrained}}
	f.onPull = func(_ proto.Pull, sink proto.PullSink) {
		f.group.Leader = "n2"
		sink.End(ends[len(f.calls)-1])
	}
	w := f.ask(pullOrders, "")
	want(t, w, 200)
	wantHeader(t, w, "Flotilla-Leader", "n2")
	f.wantCalls(t, "Pull c 1 16777216", "Pull c 1 99", "Pull c 1 99")
}

func TestAPullGivesUpOnAFrozenLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake()
		f.onPull = func(proto.Pull, proto.PullSink) {}
		want(t, f.ask(pullOrders, `{"wait":"1m"}`), 503, refusal(proto.CodeUnavailable))
		<-f.cancelled
	})
}

func TestAPullIsCancelledWhenItsClientGoes(t *testing.T) {
	f := newFake()
	ctx, leave := context.WithCancel(t.Context())
	f.onPull = func(proto.Pull, proto.PullSink) { leave() }
	server := f.serve(t, 0)
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+consumer+"/pull", strings.NewReader(`{"wait":"5m"}`))
	if _, err := server.Client().Do(r); err == nil {
		t.Fatal("the pull was answered")
	}
	select {
	case <-f.cancelled:
	case <-time.After(time.Minute):
		t.Error("the pull is still waiting")
	}
}

func TestAcks(t *testing.T) {
	const ack = "POST " + consumer + "/ack"
	f := newFake()
	want(t, f.ask(ack, `{"seqs":[4,6]}`), 200)
	want(t, f.ask(ack, `{"seqs":[4],"kind":"term"}`), 200)
	want(t, f.ask(ack, `{"seqs":[4],"kind":"progress"}`), 200)
	f.wantCalls(t, "Ack {c 4 0 0 0 }", "Ack {c 6 0 0 0 }", "Ack {c 4 2 0 0 }", "Ack {c 4 3 0 0 }")
	f.failures["Ack 6"] = errNoLeader
	want(t, f.ask(ack, `{"seqs":[6]}`), 503)
	want(t, f.ask(ack, `{"seqs":[6,4]}`), 504, "only 1 of 2")
}
