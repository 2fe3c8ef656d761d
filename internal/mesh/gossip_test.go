package mesh

import (
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

func startUnjoined(t *testing.T, id proto.NodeID) *Mesh {
	t.Helper()
	m, err := New(Config{ID: id, Listen: "127.0.0.1:0", Key: []byte(t.Name()), Logger: zerolog.Nop()})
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
	for { // a probe is short, so on a busy machine one may time out
		_, err := a.gossip.list.Ping("b", b.port.udp.LocalAddr())
		if err == nil {
			return
		}
		select {
		case <-timeout:
			t.Fatalf("packets do not pass: %v", err)
		default:
		}
	}
}
