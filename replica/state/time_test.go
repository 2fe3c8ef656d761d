package state_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestMaxAgeExpiresEachMessageOnTime(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxAge: time.Minute})
	s.wantNothingDue()
	s.publish("a")
	s.pass(time.Second)
	s.publish("a")
	s.wantDueIn(59 * time.Second)
	s.pass(59*time.Second - 1)
	s.wantMessages(1, 2)
	s.pass(1)
	s.wantMessages(2)
	s.pass(time.Second)
	s.wantMessages()
	s.wantNothingDue()
}

func TestAMessageMayExpireInTheEntryThatDeliversIt(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxAge: time.Minute})
	s.durable(proto.ConsumerConfig{Name: "c", AckWait: time.Hour})
	s.publish("a")
	s.clock += int64(time.Minute)
	s.wantPull("c", 1)
	s.wantMessages()
	s.wantCounts("c", 0, 0)
	s.wantNothingDue()
}

// The bound is part of the semantics: replicas with another would diverge.
func TestOneEntryExpiresAtMostFiftyThousand(t *testing.T) {
	skipIfShort(t)
	const bound = 50_000
	s := newStream(t, proto.StreamConfig{MaxAge: time.Hour})
	s.durable(proto.ConsumerConfig{Name: "c", AckWait: time.Minute, MaxDeliver: 1})
	s.publish(slices.Repeat([]string{"a"}, bound+1)...)
	s.pull("c", bound+1)

	s.pass(time.Minute)
	s.wantCounts("c", 0, 1)
	s.wantDueIn(0)
	s.pass(0)
	s.wantCounts("c", 0, 0)

	s.pass(59 * time.Minute)
	s.wantMessages(bound + 1)
	s.wantDueIn(0)
	s.pass(0)
	s.wantMessages()
}

func TestTimeNeverGoesBack(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	for _, s.clock = range []int64{epoch - 1, 0, -1, math.MinInt64} {
		s.publish("a")
		equal(t, "now", s.Now(), epoch)
		equal(t, "the message's time", s.state().LastTime, epoch)
	}
	s.restart()
	s.pass(0)
	equal(t, "now, after a restart", s.Now(), epoch)
}

func TestHugeDurationsMeanNever(t *testing.T) {
	const huge, century = time.Duration(math.MaxInt64), 100 * 365 * 24 * time.Hour
	s := newStream(t, proto.StreamConfig{MaxAge: huge, DuplicateWindow: huge})
	s.send(withID("x"))
	s.assign(proto.ConsumerConfig{Name: "wait", AckWait: huge})
	s.assign(proto.ConsumerConfig{Name: "backoff", Backoff: []time.Duration{huge}})
	s.assign(proto.ConsumerConfig{Name: "nak", AckWait: time.Second})
	s.catchUp()
	for _, name := range s.ConsumerNames() {
		s.wantPull(name, 1)
	}
	s.nakAfter("nak", 1, huge)
	s.wantNothingDue()

	s.pass(century)
	s.wantMessages(1)
	equal(t, "receipt", s.send(withID("x")), proto.Receipt{Seq: 1, Duplicate: true})
	for _, name := range s.ConsumerNames() {
		s.wantPull(name)
	}
}

func TestADeliveryWithoutADeadlineKeepsNoConsumerAlive(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.ephemeral(proto.ConsumerConfig{Name: "c", IdleLimit: time.Minute})
	s.publish("a")
	s.pull("c", 1)
	equal(t, "busy until", slices.Collect(s.Perishables())[0].BusyUntil, s.clock)
}
