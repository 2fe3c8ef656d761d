package jetstream

import (
	"reflect"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestPubAck(t *testing.T) {
	f := newFake(t)
	f.streams[0].Config.Name = `é"`
	for want, receipt := range map[string]proto.Receipt{
		`{"stream":"é\"","seq":7}`:                  {Seq: 7},
		`{"stream":"é\"","seq":7,"duplicate":true}`: {Seq: 7, Duplicate: true},
		`{"stream":"é\"","seq":7,"val":"-12"}`:      {Seq: 7, Total: "-12"},
		`{"error":{"code":503,"err_code":10008,"description":"no quorum"},"stream":"é\"","seq":0}`: {
			Err: proto.Errorf(proto.CodeUnavailable, "no quorum"),
		},
	} {
		f.receipt = receipt
		if got := f.ask("a", "", "x").body; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStreamWithoutAcksStoresInSilence(t *testing.T) {
	f := newFake(t)
	f.streams[0].Config.NoAck = true
	if !f.handle("a", "", "x") || len(f.published) != 1 || len(f.sent) != 0 {
		t.Errorf("%d were stored and %d answered", len(f.published), len(f.sent))
	}
}

func TestPublishHeaders(t *testing.T) {
	const header = "Nats-Msg-Id: id\r\nNats-Msg-Id: second\r\nOther: x\r\nNats-Expected-Stream: S\r\nNats-Expected-Last-Msg-Id:last\r\n" +
		"Nats-Expected-Last-Sequence: 5\r\nNats-Expected-Last-Subject-Sequence: 0\r\nNats-Expected-Last-Subject-Sequence-Subject: a.*"
	f := newFake(t)
	f.ask("a", header, "x")
	f.ask("a", "", "y")
	want := []proto.Publish{
		{
			Message:      proto.Message{Subject: "a", Header: []byte("NATS/1.0\r\n" + header + "\r\n\r\n"), Body: []byte("x"), ID: "id"},
			ExpectLastID: "last", ExpectLastSeq: new(uint64(5)), ExpectSubjectSeq: new(uint64(0)), ExpectSubject: "a.*",
		},
		{Message: proto.Message{Subject: "a", Body: []byte("y")}},
	}
	if !reflect.DeepEqual(f.published, want) {
		t.Errorf("got %+v\nwant %+v", f.published, want)
	}
}

func TestRefusedPublishIsNotStored(t *testing.T) {
	for header, want := range map[string]int{
		"Nats-Expected-Stream: T":                        10060,
		"Nats-Expected-Last-Sequence: -1":                10003,
		"Nats-Expected-Last-Subject-Sequence-Subject: a": 10193,
		"Nats-Msg-Deliver-After: -1s":                    10003,
		"Nats-Trace-Dest: a":                             10003,
		"Nats-Stream-Source: T 1":                        10227,
		"Nats-Rollup: some":                              10111,
		"Big: " + strings.Repeat("x", 64<<10):            10097,
	} {
		f := newFake(t)
		if got := errorIn(t, f.ask("a", header, "x")); got.Number != want || len(f.published) != 0 {
			t.Errorf("%.50s: got %+v and %d stored, want %d and none", header, got, len(f.published), want)
		}
	}
}

func TestFastBatchIsRefusedByName(t *testing.T) {
	f := newFake(t)
	f.session.Handle(&proto.CoreMessage{Subject: "a", Reply: "inbox.id.10.ok.1.0.$FI"}, f.streams[0])
	if got := errorIn(t, f.next()); got.Number != 10205 || !strings.Contains(got.Description, "allow_batched") || len(f.published) != 0 {
		t.Errorf("got %+v and %d stored", got, len(f.published))
	}
}

func TestTerminationReasonFitsTheLog(t *testing.T) {
	long := strings.Repeat("x", proto.MaxReasonBytes-1)
	for body, want := range map[string]string{"+TERM": "", "+TERM  a b ": "a b", "+TERM a\xffb": "ab", "+TERM " + long + "é": long} {
		var ack proto.Ack
		if !readVerdict(&ack, []byte(body)) || ack.Reason != want {
			t.Errorf("%.20q gave the reason %.20q", body, ack.Reason)
		}
	}
}
