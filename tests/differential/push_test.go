package differential

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestPushFollowsInterest(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.listen("~push.*") // a wildcard starts nothing
		s.consumer("c", explicit, `"deliver_subject":"~push.x","max_ack_pending":2`)
		s.consumerInfo("c")
		in := s.listen("~push.x")
		m := in.take(2)
		s.fill("c")
		s.consumerInfo("c")
		s.answer("-NAK", m[0])
		in.take(1)
		s.answer("+ACK", m[1])
		in.take(1)
		s.putConsumer("c", explicit, `"deliver_subject":"~moved","max_ack_pending":2`)
		in.close()
		s.awaitField("CONSUMER.INFO.~.c", "push_bound", absent)
	})
}

func TestPushHeartbeatsAndIdleness(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.publish("~.a", "body", "Colour: red")
		s.fill("b")
		s.consumer("c", `"deliver_subject":"~push","idle_heartbeat":100000000,"filter_subject":"~.a","headers_only":true`)
		in := s.listen("~push")
		s.note(in.step, showAll(in.deliveries(2)))
		in.take(1)

		in = s.listen("~brief")
		s.consumer("brief", `"deliver_subject":"~brief","deliver_policy":"new","inactive_threshold":500000000`)
		in.close()
		s.awaitField("CONSUMER.INFO.~.brief", "error", `"404/10014 consumer not found"`)
	})
}

// deliveries returns the next messages that are not statuses.
func (in *inbox) deliveries(count int) (messages []*nats.Msg) {
	for len(messages) < count {
		if m := in.next(); !isStatus(m) {
			messages = append(messages, m)
		}
	}
	return messages
}

func TestPushQueueGroup(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.consumer("c", explicit, `"deliver_subject":"~push","deliver_group":"g"`)
		in := s.subscribe(s.far, "either member", "~push", "g")
		_, err := s.third.ChanQueueSubscribe(s.expand("~push"), "g", in.messages)
		s.check(err)
		s.spread()
		for range 6 {
			s.fill("job")
			s.answer("+ACK", in.take(1)...)
		}
		s.consumerInfo("c")
	})
}

func TestPushFlowControl(t *testing.T) {
	const count = 48 // of 128 KiB: more than the first window
	compare(t, func(s *side) {
		s.stream("~", "")
		for range count {
			s.need(s.publish("~.a", strings.Repeat("x", 128<<10)))
		}
		s.consumer("c", `"deliver_subject":"~push","flow_control":true,"idle_heartbeat":100000000`)
		in := s.listen("~push")
		answer := func(subject string) { s.check(s.far.PublishMsg(s.message(subject, ""))) }
		var request *nats.Msg
		stalled, received := false, 0
		for received < count {
			m := in.next()
			switch reminder := m.Header.Get("Nats-Consumer-Stalled"); {
			case !isStatus(m):
				received++
			case m.Reply != "" && stalled:
				answer(m.Reply)
			case m.Reply != "":
				request = m
				s.note("the first request", show(m))
			case reminder != "" && !stalled:
				stalled = true
				s.note("a heartbeat repeats it", reminder == request.Reply)
				answer(reminder)
			case reminder != "":
				answer(reminder) // as clients do, in case their answer was lost
			}
		}
		s.note("delivery waited for the answer", stalled)
	})
}

func TestPushPace(t *testing.T) {
	const gap = 300 * time.Millisecond
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a")
		time.Sleep(gap) // what a replay must keep
		s.fill("b")
		s.consumer("c", `"deliver_subject":"~push","replay_policy":"original"`)
		began := time.Now()
		s.subscribe(s.conn, "replay", "~push", "").take(2)
		s.note("the gap was kept", time.Since(began) >= gap*9/10)

		// The first megabyte is free, and the second takes half a second.
		for range 4 {
			s.need(s.publish("~.big", strings.Repeat("x", 512<<10)))
		}
		s.consumer("slow", `"deliver_subject":"~slow","filter_subject":"~.big"`, fmt.Sprint(`"rate_limit_bps":`, 16<<20))
		began = time.Now()
		s.subscribe(s.conn, "limited", "~slow", "").collect(4)
		s.note("the rate was kept", time.Since(began) >= gap)
	})
}

func TestPushIntoAStream(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.stream("~sink", `"subjects":["~push"],"no_ack":true`)
		s.consumer("c", `"deliver_subject":"~push"`)
		in := s.listen("~push")
		s.fill("a")
		in.take(1)
		s.awaitField("STREAM.INFO.~sink", "state.messages", 1)
		s.contents("~sink")
	})
}
