package state_test

import (
	"slices"
	"strings"
	"testing"
	"time"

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
