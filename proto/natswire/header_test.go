package natswire

import (
	"bytes"
	"slices"
	"testing"
)

func fieldsOf(block []byte) (fields []Field) {
	for name, value := range Fields(block) {
		fields = append(fields, Field{string(name), string(value)})
	}
	return fields
}

func TestFields(t *testing.T) {
	got := fieldsOf([]byte("NATS/1.0 400 a: b\r\nA: 1\r\nno colon\r\nB:x:y \r\nA:\r\n\r\n"))
	if want := []Field{{"A", "1"}, {"B", "x:y"}, {"A", ""}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHeaderEncoding(t *testing.T) {
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{Status(503, ""), "NATS/1.0 503\r\n\r\n"},
		{Status(408, "Request Timeout", Field{"A", "1"}), "NATS/1.0 408 Request Timeout\r\nA: 1\r\n\r\n"},
		{Status(400, "x\r\nA: forged"), "NATS/1.0 400 x  A: forged\r\n\r\n"},
		{Omit([]byte("NATS/1.0\r\nAB: 1\r\nB: 2\r\nC: 3\r\n\r\n"), "A", "C"), "NATS/1.0\r\nB: 2\r\n\r\n"},
		{Omit([]byte("NATS/1.0\r\nB:as it was\r\n\r\n"), "A"), "NATS/1.0\r\nB:as it was\r\n\r\n"},
		{Omit([]byte("NATS/1.0\r\nA: 1\r\n\r\n"), "A"), ""},
		{WithoutStatus([]byte("NATS/1.0 404 x\r\nA:1\r\n\r\n")), "NATS/1.0\r\nA:1\r\n\r\n"},
		{WithoutStatus([]byte("NATS/1.0 404\r\n\r\n")), ""},
		{Value([]byte("NATS/1.0\r\nAB: 0\r\nA: 1\r\nA: 2\r\n\r\n"), "A"), "1"},
		{Amend(nil, Field{"A", "1"}), "NATS/1.0\r\nA: 1\r\n\r\n"},
		{Amend([]byte("NATS/1.0 404\r\nA: old\r\nB: 2\r\n\r\n"), Field{"A", "1"}), "NATS/1.0\r\nB: 2\r\nA: 1\r\n\r\n"},
	} {
		if string(c.got) != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

// FuzzAmend checks that nothing in a block, or in a value, can forge a field.
func FuzzAmend(f *testing.F) {
	f.Add([]byte("NATS/1.0\r\nName: forged\r\nA: b\rName: c\r\n\r\n"), "v\r\nName: w")
	f.Fuzz(func(t *testing.T, block []byte, value string) {
		amended := Amend(block, Field{"Name", value})
		fields := fieldsOf(amended)
		first := slices.IndexFunc(fields, func(f Field) bool { return f.Name == "Name" })
		if first != len(fields)-1 || !validHeader(amended) || bytes.Count(amended, []byte(LineEnd+LineEnd)) != 1 {
			t.Errorf("got %q", amended)
		}
	})
}
