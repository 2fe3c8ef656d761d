package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func createR3(t *testing.T, js jetstream.JetStream, config jetstream.StreamConfig) jetstream.Stream {
	t.Helper()
	config.Replicas = 3
	stream, err := js.CreateStream(t.Context(), config)
	if err != nil {
		t.Fatalf("create stream %s: %v", config.Name, err)
	}
	return stream
}

// awaitState waits until a stream has that last sequence and that many messages.
func awaitState(t *testing.T, js jetstream.JetStream, name string, last, messages uint64) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s to hold %d messages up to %d", name, messages, last), func() error {
		stream, err := js.Stream(t.Context(), name)
		if err == nil && (stream.CachedInfo().State.LastSeq != last || stream.CachedInfo().State.Msgs != messages) {
			err = fmt.Errorf("its state is %+v", stream.CachedInfo().State)
		}
		return err
	})
}

// readStream returns the first count messages of a stream.
func readStream(t *testing.T, js jetstream.JetStream, name string, count int) []jetstream.Msg {
	t.Helper()
	reader, err := js.CreateConsumer(t.Context(), name, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Hour})
	if err != nil {
		t.Fatalf("read %s: %v", name, err)
	}
	return drive.Fetch(t, reader, count)
}

// publishAround publishes the numbers from first to last on each subject, and calls
// halfway while some of them are on their way.
func publishAround(t *testing.T, js jetstream.JetStream, subjects []string, first, last int, halfway func()) {
	t.Helper()
	var futures []jetstream.PubAckFuture
	for n := first; n <= last; n++ {
		for _, subject := range subjects {
			future, err := js.PublishMsgAsync(&nats.Msg{Subject: subject, Data: strconv.AppendInt(nil, int64(n), 10)}, drive.NoRetry)
			if err != nil {
				t.Fatalf("publish: %v", err)
			}
			futures = append(futures, future)
		}
		if n == (first+last)/2 {
			awaitStored(t, futures[len(futures)/2])
			futures = slices.Delete(futures, len(futures)/2, len(futures)/2+1)
			halfway()
		}
	}
	awaitStored(t, futures...)
}

func awaitStored(t *testing.T, futures ...jetstream.PubAckFuture) {
	t.Helper()
	for _, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			t.Fatalf("publish: %v", err)
		case <-time.After(harness.Patience):
			t.Fatal("a publish was never answered")
		}
	}
}

func TestMirrorsAndSourcesSurviveFailover(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	const each = 400
	c := harness.Start(t, harness.Options{})
	// The clients' node is never the victim, so their publishes land once.
	home, victim, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	js := home.JetStream()
	createR3(t, js, jetstream.StreamConfig{Name: "LOG"})
	createR3(t, js, jetstream.StreamConfig{Name: "QUEUE", Retention: jetstream.WorkQueuePolicy})
	createR3(t, js, jetstream.StreamConfig{Name: "MIRROR", Mirror: &jetstream.StreamSource{Name: "LOG"}})
	createR3(t, js, jetstream.StreamConfig{Name: "BOTH", Sources: []*jetstream.StreamSource{{Name: "LOG"}, {Name: "QUEUE"}}})

	total := 0
	for _, round := range []struct {
		fault           fault
		origins, copies *harness.Node
	}{
		{kill, victim, other},
		{kill, other, victim},
		{freeze, other, victim}, // the thawed node goes on copying until it finds that it was replaced
	} {
		for stream, leader := range map[string]*harness.Node{"LOG": round.origins, "QUEUE": round.origins, "MIRROR": round.copies, "BOTH": round.copies} {
			drive.StepDown(c, stream, leader)
		}
		publishAround(t, js, []string{"LOG", "QUEUE"}, total+1, total+each, func() { round.fault.inflict(victim) })
		total += each
		awaitState(t, js, "MIRROR", uint64(total), uint64(total))
		round.fault.undo(victim)
		publishAround(t, js, []string{"LOG", "QUEUE"}, total+1, total+each, c.AwaitReady)
		total += each
	}
	awaitState(t, js, "MIRROR", uint64(total), uint64(total))
	awaitState(t, js, "BOTH", uint64(2*total), uint64(2*total))
	awaitState(t, js, "QUEUE", uint64(total), 0)
	wantMirrored(t, readStream(t, js, "LOG", total), readStream(t, js, "MIRROR", total))
	wantEachSourceInOrder(t, readStream(t, js, "BOTH", 2*total))
	drive.WantIdentical(t, c, "MIRROR", 3)
	drive.WantIdentical(t, c, "BOTH", 3)
}

func wantMirrored(t *testing.T, originals, copies []jetstream.Msg) {
	t.Helper()
	describe := func(m jetstream.Msg) string {
		meta := drive.Metadata(t, m)
		return fmt.Sprintf("%d %d %s %s", meta.Sequence.Stream, meta.Timestamp.UnixNano(), m.Subject(), m.Data())
	}
	for i := range originals {
		if got, want := describe(copies[i]), describe(originals[i]); got != want {
			t.Fatalf("the mirror has %q for %q", got, want)
		}
	}
}

func wantEachSourceInOrder(t *testing.T, copies []jetstream.Msg) {
	t.Helper()
	seen := map[string]int{}
	for _, m := range copies {
		seen[m.Subject()]++
		n, from := strconv.Itoa(seen[m.Subject()]), m.Headers().Get("Nats-Stream-Source")
		if string(m.Data()) != n || !strings.HasPrefix(from, m.Subject()+" "+n+" ") {
			t.Fatalf("copy %s of %s has body %q, and came from %q", n, m.Subject(), m.Data(), from)
		}
	}
}
