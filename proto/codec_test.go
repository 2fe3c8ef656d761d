package proto

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"
)

// roundTrip encodes v by value and by pointer, and decodes it both ways.
func roundTrip[T any](t rapid.TB, v T) {
	t.Helper()
	data := Encode(v)
	wantEqual(t, Encode(&v), data)
	wantEqual(t, EncodeSized(&v, 1), data)
	for _, decode := range []func([]byte, any) error{Decode, DecodeTransient} {
		var got T
		wantEqual(t, decode(data, &got), nil)
		wantEqual(t, got, v)
	}
}

func TestMessagesRoundTripInsideCBOR(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := anyMessage.Draw(t, "message")
		roundTrip(t, Stored{Seq: 1, Time: -2, Message: m})
		roundTrip(t, Copy{Seq: 1, Publish: anyPublish.Draw(t, "publish")})
		roundTrip(t, struct{ Set, Unset *Message }{Set: &m})
	})
}

func TestTextNeedNotBeUTF8(t *testing.T) {
	roundTrip(t, Purge{Filter: "a.\xff"})
}

func TestRawPointsIntoItsInput(t *testing.T) {
	for _, size := range []int{1, 23, 24, 255, 256, 65535, 65536} { // around each width of the length
		raw := Raw(bytes.Repeat([]byte{1}, size))
		roundTrip(t, raw)
		data := Encode(raw)
		var got Raw
		wantEqual(t, Decode(data, &got), nil)
		clear(data)
		if got[0] != 0 || cap(got) != size {
			t.Errorf("%d bytes were copied, or can be appended to in place", size)
		}
	}
}

func TestRawTakesOnlyByteStrings(t *testing.T) {
	var raw Raw
	wantEqual(t, Decode([]byte("\x5f\x41a\x41b\xff"), &raw), nil) // in chunks
	wantEqual(t, string(raw), "ab")
	if err := Decode(Encode(7), &raw); err == nil {
		t.Error("took a number")
	}
}

func TestOnlyTransientDataMayHaveUnknownFields(t *testing.T) {
	type fields = map[any]any
	for name, definition := range map[string]fields{
		"at the top":         {1: 5, 99: true},
		"in a configuration": {1: 5, 2: fields{"novelty": true}},
		"in another case":    {1: 5, 2: fields{"NAME": "a"}},
	} {
		if err := Decode(Encode(definition), new(Definition)); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%s: Decode gave %v", name, err)
		}
		var got Definition
		if err := DecodeTransient(Encode(definition), &got); err != nil || got.Revision != 5 {
			t.Errorf("%s: DecodeTransient gave %+v, %v", name, got, err)
		}
	}
	if err := Decode(Encode(fields{3: []byte("\x70\x01")}), new(Stored)); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("in a message: %v", err)
	}
}

func TestBrokenDataIsNotANewerFormat(t *testing.T) {
	data := Encode(goldenDefinition)
	broken := [][]byte{append(data, 0), Encode(map[int]string{1: "not a revision"})}
	for n := range data {
		broken = append(broken, data[:n])
	}
	for _, b := range broken {
		if err := Decode(b, new(Definition)); err == nil || errors.Is(err, ErrNewerFormat) {
			t.Errorf("%x: %v", b, err)
		}
	}
}

func TestMapsEncodeInOneOrder(t *testing.T) {
	c := StreamConfig{Metadata: make(map[string]string)}
	for i := range 100 {
		c.Metadata[fmt.Sprint(i)] = "x"
	}
	wantEqual(t, Encode(c), Encode(c))
}

func TestLongListsDecode(t *testing.T) {
	roundTrip(t, Command{Redrive: make([]uint64, 1<<17+1)}) // one past the library's default limit
}

var goldenDefinition = Definition{
	Revision: 5, Config: StreamConfig{Name: "S"}, Drop: []string{"old"},
	Put: []*ConsumerAssignment{{ID: 6, Revision: 7, Created: 8}},
}

// wantEncoding takes a pointer, and CBOR's diagnostic notation.
func wantEncoding(t *testing.T, value any, want string) {
	t.Helper()
	data := Encode(value)
	wantEqual(t, must(cbor.Diagnose(data)), strings.Join(strings.Fields(want), " "))
	decoded := reflect.New(reflect.TypeOf(value).Elem()).Interface()
	wantEqual(t, Decode(data, decoded), nil)
	wantEqual(t, decoded, value)
}

// A failure here, or in the next two, means that logs and files already written would be misread.
func TestStoredEncodingsArePermanent(t *testing.T) {
	const bareConsumer = `{"ack": "", "name": "", "start": ""}`
	for _, c := range []struct {
		value any
		want  string
	}{
		{&goldenDefinition, `{1: 5, 2: {"name": "S", "replicas": 0, "retention": ""}, 3: ["old"],
			4: [{"id": 6, "config": ` + bareConsumer + `, "created": 8, "revision": 7}]}`},
		{&Command{
			Purge: &Purge{Filter: "f", Before: 11, Keep: 12}, Remove: &Remove{Seq: 13, Erase: true},
			PutEphemeral: &PutConsumer{Mode: CreateOnly}, DropEphemeral: "e",
		}, `{1: {1: "f", 2: 11, 3: 12}, 2: {1: 13, 2: true}, 3: {1: ` + bareConsumer + `, 2: "create"}, 4: "e"}`},
		{&Stored{Seq: 1, Time: 2, Message: Message{Subject: "s"}}, `{1: 1, 2: 2, 3: h'0a0173'}`},
		{&StreamConfig{
			Name: "S", Description: "d", Metadata: map[string]string{"k": "v"}, Subjects: []string{"s"}, Retention: RetainLimits,
			Replicas: 3, Tags: []string{"t"}, MaxMessages: 1, MaxBytes: 2, MaxAge: 4, MaxMessageSize: 5, MaxPerSubject: 6, MaxConsumers: 7,
			DiscardNew: true, DiscardNewPerSubject: true, DuplicateWindow: 8, DenyDelete: true, DenyPurge: true,
			Memory: true, AllowDirect: true, NoAck: true,
		}, `{"name": "S", "tags": ["t"], "memory": true, "no_ack": true, "max_age": 4, "metadata": {"k": "v"}, "replicas": 3,
			"subjects": ["s"], "max_bytes": 2, "retention": "limits", "deny_purge": true, "deny_delete": true, "description": "d",
			"discard_new": true, "allow_direct": true, "max_messages": 1, "max_consumers": 7, "max_per_subject": 6,
			"duplicate_window": 8, "max_message_size": 5, "discard_new_per_subject": true}`},
		{&ConsumerConfig{
			Name: "c", Durable: true, Description: "d", Metadata: map[string]string{"k": "v"}, Filters: []string{"f"},
			Start: StartAtSeq, StartSeq: 1, StartTime: 2, Ack: AckExplicit, AckWait: 3, Backoff: []time.Duration{4}, MaxDeliver: 5,
			MaxAckPending: 6, MaxWaiting: 7, MaxPullBatch: 8, MaxPullBytes: 9, MaxPullExpires: 10, IdleLimit: 11,
			Replicas: 12, Memory: true, FilterList: true,
		}, `{"ack": "explicit", "name": "c", "start": "sequence", "memory": true, "backoff": [4], "durable": true, "filters": ["f"],
			"ack_wait": 3, "metadata": {"k": "v"}, "replicas": 12, "start_seq": 1, "idle_limit": 11, "start_time": 2, "description": "d",
			"filter_list": true, "max_deliver": 5, "max_waiting": 7, "max_pull_batch": 8, "max_pull_bytes": 9, "max_ack_pending": 6,
			"max_pull_expires": 10}`},
		{&[]int{int(Acknowledge), int(Nak), int(Terminate), int(Progress), int(Return), int(Commit), int(Hide)}, `[0, 1, 2, 3, 4, 5, 6]`},
		{&[]Retention{RetainInterest, RetainWorkQueue}, `["interest", "workqueue"]`},
		{&[]StartPolicy{StartAll, StartLast, StartNew, StartAtTime, StartLastPerSubject}, `["all", "last", "new", "time", "last_per_subject"]`},
		{&[]AckPolicy{AckNone, AckAll}, `["none", "all"]`},
		{&[]PutMode{CreateOrUpdate, UpdateOnly, PauseOnly}, `["", "update", "pause"]`},
	} {
		wantEncoding(t, c.value, c.want)
	}
	// The notation hides the width of numbers, which must be the shortest.
	wantEqual(t, string(Encode(Firing{Seq: 500, Due: -1})), "\xa2\x01\x19\x01\xf4\x02\x20")
}

func TestTheEncodingsOfTimersLettersAndCopiesArePermanent(t *testing.T) {
	publish := Publish{Message: Message{Subject: "s"}}
	letter := Letter{Number: 1, Seq: 2, Reason: Terminated, Time: 3, Consumer: "c", Prefix: "p", Deliveries: 4}
	full := Errorf(CodeMaxBytes, "full")
	const fullText = `{"code": "max_bytes", "message": "full"}`

	wantEncoding(t, &Firing{Seq: 3, Due: 4, Publish: &publish, Next: 5}, `{1: 3, 2: 4, 3: h'0a01737800', 4: 5}`)
	wantEncoding(t, &Command{
		Ingest: &Ingest{Source: "k", Origin: 1, After: 2, Copies: []Copy{{Seq: 3, Time: 4, Publish: publish}}, Lag: 5, Problem: full},
		Posted: &Posted{Numbers: []uint64{6}, Problem: "p"}, Redrive: []uint64{7},
	}, `{6: {1: "k", 2: 1, 3: 2, 4: [{1: 3, 2: 4, 3: h'0a01737800'}], 5: 5, 6: `+fullText+`}, 7: {1: [6], 2: "p"}, 8: [7]}`)
	wantEncoding(t, &Part{
		Messages: []Stored{{Delayed: true}}, Letters: []Letter{letter}, Held: &Held{Keys: []uint64{5}}, Gone: []Span{{First: 6, Last: 7}},
		Tail: &Tail{Sources: []SourceState{{Key: "k", Origin: 1, Seq: 2, Lag: 3, Contact: 4, Problem: full}}},
	}, `{1: [{1: 0, 2: 0, 3: h'', 4: true}], 2: {4: [{"key": "k", "lag": 3, "seq": 2, "origin": 1, "contact": 4, "problem": `+fullText+`}]},
		5: {1: "", 5: [5]}, 6: [{1: 1, 2: 2, 3: "terminated", 4: 3, 5: "c", 6: "p", 7: 4}], 7: [[6, 7]]}`)
	wantEncoding(t, &[]LetterReason{OutOfDeliveries, Expired, Redriven}, `["max_deliver", "expired", "redriven"]`)
	// A stream finds how far it has copied a source by this.
	wantEqual(t, Source{Stream: "S", StartSeq: 1, StartTime: 2, Filter: "f"}.Key(), "8edbcbfd56b59544")
}

func TestTheEncodingsOfOptionalSettingsArePermanent(t *testing.T) {
	transform := Transform{Source: "a", Dest: "b"}
	wantEncoding(t, &StreamConfig{
		Sealed: true, FirstSeq: 1, Compress: true, AllowRollup: true, AllowTTL: true, AllowAtomic: true, AllowSchedules: true, Counters: true,
		MarkerTTL: 2, Transform: &transform, Republish: &Republish{Transform: transform, HeadersOnly: true},
		Mirror:            &Source{Stream: "M", StartSeq: 3, StartTime: 4, Filter: "f"},
		Sources:           []Source{{Stream: "O", Transforms: []Transform{{}}}},
		ConsumerIdleLimit: 5, ConsumerMaxAckPending: 6, MirrorDirect: true, AsyncPersist: true,
	}, `{"name": "", "mirror": {"filter": "f", "stream": "M", "start_seq": 3, "start_time": 4}, "sealed": true,
		"sources": [{"stream": "O", "transforms": [{}]}], "compress": true, "counters": true, "replicas": 0, "allow_ttl": true, "first_seq": 1,
		"republish": {"dest": "b", "source": "a", "headers_only": true}, "retention": "", "transform": {"dest": "b", "source": "a"},
		"marker_ttl": 2, "allow_atomic": true, "allow_rollup": true, "async_persist": true, "mirror_direct": true, "allow_schedules": true,
		"consumer_idle_limit": 5, "consumer_max_ack_pending": 6}`)
	wantEncoding(t, &ConsumerConfig{
		DeadLetter: "d", OrderBy: OrderByHeader, OrderHeader: "h", PauseUntil: 1, HeadersOnly: true, Replay: true, RateLimit: 2, SampleRate: "3",
		Priority: PriorityPinned, Groups: []string{"g"}, PinTTL: 4, DeliverTo: "t", DeliverGroup: "q", FlowControl: true, Heartbeat: 5, Relay: true,
	}, `{"ack": "", "name": "", "relay": true, "start": "", "groups": ["g"], "replay": true, "pin_ttl": 4, "order_by": "header", "priority": "pinned",
		"heartbeat": 5, "deliver_to": "t", "rate_limit": 2, "dead_letter": "d", "pause_until": 1, "sample_rate": "3", "flow_control": true,
		"headers_only": true, "order_header": "h", "deliver_group": "q"}`)
	wantEncoding(t, &[]OrderBy{OrderBySubject, OrderByKey}, `["subject", "key"]`)
	wantEncoding(t, &[]PriorityPolicy{PriorityOverflow, PriorityRanked}, `["overflow", "ranked"]`)
}

func TestAFrameIsAHeadAndItsBulk(t *testing.T) {
	head := FrameHead(&Receipt{Seq: 7})
	wantEqual(t, string(head), "\x02\x00\x00\x00\x08\x07")
	var got Receipt
	bulk, err := SplitFrame(append(head, "bulk"...), &got)
	wantEqual(t, []any{got, string(bulk), err}, []any{Receipt{Seq: 7}, "bulk", nil})
	for n := range head {
		if _, err := SplitFrame(head[:n], &got); !errors.Is(err, errShortFrame) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}
