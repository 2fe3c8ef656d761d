package nats

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func (f *fixture) startPull(c *rawClient) *fakePull {
	f.t.Helper()
	c.exchange("SUB inbox.* 1\r\nPUB $JS.API.CONSUMER.MSG.NEXT.S.C inbox.1 4\r\n1000\r\n", "")
	return receive(f.t, f.tenant.pulls)
}

func TestHugePullWaitsForItsClient(t *testing.T) {
	const messages, size = 400, 100_000 // far more than MaxPending and the sockets hold
	f := serve(t, Config{MaxPending: 1 << 20})
	c := f.connect(modern)
	p := f.startPull(c)
	body := []byte(strings.Repeat("x", size))
	var consumed atomic.Int64
	for seq := range uint64(messages) {
		delivery := proto.Delivery{Seq: seq, Message: proto.Message{Subject: "stored", Body: body}}
		p.Deliver(&proto.Parcel{Deliveries: []proto.Delivery{delivery}}, func() { consumed.Add(1) })
	}
	p.End(proto.PullEnd{Reason: proto.EndExpired})

	for seq := range messages {
		if want, got := fmt.Sprintf("MSG stored 1 $JS.ACK.S.C.0.%d.0.0.0 %d\r\n", seq, size), c.line(); got != want {
			t.Fatalf("got %.100q, want %q", got, want)
		}
		if c.line(); seq == 0 && consumed.Load() == messages {
			t.Fatal("every parcel was consumed before the client had read them")
		}
	}
	if c.line(); c.line() != "NATS/1.0 408 Request Timeout\r\n" || c.line() != "Nats-Pending-Messages: 600\r\n" {
		t.Error("the status did not follow the messages")
	}
	if got := consumed.Load(); got != messages {
		t.Errorf("%d parcels were consumed", got)
	}
}

func TestPullEndsWithItsInbox(t *testing.T) {
	for name, leave := range map[string]func(*rawClient, *fakePull){
		"unsubscribe": func(c *rawClient, _ *fakePull) { c.send("UNSUB 1\r\n") },
		"disconnect":  func(c *rawClient, _ *fakePull) { _ = c.socket.Close() },
		"last message": func(c *rawClient, p *fakePull) {
			c.exchange("UNSUB 1 1\r\n", "")
			p.Deliver(&proto.Parcel{Deliveries: []proto.Delivery{{Message: proto.Message{Subject: "a"}}}}, func() {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, Config{})
			c := f.connect(modern)
			p := f.startPull(c)
			leave(c, p)
			receive(t, p.cancelled)
		})
	}
}

func TestPullSurvivesWhileItsInboxHasInterest(t *testing.T) {
	f := serve(t, Config{})
	c := f.connect(modern)
	p := f.startPull(c)
	c.exchange("SUB inbox.1 2\r\nUNSUB 1\r\n", "")
	select {
	case <-p.cancelled:
		t.Error("the pull was cancelled")
	default:
	}
}

func TestShutdownTellsWaitingPulls(t *testing.T) {
	f := serve(t, Config{})
	c := f.connect(modern)
	p := f.startPull(c)
	f.stop()
	receive(t, p.cancelled)
	c.expectLast("HMSG inbox.1 1 84 84\r\nNATS/1.0 409 Server Shutdown\r\nNats-Pending-Messages: 1000\r\nNats-Pending-Bytes: 0\r\n\r\n\r\n")
}

func TestShutdownDoesNotWaitForAClientThatStoppedReading(t *testing.T) {
	f := serve(t, Config{})
	p := f.startPull(f.connect(modern))
	body := make([]byte, 1<<20)
	parcel := &proto.Parcel{}
	for range 40 {
		parcel.Deliveries = append(parcel.Deliveries, proto.Delivery{Message: proto.Message{Subject: "a", Body: body}})
	}
	consumed := make(chan struct{})
	p.Deliver(parcel, func() { close(consumed) })
	f.stop()
	receive(t, consumed)
}
