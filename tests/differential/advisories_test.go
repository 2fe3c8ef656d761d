package differential

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

// event records the next advisory.
func (in *inbox) event() { in.eventOf("") }

// eventOf records the next advisory that has a token in its subject, and skips others.
func (in *inbox) eventOf(token string) {
	in.side.t.Helper()
	m := in.next()
	for token != "" && !strings.Contains(m.Subject, "."+token+".") {
		m = in.next()
	}
	in.side.noteEvent(m)
}

func (s *side) noteEvent(m *nats.Msg) {
	s.t.Helper()
	var event map[string]any
	s.check(json.Unmarshal(m.Data, &event))
	for _, key := range []string{"id", "leader", "server", "client", "ack_time", "bytes"} {
		if event[key] != nil {
			event[key] = "<made up>"
		}
	}
	s.note("advisory "+m.Subject, event)
}

func TestLifeAdvisories(t *testing.T) {
	compare(t, func(s *side) {
		streams, consumers := s.listen("$JS.EVENT.ADVISORY.STREAM.*.~"), s.listen("$JS.EVENT.ADVISORY.CONSUMER.*.~.c")
		s.stream("~", "")
		streams.eventOf("CREATED")
		s.update("~", `"max_msgs":5`)
		streams.eventOf("UPDATED")
		s.consumer("c")
		consumers.eventOf("CREATED")
		s.api("CONSUMER.PAUSE.~.c", `{"pause_until":"2200-01-01T00:00:00Z"}`)
		consumers.eventOf("PAUSE")
		s.api("CONSUMER.DELETE.~.c", "")
		consumers.eventOf("DELETED")
		s.api("STREAM.DELETE.~", "")
		streams.eventOf("DELETED")
	})
}

func TestDeliveryAdvisories(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.stream("~log", `"subjects":["$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.~.c"]`)
		s.fill("a b c")
		s.consumer("c", explicit, `"sample_freq":"100"`)
		events := s.listen("$JS.EVENT.*.CONSUMER.*.~.c")
		m := s.drain("c")
		s.answer("+ACK", m[0])
		events.eventOf("ACK")
		s.answer("+TERM no good", m[1])
		events.eventOf("MSG_TERMINATED")
		s.answer("-NAK", m[2])
		events.eventOf("MSG_NAKED")
		s.awaitField("STREAM.INFO.~log", "state.messages", 1)
	})
}

func TestAuditAdvisory(t *testing.T) {
	compareAlone(t, func(s *side) {
		events := s.listen("$JS.EVENT.ADVISORY.API")
		s.api("STREAM.DELETE.~", "")
		m := events.next()
		for !strings.Contains(string(m.Data), s.name) {
			m = events.next()
		}
		events.close()
		s.noteEvent(m)
	})
}

func TestAbandonedBatchAdvisory(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"allow_atomic":true`)
		events := s.listen("$JS.EVENT.ADVISORY.STREAM.BATCH_ABANDONED.~")
		s.publish("~.a", "", batch("gap", 1)...)
		s.publish("~.a", "", batch("gap", 3)...)
		events.event()
	})
}
