package state_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

var (
	standard = proto.LeaseConfig{}
	fifo     = proto.LeaseConfig{FIFO: true}
)

// leasedWith returns a queue that has one message for each group named.
func leasedWith(t *testing.T, lease proto.LeaseConfig, groups ...string) *stream {
	s := newLeased(t, lease, 0)
	t.Cleanup(s.close)
	s.sendTo(groups...)
	return s
}

func (s *stream) sendTo(groups ...string) {
	var publishes []proto.Publish
	for _, group := range groups {
		publishes = append(publishes, inGroup(group))
	}
	s.sendAll(publishes...)
}

func (s *stream) replay(attempt string) []uint64 {
	return seqsOf(s.command(proto.Command{Replay: &proto.Lease{For: time.Minute, Attempt: attempt}}).Replayed)
}

func TestAPartialDeleteDoesNotFreeAGroup(t *testing.T) {
	s := leasedWith(t, fifo, "a", "b", "a", "a")
	out := s.receive(2, time.Minute)
	list(t, "received", seqsOf(out), 1, 3)
	wantCode(t, s.settle(verdict(out[0], proto.Acknowledge, proto.IfCurrent)), "")
	s.wantReceive(2)
	wantCode(t, s.settle(verdict(out[1], proto.Acknowledge, proto.IfCurrent)), "")
	s.wantReceive(4)
}

func TestASpentMessageCanBeDeletedUntilTheNextReceive(t *testing.T) {
	s := leasedWith(t, standard, "", "")
	s.limitReceives(1)
	out := s.wantReceive(1, 2)
	s.pass(time.Hour)
	s.wantLetters()
	wantCode(t, s.settle(verdict(out[0], proto.Acknowledge, proto.IfUnfinished)), "")
	s.wantReceive()
	s.wantLetters(2)
	wantCode(t, s.settle(verdict(out[1], proto.Acknowledge, proto.IfUnfinished)), proto.CodeFinished)
}

func TestADeliveryThatIsGivenBackMeetsALoweredLimit(t *testing.T) {
	s := leasedWith(t, standard, "")
	s.receive(1, 0)
	second := s.wantReceive(1)[0]
	s.limitReceives(1)
	wantCode(t, s.settle(verdict(second, proto.Return, proto.IfCurrent)), "")
	s.wantReceive()
	s.wantLetters(1)
}

func TestAReceiveCanBeReplayedForFiveMinutes(t *testing.T) {
	s := leasedWith(t, fifo, "a", "b")
	s.serve(receiver{most: 2, lease: proto.Lease{For: time.Hour, Attempt: "once"}})
	s.pass(proto.ReplayWindow - 1)
	s.restartUnchanged()
	list(t, "replayed", s.replay("once"), 1, 2)
	s.wantDueIn(time.Minute)
	s.pass(1)
	list(t, "replayed", s.replay("once"))
}

func TestAQuietGroupPassesANoisyBacklog(t *testing.T) {
	s := leasedWith(t, standard, slices.Repeat([]string{"noisy"}, 100)...)
	s.receive(noisyFrom, time.Minute)
	s.sendTo("quiet", "quiet", "")
	got := seqsOf(s.receive(4, time.Minute))
	slices.Sort(got[:3])
	list(t, "received", got, 101, 102, 103, noisyFrom+1)
}

func TestASaturatedQueueSendsNothingUntilThereIsRoom(t *testing.T) {
	for _, lease := range []proto.LeaseConfig{standard, fifo} {
		s := leasedWith(t, lease, "a")
		s.LimitLeases(2)
		s.wantReceive(1)
		s.sendTo("b")
		s.wantReceive(2)
		s.sendTo("c", "c")
		equal(t, "saturated", s.Cursor(own).Saturated(), true)
		s.wantReceive()
		s.ack(own, 1)
		list(t, "stirred", s.outcome.Stirred, own)
		s.wantReceive(3)
		s.pass(time.Minute)
		equal(t, "received", len(s.receive(10, time.Minute)), 2)
	}
}

func TestMessagesThatKeepFailingLeaveRoomForNewOnes(t *testing.T) {
	s := leasedWith(t, standard, "", "", "", "", "")
	s.receive(2, 0)
	var received []uint64
	for range 6 {
		s.pass(time.Second)
		received = append(received, seqsOf(s.receive(1, 0))...)
	}
	if !slices.Contains(received, 5) || !slices.Contains(received, 1) {
		t.Fatalf("received %v, want redeliveries and every new message", received)
	}
}

func TestAPurgeHasACooldownAndKeepsTheIDs(t *testing.T) {
	s, once := leasedWith(t, fifo), inGroup("a")
	once.ID = "once"
	s.sendAll(once)
	purge := proto.Command{Clear: own, Cooldown: time.Minute}
	equal(t, "purged", s.command(purge).Purged, 1)
	equal(t, "the repeat", s.send(once), proto.Receipt{Seq: 1, Duplicate: true})
	s.pass(time.Minute - 1)
	s.restartUnchanged()
	wantCode(t, s.command(purge).Err, proto.CodeTooSoon)
	s.pass(1)
	wantCode(t, s.command(purge).Err, "")
}

func TestAMoveKeepsToItsRateAndToItsShareOfTheOutbox(t *testing.T) {
	const total, share = 300, 256
	s := leasedWith(t, standard, make([]string, total)...)
	wantCode(t, s.command(proto.Command{StartMove: &proto.MoveTask{ID: "task", Rate: proto.MaxMoveRate + 1}}).Err, proto.CodeBadRequest)
	wantCode(t, s.command(proto.Command{StartMove: &proto.MoveTask{ID: "task", Rate: 100}}).Err, "")
	s.wantDueIn(10 * time.Millisecond)
	for range 10 {
		s.pass(100 * time.Millisecond)
	}
	equal(t, "letters after a second", s.state().Outbox.Letters, 101)
	for range 20 {
		s.pass(time.Second)
	}
	equal(t, "letters while none arrives", s.state().Outbox.Letters, share)
	s.wantNothingDue()
	wantCode(t, s.command(proto.Command{CancelMove: "other"}).Err, proto.CodeMoveNotFound)
}

func TestGrantsThatDoNotFitTheirDeliveriesAreRefused(t *testing.T) {
	for _, grant := range []proto.Grant{{From: -1, Count: 1}, {Count: -1}, {Count: 2}, {From: 2}} {
		s := leasedWith(t, standard, "")
		if _, err := s.try(&proto.Entry{Deliveries: []proto.Deliver{{Consumer: own, Seqs: []uint64{1}, Grants: []proto.Grant{grant}}}}); err == nil {
			t.Errorf("%+v was applied", grant)
		}
	}
}
