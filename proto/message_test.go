package proto

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The encoding does not tell empty from absent, so these give nil for empty.
var (
	anyBytes = rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 200), func(b []byte) []byte { return append([]byte(nil), b...) })
	anyText  = rapid.Map(anyBytes, func(b []byte) string { return string(b) })

	anyMessage = rapid.Custom(func(t *rapid.T) Message {
		return Message{
			Subject: anyText.Draw(t, "subject"), Header: anyBytes.Draw(t, "header"), Body: anyBytes.Draw(t, "body"),
			ID: anyText.Draw(t, "id"), OrderKey: anyText.Draw(t, "key"),
			NotBefore: rapid.Int64().Draw(t, "not before"), TTL: time.Duration(rapid.Int64().Draw(t, "ttl")),
		}
	})
	anyPublish = rapid.Custom(func(t *rapid.T) Publish {
		seq := rapid.Ptr(rapid.Uint64(), true)
		return Publish{
			Message: anyMessage.Draw(t, "message"), ExpectLastSeq: seq.Draw(t, "last"), ExpectLastID: anyText.Draw(t, "last id"),
			ExpectSubjectSeq: seq.Draw(t, "subject's last"), ExpectSubject: anyText.Draw(t, "expected subject"),
		}
	})
)

func wantEqual(t rapid.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\ngot  %#v\nwant %#v", got, want)
	}
}

func TestMessageRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := anyMessage.Draw(t, "message"), anyMessage.Draw(t, "what it overwrites")
		wantEqual(t, got.Decode(want.AppendTo(nil)), nil)
		wantEqual(t, got, want)
	})
}

func TestARunOfPublishesRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		publishes := rapid.SliceOfN(anyPublish, 1, 4).Draw(t, "publishes")
		var run []byte
		for _, p := range publishes {
			run = p.AppendTo(run)
		}
		var got Publish
		for _, want := range publishes {
			var err error
			run, err = got.DecodeNext(run)
			wantEqual(t, err, nil)
			wantEqual(t, got, want)
		}
		wantEqual(t, len(run), 0)
	})
}

var (
	goldenPublish = Publish{
		Message:       Message{Subject: "s", Header: []byte("h"), Body: []byte("b"), ID: "i", OrderKey: "k", NotBefore: 300, TTL: 7},
		ExpectLastSeq: new(uint64(0)), ExpectLastID: "l", ExpectSubjectSeq: new(uint64(9)), ExpectSubject: "*",
	}
	goldenMessageBytes = "\x0a\x01s" + "\x12\x01h" + "\x1a\x01b" + "\x22\x01i" + "\x2a\x01k" + "\x30\xac\x02" + "\x38\x07"
	goldenPublishBytes = goldenMessageBytes + "\x80\x02\x00" + "\x8a\x02\x01l" + "\x90\x02\x09" + "\x9a\x02\x01*" + "\x78\x00"
)

func TestMessageBytesArePermanent(t *testing.T) {
	wantEqual(t, string(goldenPublish.Message.AppendTo(nil)), goldenMessageBytes)
	wantEqual(t, string(goldenPublish.AppendTo(nil)), goldenPublishBytes)
}

func TestACutPublishIsMalformed(t *testing.T) {
	for n := range len(goldenPublishBytes) {
		if _, err := new(Publish).DecodeNext([]byte(goldenPublishBytes[:n])); !errors.Is(err, errMalformed) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}

func TestMessagesDecodeStrictly(t *testing.T) {
	for name, c := range map[string]struct {
		field string
		want  error
	}{
		"unknown number":        {"\x40\x01", ErrNewerFormat},
		"unknown bytes":         {"\x42\x01x", ErrNewerFormat},
		"tag zero":              {"\x00\x01", errMalformed},
		"length past the end":   {"\x1a\x7fx", errMalformed},
		"fixed-width body":      {"\x1dxxxx", errMalformed},
		"a number for the body": {"\x18\x01", errMalformed},
		"bytes for the TTL":     {"\x3a\x01x", errMalformed},
	} {
		if err := new(Message).Decode([]byte(c.field)); !errors.Is(err, c.want) {
			t.Errorf("%s in a message: got %v, want %v", name, err, c.want)
		}
		if _, err := new(Publish).DecodeNext([]byte(c.field + "\x78\x00")); !errors.Is(err, c.want) {
			t.Errorf("%s in a publish: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := new(Publish).DecodeNext([]byte("\x82\x02\x01x\x78\x00")); !errors.Is(err, errMalformed) {
		t.Errorf("bytes for the expected sequence: %v", err)
	}
}

func TestAppendingToADecodedHeaderSparesTheBody(t *testing.T) {
	var m Message
	wantEqual(t, m.Decode([]byte(goldenMessageBytes)), nil)
	m.Header = append(m.Header, "more"...)
	wantEqual(t, string(m.Body), "b")
}
