package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func bySubject(name string) proto.ConsumerConfig {
	return proto.ConsumerConfig{Name: name, OrderBy: proto.OrderBySubject}
}

func TestEachKeyHasOneMessageOutAtATime(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	config := bySubject("c")
	config.MaxDeliver = 2
	s.durable(config)
	s.publish("a", "a", "b", "a", "a", "a", "b")
	s.wantPull("c", 1, 3)
	s.wantCounts("c", 5, 2)
	s.restart()

	s.judge("c", proto.Nak, 1)
	s.wantPull("c", 1)
	s.judge("c", proto.Nak, 1) // out of deliveries
	s.wantPull("c", 2)
	s.judge("c", proto.Terminate, 2)
	s.wantPull("c", 4)
	s.remove(5)
	s.wantPull("c")
	s.remove(4)
	s.ack("c", 3, 6) // one of which has yet to go out
	s.wantPull("c", 6, 7)
}

func TestAMessageWithoutAKeyKeepsNoOrder(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", OrderBy: proto.OrderByHeader, OrderHeader: "Colour", HeadersOnly: true})
	red := proto.Publish{Message: proto.Message{Subject: "a", Header: coloured("red")}}
	s.sendAll(red, red, on("a"), on("a"))
	s.wantPull("c", 1, 3, 4)
}

func TestADelayedMessageWaitsForItsKeyButDoesNotHoldIt(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(bySubject("c"))
	s.sendAll(delayed("a", time.Second), on("a"))
	s.wantPull("c", 2)
	s.pass(time.Second)
	s.wantPull("c")
	s.ack("c", 2)
	s.wantPull("c", 1)
}

func TestAKeyIsFoundBehindALongLine(t *testing.T) {
	const line = 5000
	s := newStream(t, proto.StreamConfig{})
	s.durable(bySubject("c"))
	s.publish(append(slices.Repeat([]string{"busy"}, line), "free")...)
	s.wantPull("c", 1)
	list(t, "stirred, to look further", s.outcome.Stirred, "c")
	s.wantPull("c", line+1)
}
