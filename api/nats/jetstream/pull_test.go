package jetstream

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	nextSubject = apiPrefix + "CONSUMER.MSG.NEXT.S.C"
	ackSubject  = ackPrefix + "S.C.2.10.3.1700000000000000000.45"
)

var delivery = proto.Delivery{
	Count: 2, Seq: 10, ConsumerSeq: 3, Time: 1700000000000000000, Pending: 45,
	Message: proto.Message{Subject: "a", Header: []byte("NATS/1.0\r\n\r\n"), Body: []byte("body")},
}

func (f *fake) deliver(deliveries ...proto.Delivery) {
	f.sink.Deliver(&proto.Parcel{Deliveries: deliveries, LastConsumerSeq: 3, LastSeq: 10}, func() {})
}

func TestPullRequests(t *testing.T) {
	for body, want := range map[string]proto.Pull{
		``:                                 {Batch: 1},
		` 25 `:                             {Batch: 25},
		`{"batch":0,"group":"","id":null}`: {Batch: 1},
		`{"batch":2,"no_wait":true}`:       {Batch: 2, NoWait: true},
		`{"group":"g","min_pending":2,"min_ack_pending":3,"id":"p","priority":9}`: {Batch: 1, Group: "g", MinPending: 2, MinAckPending: 3, Pin: "p", Rank: 9},
		`{"expires":-5,"max_bytes":9}`:                                            {Batch: 1, MaxBytes: 9, Expires: 1},
		`{"expires":1000,"idle_heartbeat":1}`:                                     {Batch: 1, Expires: 1000, Heartbeat: shortestHeartbeat},
	} {
		if got, err := parsePull([]byte(body)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
}

func TestBadPulls(t *testing.T) {
	for body, want := range map[string]string{
		`many`:            "invalid JSON",
		`{"colour":1}`:    "colour",
		`{"priority":-1}`: "between 0 and 9",
		`{"id":"` + strings.Repeat("x", 256) + `"}`: "too long",
		`{"expires":10,"idle_heartbeat":6}`:         "heartbeat value too large",
	} {
		f := newFake(t)
		got := f.ask(nextSubject, "", body).header
		if !strings.HasPrefix(got, "NATS/1.0 400 Bad Request - ") || !strings.Contains(got, want) || f.sink != nil {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

func TestPullWithoutAnInboxTakesNothing(t *testing.T) {
	f := newFake(t)
	for _, reply := range []string{"", "unheard"} {
		if f.session.Handle(&proto.CoreMessage{Subject: nextSubject, Reply: reply}, nil); f.sink != nil {
			t.Errorf("a pull to %q reached the engine", reply)
		}
	}
}

func TestEngineAndClientCountTheSameBytes(t *testing.T) {
	f := newFake(t)
	f.handle(nextSubject, "", `{"batch":1,"max_bytes":1000}`)
	f.deliver(delivery)
	f.sink.End(proto.PullEnd{Reason: proto.EndFilled})
	m := f.next()
	if want := (sent{"a", ackSubject, "NATS/1.0\r\n\r\n", "body"}); m != want {
		t.Fatalf("got %q, want %q", m, want)
	}
	size := len(m.shown + m.reply + m.header + m.body)
	if cost := delivery.Cost(f.pull.Overhead); cost != size {
		t.Errorf("the engine counts %d bytes and the client %d", cost, size)
	}
	want := fmt.Sprintf("NATS/1.0 409 Batch Completed\r\nNats-Pending-Messages: 0\r\nNats-Pending-Bytes: %d\r\n\r\n", 1000-size)
	if got := f.next().header; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEndStatuses(t *testing.T) {
	const remainder = "\r\nNats-Pending-Messages: 4\r\nNats-Pending-Bytes: 0"
	for _, c := range []struct {
		end       proto.PullEnd
		sent      int
		heartbeat time.Duration
		want      string
	}{
		{proto.PullEnd{Reason: proto.EndFilled}, 5, 0, ""},
		{proto.PullEnd{Reason: proto.EndCancelled}, 0, 0, ""},
		{proto.PullEnd{Reason: proto.EndDrained}, 0, 0, "404 No Messages"},
		{proto.PullEnd{Reason: proto.EndDrained}, 1, 0, "408 Request Timeout" + remainder},
		{proto.PullEnd{Reason: proto.EndExpired}, 1, 0, "408 Request Timeout" + remainder},
		{proto.PullEnd{Reason: proto.EndNextTooLarge}, 1, 0, "409 Message Size Exceeds MaxBytes" + remainder},
		{proto.PullEnd{Reason: proto.EndConsumerDeleted}, 0, 0, "409 Consumer Deleted"},
		{proto.PullEnd{Reason: proto.EndPushBased}, 0, 0, "409 Consumer is push based"},
		{proto.PullEnd{Reason: proto.EndBadRequest, Err: &proto.Error{Message: "why"}}, 0, 0, "400 Bad Request - why"},
		{proto.PullEnd{Reason: proto.EndWrongPin}, 0, 0, "423 Nats-Pin-Id mismatch"},
		{proto.PullEnd{Reason: proto.EndUnpinned}, 1, 0, "423 Nats-Wrong-Pin-Id" + remainder},
		{proto.PullEnd{Reason: proto.EndLeaderChanged}, 0, 0, "409 Leadership Change"},
		{proto.PullEnd{Reason: proto.EndTooManyWaiting}, 0, 0, "409 Exceeded MaxWaiting"},
		{proto.PullEnd{Reason: proto.EndTooManyWaiting}, 0, time.Second, ""},
		{proto.PullEnd{Reason: proto.EndBatchOverLimit, Limit: 3}, 0, 0, "409 Exceeded MaxRequestBatch of 3"},
		{proto.PullEnd{Reason: proto.EndBytesOverLimit, Limit: 3}, 0, 0, "409 Exceeded MaxRequestMaxBytes of 3"},
		{proto.PullEnd{Reason: proto.EndExpiresOverLimit, Limit: 3e9}, 0, 0, "409 Exceeded MaxRequestExpires of 3s"},
	} {
		p := &pull{ask: proto.Pull{Batch: 5, Heartbeat: c.heartbeat}, sent: c.sent}
		if got := strings.TrimSuffix(strings.TrimPrefix(string(p.endStatus(c.end)), "NATS/1.0 "), "\r\n\r\n"); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.end, got, c.want)
		}
	}
}

func TestFailedPull(t *testing.T) {
	for want, err := range map[string]*proto.Error{
		"no responders: ":          proto.ConsumerNotFound("C"),
		"no responders: no quorum": proto.Errorf(proto.CodeUnavailable, "no quorum"),
	} {
		f := newFake(t)
		f.handle(nextSubject, "", "")
		f.sink.End(proto.PullEnd{Reason: proto.EndFailed, Err: err})
		if got := f.next().header; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHeartbeatsDoNotPileUpBehindMessages(t *testing.T) {
	f := newFake(t)
	open := f.block()
	f.handle(nextSubject, "", "5")
	f.deliver()
	if got, want := f.next().header, "NATS/1.0 100 Idle Heartbeat\r\nNats-Last-Consumer: 3\r\nNats-Last-Stream: 10\r\n\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	f.deliver(delivery)
	f.deliver()
	f.sink.End(proto.PullEnd{Reason: proto.EndLeaderChanged})
	open()
	if first, second := f.next(), f.next(); first.body != "body" || !strings.Contains(second.header, "Leadership Change") {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestPullsAreBounded(t *testing.T) {
	for tokens, admitted := range map[int]int{1: maxPulls, 1024: maxInboxTokens / 1024} {
		f := newFake(t)
		m := &proto.CoreMessage{Subject: nextSubject, Reply: "inbox" + strings.Repeat(".x", tokens-1)}
		for range admitted + 1 {
			f.session.Handle(m, nil)
		}
		if got := f.next().header; got != string(statusTooManyWaiting) || len(f.sent) > 0 {
			t.Errorf("got %q and %d more answers, want one refusal", got, len(f.sent))
		}
		f.sink.End(proto.PullEnd{Reason: proto.EndFilled})
		f.session.pulls.worker.Wait()
		if f.session.Handle(m, nil); len(f.sent) > 0 {
			t.Error("a pull that ended did not make room")
		}
	}
}

func TestHeldMessagesAreBounded(t *testing.T) {
	f := newFake(t)
	f.block()
	f.handle(nextSubject, "", "1000")
	large := proto.Delivery{Message: proto.Message{Body: make([]byte, 1<<20)}}
	for range maxHeldBytes>>20 - 1 {
		f.deliver(large)
	}
	if f.cutOff.Load() {
		t.Fatal("cut off below the bound")
	}
	if f.deliver(large); !f.cutOff.Load() {
		t.Error("not cut off above the bound")
	}
}

func TestAcks(t *testing.T) {
	for body, want := range map[string]proto.Ack{
		``:                 {},
		`+ACK`:             {},
		`+OK`:              {},
		`+WPI`:             {Kind: proto.Progress},
		`+TERM`:            {Kind: proto.Terminate},
		`+TERM poison`:     {Kind: proto.Terminate, Reason: "poison"},
		`-NAK`:             {Kind: proto.Nak},
		`-NAK {"delay":7}`: {Kind: proto.Nak, Delay: 7},
		`-NAK 5s`:          {Kind: proto.Nak, Delay: 5e9},
		`-NAK soon`:        {Kind: proto.Nak},
	} {
		f := newFake(t)
		want.Consumer, want.Seq, want.ConsumerSeq = "C", 10, 3
		if answer := f.ask(ackSubject, "", body); answer != (sent{}) || !reflect.DeepEqual(f.acks, []proto.Ack{want}) {
			t.Errorf("%s: got %+v, answered with %q", body, f.acks, answer)
		}
	}
}

func TestAckAndPull(t *testing.T) {
	f := newFake(t)
	f.handle(ackSubject, "", `+NXT {"batch":3}`)
	if !reflect.DeepEqual(f.acks, []proto.Ack{{Consumer: "C", Seq: 10, ConsumerSeq: 3}}) || f.pull.Consumer != "C" || f.pull.Batch != 3 || len(f.sent) != 0 {
		t.Errorf("got %+v, %+v and %d answers", f.acks, f.pull, len(f.sent))
	}
}

func TestFailedAckIsNeverConfirmed(t *testing.T) {
	f := newFake(t)
	for _, c := range [][2]string{{ackSubject, "+WHAT"}, {ackSubject + ".9", ""}, {ackPrefix + "S.C", ""}, {ackPrefix + "S.C.1.x.1.1.1", ""}} {
		if f.handle(c[0], "", c[1]) || len(f.acks) > 0 {
			t.Errorf("%q was served", c)
		}
	}
	f.err = proto.Errorf(proto.CodeOutcomeUnknown, "no quorum")
	if got := f.ask(ackSubject, "", ""); got.header != "no responders: no quorum" {
		t.Errorf("got %q", got)
	}
}
