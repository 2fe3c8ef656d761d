package state_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func burying(name string) proto.ConsumerConfig {
	return proto.ConsumerConfig{Name: name, DeadLetter: "dead", MaxDeliver: 1}
}

func (s *stream) posted(numbers ...uint64) {
	s.command(proto.Command{Posted: &proto.Posted{Numbers: numbers}})
}

func (s *stream) redrive(seqs ...uint64) *proto.BatchResult {
	return s.command(proto.Command{Redrive: seqs})
}

// wantLetters takes their messages.
func (s *stream) wantLetters(want ...uint64) {
	s.t.Helper()
	var got []uint64
	for _, l := range s.mail().Letters {
		got = append(got, l.Seq)
	}
	list(s.t, "the outbox", got, want...)
}

func (s *stream) sendLetter(sender string, number, floor uint64) proto.Receipt {
	return s.send(proto.Publish{Message: proto.Message{Subject: "a"}, Postmark: proto.Postmark{Sender: sender, Number: number, Floor: floor}})
}

func TestADeadLetterIsAcknowledgedOnlyOnceItHasArrived(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Retention: proto.RetainWorkQueue, AllowTTL: true, MaxAge: time.Minute})
	s.durable(burying("c"))
	s.sendAll(on("a"), on("b"), lasting("c", time.Second))
	s.pull("c", 2)
	s.judge("c", proto.Terminate, 2)
	equal(t, "announced", s.outcome.Posted, true)
	s.judge("c", proto.Nak, 1)
	s.pass(time.Hour)
	s.restart()

	letter := func(number, seq, deliveries uint64, reason proto.LetterReason, at int64) proto.Letter {
		return proto.Letter{Number: number, Seq: seq, Reason: reason, Time: at, Consumer: "c", Prefix: "dead", Deliveries: deliveries}
	}
	list(t, "letters", s.mail().Letters,
		letter(1, 2, 1, proto.Terminated, epoch), letter(2, 1, 1, proto.OutOfDeliveries, epoch), letter(3, 3, 0, proto.Expired, s.clock))
	s.wantMessages(1, 2, 3)
	s.wantPull("c")
	s.wantCounts("c", 0, 3)
	s.posted(3, 1, 1)
	s.wantMessages(1)
	equal(t, "the floor", s.mail().Floor, 2)
	s.posted(2)
	s.wantMessages()
	s.wantFloor("c", 2, 2)
}

func TestLettersOutliveTheirConsumerAndFollowItsPrefix(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Retention: proto.RetainInterest})
	config := burying("c")
	s.durable(config)
	s.publish("a")
	s.pull("c", 1)
	s.judge("c", proto.Nak, 1)
	config.DeadLetter = "elsewhere"
	s.durable(config)
	s.dropDurable("c")
	equal(t, "the prefix", s.mail().Letters[0].Prefix, "elsewhere")
	s.posted(1)
	s.wantMessages()
}

func TestMaxAgeSparesALetterOnlyUntilItHasArrived(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxAge: time.Minute})
	s.durable(burying("c"))
	s.publish("a", "a", "a")
	s.pull("c", 2)
	s.judge("c", proto.Nak, 1, 2)
	s.pass(time.Minute)
	s.wantMessages(1, 2)
	s.posted(2)
	s.wantDueIn(0)
	s.pass(0)
	s.wantMessages(1)
}

func TestLettersThatGoWithTheirMessagesAreCounted(t *testing.T) {
	s := newStream(t, proto.StreamConfig{MaxMessages: 3})
	s.publish("a", "a", "a")
	s.redrive(1, 2, 3)
	s.publish("a")
	s.posted(2)
	s.restart()
	equal(t, "after a limit", s.state().Outbox, proto.OutboxState{Letters: 1, Dropped: 1})
	s.purge(proto.Purge{})
	equal(t, "after a purge", s.state().Outbox, proto.OutboxState{Dropped: 2})
}

func TestAnInterestStreamRefusesALetterThatNobodyWants(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Retention: proto.RetainInterest})
	s.durable(filtered("other", "b"))
	wantCode(t, s.sendLetter("p", 1, 1).Err, proto.CodeConsumerNotFound)
	s.durable(filtered("c", "a"))
	equal(t, "the receipt", s.sendLetter("p", 1, 1), proto.Receipt{Seq: 1})
}

func TestARedrivenMessageGoesOnceItHasArrived(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a", "b")
	equal(t, "redriven", s.redrive(1, 1, 9).Redriven, 1)
	equal(t, "redriven again", s.redrive(1).Redriven, 0)
	wantCode(t, s.redrive(slices.Repeat([]uint64{2}, 10_001)...).Err, proto.CodeBadRequest)
	s.wantMessages(1, 2)
	s.posted(1)
	s.wantMessages(2)
}

func TestMailComesInBoundedPages(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.sendAll(slices.Repeat([]proto.Publish{withBody("large", strings.Repeat("x", 2<<20))}, 3)...)
	s.publish(slices.Repeat([]string{"small"}, 300)...)
	var seqs []uint64
	for seq := range uint64(303) {
		seqs = append(seqs, seq+1)
	}
	s.redrive(seqs...)
	for from, want := range map[uint64]int{1: 2, 3: 256, 259: 45, 304: 0} {
		mail, err := s.Mail(from)
		check(t, err)
		list(t, "the page's length and floor", []int{len(mail.Letters), int(mail.Floor)}, want, 1)
	}
}

func TestADamagedLetterHoldsUpNoOther(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.sendAll(withBody("a", "fragile"), on("b"))
	s.redrive(1, 2)
	s.damage("fragile")
	mail, err := s.Mail(1)
	equal(t, "the code", proto.CodeOf(err), proto.CodeDamaged)
	list(t, "the letters, the first, and the floor", []uint64{uint64(len(mail.Letters)), mail.Letters[0].Seq, mail.Floor}, 1, 2, 1)
}

func TestALetterIsStoredOnceInAnyOrder(t *testing.T) {
	repeat := proto.Receipt{Duplicate: true}
	s := newStream(t, proto.StreamConfig{DiscardNew: true, MaxMessages: 2})
	equal(t, "the third", s.sendLetter("p", 3, 1), proto.Receipt{Seq: 1})
	equal(t, "another sender's", s.sendLetter("q", 3, 1), proto.Receipt{Seq: 2})
	wantCode(t, s.sendLetter("p", 2, 1).Err, proto.CodeMaxMessages)
	s.purge(proto.Purge{})
	s.restart()
	equal(t, "the third again", s.sendLetter("p", 3, 1), repeat)
	equal(t, "the one that was refused", s.sendLetter("p", 2, 2), proto.Receipt{Seq: 3})
	equal(t, "one below the floor, from an old leader", s.sendLetter("p", 1, 1), repeat)
	s.seal()
	equal(t, "a repeat to a sealed stream", s.sendLetter("p", 2, 2), repeat)
}

func TestARelayIsSentAnExpiredLetterAgain(t *testing.T) {
	for name, fail := range map[string]func(*stream){
		"after its ack wait": func(s *stream) { s.pass(time.Minute) },
		"after a nak":        func(s *stream) { s.judge("relay", proto.Nak, 1) },
		"after a nak with a delay": func(s *stream) {
			s.nakAfter("relay", 1, time.Second)
			s.wantPull("relay")
			s.pass(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, proto.StreamConfig{AllowTTL: true})
			s.durable(proto.ConsumerConfig{Name: "c", DeadLetter: "dead"})
			wantCode(t, s.ephemeral(proto.ConsumerConfig{Name: "relay", Relay: true, Ack: proto.AckAll, AckWait: time.Minute}).Err, "")
			s.sendAll(lasting("a", time.Second))
			s.wantPull("relay", 1)
			s.pass(time.Second)
			s.wantMessages(1) // for the outbox alone
			fail(s)
			s.wantCounts("relay", 0, 1)
			s.wantPull("relay", 1)
		})
	}
}
