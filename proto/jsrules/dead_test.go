package jsrules

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func TestADeadLetterCanBeRevived(t *testing.T) {
	letter := &proto.Letter{Seq: 4, Reason: proto.Expired, Time: 1e9 + 1, Consumer: "c", Prefix: "dead.x", Deliveries: 2}
	for _, header := range [][]byte{nil, []byte("NATS/1.0\r\nK: 1\r\nK: 2\r\nNats-TTL: 1s\r\n\r\n")} {
		plain := proto.Message{Subject: "a.b", Header: header, Body: []byte("hi"), OrderKey: "k"}
		m := plain
		m.ID, m.TTL, m.NotBefore = "id", time.Second, 5
		dead := DeadLetter("S", letter, &m)
		if dead.Subject != "dead.x.a.b" || dead.ID != "" || dead.TTL != 0 || dead.NotBefore != 0 {
			t.Errorf("the letter is %+v", dead)
		}
		want := Death{Stream: "S", Consumer: "c", Subject: "a.b", Seq: 4, Deliveries: 2, Reason: proto.Expired, Time: time.Unix(1, 1).UTC()}
		if got, isDead := ReadDeath(dead.Header); got != want || !isDead {
			t.Errorf("its death is %+v", got)
		}
		plain.Header = natswire.Extend(header, natswire.Field{Name: "Flotilla-Redriven", Value: "true"})
		if stream, revived := Revive(&dead); stream != "S" || !reflect.DeepEqual(revived, plain) {
			t.Errorf("revived %+v for %q", revived, stream)
		}
	}
}

func TestADeathNeedsAStreamAndASubject(t *testing.T) {
	for _, fields := range []string{"", "Flotilla-Dead-Stream: S\r\n", "Flotilla-Dead-Stream: S\r\nFlotilla-Dead-Subject: a b\r\n", "Flotilla-Dead-Stream: a.b\r\nFlotilla-Dead-Subject: a\r\n"} {
		if d, isDead := ReadDeath([]byte("NATS/1.0\r\n" + fields + "\r\n")); isDead {
			t.Errorf("%q gave %+v", fields, d)
		}
	}
}

func TestACopyOfADeadLetterObeysNoneOfItsOldHeaders(t *testing.T) {
	const lines = "Nats-Msg-Id: i|Nats-TTL: 1s|Nats-Rollup: all"
	letter := &proto.Letter{Seq: 4, Reason: proto.Expired, Consumer: "c", Prefix: "dead"}
	p := &proto.Publish{Message: DeadLetter("S", letter, &publishWith(lines).Message)}
	ReadCopy(p, permissive(), false)
	wantEffects(t, lines, p, proto.Publish{})
}

func TestARedrivenMessagesHeadersActOnlyIfAClientSendsThemAgain(t *testing.T) {
	const lines = "Nats-Msg-Id: i|Nats-TTL: 1s|Nats-Rollup: all"
	dead := DeadLetter("S", &proto.Letter{Prefix: "dead"}, &publishWith(lines).Message)
	_, revived := Revive(&dead)
	for _, mirror := range []bool{false, true} {
		p := &proto.Publish{Message: revived}
		ReadCopy(p, permissive(), mirror)
		wantEffects(t, lines, p, proto.Publish{})
	}
	p := &proto.Publish{Message: revived}
	if err := ReadHeader(p, permissive(), time.Now()); err != nil || !bytes.Equal(p.Header, blockOf(lines)) {
		t.Errorf("publishing it again gave %q, %v", p.Header, err)
	}
}

func TestALetterThatDiesAgainKeepsItsWayHome(t *testing.T) {
	m := proto.Message{Subject: "a"}
	for _, stream := range []string{"FORGOTTEN", "HOME", "DEAD"} {
		m = DeadLetter(stream, &proto.Letter{Prefix: "d"}, &m)
	}
	var way []string
	for range 3 {
		var stream string
		stream, m = Revive(&m)
		way = append(way, stream+" "+m.Subject)
	}
	if want := []string{"DEAD d.d.a", "HOME d.a", " "}; !slices.Equal(way, want) || !bytes.Equal(m.Header, blockOf("Flotilla-Redriven: true")) {
		t.Errorf("it went by %q, and has the header %q", way, m.Header)
	}
}
