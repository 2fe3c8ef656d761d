package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func startQueue(t testing.TB, spec proto.QueueSpec) *stream {
	s := newQueue(t, spec)
	t.Cleanup(s.close)
	return s
}

func TestARefusedMessageGoesToTheTailAndAnUnreadOneKeepsItsPlace(t *testing.T) {
	s := startQueue(t, proto.QueueSpec{MaxDeliveries: 5})
	s.join(own, 1)
	s.enqueue(2)
	out := s.wantDeal(1, 1, 2)
	s.enqueue(1)
	wantCode(t, s.settle(verdict(out[0], proto.Nak, proto.IfCurrent)), "")
	wantCode(t, s.settle(verdict(out[1], proto.Return, proto.IfCurrent)), "")
	s.enqueue(1)
	s.restartUnchanged()
	again := s.wantDeal(1, 2, 3, 1, 4)
	list(t, "counts", []uint64{again[0].Count, again[2].Count}, 1, 2)
}

func TestAMessageThatKillsItsHoldersTakesNoOtherWithIt(t *testing.T) {
	s := startQueue(t, proto.QueueSpec{MaxDeliveries: 5, DeadLetter: "dead"})
	const poison = 2
	s.enqueue(4)
	for member := proto.MemberKey(1); s.queueState().Groups[0].Pending > 0; member++ {
		s.join(own, member)
		for out := s.deal(own, member, 1, 10); len(out) > 0; out = s.deal(own, member, 1, 10) {
			if len(out) > 1 || out[0].Seq == poison {
				break
			}
			wantCode(t, s.settle(verdict(out[0], proto.Acknowledge, proto.IfCurrent)), "")
		}
		s.evict(member)
	}
	s.wantMessages(poison)
	s.wantLetters(poison)
	equal(t, "deliveries", s.mail().Letters[0].Deliveries, 5)
}

func TestAPullFromBeforeARejoinGetsNoHand(t *testing.T) {
	s := startQueue(t, proto.QueueSpec{})
	s.addGroup("_grp:other")
	s.join(own, 1)
	wantCode(t, s.tryJoin(proto.Presence{Member: 1, Attempt: 2, Group: own}), "")
	if s.Cursor(own).Hand(1, 1) != nil || s.Cursor("_grp:other").Hand(1, 2) != nil || s.Cursor(own).Hand(1, 2) == nil {
		t.Fatal("only the latest attempt, in its own group, may have a hand")
	}
	wantCode(t, s.tryJoin(proto.Presence{Member: 2, Attempt: 1, Group: "_grp:missing"}), proto.CodeConsumerNotFound)
}

func TestOfTwoWorkersWithOneMessageOnlyTheFirstToFinishForwards(t *testing.T) {
	s := startQueue(t, proto.QueueSpec{MaxDeliveries: 5})
	s.join(own, 1, 2)
	s.enqueue(1)
	slow := s.wantDeal(1, 1)[0]
	s.pass(ackTimeout)
	second := s.wantDeal(2, 1)[0]

	result := func(body string) proto.Message { return proto.Message{Subject: intoQueue, Body: []byte(body)} }
	wantCode(t, s.settle(verdict(slow, proto.Acknowledge, proto.IfCurrent, result("by tag"))), proto.CodeStale)
	wantCode(t, s.settle(verdict(slow, proto.Acknowledge, proto.IfUnfinished, result("first"))), "")
	wantCode(t, s.settle(verdict(slow, proto.Acknowledge, proto.IfUnfinished, result("retried"))), proto.CodeStale)
	wantCode(t, s.settle(verdict(second, proto.Acknowledge, proto.IfUnfinished, result("second"))), proto.CodeStale)
	s.command(proto.Command{Clear: own})
	s.wantLetters(2)
	equal(t, "forwarded", string(s.mail().Messages[0].Body), "first")
	s.wantDeal(1) // it is for this queue, but arrives only through the outbox
}

func TestAFullOutboxLeavesTheDeliveryUnsettled(t *testing.T) {
	s := startQueue(t, proto.QueueSpec{})
	s.Shrink()
	s.join(own, 1)
	s.enqueue(2)
	out, next := s.wantDeal(1, 1, 2), proto.Message{Subject: "next"}
	wantCode(t, s.settle(verdict(out[0], proto.Acknowledge, proto.IfCurrent, next, next, next)), "")
	wantCode(t, s.settle(verdict(out[1], proto.Acknowledge, proto.IfCurrent, next)), proto.CodeThrottled)
	s.posted(1)
	wantCode(t, s.settle(verdict(out[1], proto.Acknowledge, proto.IfCurrent, next)), "")
	s.wantLetters(4, 5, 6)
}

func TestMembersAndGroupsAreBounded(t *testing.T) {
	s := startQueue(t, partitioned(1))
	s.Shrink()
	s.join("a", 1)
	s.join("b", 2)
	wantCode(t, s.tryJoin(proto.Presence{Member: 3, Attempt: 1, Group: "c"}), proto.CodeLimit)
	s.enqueue(1)
	wantCode(t, s.settle(position("c", 0, 1)), proto.CodeLimit)
	s.join("a", 3)
	wantCode(t, s.tryJoin(proto.Presence{Member: 4, Attempt: 1, Group: "a"}), proto.CodeLimit)
	s.leave(2, 0) // its group has committed nothing, and goes with it
	s.join("c", 4)
}

func TestAQueueClosesOnlyOnceItHasBeenUnusedForTheWholeLimit(t *testing.T) {
	const limit = 10 * time.Second
	s := startQueue(t, proto.QueueSpec{DeadLetter: "dead"})
	closeAfter := func(d time.Duration) *proto.Error {
		s.pass(d)
		return s.command(proto.Command{CloseIfIdle: limit}).Err
	}
	wantCode(t, closeAfter(limit-1), proto.CodeConflict)
	s.enqueue(1)
	wantCode(t, closeAfter(limit), proto.CodeConflict) // a message waits
	s.pull(own, 1)
	wantCode(t, closeAfter(limit), proto.CodeConflict) // it is out
	s.judge(own, proto.Terminate, 1)
	wantCode(t, closeAfter(limit), proto.CodeConflict) // it is in the outbox
	s.join(own, 1)
	s.posted(1)
	wantCode(t, closeAfter(limit), proto.CodeConflict) // there is a subscriber
	s.leave(1, everything)
	wantCode(t, closeAfter(limit-1), proto.CodeConflict)
	wantCode(t, s.command(proto.Command{Touch: true}).Err, "")
	wantCode(t, closeAfter(limit-1), proto.CodeConflict)
	wantCode(t, closeAfter(1), "")

	s.restartUnchanged()
	wantCode(t, s.send(on(intoQueue)).Err, proto.CodeStreamNotFound)
	wantCode(t, s.tryJoin(proto.Presence{Member: 2, Attempt: 1, Group: own}), proto.CodeStreamNotFound)
	wantCode(t, s.command(proto.Command{Touch: true}).Err, proto.CodeStreamNotFound)
	wantCode(t, closeAfter(0), "") // a collection that was cut short can be repeated
}

func TestAnExactlyOnceQueueDropsARepeatOfWhatItHasFinished(t *testing.T) {
	for _, exactlyOnce := range []bool{true, false} {
		s := startQueue(t, proto.QueueSpec{ExactlyOnce: exactlyOnce, DedupWindow: time.Hour})
		p := proto.Publish{Message: proto.Message{Subject: intoQueue, ID: "id"}}
		s.send(p)
		s.pull(own, 1)
		s.ack(own, 1)
		s.restartUnchanged()
		equal(t, "a duplicate within the window", s.send(p).Duplicate, exactlyOnce)
		s.pass(time.Hour)
		equal(t, "a duplicate after it", s.send(p).Duplicate, false)
	}
}

func TestARestoreEndsForEachGroupWhatHadExpiredInItsHands(t *testing.T) {
	for dead, letters := range map[string][]uint64{"": nil, "dead": {1, 1}} {
		s := startQueue(t, proto.QueueSpec{DeadLetter: dead})
		s.addGroup("_grp:g")
		s.join(own, 1)
		s.join("_grp:g", 2)
		s.sendAll(lasting(intoQueue, time.Second))
		s.wantDeal(1, 1)
		s.deal("_grp:g", 2, 1, 1)
		s.pass(time.Second)
		s.wantMessages(1)
		s.wantLetters()

		restored := s.restored()
		t.Cleanup(restored.close)
		restored.wantLetters(letters...)
		restored.wantPull(own)
	}
}
