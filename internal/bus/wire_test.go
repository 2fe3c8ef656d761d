package bus

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

func TestTheWireFormatIsFixedAndSkipsLaterFields(t *testing.T) {
	want := &envelope{
		tenant: "t", audience: audience{plain: true, queues: []string{"q"}},
		message: proto.CoreMessage{Subject: "s", Shown: "v", Reply: "r", Header: []byte("H"), Body: []byte("BB")},
	}
	const fields = "\x01t\x01s\x01v\x01r\x01\x01\x01q\x01"
	if got := string(appendEnvelope(nil, want.tenant, want.audience, &want.message)); got != "\x0d"+fields {
		t.Errorf("an envelope is encoded as %q", got)
	}
	if got, err := parseEnvelope([]byte("\x10" + fields + "new" + "HBB")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}

	d := declaration{topic{"t", "p", "q"}, 3}
	if got := string(appendDeclaration(nil, d.topic, d.members)); got != "\x07\x01t\x01p\x01q\x03" {
		t.Errorf("a declaration is encoded as %q", got)
	}
	if got, rest, err := nextDeclaration([]byte("\x0a\x01t\x01p\x01q\x03new" + "rest")); err != nil || got != d || string(rest) != "rest" {
		t.Errorf("got %+v, %q, %v", got, rest, err)
	}
}

func FuzzParseEnvelope(f *testing.F) {
	whole := appendEnvelope(nil, "t", audience{queues: []string{"q"}}, &proto.CoreMessage{Subject: strings.Repeat("s", 130)})
	for _, n := range []int{0, 1, 2, 60, len(whole) - 1, len(whole)} {
		f.Add(whole[:n])
	}
	f.Add([]byte("\x0b\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\x7f"))
	f.Add([]byte("\x07\x00\x00\x00\x00\x00\x00\x09"))
	f.Fuzz(func(t *testing.T, b []byte) {
		e, err := parseEnvelope(b)
		if err != nil {
			return
		}
		m := &e.message
		again, err := parseEnvelope(bytes.Join([][]byte{appendEnvelope(nil, e.tenant, e.audience, m), m.Header, m.Body}, nil))
		if err != nil || !reflect.DeepEqual(again, e) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}

func FuzzNextDeclaration(f *testing.F) {
	whole := appendDeclaration(nil, topic{"t", "a.>", "q"}, 300)
	for n := range len(whole) + 1 {
		f.Add(whole[:n])
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		d, rest, err := nextDeclaration(b)
		if err != nil {
			return
		}
		again, _, err := nextDeclaration(appendDeclaration(nil, d.topic, d.members))
		if err != nil || again != d || len(rest) >= len(b) {
			t.Fatalf("%+v came back as %+v, %v, and left %d of %d bytes", d, again, err, len(rest), len(b))
		}
	})
}

func TestMalformedInputFromAPeerIsLoggedAndHarmless(t *testing.T) {
	for _, service := range []mesh.Service{interestService, messageService} {
		_, a, b, _ := startCluster(t)
		got := b.count(">", "")
		if err := a.mesh.Send("b", service, []byte("\x02\x7fx")); err != nil {
			t.Fatal(err)
		}
		drain(t, a, b)
		a.say("still.works")
		drain(t, a, b)
		if got.Load() != 1 || b.logged.count("malformed") != 1 {
			t.Errorf("%s: %d messages arrived, and the log has %d lines", service.Name, got.Load(), b.logged.count("malformed"))
		}
	}
}
