package mesh

import (
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

func startUnjoined(t *testing.T, id proto.NodeID) *Mesh {
	t.Helper()
	m, err := New(Config{ID: id, Listen: "127.0.0.1:0", Keys: []string{t.Name()}, Logger: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	if err := m.Start(); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestGossipAloneLeadsToALink(t *testing.T) {
	a, b := startUnjoined(t, "a"), startUnjoined(t, "b")
	a.gossip.exchange(b.Addr())
	timeout := time.After(30 * time.Second)
	for changed := a.Changed(); !a.Up("b"); changed = a.Changed() {
		select {
		case <-changed:
		case <-timeout:
			t.Fatal("the nodes did not link")
		}
	}
}

func TestPacketsPassAtEveryStepOfARotation(t *testing.T) {
	a, b := startUnjoined(t, "a"), startUnjoined(t, "b")
	before := t.Name()
	for _, keys := range [][]string{{before, "new"}, {"new", before}, {"new"}} {
		for _, m := range []*Mesh{a, b} {
			if err := m.SetKeys(keys...); err != nil {
				t.Fatal(err)
			}
			wantPing(t, a, b)
		}
	}
}

func wantPing(t *testing.T, from, to *Mesh) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; { // a probe is short, so on a busy machine one may time out
		_, err := from.gossip.list.Ping(string(to.Self()), to.port.udp.LocalAddr())
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("packets do not pass: %v", err)
		}
	}
}
