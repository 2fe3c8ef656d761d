package natsimport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

// rig is a nats-server, and a target that holds the copy of one stream.
type rig struct {
	*testing.T
	js     jetstream.JetStream
	origin *Origin

	seqs     []uint64
	state    proto.ImportState
	finished *proto.Import
	onLoad   func()
	// held is every message that was loaded, and report that of the last run.
	held   map[uint64]*proto.Stored
	report Report
}

func newRig(t *testing.T) *rig { return newRigOf(t, 1) }

func newRigOf(t *testing.T, servers int) *rig {
	t.Parallel()
	server := harness.Start(t, harness.Options{System: harness.NATS, Size: servers}).Nodes[0]
	r := &rig{T: t, js: server.JetStream(), state: proto.ImportState{Stage: proto.CopyAbsent}, onLoad: func() {}, held: map[uint64]*proto.Stored{}}
	var err error
	r.origin, err = Connect(Access{URL: server.URL(), Timeout: 5 * time.Second, RetryFor: harness.Patience})
	r.check(err)
	t.Cleanup(r.origin.Close)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) create(config jetstream.StreamConfig) jetstream.Stream {
	r.Helper()
	s, err := r.js.CreateStream(r.Context(), config)
	r.check(err)
	return s
}

func (r *rig) publish(subject string, count, size int) {
	r.Helper()
	for range count {
		_, err := r.js.Publish(r.Context(), subject, make([]byte, size))
		r.check(err)
	}
}

func (r *rig) take(_ context.Context, step *proto.Import) (*proto.ImportState, error) {
	switch step.Step {
	case proto.ImportBegin:
		r.state.Stage = proto.CopyClosed
	case proto.ImportLoad:
		r.load(step.Part)
	case proto.ImportFinish:
		r.state.Stage, r.finished = proto.CopyOpen, step
	case proto.ImportPlan:
		if w := step.Witness; w.Seq > 0 && !w.CopiedAs(r.held[w.Seq]) {
			return &proto.ImportState{Stage: proto.CopyForeign}, nil
		}
	}
	return new(r.state), nil
}

func (r *rig) load(p *proto.Part) {
	for _, m := range p.Messages {
		r.seqs, r.state.LastSeq, r.held[m.Seq] = append(r.seqs, m.Seq), m.Seq, &m
	}
	for _, span := range p.Gone {
		r.seqs = slices.DeleteFunc(r.seqs, func(seq uint64) bool { return span.First <= seq && seq <= span.Last })
	}
	if r.state.Messages = uint64(len(r.seqs)); p.Tail != nil {
		r.state.LastSeq = p.Tail.Seq
		r.onLoad()
	}
}

func (r *rig) plan(stream string) Stream {
	r.Helper()
	im := New(r.origin, r.take, Options{Streams: []string{stream}})
	r.check(im.Plan(r.Context()))
	return im.Report().Streams[0]
}

func (r *rig) run(options Options) error {
	options.Streams = []string{"S"}
	im := New(r.origin, r.take, options)
	im.pause = time.Millisecond
	defer func() { r.report = im.Report() }()
	r.check(im.Plan(r.Context()))
	return im.Run(r.Context())
}

func TestAWalkFindsEveryMessageWhateverTheGapsAndSizes(t *testing.T) {
	r := newRig(t)
	const first = 1 << 40
	s := r.create(jetstream.StreamConfig{Name: "S", Subjects: []string{"kept", "gone"}, FirstSeq: first, Storage: jetstream.MemoryStorage})
	random, next := rand.New(rand.NewPCG(1, 2)), uint64(first)
	var want []uint64
	// Each stretch surprises lanes that have adapted to the one before.
	for _, stretch := range []struct{ count, oneIn, size int }{{3000, 300, 0}, {700, 1, 0}, {30, 1, 200 << 10}, {300, 2, 0}, {50, 1 << 30, 0}} {
		for range stretch.count {
			subject, size := "gone", 0
			if random.IntN(stretch.oneIn) == 0 {
				subject, size, want = "kept", stretch.size, append(want, next)
			}
			r.check(r.js.Conn().Publish(subject, make([]byte, size)))
			next++
		}
	}
	r.publish("gone", 1, 0)
	r.check(s.Purge(t.Context(), jetstream.WithPurgeSubject("gone")))
	for _, span := range []proto.Span{{First: 1, Last: next + 9}, {First: want[5] + 1, Last: want[400]}} {
		var got []uint64
		r.check(r.origin.walk(t.Context(), original{name: "S"}, span, func(run []proto.Stored) error {
			for _, m := range run {
				got = append(got, m.Seq)
			}
			return nil
		}))
		if want := slices.DeleteFunc(slices.Clone(want), func(seq uint64) bool { return seq < span.First || seq > span.Last }); !slices.Equal(got, want) {
			t.Errorf("%+v: walked %d messages, want %d", span, len(got), len(want))
		}
	}
}

func TestGapsThatAreTooManyToListAreFoundByReading(t *testing.T) {
	r := newRig(t)
	r.origin.mostListed = 0
	s := r.create(jetstream.StreamConfig{Name: "S"})
	r.publish("S", 9, 0)
	r.check(r.run(Options{KeepClosed: true}))
	for _, seq := range []uint64{1, 3, 5, 6, 9} {
		r.check(s.DeleteMsg(t.Context(), seq))
	}
	r.check(r.run(Options{}))
	if !slices.Equal(r.seqs, []uint64{2, 4, 7, 8}) || r.finished == nil {
		t.Errorf("the copy has %v, and is %s", r.seqs, r.state.Stage)
	}
}

func TestAGrowingStreamIsOpenedOnlyOnceItRests(t *testing.T) {
	r := newRig(t)
	r.create(jetstream.StreamConfig{Name: "S"})
	r.publish("S", 1, 0)
	more := maxRounds + 2
	r.onLoad = func() {
		if more--; more >= 0 {
			r.publish("S", 1, 0)
		}
	}
	if err := r.run(Options{}); !errors.Is(err, ErrInUse) || !strings.Contains(err.Error(), "S is taking messages") || r.finished != nil {
		t.Fatalf("got %v, and the copy is %s", err, r.state.Stage)
	}
	r.check(r.run(Options{}))
	if len(r.seqs) != maxRounds+3 || r.finished == nil {
		t.Errorf("the copy has %v, and is %s", r.seqs, r.state.Stage)
	}
}

func TestWhatHappensDuringTheCopyIsNoticed(t *testing.T) {
	r := newRig(t)
	s := r.create(jetstream.StreamConfig{Name: "S"})
	c, err := s.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "c"})
	r.check(err)
	r.publish("S", 3, 0)
	r.onLoad = func() {
		m, err := c.Next()
		r.check(err)
		r.check(errors.Join(m.DoubleAck(t.Context()), s.DeleteMsg(t.Context(), 2)))
	}
	r.check(r.run(Options{}))
	if next := r.finished.Consumers[0].Next; !slices.Equal(r.seqs, []uint64{1, 3}) || next != 2 {
		t.Errorf("the copy has %v, and its consumer goes on at %d", r.seqs, next)
	}

	r.state.Stage, r.finished = proto.CopyClosed, nil
	r.publish("S", 1, 0)
	r.onLoad = func() {
		r.check(r.js.DeleteStream(t.Context(), "S"))
		r.create(jetstream.StreamConfig{Name: "S"})
		r.publish("S", 4, 0)
	}
	if err := r.run(Options{}); err == nil || !strings.Contains(err.Error(), "created again") || r.finished != nil {
		t.Errorf("got %v, and the copy is %s", err, r.state.Stage)
	}
}

func TestOnlyExpiryMayGoOnInAStreamAtRest(t *testing.T) {
	r := newRig(t)
	config := jetstream.StreamConfig{Name: "S"}
	s := r.create(config)
	consumer, err := s.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "c"})
	r.check(err)
	r.publish("S", 4, 0)
	c := &copier{Importer: New(r.origin, r.take, Options{}), name: "S"}
	r.check(c.plan(t.Context()))
	var delivery jetstream.Msg
	for _, step := range []struct {
		change func() error
		unrest string
	}{
		{func() error { return nil }, ""},
		{func() (err error) { delivery, err = consumer.Next(); return err }, "has consumers at work"},
		{func() error { return delivery.DoubleAck(t.Context()) }, "has consumers at work"},
		{func() error { return s.DeleteMsg(t.Context(), 2) }, "has 3 messages, and its copy 4"},
		{func() error { config.MaxAge = time.Hour; _, err := r.js.UpdateStream(t.Context(), config); return err }, "is being reconfigured"},
		{func() error { return s.DeleteMsg(t.Context(), 1) }, ""}, // as its age would
	} {
		r.check(c.catchUp(t.Context()))
		r.check(step.change())
		if r.check(c.lookAgain(t.Context())); c.unrest != step.unrest {
			t.Fatalf("the stream %q, want %q", c.unrest, step.unrest)
		}
	}
}

func TestASourcesPositionComesFromNATSOrElseFromItsLastHeader(t *testing.T) {
	r := newRig(t)
	r.create(jetstream.StreamConfig{Name: "A", Subjects: []string{"a.*"}})
	r.publish("a.x", 2, 0)
	r.publish("a.y", 3, 0)
	s := r.create(jetstream.StreamConfig{Name: "S", Subjects: []string{"S"}, Sources: []*jetstream.StreamSource{
		{Name: "A", FilterSubject: "a.x"}, {Name: "NEVER"},
		{Name: "A", SubjectTransforms: []jetstream.SubjectTransformConfig{{Source: "a.y", Destination: "y"}, {Source: "a.z"}}},
	}})
	harness.Await(t, "the sources", func() error {
		if info, err := s.Info(t.Context()); err != nil || info.State.Msgs != 5 {
			return fmt.Errorf("%+v, %w", info, err)
		}
		return nil
	})
	r.publish("S", laneMessages+1, 0)
	c := &copier{Importer: New(r.origin, r.take, Options{}), name: "S"}
	wantPositions := func(want ...uint64) {
		t.Helper()
		states, err := c.sourceStates(t.Context())
		r.check(err)
		for i, state := range states {
			if state.Seq != want[i] || state.Key != c.seen.config.Sources[i].Key() {
				t.Errorf("source %d has %+v, want sequence %d", i, state, want[i])
			}
		}
	}
	r.check(s.Purge(t.Context(), jetstream.WithPurgeSubject("a.x")))
	r.check(c.look(t.Context()))
	wantPositions(2, 0, 5)
	c.seen.Sources = nil // as from an older server
	if wantPositions(0, 0, 5); len(c.notes) != 1 {
		t.Errorf("the notes are %q", c.notes)
	}
}

func TestAReplicatedConsumerWithoutAnAckFloorDoesNotGetThePast(t *testing.T) {
	r := newRigOf(t, 3)
	s := r.create(jetstream.StreamConfig{Name: "S", Subjects: []string{"a", "b"}, Replicas: 3})
	r.publish("a", 3, 0)
	r.publish("b", 1, 0)
	third, err := s.GetMsg(t.Context(), 3)
	r.check(err)
	var consumers []jetstream.Consumer
	for _, config := range []jetstream.ConsumerConfig{
		{Durable: "all"},
		{Durable: "last", DeliverPolicy: jetstream.DeliverLastPolicy, FilterSubject: "a"},
		{Durable: "new", DeliverPolicy: jetstream.DeliverNewPolicy},
		{Durable: "time", DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &third.Time},
	} {
		c, err := s.CreateConsumer(t.Context(), config)
		r.check(err)
		consumers = append(consumers, c)
	}
	r.publish("a", 2, 0)
	for _, c := range slices.Repeat(consumers, 2) {
		_, err := c.Next()
		r.check(err)
	}
	r.check(r.run(Options{}))
	for i, want := range []uint64{1, 3, 5, 3} {
		if p := r.finished.Consumers[i]; p.Next != want {
			t.Errorf("consumer %s goes on at %d, want %d", p.Config.Name, p.Next, want)
		}
	}
}

func TestASubjectThatMayBeAlteredIsNoted(t *testing.T) {
	r := newRig(t)
	r.create(jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}})
	r.publish("s.é", 1, 0)
	r.publish("s.\xe9", 2, 0)
	r.check(r.run(Options{}))
	if notes := r.report.Streams[0].Notes; len(notes) != 1 || !strings.Contains(notes[0], "subject of message 2,") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestLanesFollowTheSizesOfMessages(t *testing.T) {
	const mib = 1 << 20
	large := []proto.Stored{{Message: proto.Message{Body: make([]byte, 2*mib)}}}
	for _, c := range []struct {
		maxPayload uint64
		stream     original
		run        []proto.Stored
		want       int
	}{
		{64 * mib, original{meanSize: 100}, nil, maxLanes},
		{64 * mib, original{meanSize: 100}, large, 3},
		{64 * mib, original{meanSize: 2 * mib, maxSize: 2 * mib}, large, 12},
		{64 * mib, original{meanSize: 8 * mib}, nil, 1},
		{mib, original{meanSize: mib}, nil, 24},
	} {
		if got := c.stream.laneCount(c.maxPayload, c.run); got != c.want {
			t.Errorf("%+v, after %d messages, has %d lanes under a max_payload of %d, want %d", c.stream, len(c.run), got, c.maxPayload, c.want)
		}
	}
}
