package drive

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// LoadStream is a stream of a Workload.
type LoadStream struct {
	Name, Prefix string
	MaxAge       time.Duration
	Events       []string // what is published, under the prefix
}

// LoadConsumer is a durable consumer of a Workload. Its filter is a subject, or ends in ">".
type LoadConsumer struct {
	Name, Stream, Filter string
	AckWait              time.Duration
	MaxDeliver           int
}

func (c LoadConsumer) subscriber() subscriber { return subscriber{c.Name, c.Stream, c.Filter} }

// Workload says what a load's clients do.
type Workload struct {
	Streams    []LoadStream
	Consumers  []LoadConsumer
	Publishers int // for each stream
	FetchBatch int
	// Strict publishers never try again: their first error fails the test.
	Strict bool
}

// Steady is a light workload: each stream has one publisher and one consumer. A
// delivery that a fault swallows comes back within a second.
func Steady(streams ...string) Workload {
	w := Workload{Publishers: 1, FetchBatch: stride / 2}
	for _, name := range streams {
		prefix := strings.ToLower(name) + "."
		w.Streams = append(w.Streams, LoadStream{Name: name, Prefix: prefix, Events: []string{"event.opened", "event.closed"}})
		w.Consumers = append(w.Consumers, LoadConsumer{Name: name + "-worker", Stream: name, Filter: prefix + "event.>", AckWait: time.Second})
	}
	return w
}

// Begin creates the workload's streams, and returns once every client is at work.
func (w Workload) Begin(t *testing.T, c *harness.Cluster, replicas int) *Load {
	t.Helper()
	js := c.Nodes[0].JetStream()
	for _, s := range w.Streams {
		config := jetstream.StreamConfig{Name: s.Name, Subjects: []string{s.Prefix + ">"}, Replicas: replicas}
		if _, err := js.CreateStream(t.Context(), config); err != nil {
			t.Fatalf("create stream %s: %v", s.Name, err)
		}
	}
	l := w.Start(t, c, NewHistory())
	l.AwaitProgress("at the start")
	return l
}

// Start runs the workload on streams that exist, and adds what happens to h.
func (w Workload) Start(t *testing.T, c *harness.Cluster, h *History) *Load {
	t.Helper()
	l := &Load{Workload: w, t: t, cluster: c, History: h, progress: map[string]*atomic.Uint64{}}
	t.Cleanup(l.producers.Stop)
	t.Cleanup(l.workers.Stop)
	for _, consumer := range w.Consumers {
		l.startWorker(harness.JetStream(t, c.Connect()), consumer)
	}
	for _, stream := range w.Streams {
		for range w.Publishers {
			// The moment keeps its ids apart from all others in the history.
			l.startPublisher(harness.JetStream(t, c.Connect()), stream, fmt.Sprintf("%s-%d", stream.Name, h.Now()))
		}
	}
	return l
}
