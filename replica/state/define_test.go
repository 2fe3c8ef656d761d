package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

func TestADefinitionThatIsNoNewerIsIgnored(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.publish("a", "a")
	before := s.digest()
	for _, revision := range []uint64{s.Revision() - 1, s.Revision()} {
		s.commit(proto.Entry{Define: &proto.Definition{Revision: revision, Config: proto.StreamConfig{MaxMessages: 1}, Drop: []string{"c"}}})
		equal(t, "digest", s.digest(), before)
		equal(t, "changes", s.Changes(&proto.Assignment{Revision: revision}), nil)
	}
	equal(t, "changes without an assignment", s.Changes(nil), nil)
}

func TestChangesNamesOnlyWhatDiffers(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	for _, name := range []string{"changed", "deleted", "recreated", "same"} {
		s.durable(filtered(name))
	}
	s.ephemeral(filtered("ephemeral"))
	s.assign(filtered("changed", "a"))
	s.unassign("deleted")
	s.unassign("recreated")
	s.assign(filtered("recreated"))
	s.assign(filtered("new"))
	d, want := s.Changes(&s.assignment), s.assignment.Consumers
	list(t, "dropped", d.Drop, "deleted", "recreated")
	list(t, "put", d.Put, want["changed"], want["new"], want["recreated"])
}

func TestLoweredLimitsApplyAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		lower func(*proto.StreamConfig)
		left  []uint64
	}{
		"messages":                  {func(c *proto.StreamConfig) { c.MaxMessages = 2 }, []uint64{4, 5}},
		"but not under discard new": {func(c *proto.StreamConfig) { c.MaxMessages, c.DiscardNew = 2, true }, []uint64{1, 2, 3, 4, 5}},
		"bytes":                     {func(c *proto.StreamConfig) { c.MaxBytes = 2*31 - 1 }, []uint64{5}},
		"age":                       {func(c *proto.StreamConfig) { c.MaxAge = time.Minute }, []uint64{3, 4, 5}},
		"per subject":               {func(c *proto.StreamConfig) { c.MaxPerSubject = 1 }, []uint64{1, 3, 5}},
		"per subject first":         {func(c *proto.StreamConfig) { c.MaxPerSubject, c.MaxMessages = 1, 3 }, []uint64{1, 3, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, proto.StreamConfig{})
			s.durable(filtered("c"))
			s.publish("a", "b")
			s.pass(time.Minute)
			s.publish("b", "c", "c")
			s.update(test.lower)
			s.wantMessages(test.left...)
			s.wantPull("c", test.left...)
		})
	}
}

func TestAFilterChangeKeepsThePositionAndDropsWhatNoLongerMatches(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c", "a", "b"))
	s.publish("a", "z", "b", "a", "z", "b")
	s.pull("c", 2)
	s.durable(filtered("c", "b", "z"))
	list(t, "stirred", s.outcome.Stirred, "c")
	s.wantCounts("c", 2, 1)
	s.judge("c", proto.Nak, 1, 3)
	s.publish("a", "z")
	s.wantPull("c", 3, 5, 6, 8)
}

func TestAWiderFilterFindsWhatArrivedWhileTheConsumerWasIdle(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c", "a"))
	s.publish("b", "a")
	s.durable(filtered("c"))
	s.wantPull("c", 1, 2)
}

func TestARecreatedConsumerStartsAfresh(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", AckWait: time.Second})
	s.publish("a", "a")
	s.pull("c", 2)
	s.ack("c", 1)
	s.unassign("c")
	s.durable(filtered("c"))
	list(t, "dropped", s.outcome.Dropped, "c")
	list(t, "stirred", s.outcome.Stirred, "c")
	s.wantNothingDue()
	s.wantFloor("c", 0, 0)
	s.wantPull("c", 1, 2)
}

func TestADurableReplacesAnEphemeralOfItsName(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a")
	s.ephemeral(filtered("c"))
	s.wantPull("c", 1)
	s.durable(filtered("c"))
	list(t, "dropped", s.outcome.Dropped, "c")
	s.wantPull("c", 1)
}

func TestADurableEvictsOnlyTheEphemeralsThatCompeteForItsJobs(t *testing.T) {
	for retention, want := range map[proto.Retention][]string{
		proto.RetainLimits:    {"durable", "other", "rival"},
		proto.RetainWorkQueue: {"durable", "other"},
	} {
		s := newStream(t, proto.StreamConfig{Retention: retention})
		s.publish("k.a", "z")
		s.ephemeral(filtered("rival", "k.a"))
		s.ephemeral(filtered("other", "z"))
		s.wantPull("rival", 1)
		s.durable(filtered("durable", "k.*"))
		list(t, "consumers", s.ConsumerNames(), want...)
		s.wantPull("durable", 1)
	}
}

func TestEphemeralCommandsCannotTouchADurable(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	before := s.ConsumerInfo("c")
	wantCode(t, s.ephemeral(filtered("c", "a")).Err, proto.CodeConsumerImmutable)
	wantCode(t, s.ephemeral(proto.ConsumerConfig{Name: "d", Durable: true}).Err, proto.CodeBadRequest)
	wantCode(t, s.command(proto.Command{DropEphemeral: "c"}).Err, proto.CodeConsumerNotFound)
	s.commit(proto.Entry{DropIdle: []string{"c", "unknown"}})
	list(t, "consumers", s.ConsumerNames(), "c")
	equal(t, "info", s.ConsumerInfo("c"), before)
}

func TestTheLifeOfAnEphemeral(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxConsumers: 1})
	s.publish("a", "b", "b")
	equal(t, "pending when created", s.ephemeral(filtered("e", "a")).Consumer.Pending, 1)
	wantCode(t, s.ephemeral(filtered("another")).Err, proto.CodeMaxConsumers)
	s.pass(time.Second)
	updated := s.ephemeral(filtered("e", "b")).Consumer
	equal(t, "pending when updated", updated.Pending, 2)
	equal(t, "created", updated.Created, epoch)
	equal(t, "configuration", *s.ConsumerConfig("e"), updated.Config)

	s.wantPull("e", 2, 3)
	wantCode(t, s.command(proto.Command{DropEphemeral: "e"}).Err, "")
	list(t, "dropped", s.outcome.Dropped, "e")
	list(t, "stirred", s.outcome.Stirred)
	equal(t, "configuration", s.ConsumerConfig("e"), nil)
	equal(t, "info", s.ConsumerInfo("e"), nil)
	equal(t, "cursor", s.Cursor("e"), nil)
}

func TestAConsumerIsBusyUntilItsLastSignOfLifeOrAckDeadline(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a")
	s.durable(filtered("unlimited"))
	s.ephemeral(proto.ConsumerConfig{Name: "e", IdleLimit: time.Second, AckWait: time.Minute})
	wantBusyUntil := func(d time.Duration) {
		t.Helper()
		list(t, "perishables", slices.Collect(s.Perishables()), state.Perishable{Name: "e", BusyUntil: epoch + int64(d)})
	}
	wantBusyUntil(0)
	s.pull("e", 1)
	wantBusyUntil(time.Minute)
	s.pass(time.Second)
	s.ack("e", 1)
	wantBusyUntil(time.Second)

	s.commit(proto.Entry{DropIdle: []string{"e"}})
	s.durable(proto.ConsumerConfig{Name: "d", IdleLimit: time.Second})
	list(t, "perishables", slices.Collect(s.Perishables()), state.Perishable{Name: "d", ID: s.Revision(), BusyUntil: s.clock})
}
