package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func delayed(subject string, d time.Duration) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: subject}, Delay: d}
}

func TestADelayedMessageComesOnTimeAndHoldsUpNoOther(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Retention: proto.RetainWorkQueue})
	s.durable(filtered("c"))
	s.sendAll(on("a"), delayed("a", time.Minute), on("a"))
	s.wantCounts("c", 2, 0)
	s.wantPull("c", 1, 3)
	s.ack("c", 1, 2, 3)
	s.wantMessages(2)
	s.wantFloor("c", 2, 1)
	equal(t, "delayed", []uint64{s.state().Delayed, s.ConsumerInfo("c").Delayed}, []uint64{1, 1})

	s.restart()
	s.wantDueIn(time.Minute)
	s.pass(time.Minute - 1)
	s.wantPull("c")
	s.pass(1)
	list(t, "stirred", s.outcome.Stirred, "c")
	s.wantPull("c", 2)
	s.ack("c", 2)
	s.wantFloor("c", 3, 3)
}

func TestADelayedMessageIsOnlyForConsumersThatStartedByIt(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.sendAll(delayed("a", time.Minute), delayed("a", time.Minute), on("a"))
	s.durable(proto.ConsumerConfig{Name: "second", Start: proto.StartAtSeq, StartSeq: 2})
	s.durable(proto.ConsumerConfig{Name: "new", Start: proto.StartNew})
	s.wantPull("second", 3)
	s.pass(time.Minute)
	s.wantPull("second", 2)
	s.wantPull("new")
}

func TestAckAllSparesADelayedMessageThatWentOutLater(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", Ack: proto.AckAll})
	s.sendAll(delayed("a", time.Second), on("a"), on("a"))
	s.wantPull("c", 2, 3)
	s.pass(time.Second)
	s.wantPull("c", 1)
	s.write(proto.Batch{Acks: []proto.Ack{{Consumer: "c", Seq: 3, ConsumerSeq: 2}}})
	s.judge("c", proto.Nak, 1, 2, 3)
	s.wantPull("c", 1)
}

func TestAckAllOfADelayedMessageSettlesThoseThatOvertookIt(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", Ack: proto.AckAll})
	s.sendAll(delayed("a", time.Second), on("a"))
	s.wantPull("c", 2)
	s.pass(time.Second)
	s.publish("a")
	s.wantPull("c", 1, 3)
	s.ack("c", 1)
	s.judge("c", proto.Nak, 1, 2, 3)
	s.wantPull("c", 3)
}

func TestAReaderThatResumesGetsTheDelayedMessagesThatItHadPassed(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.sendAll(delayed("a", time.Second), on("a"), on("a"))
	s.ephemeral(proto.ConsumerConfig{Name: "c", Ack: proto.AckNone, Start: proto.StartAtSeq, StartSeq: 3})
	s.pass(time.Second)
	s.wantPull("c", 1, 3)
}

func TestAReaderThatStartsInTheFutureAwaitsNothingBeforeThat(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.ephemeral(proto.ConsumerConfig{Name: "c", Ack: proto.AckNone, Start: proto.StartAtSeq, StartSeq: 2})
	s.sendAll(delayed("a", time.Second), on("a"))
	s.pass(time.Second)
	equal(t, "delayed", s.ConsumerInfo("c").Delayed, 0)
	s.wantPull("c", 2)
}

func TestADelayThatItsMessageWouldNotOutliveIsRefused(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowTTL: true, MaxAge: time.Hour, Sources: []proto.Source{origin}})
	with := func(delay, ttl time.Duration) proto.Publish {
		return proto.Publish{Message: proto.Message{Subject: "a", TTL: ttl}, Delay: delay}
	}
	wantCode(t, s.send(with(time.Minute, time.Minute)).Err, proto.CodeBadRequest)
	wantCode(t, s.send(with(time.Hour, 0)).Err, proto.CodeBadRequest)
	s.sendAll(with(time.Minute-1, time.Minute), with(time.Hour-1, 0), with(time.Hour, proto.Forever))
	copied := &proto.Ingest{Source: origin.Key(), Copies: []proto.Copy{{Seq: 1, Publish: with(time.Hour, 0)}}}
	wantCode(t, s.command(proto.Command{Ingest: copied}).Err, "")
}

// There are more than one entry may show, and than a timetable keeps of removed ones.
func TestManyDelayedMessagesFallDueOverSeveralEntries(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const early, late = 26_000, 29_000
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.sendAll(slices.Concat(
		slices.Repeat([]proto.Publish{delayed("late", time.Hour)}, late), slices.Repeat([]proto.Publish{delayed("early", time.Minute)}, early),
	)...)
	s.publish("prompt")
	s.wantPull("c", late+early+1)
	equal(t, "purged", s.purge(proto.Purge{Filter: "late", Keep: 1}).Purged, late-1)
	s.pass(time.Minute)
	s.wantDueIn(0)
	s.restart()
	s.pass(0)
	s.wantCounts("c", early, 1)
	s.wantDueIn(59 * time.Minute)
}

func TestAPausedConsumerGetsNothingUntilItsTime(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a", "a")
	s.ephemeral(proto.ConsumerConfig{Name: "c", IdleLimit: time.Second})
	s.wantPull("c", 1, 2)
	until := s.clock + int64(time.Minute)
	s.command(proto.Command{PutEphemeral: &proto.PutConsumer{Mode: proto.PauseOnly, Config: proto.ConsumerConfig{Name: "c", PauseUntil: until}}})
	s.judge("c", proto.Nak, 1)
	s.ack("c", 2)
	s.ephemeral(proto.ConsumerConfig{Name: "c", IdleLimit: time.Second, Description: "an update does not resume it"})
	s.restart()
	s.wantPull("c")
	equal(t, "busy until", slices.Collect(s.Perishables())[0].BusyUntil, until)
	s.wantDueIn(time.Minute)
	s.pass(time.Minute)
	list(t, "stirred", s.outcome.Stirred, "c")
	s.wantPull("c", 1)
}
