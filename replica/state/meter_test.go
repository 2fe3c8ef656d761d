package state_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const day = 24 * time.Hour

func (r *replica) used() (total proto.Usage) {
	for _, d := range r.Reading().Days {
		total.Add(&d.Usage)
	}
	return total
}

func (s *stream) wantIn(messages, bytes uint64) {
	s.t.Helper()
	list(s.t, "messages and bytes in", []uint64{s.used().MessagesIn, s.used().BytesIn}, messages, bytes)
}

func (s *stream) wantOut(messages, bytes uint64) {
	s.t.Helper()
	list(s.t, "messages and bytes out", []uint64{s.used().MessagesOut, s.used().BytesOut}, messages, bytes)
}

func (s *stream) passMidnight() {
	s.pass(time.Duration((proto.DayOf(s.clock) + 1).Start() - s.clock))
}

func TestOnlyAClientsAcceptedMessagesCountIn(t *testing.T) {
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Minute, AllowAtomic: true, Sources: []proto.Source{origin}})
	first := proto.Publish{Message: proto.Message{Subject: "a", Header: []byte("hh"), Body: []byte("bbb"), ID: "i"}}
	s.send(first)
	s.wantIn(1, 5)

	s.commit(s.log[len(s.log)-1]) // the gateway sends the batch again
	s.send(first)
	s.send(proto.Publish{Message: proto.Message{Subject: "a"}, ExpectLastID: "other"})
	s.send(proto.Publish{Message: proto.Message{Subject: "a"}, Emitted: true})
	s.sendLetter("p", 1, 1)
	wantCode(t, s.ingest(4, 0, 6), "")
	s.wantMessages(1, 2, 3, 4)
	s.wantIn(1, 5)

	more := withBody("a", "x")
	more.More = true
	s.write(proto.Batch{Publishes: run(more, first)})
	s.wantIn(1, 5)
	s.sendAll(more, withBody("a", "yy"))
	s.wantIn(3, 8)
}

func TestEachDeliveryCountsOutButARelays(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.ephemeral(proto.ConsumerConfig{Name: "relay", Relay: true, Ack: proto.AckAll})
	s.sendAll(proto.Publish{Message: proto.Message{Subject: "a", Header: []byte("hh"), Body: []byte("bbb")}}, withBody("a", "x"))
	s.wantPull("relay", 1, 2)
	s.wantOut(0, 0)
	s.wantPull("c", 1, 2)
	s.judge("c", proto.Nak, 1)
	s.wantPull("c", 1)
	s.wantOut(3, 11)

	s.durable(proto.ConsumerConfig{Name: "ordered", OrderBy: proto.OrderBySubject})
	s.wantPull("ordered", 1) // the second only joins the line
	s.wantOut(4, 16)
}

func TestAQueueCountsBodiesAndNotWhatWasLostOnItsWay(t *testing.T) {
	s := startQueue(t, proto.QueueSpec{})
	message := proto.Message{Subject: proto.QueueSubject(s.assignment.Config.Name), Header: jsrules.HeaderWithID("i"), Body: []byte("bbb")}
	s.sendAll(proto.Publish{Message: message}, proto.Publish{Message: message}, proto.Publish{Message: message})
	s.wantIn(3, 9)
	s.join(own, 1)
	out := s.wantDeal(1, 1, 2, 3)
	s.wantOut(3, 9)
	wantCode(t, s.settle(verdict(out[0], proto.Acknowledge, proto.IfCurrent, message)), "")
	s.wantIn(4, 12)

	s.restart()
	s.command(proto.Command{Leave: &proto.Presence{Member: 1, Received: out[1].ConsumerSeq}})
	s.wantOut(2, 6)
}

func TestLifetimesRunFromStoringToRemoval(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.publish("a", "b")
	s.pass(time.Second)
	s.publish("c")
	s.pass(2 * time.Second)
	s.remove(1)
	s.restart()
	r := s.Reading()
	list(t, "removed and held", []uint64{s.used().MessagesRemoved, r.Held}, 1, 2)
	list(t, "their seconds", []float64{s.used().LifetimeSeconds, r.HeldSeconds}, 3, 5)
	s.pass(time.Second)
	s.purge(proto.Purge{})
	r = s.Reading()
	list(t, "removed and held", []uint64{s.used().MessagesRemoved, r.Held}, 3, 0)
	list(t, "their seconds", []float64{s.used().LifetimeSeconds, r.HeldSeconds}, 10, 0)
}

func TestStoredBytesCountOnWhileAStreamSleeps(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.passMidnight()
	began := proto.DayOf(s.clock)
	s.pass(23 * time.Hour)
	s.sendAll(withBody("a", "x"))
	bytes := s.state().Bytes
	s.wantNothingDue()
	for range 30 {
		s.pass(day) // a query's entry does not use up the days that are kept
	}
	equal(t, "days", s.Reading().Days[1:], []proto.DayUsage{
		{Day: began, Usage: proto.Usage{MessagesIn: 1, BytesIn: 1, StoredBytes: bytes, StoredByteSeconds: float64(bytes * 3600)}},
		{Day: began + 30, Usage: proto.Usage{StoredBytes: bytes, StoredByteSeconds: float64(bytes * 23 * 3600)}},
	})
}

func TestAStreamSaysWhichDaysItHasDropped(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	for range 40 {
		s.passMidnight()
		s.publish("a")
	}
	r := s.Reading()
	equal(t, "days", len(r.Days), 16)
	equal(t, "since", r.Since, proto.DayOf(s.clock)-15)
}

func TestAStreamWhoseClockIsAheadIsBilledToday(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.clock += int64(1000 * day)
	s.commit(proto.Entry{Ahead: int64(1000 * day), Batches: s.numbered(proto.Batch{Publishes: run(on("a"))})})
	days := s.Reading().Days
	equal(t, "the day", days[len(days)-1].Day, proto.DayOf(epoch))
	s.wantIn(1, 0)
}
