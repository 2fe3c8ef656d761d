package differential

import (
	"fmt"
	"strings"
	"testing"
)

func TestPublishConditions(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", `"max_msg_size":200`)
		s.publish("~.a", "1", "Nats-Expected-Last-Sequence: 0", "Nats-Msg-Id: one")
		s.publish("~.b", "2", "Nats-Msg-Id: one")
		for _, header := range lines(`
			Nats-Expected-Stream: ~
			Nats-Expected-Stream: other
			Nats-Expected-Last-Sequence: 2
			Nats-Expected-Last-Sequence: 2
			Nats-Expected-Last-Sequence: 0
			Nats-Expected-Last-Subject-Sequence: 0
			Nats-Expected-Last-Subject-Sequence: 3
			Nats-Expected-Last-Subject-Sequence: 3
			Nats-Expected-Last-Subject-Sequence-Subject: ~.a`) {
			s.publish("~.a", "x", header)
		}
		s.publish("~.new", "", "Nats-Expected-Last-Subject-Sequence: 4")
		s.publish("~.new", "", "Nats-Expected-Last-Subject-Sequence: 0")
		s.publish("~.c", "", "Nats-Expected-Last-Subject-Sequence: 4", "Nats-Expected-Last-Subject-Sequence-Subject: ~.*")
		s.publish("~.c", "", "Nats-Expected-Last-Subject-Sequence: 5", "Nats-Expected-Last-Subject-Sequence-Subject: ~.*")
		s.publish("~.a", "a refusal keeps no id", "Nats-Msg-Id: two", "Nats-Expected-Last-Subject-Sequence: 1")
		s.publish("~.a", "so this is stored", "Nats-Msg-Id: two")
		s.publish("~.a", strings.Repeat("x", 200))
		s.publish("~.a", strings.Repeat("x", 201))
		s.publish("~.a", strings.Repeat("x", 190), "Counts: too")
		s.api("STREAM.MSG.DELETE.~", `{"seq":1}`)
		s.publish("~.a", "the id outlives its message", "Nats-Msg-Id: one")
		s.contents("~")
	})
}

// nats-server stops a replicated stream when this condition fails, so it has one replica.
func TestExpectedLastID(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.publish("~.a", "", "Nats-Expected-Last-Msg-Id: one")
		s.publish("~.a", "", "Nats-Msg-Id: one")
		s.publish("~.a", "", "Nats-Expected-Last-Msg-Id: two")
		s.publish("~.a", "", "Nats-Expected-Last-Msg-Id: one")
		s.publish("~.a", "", "Nats-Expected-Last-Msg-Id: one")
	})
}

func TestConditionsSeeWritesInFlight(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		for _, header := range []string{"Nats-Expected-Last-Subject-Sequence: 0", "Nats-Msg-Id: same"} {
			var racers []*inbox
			for range 10 {
				racers = append(racers, s.open("~.a", "", header))
			}
			stored := 0
			for _, in := range racers {
				if ack := string(in.next().Data); !strings.Contains(ack, "error") && !strings.Contains(ack, "duplicate") {
					stored++
				}
			}
			s.note("ten at once with "+header, stored)
		}
		s.streamInfo("~")
	})
}

func TestLimits(t *testing.T) {
	compareReplicated(t, func(s *side) {
		for i, settings := range lines(`
			"max_msgs":3
			"max_msgs":3,"discard":"new"
			"max_bytes":130
			"max_bytes":130,"discard":"new"
			"max_bytes":130,"storage":"memory"
			"max_msgs_per_subject":2
			"max_msgs_per_subject":1,"discard":"new"
			"max_msgs_per_subject":2,"discard":"new","discard_new_per_subject":true
			"first_seq":50,"compression":"s2"`) {
			name := fmt.Sprintf("~%d", i)
			s.stream(name, settings)
			for _, token := range strings.Fields("a b a a c") {
				s.publish(name+"."+token, "body")
			}
			s.publish(name+".b", strings.Repeat("long", 10), "A: 1")
			s.contents(name)
		}
	})
}

func TestReplaceInFullStream(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", `"max_msgs_per_subject":1,"max_msgs":2,"discard":"new"`)
		s.fill("a b c a")
		s.stream("~kv", `"max_msgs_per_subject":1,"max_bytes":60,"discard":"new"`)
		s.publish("~kv.a", "short")
		s.publish("~kv.a", "a bit longer")
	})
}

func TestLoweredLimits(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a a a b b c")
		for _, settings := range []string{`"discard":"new","max_msgs":1,"max_bytes":50`, `"max_msgs_per_subject":2`, `"max_msgs":3`} {
			s.configure("UPDATE", "~", settings)
			s.streamInfo("~")
		}
	})
}

func TestMessageBeyondMaxBytes(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"max_bytes":100`)
		s.publish("~.a", strings.Repeat("x", 100))
	})
}

func TestAgeAndDuplicateWindow(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"max_age":300000000`)
		s.publish("~.a", "", "Nats-Msg-Id: one")
		s.awaitField("STREAM.INFO.~", "state.messages", 0)
		s.streamInfo("~")
		s.await("the id to be forgotten", func() error {
			if ack := flatten(s.ask(s.conn, "~.a", "", "Nats-Msg-Id: one")); ack.number("seq") != 2 {
				return fmt.Errorf("the ack is %v", ack)
			}
			return nil
		})
	})
}

func TestStreamsAreSubscribers(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.stream("~quiet", `"no_ack":true`)
		core := s.listen("~.>")
		s.publish("~.a", "acknowledged", "Nats-Expected-Stream: ~")
		s.send("~.b", "no reply subject")
		core.take(2)
		s.awaitField("STREAM.INFO.~", "state.messages", 2)
		s.contents("~")
		s.send("~quiet.a", "")
		s.awaitField("STREAM.INFO.~quiet", "state.messages", 1)

		// Headers keep their bytes, and a delivery has its own subject with the inbox's sid.
		k := s.dial(quiet)
		k.exchange(hpub("~.raw", "z:1\nA:  two\nz: 3", "raw"))
		s.awaitField("STREAM.INFO.~", "state.messages", 3)
		s.consumer("c", `"filter_subject":"~.raw"`)
		k.write("SUB ~inbox 7\nPUB $JS.API.CONSUMER.MSG.NEXT.~.c ~inbox 0\n\n")
		k.until("raw", "pull")
	})
}
