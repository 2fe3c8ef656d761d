package state_test

import (
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestBytesAreChargedByStorageType(t *testing.T) {
	headed := proto.Publish{Message: proto.Message{Subject: "ab", Header: []byte("hdr"), Body: []byte("body"), ID: "is free"}}
	for memory, want := range map[bool]uint64{false: (30 + 1) + (30 + 2 + 4 + 3 + 4), true: (16 + 1) + (16 + 2 + 3 + 4)} {
		s := newStream(t, proto.StreamConfig{Memory: memory})
		s.publish("a")
		s.send(headed)
		equal(t, "bytes", s.state().Bytes, want)
	}
}

func TestDiscardOldAtMaxMessages(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxMessages: 2})
	s.publish("a", "b")
	s.wantMessages(1, 2)
	s.publish("c", "d", "e")
	s.wantMessages(4, 5)
}

func TestDiscardOldAtMaxBytesEvictsAsManyAsItTakes(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxBytes: 3 * 31})
	s.publish("a", "b", "c")
	s.wantMessages(1, 2, 3)
	s.send(withBody("d", "x"))
	s.wantMessages(3, 4)
}

func TestAMessageBeyondMaxBytesEvictsNothing(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxBytes: 40})
	s.publish("a")
	wantCode(t, s.send(withBody("a", strings.Repeat("x", 10))).Err, proto.CodeMaxBytes)
	s.wantMessages(1)
	s.send(withBody("a", strings.Repeat("x", 9)))
	s.wantMessages(2)
}

func TestDiscardNewRefusesUntilThereIsRoom(t *testing.T) {
	for code, config := range map[proto.Code]proto.StreamConfig{
		proto.CodeMaxMessages:   {DiscardNew: true, MaxMessages: 2},
		proto.CodeMaxBytes:      {DiscardNew: true, MaxBytes: 2 * 31},
		proto.CodeMaxPerSubject: {DiscardNew: true, MaxPerSubject: 2, DiscardNewPerSubject: true},
	} {
		t.Run(string(code), func(t *testing.T) {
			s := newStream(t, config)
			s.publish("a", "a")
			wantCode(t, s.send(on("a")).Err, code)
			s.remove(2)
			s.publish("a")
			s.wantMessages(1, 3)
		})
	}
}

func TestMaxPerSubjectEvictsOnlyItsOwn(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxPerSubject: 2, MaxMessages: 4})
	s.publish("k.a", "k.*", "k.b", "k.b", "k.b")
	s.wantMessages(1, 2, 4, 5)
}

func TestAFullKeyValueStreamStillReplacesAKey(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DiscardNew: true, MaxPerSubject: 1, MaxMessages: 2, MaxBytes: 2 * 31})
	s.publish("a", "b", "b")
	s.wantMessages(1, 3)
	wantCode(t, s.send(on("c")).Err, proto.CodeMaxMessages)
	wantCode(t, s.send(withBody("b", "x")).Err, proto.CodeMaxBytes)
	s.wantMessages(1, 3)
}

func TestMaxMessageSizeCountsHeaderAndBody(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxMessageSize: 4})
	p := withBody("a.long.subject", "four")
	equal(t, "receipt", s.send(p), proto.Receipt{Seq: 1})
	p.Header = []byte("h")
	wantCode(t, s.send(p).Err, proto.CodeMessageTooLarge)
}

func TestLoweredLimitsUnderDiscardNewRefuseOnlyWhatGrows(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DiscardNew: true, MaxPerSubject: 1})
	s.sendAll(withBody("a", "old"), on("b"))
	s.update(func(c *proto.StreamConfig) { c.MaxMessages, c.MaxBytes = 1, 40 })
	wantCode(t, s.send(on("c")).Err, proto.CodeMaxMessages)
	wantCode(t, s.send(withBody("a", "longer")).Err, proto.CodeMaxBytes)
	s.sendAll(withBody("a", "new"))
	s.wantMessages(2, 3)
}

func TestImpossibleFieldsAreRefused(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowTTL: true, AllowSchedules: true})
	for _, m := range []proto.Message{{OrderKey: strings.Repeat("k", proto.MaxOrderKeyBytes+1)}, {NotBefore: -1}, {TTL: -2}, {FireAt: -1}} {
		m.Subject = "a"
		wantCode(t, s.send(proto.Publish{Message: m}).Err, proto.CodeBadRequest)
	}
	wantCode(t, s.send(delayed("a", -1)).Err, proto.CodeBadRequest)
	s.wantMessages()
}

func TestEvictionLeavesNoConsumerWaitingForTheMessage(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxMessages: 2})
	s.durable(proto.ConsumerConfig{Name: "c", AckWait: time.Second})
	s.publish("a", "a")
	s.pull("c", 1)
	s.publish("a", "a")
	s.wantCounts("c", 2, 0)
	s.wantNothingDue()
	s.wantPull("c", 3, 4)
}

func TestAStreamOverItsLimitsTakesOnlyWhatAddsNothing(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DiscardNew: true, MaxPerSubject: 1})
	s.publish("a", "b", "c")
	s.update(func(c *proto.StreamConfig) { c.MaxMessages, c.MaxBytes = 1, 40 })
	s.publish("a")
	wantCode(t, s.write(proto.Batch{Publishes: run(on("d"))}).Receipts[0].Err, proto.CodeMaxMessages)
	s.wantMessages(2, 3, 4)
}
