package state_test

import (
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

func (s *stream) sendTogether(publishes ...proto.Publish) []proto.Receipt {
	for i := range publishes[1:] {
		publishes[i].More = true
	}
	return s.write(proto.Batch{Publishes: run(publishes...)}).Receipts
}

func increment(subject, by string) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: subject}, Increment: by}
}

func TestARunIsStoredWholeOrLeavesNoTrace(t *testing.T) {
	for code, last := range map[proto.Code]proto.Publish{
		proto.CodeAtomicDuplicate:   withID("first"),
		proto.CodeAtomicExpectation: {Message: proto.Message{Subject: "a"}, ExpectSubjectSeq: new(uint64(0))},
		proto.CodeWrongLastSequence: {Message: proto.Message{Subject: "b"}, ExpectSubjectSeq: new(uint64(7))},
		proto.CodeTTLDisabled:       lasting("b", time.Second),
		proto.CodeMaxBytes:          withBody("b", strings.Repeat("x", 50)),
	} {
		s := newStream(t, proto.StreamConfig{AllowAtomic: true, AllowRollup: true, DuplicateWindow: time.Minute, DiscardNew: true, MaxBytes: 130})
		s.publish("old")
		first := withID("first")
		first.Rollup = proto.RollupAll
		for _, receipt := range s.sendTogether(first, last) {
			wantCode(t, receipt.Err, code)
		}
		s.wantMessages(1)
		list(t, "receipts", s.sendTogether(first, on("b")), proto.Receipt{Seq: 2}, proto.Receipt{Seq: 3})
		s.wantMessages(2, 3)
	}
}

func TestARunNeverPushesOutWhatDiscardNewKeeps(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowAtomic: true, DiscardNew: true, MaxPerSubject: 1, MaxBytes: 150})
	s.sendAll(on("kept"), withBody("a", strings.Repeat("x", 50)))
	wantCode(t, s.sendTogether(on("a"), withBody("a", strings.Repeat("x", 100)))[0].Err, proto.CodeMaxBytes)
	s.wantMessages(1, 2)
}

func TestARunCountsTowardsASubjectsLimitAsItGoes(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowAtomic: true, DiscardNew: true, DiscardNewPerSubject: true, MaxPerSubject: 2})
	wantCode(t, s.sendTogether(on("a"), on("a"), on("a"))[0].Err, proto.CodeMaxPerSubject)
	wantCode(t, s.sendTogether(on("a"), on("a"), on("b"))[0].Err, "")
}

func TestCountersAddUpBySubjectAndBeyondAnyWord(t *testing.T) {
	const large = "18446744073709551616"
	s := newStream(t, proto.StreamConfig{Counters: true, AllowAtomic: true, MaxPerSubject: 1})
	equal(t, "the first", s.send(increment("k.a", large)).Total, large)
	s.restart()
	list(t, "receipts", s.sendTogether(increment("k.a", "-"+large), increment("k.b", "+2"), increment("k.a", "-1")),
		proto.Receipt{Seq: 2, Total: "0"}, proto.Receipt{Seq: 3, Total: "2"}, proto.Receipt{Seq: 4, Total: "-1"})
	equal(t, "the body", string(s.message(4).Body), `{"val":"-1"}`)
	equal(t, "a subject with a wildcard", s.send(increment("k.*", "5")).Total, "5")
	wantCode(t, s.send(increment("k.a", "1.5")).Err, proto.CodeIncrementInvalid)
	wantCode(t, s.send(on("k.a")).Err, proto.CodeIncrementMissing)
}

// Counting on from nothing would make this replica differ from the others.
func TestADamagedCounterFailsTheEntry(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Counters: true})
	s.sendAll(increment("a", "123456"))
	s.restart()
	s.damage("123456")
	_, err := s.try(&proto.Entry{Version: s.Version(), Batches: s.numbered(proto.Batch{Publishes: run(increment("a", "1"))})})
	wantIs(t, err, vfs.ErrDamaged)
}
