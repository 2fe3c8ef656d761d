package proto

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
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
			FireAt: rapid.Int64().Draw(t, "fire at"), Marker: rapid.Bool().Draw(t, "marker"),
		}
	})
	anyPublish = rapid.Custom(func(t *rapid.T) Publish {
		seq := rapid.Ptr(rapid.Uint64(), true)
		return Publish{
			Message: anyMessage.Draw(t, "message"), ExpectLastSeq: seq.Draw(t, "last"), ExpectLastID: anyText.Draw(t, "last id"),
			ExpectSubjectSeq: seq.Draw(t, "subject's last"), ExpectSubject: anyText.Draw(t, "expected subject"),
			Delay: time.Duration(rapid.Int64().Draw(t, "delay")), Rollup: Rollup(rapid.Uint8Max(uint8(RollupAll)).Draw(t, "rollup")),
			Increment: anyText.Draw(t, "increment"), Cancels: anyText.Draw(t, "cancels"), More: rapid.Bool().Draw(t, "more"),
			Postmark: rapid.Make[Postmark]().Draw(t, "postmark"),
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
		Message:       Message{Subject: "s", Header: []byte("h"), Body: []byte("b"), ID: "i", OrderKey: "k", NotBefore: 300, TTL: 7, FireAt: 8, Marker: true},
		ExpectLastSeq: new(uint64(0)), ExpectLastID: "l", ExpectSubjectSeq: new(uint64(9)), ExpectSubject: "*",
		Delay: 1, Rollup: RollupAll, Increment: "3", Cancels: "c", More: true, Postmark: Postmark{Sender: "p", Number: 5, Floor: 4},
	}
	goldenMessageBytes = "\x0a\x01s" + "\x12\x01h" + "\x1a\x01b" + "\x22\x01i" + "\x2a\x01k" + "\x30\xac\x02" + "\x38\x07" + "\x40\x08" + "\x48\x01"
	goldenPublishBytes = goldenMessageBytes + "\x80\x02\x00" + "\x8a\x02\x01l" + "\x90\x02\x09" + "\x9a\x02\x01*" +
		"\xa0\x02\x01" + "\xa8\x02\x02" + "\xb2\x02\x013" + "\xba\x02\x01c" + "\xc0\x02\x01" + "\xca\x02\x01p" + "\xd0\x02\x05" + "\xd8\x02\x04" + "\x78\x00"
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
		"unknown number":        {"\x70\x01", ErrNewerFormat},
		"unknown bytes":         {"\x72\x01x", ErrNewerFormat},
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

func TestAnUnknownRollupIsNeverTakenForAnother(t *testing.T) {
	if _, err := new(Publish).DecodeNext([]byte("\xa8\x02\x03\x78\x00")); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

// A known field of the wrong kind would otherwise read as empty.
func TestEveryFieldOfAPublishHasOneKind(t *testing.T) {
	for rest := []byte(goldenPublishBytes); len(rest) > 0; {
		tag, kind, length := protowire.ConsumeField(rest)
		other := protowire.AppendTag(nil, tag, kind^protowire.BytesType)
		if _, err := new(Publish).DecodeNext(append(other, "\x00\x78\x00"...)); !errors.Is(err, errMalformed) {
			t.Errorf("field %d: got %v", tag, err)
		}
		rest = rest[length:]
	}
}

func TestAPublishWeighsAboutWhatItsEncodingDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyPublish.Draw(t, "publish")
		if overhead := len(p.AppendTo(nil)) - p.Weight(); overhead < 0 || overhead > 160 {
			t.Fatalf("the encoding is longer by %d", overhead)
		}
	})
}

func TestAppendingToADecodedHeaderSparesTheBody(t *testing.T) {
	var m Message
	wantEqual(t, m.Decode([]byte(goldenMessageBytes)), nil)
	m.Header = append(m.Header, "more"...)
	wantEqual(t, string(m.Body), "b")
}
