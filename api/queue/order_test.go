package queue

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/melon"
)

func TestRepliesWaitTheirTurnButDeliveriesDoNot(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial().Hello()
		c.Subscribe("q")
		slow, fast := c.Send("PUBLISH", melon.Message("slow", "1")), c.Send("PUBLISH", melon.Message("q", "2"))
		beat, subscribe := c.Send("HEARTBEAT", nil), c.Send("CONSUMESUBSCRIBE", fields{"queue": "eager"})
		last := c.Send("PUBLISH", melon.Message("q", "3"))
		r.wantCalls("send 1", "send 2")
		c.Push("HEARTBEAT")
		r.deliver(1, 1)
		if d := c.Next(); d.Text("queue") != "q" {
			t.Errorf("got %v before its subscription's turn", d)
		}

		close(r.gate)
		c.Confirmed("PUBLISH", slow)
		c.Confirmed("PUBLISH", fast)
		c.Reply(beat)
		if reply, d := c.Confirmed("CONSUMESUBSCRIBE", subscribe), c.Next(); d.Arrival < reply.Arrival {
			t.Errorf("got %v before %v", d, reply)
		}
		c.Confirmed("PUBLISH", last)
	})
}

func TestAClientThatLeavesBehindABlockedPublish(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial()
		c.Subscribe("eager")
		c.Send("PUBLISH", melon.Message("full", "1"))
		c.Send("PUBLISH", melon.Message("q", "behind"))
		c.Send("HEARTBEAT", nil)
		c.Send("ACK", c.Next().Tag())
		r.wantCalls("send 1")
		c.Close()
		r.wantCalls()
		r.deliver(1, 1)

		time.Sleep(2 * orphanPatience)
		r.wantCalls("ack 1", "return 2", "close")
		r.wantConnections(0)
	})
}

func TestAFailedVerdictKeepsItsTag(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.verdict = proto.Errorf(proto.CodeUnavailable, "no quorum")
		c := r.dial()
		c.Subscribe("eager")
		tag := c.Next().Tag()
		if reply := c.Refused("ACK", tag, "no quorum"); reply.Text("code") != "unavailable" {
			t.Errorf("got %v, want a code even without HELLO", reply)
		}
		c.Must("ACK", tag)
	})
}

func TestUnsubscribingClosesAfterTheLastVerdict(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial().Hello()
		c.Subscribe("q")
		r.deliver(2, 1)
		c.Must("UNSUBSCRIBE", fields{"queue": "q"})
		c.Must("ACK", c.Next().Tag())
		r.wantCalls("ack 1")
		c.Must("ACK", c.Next().Receipt())
		r.wantCalls("ack 2", "close")
	})
}

func TestNothingOvertakesAThrottledPublish(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		r.throttles = 1
		c := r.dial().Hello()
		first := melon.Message("q", "1", fields{"messageId": "123e4567-e89b-12d3-a456-426614174000"})
		second := melon.Message("q", "2")
		c.Refused("PUBLISH", first, "at capacity")
		c.Refused("PUBLISH", second, "must not overtake")
		c.Refused("PUBLISH", first, "must not overtake") // too soon
		c.Publish("other", "elsewhere")
		time.Sleep(minRetryAfter)
		c.Refused("PUBLISH", second, "must not overtake") // a straggler
		c.Must("PUBLISH", first)
		c.Must("PUBLISH", second)
		r.wantCalls("send 1", "send elsewhere", "send 1", "send 2")

		// A client may also drop the message, or never have named it.
		for wait, dropped := range map[time.Duration]fields{minRetryAfter + stragglerWindow: first, minRetryAfter: second} {
			r.throttles = 1
			c.Refused("PUBLISH", dropped, "at capacity")
			time.Sleep(wait)
			c.Must("PUBLISH", second)
		}
	})
}
