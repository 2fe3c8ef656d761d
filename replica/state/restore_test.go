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

func wantSameStream(t failer, got, want *replica) {
	t.Helper()
	options := proto.InfoOptions{Deleted: true, SubjectFilter: ">"}
	equal(t, "the stream", got.Info(options), want.Info(options))
	list(t, "consumers", got.ConsumerNames(), want.ConsumerNames()...)
	for _, name := range want.ConsumerNames() {
		equal(t, "consumer "+name, got.ConsumerInfo(name), want.ConsumerInfo(name))
		gotNext, _ := got.plan(name, 1000)
		wantNext, _ := want.plan(name, 1000)
		equal(t, "deliveries to "+name, gotNext, wantNext)
	}
	_, gotParts := got.backUp()
	_, wantParts := want.backUp()
	equal(t, "another backup", gotParts, wantParts)
}

// The generator covers every retention policy, limit and kind of consumer.
func TestARestoredMachineEqualsTheOriginal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t)
		defer r.machine.store.Close()
		defer r.twin.store.Close()
		for range 20 {
			r.step()
		}
		original := r.machine
		config, parts := original.backUp()
		now := original.Now() + int64(pick(r.generator, 0, 2*time.Second, time.Hour))
		restored := stage(t, config, parts, now)
		defer func() { restored.store.Close() }()
		restored.restart()
		restored.open(config)

		// DropIdle passes over durable consumers.
		original.mustApply(&proto.Entry{Time: now, DropIdle: someNames})
		wantSameStream(t, restored.replica, original)
	})
}

func TestALargeStateComesInBoundedParts(t *testing.T) {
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
