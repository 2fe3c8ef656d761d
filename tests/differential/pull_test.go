package differential

import (
	"fmt"
	"testing"
	"time"
)

func TestAcks(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c d e f g")
		s.consumer("c", explicit, `"ack_wait":600000000000`)
		m := s.fetch("c", 6)
		for i, verdict := range []string{"+ACK", "+WPI", "", "+OK", "+TERM", "-NAK"} {
			s.answer(verdict, m[i])
			s.consumerInfo("c")
		}
		again := s.fetch("c", 1)
		s.answer("+ACK", m[0], m[1])
		s.consumerInfo("c")
		s.open(again[0].Reply, "+NXT").take(1)
		s.consumerInfo("c")

		s.consumer("all", `"ack_policy":"all"`)
		s.answer("+ACK", s.drain("all")[3])
		s.consumerInfo("all")
	})
}

func TestTermUnderAckAll(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c")
		s.consumer("c", `"ack_policy":"all"`)
		s.answer("+TERM", s.drain("c")[1])
		s.consumerInfo("c")
	})
}

func TestFloorUnderAFilter(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b b a")
		s.consumer("c", explicit, `"filter_subject":"~.a"`)
		s.answer("+ACK", s.fetch("c", 1)...)
		s.consumerInfo("c")
		s.fetch("c", 1)
		s.consumerInfo("c")
	})
}

func TestRedelivery(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.consumer("timer", explicit, `"backoff":[100000000,600000000000],"max_ack_pending":1`)
		s.fetch("timer", 1)
		s.fetch("timer", 1) // the limit does not hold a redelivery back
		s.starve("timer")
		s.consumerInfo("timer")

		s.consumer("nak", explicit, `"max_ack_pending":1,"ack_wait":600000000000`)
		m := s.fetch("nak", 1)
		for _, verdict := range []string{`-NAK {"delay":100000000}`, "-NAK 100ms"} {
			began := time.Now()
			s.answer(verdict, m...)
			m = s.fetch("nak", 1)
			s.note("the delay was kept", time.Since(began) >= 100*time.Millisecond)
		}
		s.answer("+ACK", m...)
		s.drain("nak")
	})
}

func TestMaxDeliver(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.consumer("c", explicit, `"max_deliver":2,"max_ack_pending":1`)
		advisories := s.listen("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.~.c")
		s.answer("-NAK", s.fetch("c", 1)...)
		s.answer("-NAK", s.fetch("c", 1)...)
		s.answer("+ACK", s.fetch("c", 1)...)
		advisories.event()
		s.consumerInfo("c")
		s.streamInfo("~")
	})
}

func TestPullRequests(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.consumer("c", `"max_batch":10,"max_expires":600000000000,"max_bytes":5000`)
		s.consumer("push", `"deliver_subject":"~push"`)
		s.pull("push", "").take(1)
		s.pull("absent", "").take(1)
		for _, body := range lines(`
			{"batch":1,"no_wait":true}
			{"batch":2,"no_wait":true,"expires":50000000}
			{"batch":3,"max_bytes":100,"expires":50000000}
			{"batch":11}
			{"batch":1,"expires":700000000000}
			{"batch":1,"max_bytes":5001}
			{"batch":1,"expires":1000000000,"idle_heartbeat":600000000}
			{"batch":1,"expires":50000000,"group":"g"}
			{"batch":1,"expires":50000000,"min_pending":1}
			{"batch":1,"expires":50000000,"id":"x"}
			{"batch":1,"expires":50000000,"bogus":1}
			{"batch":`) {
			s.pull("c", body).take(1)
		}
		s.pull("c", `{"batch":1,"expires":50000000}`).take(1)
		s.open("$JS.API.CONSUMER.MSG.NEXT.~.c", "", "Nats-Required-Api-Level: 99").take(1)

		s.fill("a b c d e f")
		s.consumerInfo("c")
		s.pull("c", "").take(1)
		s.pull("c", "2").take(2)
		s.pull("c", `{"batch":0}`).take(1)
		s.pull("c", `{"batch":5,"expires":500000000}`).take(untilStatus)
		beating := s.pull("c", `{"batch":1,"expires":60000000000,"idle_heartbeat":100000000}`)
		beating.take(1)
		beating.take(1)
	})
}

func TestPartialBatchWithoutWaiting(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.consumer("c", explicit)
		s.pull("c", `{"batch":5,"no_wait":true}`).takeStatusLast(2)
	})
}

// takeStatusLast records some messages and a status, which a replicated
// nats-server may send ahead of them. Flotilla's must be last as it comes.
func (in *inbox) takeStatusLast(count int) {
	in.side.t.Helper()
	messages := in.collect(count + 1)
	if early := len(messages) - 1; in.side.lags && early < count {
		status := messages[early]
		messages = append(append(messages[:early], in.collect(count-early)...), status)
	}
	in.side.note(in.step, showAll(messages))
}

func TestPullBytes(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		for range 9 {
			s.publish("~.a", "0123456789", "A: 1")
		}
		s.consumer("c", explicit)
		size := s.fetch("c", 1)[0].Size()
		pull := func(batch, bytes int) *inbox {
			return s.pull("c", fmt.Sprintf(`{"batch":%d,"max_bytes":%d}`, batch, bytes))
		}
		pull(5, size-1).take(1)
		pull(1_000_000, 3*size-1).takeStatusLast(2)
		pull(2, 3*size).takeStatusLast(2)
		pull(5, size).take(1)
		s.consumerInfo("c")
	})
}

func TestWaitingPulls(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.consumer("c", `"max_waiting":2`)
		waiting := func(count int) *inbox {
			in := s.pull("c", `{"batch":1}`)
			s.awaitField("CONSUMER.INFO.~.c", "num_waiting", count)
			return in
		}
		first, second := waiting(1), waiting(2)
		s.pull("c", `{"batch":1}`).take(1)
		first.close()
		s.awaitField("CONSUMER.INFO.~.c", "num_waiting", 1)
		s.fill("a")
		second.take(1)

		last := waiting(1)
		s.api("CONSUMER.DELETE.~.c", "")
		last.take(1)
		s.consumer("c")
		s.drain("c")
		last = waiting(1)
		s.api("STREAM.DELETE.~", "")
		last.take(1)
	})
}

func TestPullForAnotherConnection(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.consumer("c")
		in := s.listen("~inbox")
		asker := s.connect(0)
		s.check(asker.PublishRequest(s.expand("$JS.API.CONSUMER.MSG.NEXT.~.c"), s.expand("~inbox"), []byte("2")))
		s.awaitField("CONSUMER.INFO.~.c", "num_waiting", 1)
		s.fill("a")
		in.take(1)
		asker.Close()
		if !s.lags {
			s.awaitField("CONSUMER.INFO.~.c", "num_waiting", 0)
		}
		s.consumerInfo("c")
	})
}

func TestPause(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.consumer("c")
		s.api("CONSUMER.PAUSE.~.absent", "")
		s.api("CONSUMER.PAUSE.~.c", `{"pause_until":"2200-01-01T00:00:00Z"}`)
		s.consumerInfo("c")
		s.starve("c")
		s.api("CONSUMER.PAUSE.~.c", "")
		s.fetch("c", 1)
		s.consumerInfo("c")
		s.api("CONSUMER.PAUSE.~.c", `{"pause_until":"2020-01-01T00:00:00Z"}`)
		s.fetch("c", 1)
	})
}

func TestOverflowGroup(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c")
		s.consumer("c", explicit, `"priority_policy":"overflow","priority_groups":["g"]`)
		for _, wish := range lines(`
			"no_wait":false
			"group":"other"
			"group":"g","id":"x"
			"group":"g","min_pending":9
			"group":"g","min_ack_pending":1
			"group":"g","min_pending":2
			"group":"g","min_ack_pending":1
			"group":"g"`) {
			s.pull("c", object(wish, `"batch":1,"expires":300000000`)).take(1)
		}
	})
}

func TestPrioritizedGroup(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.consumer("c", explicit, `"priority_policy":"prioritized","priority_groups":["g"]`)
		s.pull("c", `{"batch":1,"group":"g","priority":10}`).take(1)
		var pulls []*inbox
		for i, priority := range []int{5, 1, 3} {
			pulls = append(pulls, s.pull("c", fmt.Sprintf(`{"batch":1,"group":"g","priority":%d}`, priority)))
			s.awaitField("CONSUMER.INFO.~.c", "num_waiting", i+1)
		}
		for _, next := range []int{1, 2, 0} {
			s.fill("a")
			pulls[next].take(1)
		}
	})
}

func TestPinnedGroup(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c")
		s.consumer("c", explicit, `"priority_policy":"pinned_client","priority_groups":["g"]`)
		events := s.listen("$JS.EVENT.ADVISORY.CONSUMER.*.~.c")
		pinned := func(in *inbox, name string) string {
			m := in.next()
			id := m.Header.Get("Nats-Pin-Id")
			s.alias(id, name)
			s.note(in.step, show(m))
			return id
		}
		withID := func(id string) *inbox { return s.pull("c", fmt.Sprintf(`{"batch":1,"group":"g","id":%q}`, id)) }
		first := pinned(s.pull("c", `{"batch":1,"group":"g"}`), "<first pin>")
		events.eventOf("PINNED")
		standby := s.pull("c", `{"batch":1,"group":"g"}`)
		s.awaitField("CONSUMER.INFO.~.c", "num_waiting", 1)
		withID(first).take(1)
		withID("wrong").take(1)
		s.consumerInfo("c")
		for _, body := range []string{`{}`, `{"group":"other"}`, `{"group":"not valid"}`, `{"group":"g"}`} {
			s.api("CONSUMER.UNPIN.~.c", body)
		}
		events.eventOf("UNPINNED")
		pinned(standby, "<second pin>")
		withID(first).take(1)
		s.api("CONSUMER.UNPIN.~.absent", `{"group":"g"}`)
	})
}
