package seal

import (
	"bytes"
	"errors"
	"testing"
)

func cipherOf(t testing.TB, r *Ring, purpose string, salt byte) *Cipher {
	t.Helper()
	c, err := r.Cipher(r.Current(), purpose, [SaltSize]byte{salt})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOnlyTheSameKeyPurposeSaltAndContextOpen(t *testing.T) {
	ring, text, context := NewRing([]byte("key")), []byte("some text"), []byte("here")
	c := cipherOf(t, ring, "test", 1)
	sealed := c.Seal(nil, text, context)
	if got, err := cipherOf(t, ring, "test", 1).Open(nil, sealed, context); !bytes.Equal(got, text) || err != nil {
		t.Fatalf("Open = %q, %v", got, err)
	}
	if len(sealed) != len(text)+Overhead || bytes.Equal(sealed, c.Seal(nil, text, context)) {
		t.Fatalf("%x has the wrong length, or came out twice", sealed)
	}
	for name, other := range map[string]*Cipher{
		"key": cipherOf(t, NewRing([]byte("other")), "test", 1), "purpose": cipherOf(t, ring, "other", 1), "salt": cipherOf(t, ring, "test", 2),
	} {
		if _, err := other.Open(nil, sealed, context); !errors.Is(err, ErrForged) {
			t.Errorf("with another %s, Open = %v", name, err)
		}
	}
	if _, err := c.Open(nil, sealed, []byte("there")); !errors.Is(err, ErrForged) {
		t.Errorf("in another context, Open = %v", err)
	}
	for n := range sealed {
		if _, err := c.Open(nil, sealed[:n], context); !errors.Is(err, ErrForged) {
			t.Errorf("cut to %d bytes, Open = %v", n, err)
		}
	}
}

func TestARingForgetsNoKey(t *testing.T) {
	ring := NewRing([]byte("old"))
	box, err := ring.Box("test", []byte("text"))
	if err != nil {
		t.Fatal(err)
	}
	ring.Rotate()
	if got, err := ring.Unbox("test", box); string(got) != "text" || err != nil || ring.Current() != 0 {
		t.Fatalf("Unbox = %q, %v, and the current key is %v", got, err, ring.Current())
	}
	for _, stranger := range []*Ring{nil, NewRing([]byte("new"))} {
		if _, err := stranger.Unbox("test", box); !errors.Is(err, ErrKey) {
			t.Errorf("without the key, Unbox = %v", err)
		}
	}
}

func BenchmarkSeal(b *testing.B) {
	c, text := cipherOf(b, NewRing([]byte("key")), "test", 1), make([]byte, 16)
	out := make([]byte, 0, len(text)+Overhead)
	for b.Loop() {
		c.Seal(out, text, nil)
	}
}

func TestARingIsEmptyOnlyUntilItsFirstKey(t *testing.T) {
	r := NewRing()
	if !r.Empty() {
		t.Error("a new ring is not empty")
	}
	r.Rotate([]byte("a key of some length"))
	if r.Rotate(); r.Empty() {
		t.Error("a ring that has stopped sealing is empty, though files may be under its key")
	}
}
