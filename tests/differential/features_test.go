package differential

import (
	"fmt"
	"strings"
	"testing"
)

func TestRollups(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b a b")
		s.publish("~.a", "", "Nats-Rollup: sub")
		s.update("~", `"allow_rollup_hdrs":true`)
		for _, kind := range []string{"bogus", "sub", "all"} {
			s.publish("~.a", kind, "Nats-Rollup: "+kind)
			s.contents("~")
		}
	})
}

func TestOrderOfLimits(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"allow_rollup_hdrs":true,"max_msgs":2`)
		s.fill("a b")
		s.publish("~.b", "", "Nats-Rollup: sub")
		s.read("STREAM.MSG.GET.~", `{"seq":1}`)

		s.stream("~two", "")
		for _, subject := range []string{"~two.a", "~two.b", "~two.b"} {
			s.publish(subject, "")
		}
		s.configure("UPDATE", "~two", `"max_msgs":2,"max_msgs_per_subject":1`)
		s.read("STREAM.MSG.GET.~two", `{"seq":1}`)
	})
}

func TestSubjectTransforms(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		for _, dest := range lines(`
			x.$2.$1
			x.{{wildcard(2)}}
			x.{{partition(7,1,2)}}.{{wildcard(1)}}
			x.{{partition(5)}}
			x.{{split(1,-)}}
			x.{{splitFromLeft(2,2)}}.{{splitFromRight(2,2)}}
			x.{{sliceFromLeft(2,2)}}.{{sliceFromRight(2,2)}}
			x.{{left(2,3)}}.{{right(2,3)}}
			x.{{random(1)}}
			x.{{bogus(1)}}`) {
			s.update("~", fmt.Sprintf(`"subject_transform":{"src":"~.*.*","dest":%q}`, dest))
			s.fill("eu-west.12345")
		}
		s.fill("unmatched")
		s.contents("~")
		s.update("~", `"subject_transform":{"src":"~.*","dest":"x.{{wildcard(0)}}"}`)
	})
}

func TestRepublish(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", `"republish":{"src":"~.a.*","dest":"~out.$1"}`)
		s.stream("~h", `"republish":{"dest":"~bare.>","headers_only":true}`)
		s.stream("~copy", `"subjects":["~out.>"]`)
		out, bare := s.listen("~out.>"), s.listen("~bare.>")
		s.fill("a.x b a.x")
		s.publish("~.a.y", "body", "Colour: red")
		out.take(3)
		s.publish("~h.a", "body", "Colour: red")
		bare.take(1)
		s.awaitField("STREAM.INFO.~copy", "state.messages", 3)
		s.read("STREAM.MSG.GET.~copy", `{"seq":2}`)
	})
}

func TestMessageTTL(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.publish("~.a", "", "Nats-TTL: 1s")
		s.update("~", `"allow_msg_ttl":true`)
		for _, ttl := range []string{"soon", "-1", "10ms", "never", "1h", "1", "1s"} {
			s.publish("~.a", ttl, "Nats-TTL: "+ttl)
		}
		s.awaitField("STREAM.INFO.~", "state.messages", 2)
		s.contents("~")
	})
}

func TestDeleteMarkers(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"subject_delete_marker_ttl":1000000000,"max_age":1000000000`)
		s.consumer("c", `"deliver_subject":"~push"`)
		in := s.listen("~push")
		s.publish("~.kept", "", "Nats-TTL: never")
		in.take(1)
		s.fill("a")
		in.take(2)
		s.awaitField("STREAM.INFO.~", "state.messages", 1)
		s.contents("~")

		s.stream("~long", `"subject_delete_marker_ttl":3600000000000`)
		s.publish("~long.a", "raised to the marker's", "Nats-TTL: 1s")
		s.publish("~long.b", "deleted")
		s.publish("~long.c", "purged")
		s.api("STREAM.MSG.DELETE.~long", `{"seq":2}`)
		s.api("STREAM.PURGE.~long", `{"filter":"~long.c"}`)
		s.contents("~long")
	})
}

func TestCounters(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~plain", "")
		s.publish("~plain.a", "", "Nats-Incr: +1")
		s.stream("~", `"allow_msg_counter":true`)
		for _, by := range []string{"+1", "41", "-50", "0", "+99999999999999999999999", "1.5", "x"} {
			s.publish("~.a", "", "Nats-Incr: "+by)
		}
		s.publish("~.b", "")
		s.publish("~.b", "a body", "Nats-Incr: 1")
		s.publish("~.b", "", "Nats-Incr: 1", "Nats-Expected-Last-Sequence: 5")
		s.publish("~.b", "", "Nats-Incr: 1", "Nats-Msg-Id: once")
		s.publish("~.b", "", "Nats-Incr: 1", "Nats-Msg-Id: once")
		s.contents("~")
	})
}

func batch(id string, sequence int, more ...string) []string {
	return append(more, "Nats-Batch-Id: "+id, fmt.Sprint("Nats-Batch-Sequence: ", sequence))
}

func TestAtomicBatches(t *testing.T) {
	const commit = "Nats-Batch-Commit: 1"
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.publish("~.a", "", batch("off", 1, commit)...)
		s.update("~", `"allow_atomic":true`)

		s.publish("~.a", "1", batch("whole", 1, "Nats-Expected-Last-Sequence: 0")...)
		s.send("~.b", "2", batch("whole", 2)...)
		s.streamInfo("~")
		s.publish("~.c", "3", batch("whole", 3, commit)...)
		s.publish("~.a", "", batch("single", 1, commit)...)

		s.publish("~.a", "", batch("gap", 1)...)
		s.publish("~.a", "", batch("gap", 3, commit)...)
		s.publish("~.a", "", batch("headless", 2, commit)...)
		s.publish("~.a", "", "Nats-Batch-Id: unnumbered")
		s.publish("~.a", "", batch(strings.Repeat("x", 65), 1)...)
		s.publish("~.a", "", batch("odd", 1, "Nats-Batch-Commit: maybe")...)
		for i, header := range []string{"Nats-Expected-Last-Subject-Sequence: 1", "Nats-Expected-Last-Msg-Id: x", "Nats-Msg-Id: twice", "Nats-TTL: 1s"} {
			id := fmt.Sprint("refused", i)
			s.publish("~.d", "", batch(id, 1, "Nats-Msg-Id: twice")...)
			s.publish("~.a", "", batch(id, 2, commit, header)...)
		}
		s.contents("~")
	})
}

func TestBatchOverTwoConnections(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"allow_atomic":true`)
		s.publish("~.a", "", batch("shared", 1)...)
		s.conn = s.far
		s.publish("~.a", "", batch("shared", 2, "Nats-Batch-Commit: 1")...)
	})
}

func TestSchedules(t *testing.T) {
	const target, later = "Nats-Schedule-Target: ~.out", "Nats-Schedule: @at 2200-01-01T00:00:00Z"
	compareReplicated(t, func(s *side) {
		s.stream("~off", "")
		s.publish("~off.a", "", later, "Nats-Schedule-Target: ~off.out")
		s.stream("~", `"allow_msg_schedules":true,"allow_msg_ttl":true`)
		for _, header := range [][]string{
			{"Nats-Schedule: whenever", target},
			{"Nats-Schedule: @every 10ms", target},
			{later},
			{later, "Nats-Schedule-Target: elsewhere"},
			{later, "Nats-Schedule-Target: ~.plan"},
			{later, "Nats-Schedule-Target: ~.*"},
			{later, target, "Nats-Schedule-TTL: soon"},
			{later, target, "Nats-Schedule-Source: ~.*"},
			{later, target, "Nats-Rollup: all"},
			{"Nats-Schedule: 0 0 0 1 1 *", target, "Nats-Schedule-Time-Zone: Nowhere/Land"},
			{"Nats-Schedule: 0 0 0 29 2 *", target, "Nats-Schedule-Time-Zone: Europe/Paris"},
			{"Nats-Schedule: @every 24h", target},
			{later, target},
		} {
			s.publish("~.plan", "", header...)
		}
		s.contents("~")
		s.publish("~.plan", "due", "Nats-Schedule: @at 2020-01-01T00:00:00Z", target, "Nats-Schedule-TTL: 1h", "Colour: red", "Nats-Msg-Id: plan")
		s.awaitField("STREAM.INFO.~", "state.last_seq", 5)
		s.contents("~")
		s.publish("~.plan", "", "Nats-Schedule: 0 0 0 1 1 *", target, "Nats-Schedule-Time-Zone: Local")
	})
}

func TestRepeatingSchedule(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"allow_msg_schedules":true`)
		s.consumer("c", `"filter_subject":"~.out"`)
		s.publish("~.sensor", "21 degrees", "Unit: C")
		s.publish("~.plan", "", "Nats-Schedule: @every 1s", "Nats-Schedule-Target: ~.out", "Nats-Schedule-Source: ~.sensor")
		for range 2 {
			m := s.pull("c", "").next()
			m.Reply = "" // it counts later firings as pending
			s.note("a firing", show(m))
		}
	})
}
