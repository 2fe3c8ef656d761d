package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

var origin = proto.Source{Stream: "O"}

// ingest copies empty messages from the stream with that id, which were stored at the epoch.
func (s *stream) ingest(id proto.StreamID, after uint64, seqs ...uint64) *proto.Error {
	in := &proto.Ingest{Source: origin.Key(), Origin: id, After: after}
	for _, seq := range seqs {
		in.Copies = append(in.Copies, proto.Copy{Seq: seq, Time: epoch, Publish: on("a")})
	}
	return s.command(proto.Command{Ingest: in}).Err
}

func relay(start uint64) proto.ConsumerConfig {
	return proto.ConsumerConfig{Name: "relay", Relay: true, Ack: proto.AckAll, Start: proto.StartAtSeq, StartSeq: start}
}

func TestAMirrorKeepsSequencesAndTimesAndTakesEachCopyOnce(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Mirror: &origin})
	s.pass(time.Hour)
	wantCode(t, s.ingest(1, 0, 3, 4), "")
	s.restart()
	wantCode(t, s.ingest(1, 3, 4, 7), "")
	wantCode(t, s.ingest(1, 8, 9), proto.CodeConflict)
	s.wantMessages(3, 4, 7)
	equal(t, "the last time", s.state().LastTime, epoch)
	wantCode(t, s.send(on("a")).Err, proto.CodeMirrored)

	s.update(func(c *proto.StreamConfig) { c.Mirror = nil })
	wantCode(t, s.ingest(1, 7, 8), proto.CodeConflict)
	equal(t, "a publish once it is promoted", s.send(on("a")).Seq, 8)
}

func TestAMirrorsClockKeepsUpWithItsOrigins(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Mirror: &origin})
	ahead := epoch + int64(time.Hour)
	s.command(proto.Command{Ingest: &proto.Ingest{Source: origin.Key(), Copies: []proto.Copy{{Seq: 1, Time: ahead, Publish: on("a")}}}})
	equal(t, "the clock", s.Now(), ahead)
}

func TestASourceThatIsCreatedAgainIsCopiedFromItsStart(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Sources: []proto.Source{origin}})
	wantCode(t, s.ingest(1, 0, 5, 6), "")
	wantCode(t, s.ingest(2, 6, 7), proto.CodeConflict)
	wantCode(t, s.ingest(2, 0, 1), "")
	wantCode(t, s.ingest(1, 0, 5), proto.CodeConflict)
	s.wantMessages(1, 2, 3)
}

func TestARefusedCopyIsNeverSkipped(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Sources: []proto.Source{origin}, DiscardNew: true, MaxMessages: 2})
	wantCode(t, s.ingest(1, 0, 1, 2, 3, 4), proto.CodeMaxMessages)
	equal(t, "the position", s.state().Sources[0].Seq, 2)
	s.purge(proto.Purge{})
	wantCode(t, s.ingest(1, 4, 5), proto.CodeConflict)
	wantCode(t, s.ingest(1, 0, 1, 2, 3, 4), "")
	s.wantMessages(3, 4)
}

func TestARelayIsUnseenAndStartsAfreshWithEachPut(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Retention: proto.RetainWorkQueue})
	s.sendAll(on("a"), delayed("a", time.Hour), on("a"))
	wantCode(t, s.ephemeral(relay(1)).Err, "")
	list(t, "events", s.outcome.Events)
	list(t, "listed", s.ListedConsumers())
	equal(t, "counted", s.state().Consumers, 0)
	s.wantPull("relay", 1, 2, 3)

	wantCode(t, s.ephemeral(relay(3)).Err, "")
	list(t, "dropped, which ends its pulls", s.outcome.Dropped, "relay")
	s.wantMessages(3)
	equal(t, "the next delivery's number", s.pull("relay", 1)[0].ConsumerSeq, 1)
}
