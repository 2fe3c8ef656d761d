package state_test

import (
	"math"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

func TestInfoFollowsAStreamFromNewToEmptied(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	equal(t, "new", s.Info(proto.InfoOptions{}), &proto.StreamInfo{Config: s.assignment.Config})

	s.durable(filtered("c"))
	s.publish("z", "k.b", "z", "k.a")
	s.pass(time.Second)
	s.publish("k.b", "z", "z")
	for _, seq := range []uint64{1, 3, 7} {
		s.remove(seq)
	}
	equal(t, "in use", s.Info(proto.InfoOptions{Deleted: true, SubjectFilter: "k.*", SubjectOffset: 1}).State, proto.StreamState{
		Messages: 4, Bytes: 3*33 + 31, FirstSeq: 2, FirstTime: epoch, LastSeq: 7, LastTime: s.clock, Consumers: 1,
		NumDeleted: 2, Deleted: []uint64{3, 7}, NumSubjects: 3, Subjects: map[string]uint64{"k.b": 2}, SubjectsMatched: 2,
	})

	s.purge(proto.Purge{})
	equal(t, "emptied", s.state(), proto.StreamState{FirstSeq: 8, LastSeq: 7, LastTime: s.clock, Consumers: 1})
}

func TestALookupByTimeFindsTheFirstThatIsNoEarlier(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a")
	s.pass(time.Second)
	s.publish("b", "a")
	for lookup, want := range map[proto.Lookup]uint64{{Time: epoch}: 1, {Time: epoch + 1}: 2, {Time: epoch + 1, NextOf: "a"}: 3} {
		stored, err := s.Lookup(lookup)
		check(t, err)
		equal(t, "the sequence", stored.Seq, want)
	}
	_, err := s.Lookup(proto.Lookup{Time: s.clock + 1})
	equal(t, "beyond the last", proto.CodeOf(err), proto.CodeMessageNotFound)
}

func TestLookup(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("k.a", "k.b", "k.a", "k.b", "z")
	s.remove(4)
	for lookup, want := range map[proto.Lookup]uint64{
		{Seq: 2}: 2, {LastOf: "k.b"}: 2, {LastOf: "k.*"}: 3, {NextOf: "k.a"}: 1, {NextOf: "k.a", Seq: 2}: 3, {NextOf: ">", Seq: 4}: 5,
	} {
		stored, err := s.Lookup(lookup)
		check(t, err)
		equal(t, "sequence", stored.Seq, want)
	}
	for _, lookup := range []proto.Lookup{{}, {Seq: 4}, {Seq: 6}, {LastOf: "y"}, {NextOf: "k.*", Seq: 4}} {
		_, err := s.Lookup(lookup)
		wantCode(t, proto.AsError(err), proto.CodeMessageNotFound)
	}
}

func TestPageTakesAnyNumbers(t *testing.T) {
	all := []int{1, 2, 3}
	list(t, "the middle", state.Page(all, 1, 1), 2)
	list(t, "the rest", state.Page(all, 1, math.MaxInt), 2, 3)
	list(t, "before the start", state.Page(all, math.MinInt, 2), 1, 2)
	list(t, "past the end", state.Page(all, math.MaxInt, 2))
	list(t, "a negative limit", state.Page(all, 0, -1))
}
