package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

// The streams for what goes beyond storing and delivering.
const (
	jobs     = "JOBS"
	dead     = "DEAD" // takes the dead letters of jobs
	batches  = "BATCHES"
	counters = "COUNTERS"
	expiring = "EXPIRING"
	mirror   = "MIRROR" // of Log
	merged   = "MERGED" // of dead and batches
)

const (
	featurePause  = 60 * time.Millisecond
	jobDeliveries = 3
	// lasting is a time that no jump of a clock makes pass within a round.
	lasting = 3 * MaxClockJump
)

var featureStreams = []jetstream.StreamConfig{
	{Name: dead},
	{Name: jobs},
	{Name: batches, AllowAtomicPublish: true},
	{Name: counters, AllowMsgCounter: true, MaxMsgsPerSubject: 1},
	// With any other limit for a subject, each TTL would be raised to the markers'.
	{Name: expiring, AllowMsgTTL: true, AllowRollup: true, SubjectDeleteMarkerTTL: lasting, MaxMsgsPerSubject: 1},
	{Name: mirror, Mirror: &jetstream.StreamSource{Name: Log}},
	{Name: merged, Sources: []*jetstream.StreamSource{{Name: dead}, {Name: batches}}},
}

// features is the part of a Load that is left out of a Plain one.
type features struct {
	history.Features
	log, registers *watcher
}

func (l *Load) startFeatures(n *harness.Node) {
	l.t.Helper()
	for _, config := range featureStreams {
		empty(l.t, n, config.Name)
	}
	f := &features{
		Features: history.Features{Jobs: &history.Stream{Name: jobs, Base: lastSeq(l.t, n, jobs), Keyed: true}, MaxDeliver: jobDeliveries},
		log:      newWatcher(Log, l.history.Streams[0].Base), registers: newWatcher(Registers, lastSeq(l.t, n, Registers)),
	}
	l.features, l.history.Features = f, &f.Features

	l.produce("jobs", featurePause/2, (&publisher{stream: f.Jobs, window: 1}).step)
	l.employ(f.Jobs)
	l.produce("batches", featurePause, new(batcher).step)
	l.produce("perishables", featurePause, new(perisher).step)
	for range 2 {
		l.produce("counter", 2*featurePause, new(incrementer).step)
	}
	l.consume(overNATS, "watcher", f.log.step)
	l.consume(overNATS, "watcher", f.registers.step)
}

// awaitFeatures waits, once nothing is published, for all that follows from what was.
func (l *Load) awaitFeatures(n *harness.Node) {
	l.t.Helper()
	awaitDrained(l.t, n, jobs)
	for _, w := range []*watcher{l.features.log, l.features.registers} {
		last := lastSeq(l.t, n, w.stream)
		harness.Await(l.t, "the watcher of "+w.stream, func() error { return wantAtLeast(w.reached.Load(), last) })
	}
	l.awaitCopy(n, mirror, Log)
	l.awaitCopy(n, merged, dead)
	l.awaitCopy(n, merged, batches)

	// Each publish took a sequence, and so does the marker of each that expires.
	last := l.features.Perishables[0].Seq - 1
	for _, p := range l.features.Perishables {
		if last++; p.TTL > 0 {
			last++
		}
	}
	harness.Await(l.t, "the messages of "+expiring+" to expire", func() error { return wantAtLeast(lastSeq(l.t, n, expiring), last) })
}

// awaitCopy waits until a stream's last copy from an origin is of that one's last message.
func (l *Load) awaitCopy(n *harness.Node, name, origin string) {
	l.t.Helper()
	ctx, js := context.Background(), n.JetStream()
	defer js.Conn().Close()
	harness.Await(l.t, name+" to catch up with "+origin, func() error {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return err
		}
		msg, err := stream.GetLastMsgForSubject(ctx, origin+".>")
		if err != nil {
			return err
		}
		if name != mirror {
			msg.Sequence = sequenceAtSource(msg.Header)
		}
		return wantAtLeast(msg.Sequence, lastSeq(l.t, n, origin))
	})
}

func wantAtLeast(got, want uint64) error {
	if got < want {
		return fmt.Errorf("it is at %d of %d", got, want)
	}
	return nil
}
