package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// offer commits a batch of one publish.
func (s *stream) offer(session string, number, confirmed uint64) state.Result {
	batch := proto.Batch{Session: session, Number: number, Confirmed: confirmed, Publishes: run(on("a"))}
	return s.commit(proto.Entry{Batches: []proto.Batch{batch}}).Results[0]
}

func storedAt(seq uint64) state.Result {
	return state.Result{Batch: &proto.BatchResult{Receipts: []proto.Receipt{{Seq: seq}}}}
}

func (s *stream) passMinutes(n int) {
	for range n {
		s.pass(time.Minute)
	}
}

func TestARepeatedBatchGetsItsFirstResult(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.offer("x", 1, 0)
	s.offer("y", 1, 0)
	s.offer("x", 2, 0)
	s.restart()
	equal(t, "x 1", s.offer("x", 1, 0), storedAt(1))
	equal(t, "y 1", s.offer("y", 1, 0), storedAt(2))
	equal(t, "x 2", s.offer("x", 2, 0), storedAt(3))
	s.wantMessages(1, 2, 3)
}

func TestARepeatedPurgeSparesLaterMessages(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	purge := proto.Entry{Batches: []proto.Batch{{Session: "x", Number: 1, Command: &proto.Command{Purge: &proto.Purge{}}}}}
	s.publish("a", "a")
	s.commit(purge)
	s.publish("a")
	equal(t, "purged", s.commit(purge).Results[0].Batch.Purged, 2)
	s.wantMessages(3)
}

func TestABatchAfterAGapWaitsItsTurn(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	wantCode(t, s.offer("x", 2, 0).Refusal, proto.CodeSessionExpired)
	s.offer("x", 1, 0)
	wantCode(t, s.offer("x", 3, 0).Refusal, proto.CodeOutOfOrder)
	wantCode(t, s.offer("x", 0, 0).Refusal, proto.CodeOutOfOrder)
	equal(t, "batch 2", s.offer("x", 2, 0), storedAt(2))
	equal(t, "batch 3", s.offer("x", 3, 0), storedAt(3))
}

func TestConfirmationFreesResultsButNeverTheirNumbers(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.offer("x", 1, 0)
	s.offer("x", 2, 0)
	s.offer("x", 3, 1)
	wantCode(t, s.offer("x", 1, 0).Refusal, proto.CodeOutOfOrder)
	equal(t, "batch 2", s.offer("x", 2, 0), storedAt(2))

	equal(t, "a batch that confirms too much", s.offer("x", 4, 99), storedAt(4))
	wantCode(t, s.offer("x", 4, 0).Refusal, proto.CodeOutOfOrder)
	s.wantMessages(1, 2, 3, 4)
}

func TestASessionExpiresAfterTenIdleMinutes(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	for number := range uint64(3) {
		equal(t, "result", s.offer("x", number+1, number), storedAt(number+1))
		s.passMinutes(10)
	}
	s.restart()
	s.pass(1)
	wantCode(t, s.offer("x", 4, 3).Refusal, proto.CodeSessionExpired)
}

func TestAClockJumpExpiresNoSessionInUse(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.offer("x", 1, 0)
	s.pass(365 * 24 * time.Hour)
	equal(t, "the repeat", s.offer("x", 1, 0), storedAt(1))
}

func TestARefusalTakesItsBatchsTurnAndKeepsItsAcks(t *testing.T) {
	s := delivered(t, proto.ConsumerConfig{})
	before, full := s.state(), proto.Errorf(proto.CodeNoRoom, "full")
	refuse := func(number uint64) state.Result {
		return s.commit(proto.Entry{Batches: []proto.Batch{{
			Session: "x", Number: number, Acks: []proto.Ack{{Consumer: "c", Seq: 1}}, Refused: &proto.Refusal{Publishes: 2, Err: full},
		}}}).Results[0]
	}
	refused := state.Result{Batch: &proto.BatchResult{Receipts: []proto.Receipt{{Err: full}, {Err: full}}}}
	equal(t, "batch 1", refuse(1), refused)
	s.wantFloor("c", 1, 1)
	s.restart()
	equal(t, "batch 1, resent once there is room", s.offer("x", 1, 0), refused)
	equal(t, "the stream", s.state(), before)

	equal(t, "batch 2", s.offer("x", 2, 0), storedAt(before.LastSeq+1))
	equal(t, "batch 2, resent once there is none", refuse(2), storedAt(before.LastSeq+1))
}
