package state_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

func smallStream(t *testing.T, config proto.StreamConfig) *stream {
	s := newStream(t, config)
	s.Shrink()
	return s
}

func (s *stream) restartSmall() {
	s.restart()
	s.Shrink()
}

func TestAFullDuplicateWindowRefusesNewIDsAndForgetsNone(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{DuplicateWindow: time.Minute})
	s.send(withID("first"))
	s.pass(time.Second)
	s.send(withID("second"))
	s.restartSmall()
	wantCode(t, s.send(withID("third")).Err, proto.CodeLimit)
	equal(t, "a repeat", s.send(withID("first")), proto.Receipt{Seq: 1, Duplicate: true})
	equal(t, "a message with no id", s.send(on("a")), proto.Receipt{Seq: 3})
	s.pass(59 * time.Second)
	equal(t, "once the first has expired", s.send(withID("third")), proto.Receipt{Seq: 4})
}

func TestAFullSubjectTableRefusesNewSubjectsFirst(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	s.publish("a", "b", "c")
	s.restartSmall()
	wantCode(t, s.send(on("d")).Err, proto.CodeLimit)
	s.publish("a", "a", "a", "a")
	wantCode(t, s.send(on("a")).Err, proto.CodeLimit)
	s.purge(proto.Purge{Filter: "a"})
	s.publish("d")
}

func TestConsumersAreBoundedInNumberAndSize(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	wantCode(t, s.ephemeral(proto.ConsumerConfig{Name: "d", Description: strings.Repeat("x", 600)}).Err, "")
	wantCode(t, s.ephemeral(proto.ConsumerConfig{Name: "e", Description: strings.Repeat("x", 600)}).Err, proto.CodeLimit)
	wantCode(t, s.ephemeral(filtered("e")).Err, "")
	s.restartSmall()
	wantCode(t, s.ephemeral(filtered("f")).Err, proto.CodeLimit)
	wantCode(t, s.ephemeral(proto.ConsumerConfig{Name: "d", Description: strings.Repeat("y", 600)}).Err, "")
	wantCode(t, s.ephemeral(proto.ConsumerConfig{Name: "e", Description: strings.Repeat("x", 600)}).Err, proto.CodeLimit)
}

func TestBacklogsAreBoundedTogether(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	s.publish("a", "b")
	lasts := func(name string) *proto.Error {
		return s.ephemeral(proto.ConsumerConfig{Name: name, Start: proto.StartLastPerSubject}).Err
	}
	wantCode(t, lasts("c"), "")
	wantCode(t, lasts("d"), proto.CodeLimit)
	s.pull("c", 1)
	wantCode(t, lasts("d"), "")
}

func TestAConsumerThatNeverAcknowledgesStallsOnlyItself(t *testing.T) {
	for name, maxDeliver := range map[string]uint64{"pending": 0, "exhausted": 1} {
		t.Run(name, func(t *testing.T) {
			s := smallStream(t, proto.StreamConfig{})
			s.publish("a", "a", "a", "a", "a", "a", "a", "a")
			s.durable(proto.ConsumerConfig{Name: "hog", MaxDeliver: maxDeliver})
			s.durable(filtered("c"))
			s.wantPull("hog", 1, 2, 3, 4, 5, 6)
			if maxDeliver > 0 {
				s.judge("hog", proto.Nak, 1, 2, 3, 4, 5, 6)
			}
			s.restartSmall()
			s.wantPull("hog")
			equal(t, "deliveries to the other", len(s.pull("c", 2)), 2)
			s.ack("c", 1, 2)
			s.ack("hog", 1, 2)
			list(t, "stirred", slices.Sorted(slices.Values(s.outcome.Stirred)), "c", "hog")
			s.wantPull("hog", 7, 8)
		})
	}
}

func TestSessionsAreBoundedWithoutHarmToThoseInUse(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	for _, session := range []string{"w", "x", "y"} {
		s.offer(session, 1, 0)
	}
	wantCode(t, s.offer("z", 1, 0).Refusal, proto.CodeLimit)
	equal(t, "a repeat", s.offer("w", 1, 0), storedAt(1))
	equal(t, "a next batch", s.offer("w", 2, 1), storedAt(4))
	s.passMinutes(11)
	equal(t, "once the others have expired", s.offer("z", 1, 0), storedAt(5))
}

func TestARestoreIsHeldToTheBounds(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{Metadata: marker, DuplicateWindow: time.Minute})
	var messages []proto.Stored
	var ids []proto.RecentID
	for i, name := range []string{"a", "b", "c", "d", "e"} {
		messages = append(messages, proto.Stored{Seq: uint64(i + 1), Time: epoch, Message: proto.Message{Subject: name}})
		ids = append(ids, proto.RecentID{ID: name, Seq: uint64(i + 1), Time: epoch})
	}
	wantCode(t, s.load(proto.Part{Messages: messages}), proto.CodeBadArchive)
	wantCode(t, s.load(proto.Part{IDs: ids}), proto.CodeBadArchive)
}

func TestTimersAreBoundedTogether(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{AllowTTL: true})
	s.sendAll(delayed("a", time.Second), delayed("a", time.Hour), lasting("a", time.Hour), lasting("a", time.Hour))
	s.restartSmall()
	wantCode(t, s.send(delayed("a", time.Hour)).Err, proto.CodeLimit)
	wantCode(t, s.send(lasting("a", time.Hour)).Err, proto.CodeLimit)
	s.sendAll(on("a"), lasting("a", proto.Forever))
	s.pass(time.Second)
	s.sendAll(delayed("a", time.Hour))
}

func TestADelayedMessageCountsForEachConsumerThatAwaitsIt(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.durable(filtered("d"))
	s.sendAll(slices.Repeat([]proto.Publish{delayed("a", time.Hour)}, 3)...)
	s.restartSmall()
	wantCode(t, s.send(delayed("a", time.Hour)).Err, proto.CodeLimit)
	wantCode(t, s.ephemeral(filtered("e")).Err, proto.CodeLimit)
	s.dropDurable("d")
	s.sendAll(delayed("a", time.Hour))
}

func TestAFullOutboxStallsOnlyThoseWhoFillIt(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{AllowTTL: true})
	s.durable(burying("hog"))
	s.durable(filtered("c"))
	s.sendAll(on("a"), on("a"), on("a"), on("a"), lasting("a", time.Second))
	s.pull("hog", 3)
	s.judge("hog", proto.Nak, 1, 2, 3)
	s.restartSmall()
	s.pass(time.Second)
	s.wantNothingDue()
	s.wantPull("hog")
	equal(t, "deliveries to the other", len(s.pull("c", 2)), 2)
	wantCode(t, s.redrive(4).Err, proto.CodeLimit)

	s.posted(1, 2)
	s.pass(0)
	s.wantLetters(3, 5)
	s.wantPull("hog", 4)
}

func TestAConsumerLooksAheadOnlySoFar(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	s.publish("a", "a", "a", "a", "a", "b")
	s.durable(bySubject("c"))
	s.durable(bySubject("d"))
	s.wantPull("c", 1)
	s.wantPull("d", 1)
	s.restartSmall()
	s.wantPull("c")
	s.ack("c", 1)
	list(t, "stirred", sorted(s.outcome.Stirred), "c", "d")
	s.wantPull("c", 2, 6)
	s.wantPull("d")
	s.dropDurable("c")
	s.ack("d", 1)
	s.wantPull("d", 2, 6)
}

func TestMessagesThatFallDueAreHeldToTheBoundOnLines(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	s.durable(bySubject("c"))
	s.sendAll(delayed("b", time.Second), delayed("a", time.Second))
	s.publish("a", "b", "a", "a", "a", "b")
	s.wantPull("c", 3, 4)
	s.pass(time.Second)
	s.wantPull("c")
	s.ack("c", 4) // which makes room for one more in line
	s.restartSmall()
	s.wantPull("c", 8)
	s.ack("c", 8)
	s.wantPull("c", 1)
}

func TestTheSenderThatWasSilentLongestIsForgotten(t *testing.T) {
	s := smallStream(t, proto.StreamConfig{})
	for _, sender := range []string{"z", "y", "x"} {
		s.pass(time.Second)
		s.restartSmall()
		s.sendLetter(sender, 1, 1)
	}
	list(t, "repeats", []bool{s.sendLetter("y", 1, 1).Duplicate, s.sendLetter("z", 1, 1).Duplicate}, true, false)
}

func TestAScanIsBounded(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.sendAll(slices.Repeat([]proto.Publish{withBody("0", strings.Repeat("x", proto.MaxScanBytes/2))}, 3)...)
	run, err := s.Scan(proto.Scan{})
	check(t, err)
	list(t, "read, and left", []int{len(run.Messages), int(run.Pending)}, 2, 1)

	var subjects []string
	for i := range proto.MaxScanSubjects + 1 {
		subjects = append(subjects, strconv.Itoa(i))
	}
	s.publish(subjects...)
	_, err = s.Scan(proto.Scan{LastPerSubject: true})
	equal(t, "the code", proto.CodeOf(err), proto.CodeTooManyResults)
	run, err = s.Scan(proto.Scan{LastPerSubject: true, UpTo: s.state().LastSeq - 1})
	check(t, err)
	equal(t, "subjects", len(run.Messages), proto.MaxScanSubjects)
}

// The model knows no bounds, so here it only aims the generator.
func TestAMachineAtItsBoundsAgreesWithATwinThatRestarts(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r, small, twin := newTrial(t), newReplica(t, 0), newReplica(t, 0)
		defer func() {
			for _, machine := range []*replica{r.machine, r.twin, small, twin} {
				machine.store.Close()
			}
		}()
		for i := range 20 {
			small.Shrink()
			twin.Shrink()
			e := *r.log[i].entry
			e.Deliveries = nil
			for _, name := range small.ConsumerNames() {
				deliveries, plan := small.plan(name, 5)
				twinDeliveries, _ := twin.plan(name, 5)
				equal(t, "the twin's deliveries", twinDeliveries, deliveries)
				e.Deliveries = append(e.Deliveries, plan)
			}
			equal(t, "the twin's results", twin.mustApply(&e).Results, small.mustApply(&e).Results)
			kept, counted := small.Usage()
			equal(t, "usage", kept, counted)
			if r.step(); r.oneIn(8) {
				twin.restart()
			}
		}
		equal(t, "the twin's digest", twin.digest(), small.digest())
	})
}
