package state_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/replica/state"
)

var marker = map[string]string{proto.RestoreMarker: "1"}

// backUp returns the stream's parts, as they come back out of an archive.
func (r *replica) backUp() (config proto.StreamConfig, parts []*proto.Part) {
	r.beginCheckpoint(1)()
	files := r.store.Export()
	defer files.Close()
	image, err := state.ReadImage(files)
	check(r.t, err)
	var file bytes.Buffer
	out := archive.NewWriter(&file)
	check(r.t, out.Write(archive.Record{Stream: &archive.Stream{Config: image.Config()}}))
	check(r.t, image.Parts(func(p *proto.Part) error { return out.Write(archive.Record{Part: p}) }))
	check(r.t, out.Close())
	for in := archive.NewReader(&file); ; {
		record, err := in.Next()
		if errors.Is(err, io.EOF) {
			return image.Config(), parts
		}
		if check(r.t, err); record.Part != nil {
			parts = append(parts, record.Part)
		}
	}
}

// stage fills a new stream as a gateway would, and leaves the marker on.
func stage(t failer, config proto.StreamConfig, parts []*proto.Part, now int64) *stream {
	config.Metadata, config.MaxAge = marker, 0
	s := &stream{replica: newReplica(t, 0), clock: now}
	s.assignment = proto.Assignment{Config: config, Revision: 1, Consumers: map[string]*proto.ConsumerAssignment{}}
	s.catchUp()
	for _, p := range parts {
		if p.Consumer != nil {
			s.durable(p.Consumer.Config)
		}
		wantCode(t, s.load(*p), "")
	}
	return s
}

func (s *stream) load(p proto.Part) *proto.Error { return s.command(proto.Command{Restore: &p}).Err }

func (s *stream) open(config proto.StreamConfig) {
	s.update(func(c *proto.StreamConfig) { *c = config })
}

// archived leaves out what an archive does not carry: reports, and the numbers of letters.
func (r *replica) archived() (*proto.StreamInfo, []*proto.Part) {
	info := r.Info(proto.InfoOptions{Deleted: true, SubjectFilter: ">"})
	info.State.Outbox = proto.OutboxState{Letters: info.State.Outbox.Letters}
	for i, s := range info.State.Sources {
		info.State.Sources[i] = proto.SourceState{Key: s.Key, Seq: s.Seq}
	}
	_, parts := r.backUp()
	for _, p := range parts {
		for i := range p.Letters {
			p.Letters[i].Number = 0
		}
		if p.Held != nil && p.Held.Keys == nil { // which means the same as keys of zero
			p.Held.Keys = make([]uint64, len(p.Held.Pending))
		}
	}
	return info, parts
}

// The generator covers every retention policy, limit, feature and kind of consumer.
func TestARestoredMachineEqualsTheOriginal(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t)
		defer r.machine.store.Close()
		defer r.twin.store.Close()
		for range 20 {
			r.step()
		}
		config, parts := r.machine.backUp()
		// With dead letters or markers, it matters which of two things expires first.
		staged, now := r.model.now, r.model.now+int64(pick(r.generator, 0, 2*time.Second, time.Hour))
		if r.plain {
			staged = now
		}
		restored := stage(t, config, parts, staged)
		defer func() { restored.store.Close() }()
		restored.restart()
		restored.open(config)
		restored.pass(time.Duration(now - staged))

		// DropIdle passes over durable consumers.
		r.commit(&proto.Entry{Time: staged, DropIdle: someNames}, nil, nil)
		r.commit(&proto.Entry{Time: now}, nil, nil)
		r.compareConsumersOf("the restored machine's ", restored.replica)
		gotInfo, gotParts := restored.archived()
		wantInfo, wantParts := r.machine.archived()
		equal(t, "the stream", gotInfo, wantInfo)
		equal(t, "another backup", gotParts, wantParts)
	})
}

func TestALargeStateComesInBoundedParts(t *testing.T) {
	skipIfShort(t)
	const messages = 5000
	s := newStream(t, proto.StreamConfig{DuplicateWindow: time.Hour})
	var publishes []proto.Publish
	for i := range messages {
		publishes = append(publishes, withID(strconv.Itoa(i)))
	}
	s.write(proto.Batch{Publishes: run(publishes...)})
	s.durable(proto.ConsumerConfig{Name: "c"})
	s.pull("c", messages)

	config, parts := s.backUp()
	// Messages, ids and pending deliveries each take two.
	equal(t, "parts", len(parts), 2+1+2+1+2)
	restored := stage(t, config, parts, s.clock)
	defer restored.store.Close()
	restored.open(config)
	restored.wantCounts("c", 0, messages)
	equal(t, "a repeat", restored.send(withID("4999")), proto.Receipt{Seq: messages, Duplicate: true})
}

func TestAStreamThatIsBeingRestoredServesNobody(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Retention: proto.RetainWorkQueue})
	s.durable(proto.ConsumerConfig{Name: "c", IdleLimit: time.Minute})
	s.publish("a", "a")
	s.pull("c", 1)
	config, parts := s.backUp()
	r := stage(t, config, parts, s.clock+int64(time.Hour))
	defer r.store.Close()

	wantCode(t, r.send(on("a")).Err, proto.CodeConflict)
	wantCode(t, r.purge(proto.Purge{}).Err, proto.CodeConflict)
	wantCode(t, r.tryRemove(1), proto.CodeConflict)
	wantCode(t, r.ephemeral(filtered("e", "b")).Err, proto.CodeConflict)
	_, err := r.Admit(&proto.PutConsumer{Config: filled(filtered("d", "b"))})
	wantCode(t, proto.AsError(err), proto.CodeConflict)
	r.ack("c", 1)
	r.wantPull("c")
	r.wantMessages(1, 2)
	list(t, "perishables", slices.Collect(r.Perishables()))

	r.open(config)
	list(t, "stirred", r.outcome.Stirred, "c")
	r.pass(time.Second)
	wantCode(t, r.load(proto.Part{Tail: &proto.Tail{Seq: 9}}), proto.CodeConflict)
	r.wantPull("c", 2)
	equal(t, "the next sequence", r.send(on("a")).Seq, 3)
}

func TestARestoredConsumerGetsItsWholeIdleLimit(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(proto.ConsumerConfig{Name: "c", IdleLimit: time.Minute})
	config, parts := s.backUp()
	r := stage(t, config, parts, s.clock)
	r.pass(time.Hour)
	r.open(config)
	r.restart()
	defer r.store.Close()
	equal(t, "busy until", slices.Collect(r.Perishables())[0].BusyUntil, r.clock)
}

func TestARestoreKeepsWideGapsAndTimesAheadOfTheClock(t *testing.T) {
	const far = 1 << 40
	later := epoch + int64(time.Hour)
	s := newStream(t, proto.StreamConfig{Metadata: marker})
	a := proto.Message{Subject: "a"}
	wantCode(t, s.load(proto.Part{Messages: []proto.Stored{{Seq: 7, Time: 1, Message: a}, {Seq: far, Time: later, Message: a}}}), "")
	wantCode(t, s.load(proto.Part{Tail: &proto.Tail{Seq: 2 * far, Time: later}}), "")
	s.update(func(c *proto.StreamConfig) { c.Metadata = nil })
	s.restart()
	s.publish("a")
	s.wantMessages(7, far, 2*far+1)
	equal(t, "the clock", s.Now(), later)
}

func TestPartsThatDoNotFitAreRefused(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Metadata: marker})
	message := func(seq uint64, time int64, subject string) proto.Part {
		return proto.Part{Messages: []proto.Stored{{Seq: seq, Time: time, Message: proto.Message{Subject: subject}}}}
	}
	held := func(h proto.Held) proto.Part { h.Consumer = "c"; return proto.Part{Held: &h} }
	s.durable(filtered("c", "a"))
	position := proto.ConsumerPosition{Config: *s.ConsumerConfig("c"), Next: 5}
	for _, p := range []proto.Part{message(2, 5, "a"), message(3, 5, "b"), message(5, 5, "a"), {Consumer: &position}} {
		wantCode(t, s.load(p), "")
	}
	for what, p := range map[string]proto.Part{
		"nothing":               {},
		"a sequence again":      message(5, 5, "a"),
		"an earlier time":       message(6, 4, "a"),
		"a tail that goes back": {Tail: &proto.Tail{Seq: 4}},
		"an empty id":           {IDs: []proto.RecentID{{Seq: 2}}},
		"a gap held":            held(proto.Held{Backlog: []uint64{1}}),
		"another subject held":  held(proto.Held{Backlog: []uint64{3}}),
		"a message ahead held":  held(proto.Held{Exhausted: []uint64{5}}),
		"a message held twice":  held(proto.Held{Backlog: []uint64{2}, Exhausted: []uint64{2}}),
		"a count about to wrap": held(proto.Held{Pending: []proto.Outstanding{{Seq: 2, Count: math.MaxUint64}}}),
		"no delivery":           held(proto.Held{Pending: []proto.Outstanding{{Seq: 2}}}),
	} {
		equal(t, what, proto.CodeOf(s.load(p).Err()), proto.CodeBadArchive)
	}
	s.wantMessages(2, 3, 5)
	s.wantCounts("c", 1, 0)
}

func TestNothingHappensToAStreamUntilItsRestoreEnds(t *testing.T) {
	s := scheduling(t, proto.StreamConfig{AllowTTL: true, MarkerTTL: time.Hour, FirstSeq: 11})
	s.durable(bySubject("c"))
	s.sendAll(on("a"), on("a"), delayed("b", time.Minute), lasting("c", time.Minute), s.schedule("@every 1m"))
	s.wantPull("c", 11, 14, 15)
	s.redrive(11)
	config, parts := s.backUp()
	r := stage(t, config, parts, s.clock)
	defer r.store.Close()
	r.fireAfter(10 * time.Minute)
	r.wantNothingDue()
	r.wantMessages(11, 12, 13, 14, 15)
	r.wantLetters()

	r.open(config)
	equal(t, "the letters are announced", r.outcome.Posted, true)
	r.wantLetters(11)
	r.fireAfter(0)
	r.wantMessages(11, 12, 13, 15, 16, 17)
	r.wantPull("c", 13, 16, 17)
	r.ack("c", 11)
	r.wantPull("c", 12)
}

func TestARestoreBuriesNoMessageAgain(t *testing.T) {
	s := newStream(t, proto.StreamConfig{AllowTTL: true})
	s.durable(burying("done"))
	s.durable(burying("waiting"))
	s.sendAll(lasting("a", time.Second))
	s.pass(time.Second)
	s.posted(1)
	config, parts := s.backUp()
	r := stage(t, config, parts, s.clock)
	defer r.store.Close()
	r.open(config)
	r.wantLetters(1)
	r.posted(1)
	r.wantMessages()
}

func TestAnImportMayRepeatItselfAndTakeMessagesBack(t *testing.T) {
	s := newStream(t, proto.StreamConfig{Metadata: marker, DenyDelete: true, DuplicateWindow: time.Hour})
	stored := func(seq uint64) proto.Stored {
		return proto.Stored{Seq: seq, Time: epoch, Message: proto.Message{Subject: "a"}}
	}
	ids := proto.Part{IDs: []proto.RecentID{{ID: "i", Seq: 1, Time: epoch}}}
	for _, p := range []proto.Part{
		{Messages: []proto.Stored{stored(1), stored(2), stored(3)}}, {Tail: &proto.Tail{Seq: 4, Time: epoch}}, ids,
		{Messages: []proto.Stored{stored(5), stored(6)}}, ids, {Gone: []proto.Span{{First: 2, Last: 5}, {First: 7, Last: math.MaxUint64}}},
	} {
		wantCode(t, s.load(p), "")
	}
	s.wantMessages(1, 6)
}
