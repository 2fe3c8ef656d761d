package queuewire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
)

const testID = "123e4567-e89b-12d3-a456-426614174000"

func payloads() []Payload {
	return []Payload{
		&Hello{}, &Auth{}, &DeclareQueue{}, &Publish{}, &Subscribe{}, &Target{}, &Credit{}, &Ack{}, &Nack{}, &AckPublish{},
		&StreamAck{}, &SetPrefetch{}, &DeclareExchange{}, &Binding{}, &Error{}, &Welcome{}, &Declared{}, &Published{},
		&Subscribed{}, &Settled{}, &Committed{}, &Located{}, &Heartbeat{}, &Deliver{}, &Nodes{}, &Leader{}, &Cancelled{},
	}
}

// fill gives every field a value of its own.
func fill(v reflect.Value, name string, counter *int) {
	*counter++
	switch {
	case name == "MessageID":
		v.SetString(testID)
	case v.Kind() == reflect.String:
		v.SetString("\"\\\n\x00é😀" + name)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-int64(*counter))
	case v.CanUint():
		v.SetUint(1<<63 + uint64(*counter))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), "", counter)
	default:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name, counter)
		}
	}
}

func roundTrip(t *testing.T, p Payload) Payload {
	t.Helper()
	data := Append([]byte("before"), TypePublish, 1<<64-1, p)[len("before"):]
	data, err := NewReader(bytes.NewReader(data), len(data)).Next()
	if err != nil || !json.Valid(data) {
		t.Fatalf("%T was written as %q: %v", p, data, err)
	}
	back := reflect.New(reflect.TypeOf(p).Elem()).Interface().(Payload)
	f, err := Parse(data)
	if err = errors.Join(err, f.Decode(back)); err != nil || f.Type != TypePublish || f.CorrID != 1<<64-1 {
		t.Fatalf("%s was read as %s %d: %v", data, f.Type, f.CorrID, err)
	}
	clear(data)
	return back
}

func TestEveryFieldSurvivesARoundTrip(t *testing.T) {
	for _, p := range payloads() {
		roundTrip(t, p)
		fill(reflect.ValueOf(p).Elem(), "", new(0))
		if p, ok := p.(*AckPublish); ok {
			p.Messages[1].Body = []byte{} // a body is never nil once decoded
		}
		if back := roundTrip(t, p); !reflect.DeepEqual(back, p) {
			t.Errorf("got  %+v\nwant %+v", back, p)
		}
	}
}

func decode(payload string, p Payload) error {
	f, err := Parse([]byte(`{"type":"x","corrId":1,"payload":` + payload + `}`))
	if err != nil {
		return err
	}
	return f.Decode(p)
}

func TestDecodeReadsWhatDotNetWrites(t *testing.T) {
	var got Publish
	err := decode(` { "Queue":"no", "qu\u0065ue" : "\ud83d\ude00\ud83d\/", "exchange":null, "ttlMs":null, "partition":0,
		"other":{"queue":[1.5e-3,true]}, "bodyBase64":"\u002B\u002B8 =\r\n", "messageId":"`+strings.ToUpper(testID)+`" }`, &got)
	want := Publish{Queue: "😀\uFFFD/", Partition: Some[int32](0), Body: []byte{0xfb, 0xef}, MessageID: testID}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	for payload, cause := range map[string]string{
		`null`:                                "needs a payload",
		`[]`:                                  "needs a payload",
		`{"deliveryTag":null}`:                `"deliveryTag" must be an unsigned`,
		`{"deliveryTag":1.0}`:                 `"deliveryTag" must be an unsigned`,
		`{"receipt":1}`:                       `"receipt" must be a string`,
		`{"messages":{}}`:                     `"messages" must be an array`,
		`{"messages":[{"queue":""},1]}`:       `"messages" must be an array of objects`,
		`{"messages":[{"messageId":null}]}`:   `"messageId" must be a UUID`,
		`{"messages":[{"persistent":null}]}`:  `"persistent" must be true or false`,
		`{"messages":[{"ttlMs":"1"}]}`:        `"ttlMs" must be an integer`,
		`{"messages":[{"bodyBase64":"abc"}]}`: "not valid base64",
		`{"messages":[` + strings.Repeat("{},", maxListItems) + `{}]}`: "at most 4096",
		strings.Repeat("[", 1<<20):                                     "nested more than",
	} {
		if err := decode(payload, &AckPublish{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.50s: got %v, want %q", payload, err, cause)
		}
	}
}

func TestNewIDsAreCanonicalUUIDs(t *testing.T) {
	id := NewID()
	if parsed, ok := ParseID(id); !ok || parsed != id || id[14] != '4' || id == NewID() {
		t.Errorf("got %q", id)
	}
	for _, bad := range []string{"", testID[1:], strings.ReplaceAll(testID, "-", "0"), strings.Replace(testID, "e", "g", 1)} {
		if _, ok := ParseID(bad); ok {
			t.Errorf("%q passed", bad)
		}
	}
}

func TestReaderKeepsItsPlace(t *testing.T) {
	var stream []byte
	for i, size := range []int{1, BufferBytes, 4 * BufferBytes, 1} {
		stream = Append(stream, TypePublish, uint64(i), &Publish{Body: make([]byte, size)})
	}
	r, reserved := NewReader(iotest.HalfReader(bytes.NewReader(stream)), 2*BufferBytes), 0
	r.Reserve = func(int) error { reserved++; return nil }
	for i := range uint64(4) {
		data, err := r.Next()
		f, _ := Parse(data)
		if long, ok := errors.AsType[*LengthError](err); ok && i == 2 {
			f = r.Glimpse()
			err = r.Discard(int(long.Length))
		}
		if err != nil || f.CorrID != i {
			t.Fatalf("frame %d was read as %d: %v", i, f.CorrID, err)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) || reserved != 1 {
		t.Errorf("it ended with %v, after %d reservations", err, reserved)
	}
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5E+3,true,false,null,{}],"b":[]}`, `"\u00e9\ud83d\ude00\udc00\ud83d\n\"\\ 0123456789"`, "\"01234567\x1f9abcdef\"",
		`"0123456é!#[]0123456789`, `01`, `-`, `1.`, `1e`, `[1,]`, `{"a":1,}`, `{"a" 1}`, `"\u+123"`, `"\x"`, `nul`, `1 2`, "1\x00", ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := scanner{data: data}
		value := s.skip()
		if s.end(); s.err != nil && strings.Contains(s.err.Message, "nested") {
			return
		}
		if (s.err == nil) != json.Valid(data) {
			t.Fatalf("%q: got %v, but json.Valid says %v", data, s.err, json.Valid(data))
		}
		var want string
		if s.err == nil && value[0] == '"' && utf8.Valid(data) && json.Unmarshal(data, &want) == nil {
			if got := (&scanner{data: data}).text(); string(got) != want {
				t.Fatalf("%q: got %q, want %q", data, got, want)
			}
		}
	})
}

func FuzzWhatDecodesEncodesAlike(f *testing.F) {
	for _, p := range payloads() {
		fill(reflect.ValueOf(p).Elem(), "", new(0))
		f.Add(Append(nil, TypeAck, 1, p)[lengthBytes:])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := Parse(data)
		if err != nil {
			if proto.CodeOf(err) != CodeBadFrame {
				t.Fatalf("%q: %v has the code %s", data, err, proto.CodeOf(err))
			}
			return
		}
		for _, p := range payloads() {
			if frame.Decode(p) != nil {
				continue
			}
			if want, got := Append(nil, TypeAck, 1, p), Append(nil, TypeAck, 1, roundTrip(t, p)); !bytes.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
