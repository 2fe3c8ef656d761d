package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func lasting(subject string, ttl time.Duration) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: subject, TTL: ttl}}
}

func (s *stream) message(seq uint64) proto.Message {
	s.t.Helper()
	stored, err := s.Lookup(proto.Lookup{Seq: seq})
	check(s.t, err)
	return stored.Message
}

func (s *stream) seal() {
	s.update(func(c *proto.StreamConfig) {
		c.Sealed = true
		c.ApplySeal()
	})
}

func TestATTLGoesBeforeMaxAgeAndForeverOutlastsIt(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowTTL: true, MaxAge: time.Minute})
	s.sendAll(lasting("a", proto.Forever), on("a"), lasting("a", time.Second), lasting("a", time.Hour))
	s.restart()
	s.wantDueIn(time.Second)
	s.pass(time.Second)
	s.wantMessages(1, 2, 4)
	s.pass(time.Minute)
	s.wantMessages(1)
	s.wantNothingDue()
}

func TestOnlyASubjectsLastMessageLeavesAMarker(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowTTL: true, AllowRollup: true, MarkerTTL: time.Minute})
	s.durable(filtered("watcher"))
	s.sendAll(lasting("a", time.Second), lasting("b", time.Second), on("b"), on("deleted"))
	s.remove(4)
	s.pass(time.Second)
	s.wantPull("watcher", 3, 5)
	marker := s.message(5)
	equal(t, "the marker", marker.Subject+" "+string(natswire.Value(marker.Header, "Nats-Marker-Reason")), "a MaxAge")
	s.restart()
	s.pass(time.Minute)
	s.wantMessages(3)
}

func TestAMarkerPushesNothingOutOfAStreamThatDiscardsNewMessages(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowTTL: true, AllowRollup: true, MarkerTTL: time.Minute, DiscardNew: true, MaxBytes: 70})
	s.sendAll(on("kept"), lasting("a", time.Second))
	s.pass(time.Second)
	s.durable(filtered("c"))
	s.wantMessages(1, 3)
}

func TestTimeLeavesASealedStreamAsItIs(t *testing.T) {
	s := scheduling(t, proto.StreamConfig{AllowTTL: true, MarkerTTL: time.Minute})
	s.durable(proto.ConsumerConfig{Name: "c", DeadLetter: "dead"})
	s.sendAll(lasting("dead", time.Second), lasting("a", time.Hour), s.schedule("@every 1m"))
	s.pass(time.Second)
	s.seal()
	s.posted(1)
	s.wantNothingDue()
	s.fireAfter(2 * time.Hour)
	s.wantMessages(2, 3)
	wantCode(t, s.send(on("a")).Err, proto.CodeSealed)
}

// schedule publishes to subject "fired".
func (s *stream) schedule(when string, more ...natswire.Field) proto.Publish {
	p := withBody("schedule", "body")
	p.Header = natswire.Amend(nil, append(more, natswire.Field{Name: "Nats-Schedule", Value: when}, natswire.Field{Name: "Nats-Schedule-Target", Value: "fired"})...)
	check(s.t, jsrules.ReadHeader(&p, &s.assignment.Config, time.Unix(0, s.clock)))
	return p
}

// fireAfter commits, that much later, what a leader would plan.
func (s *stream) fireAfter(d time.Duration) []proto.Firing {
	s.clock += int64(d)
	plan, _, err := s.Firings(s.clock)
	check(s.t, err)
	s.commit(proto.Entry{Firings: plan})
	return plan
}

func scheduling(t *testing.T, config proto.StreamConfig) *stream {
	config.AllowSchedules, config.AllowRollup, config.Subjects = true, true, []string{"*"}
	return newStream(t, config)
}

func TestAScheduleFiresOnceForEachTimeThatItIsDue(t *testing.T) {
	s := scheduling(t, proto.StreamConfig{})
	s.sendAll(s.schedule("@every 1m"))
	s.wantDueIn(time.Minute)
	s.fireAfter(time.Minute - 1)
	s.wantMessages(1)
	plan := s.fireAfter(1)
	s.restart()
	s.commit(proto.Entry{Firings: plan})
	s.wantMessages(1, 2)
	equal(t, "what it published", s.message(2).Subject+" "+string(s.message(2).Body), "fired body")

	s.fireAfter(time.Hour) // those that it missed are not made up for
	s.fireAfter(0)
	s.wantMessages(1, 2, 3)
	s.sendAll(proto.Publish{Message: proto.Message{Subject: "stop"}, Cancels: "schedule"})
	s.wantNothingDue()
	wantCode(t, s.send(proto.Publish{Message: proto.Message{Subject: "stop"}, Cancels: "fired"}).Err, proto.CodeNotASchedule)
}

func TestAScheduleForOneTimeStaysUntilItsMessageIsStored(t *testing.T) {
	s := scheduling(t, proto.StreamConfig{})
	s.sendAll(s.schedule("@at " + time.Unix(0, s.clock).Add(time.Minute).UTC().Format(time.RFC3339)))
	s.update(func(c *proto.StreamConfig) { c.MaxMessageSize = 1 })
	s.fireAfter(time.Minute)
	s.wantMessages(1)
	s.update(func(c *proto.StreamConfig) { c.MaxMessageSize = 0 })
	s.fireAfter(time.Minute)
	s.wantMessages(2)
	s.wantNothingDue()
}

func TestAScheduleCanSampleAnotherSubject(t *testing.T) {
	s := scheduling(t, proto.StreamConfig{})
	s.sendAll(s.schedule("@every 1m", natswire.Field{Name: "Nats-Schedule-Source", Value: "sensor"}), withBody("sensor", "old"), withBody("sensor", "new"))
	s.fireAfter(time.Minute)
	equal(t, "the sample", string(s.message(4).Body), "new")
}
