package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestADuplicateGetsTheOriginalsSequence(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Minute})
	result := s.write(proto.Batch{Publishes: run(withID("x"), withID("y"), withID("x"), on("a"), on("a"))})
	list(t, "receipts", result.Receipts, []proto.Receipt{{Seq: 1}, {Seq: 2}, {Seq: 1, Duplicate: true}, {Seq: 3}, {Seq: 4}}...)
}

func TestTheDuplicateWindowRunsFromTheOriginal(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Minute})
	s.send(withID("x"))
	s.wantDueIn(time.Minute)
	s.pass(time.Minute - 1)
	equal(t, "inside the window", s.send(withID("x")), proto.Receipt{Seq: 1, Duplicate: true})
	s.pass(1)
	s.wantNothingDue()
	equal(t, "past the window", s.send(withID("x")), proto.Receipt{Seq: 2})
}

func TestAnIDOutlivesItsMessageAndARestart(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Minute})
	s.send(withID("x"))
	s.purge(proto.Purge{})
	s.restart()
	equal(t, "receipt", s.send(withID("x")), proto.Receipt{Seq: 1, Duplicate: true})
}

func TestNoWindowMeansNoDeduplication(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.write(proto.Batch{Publishes: run(withID("x"), withID("x"))})
	s.wantMessages(1, 2)
}

func TestAShorterWindowHoldsForTheRestOfItsEntry(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Hour})
	s.send(withID("x"))
	s.pass(time.Minute)
	s.assignment.Config.DuplicateWindow = time.Second
	s.assignment.Revision++
	s.commit(proto.Entry{Define: s.Changes(&s.assignment), Batches: s.numbered(proto.Batch{Publishes: run(withID("x"))})})
	s.wantMessages(1, 2)
}

func TestARefusedPublishLeavesItsIDFree(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Minute, MaxMessages: 1, DiscardNew: true})
	s.publish("a")
	wantCode(t, s.send(withID("x")).Err, proto.CodeMaxMessages)
	s.remove(1)
	equal(t, "receipt", s.send(withID("x")), proto.Receipt{Seq: 2})
}

func TestARetriedPublishIsADuplicateThoughItsConditionsNoLongerHold(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Minute, MaxMessages: 1, DiscardNew: true})
	p := withID("x")
	p.ExpectLastSeq = new(uint64(0))
	s.send(p)
	equal(t, "receipt", s.send(p), proto.Receipt{Seq: 1, Duplicate: true})
}

func TestExpectations(t *testing.T) {
	seq := func(n uint64) *uint64 { return &n }
	for name, test := range map[string]struct {
		proto.Publish
		refusal string
	}{
		"last sequence, though removed": {Publish: proto.Publish{ExpectLastSeq: seq(4)}},
		"last live sequence":            {proto.Publish{ExpectLastSeq: seq(3)}, "wrong last sequence: 4"},
		"an unused stream":              {proto.Publish{ExpectLastSeq: seq(0)}, "wrong last sequence: 4"},
		"last id, though removed":       {Publish: proto.Publish{ExpectLastID: "x"}},
		"another id":                    {proto.Publish{ExpectLastID: "y"}, "wrong last msg ID: x"},
		"own subject":                   {Publish: proto.Publish{ExpectSubjectSeq: seq(2)}},
		"own subject, stale":            {proto.Publish{ExpectSubjectSeq: seq(1)}, "wrong last sequence: 2"},
		"own subject absent":            {proto.Publish{ExpectSubjectSeq: seq(0)}, "wrong last sequence: 2"},
		"another subject":               {Publish: proto.Publish{ExpectSubjectSeq: seq(3), ExpectSubject: "k.b"}},
		"a wildcard":                    {Publish: proto.Publish{ExpectSubjectSeq: seq(3), ExpectSubject: "k.*"}},
		"an emptied subject absent":     {Publish: proto.Publish{ExpectSubjectSeq: seq(0), ExpectSubject: "a"}},
		"an emptied subject present":    {proto.Publish{ExpectSubjectSeq: seq(4), ExpectSubject: "a"}, "wrong last sequence: 0"},
		"all three":                     {Publish: proto.Publish{ExpectSubjectSeq: seq(2), ExpectLastSeq: seq(4), ExpectLastID: "x"}},
		"two of three":                  {proto.Publish{ExpectSubjectSeq: seq(2), ExpectLastSeq: seq(4), ExpectLastID: "y"}, "wrong last msg ID: x"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, proto.StreamConfig{})
			s.publish("k.a", "k.a", "k.b")
			s.send(withID("x"))
			s.remove(4)
			test.Subject = "k.a"
			receipt := s.send(test.Publish)
			if test.refusal == "" {
				equal(t, "receipt", receipt, proto.Receipt{Seq: 5})
				return
			}
			s.wantMessages(1, 2, 3)
			equal(t, "refusal", receipt.Err.Message, test.refusal)
		})
	}
}

func TestExpectationsSeeEarlierWritesOfTheSameBatch(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	create, afterX := withID("x"), on("b")
	create.ExpectSubjectSeq, afterX.ExpectLastID = new(uint64(0)), "x"
	receipts := s.write(proto.Batch{Publishes: run(create, create, afterX, afterX)}).Receipts
	for i, want := range []proto.Code{"", proto.CodeWrongLastSequence, "", proto.CodeWrongLastID} {
		wantCode(t, receipts[i].Err, want)
	}
}
