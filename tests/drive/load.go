package drive

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	// FetchWait is how long a pull waits, where its client would pull again.
	FetchWait = 500 * time.Millisecond
	// pace is the least time between one client's requests. It leaves a small
	// machine some room for the nodes.
	pace = 10 * time.Millisecond
	// attemptTimeout is how long a client waits for an answer that may have died
	// with a node, before it asks again.
	attemptTimeout = 2 * time.Second
	// stride is how much every client must get done between two faults.
	stride = 20

	lookupSubject = "rpc.dict.lookup" // outside every stream
)

// Load is the clients of a workload. They behave as careful applications do:
// they reconnect, resend under the same message id, and repeat an ack until it
// is confirmed.
type Load struct {
	Workload
	t         *testing.T
	cluster   *harness.Cluster
	History   *History
	producers Crew
	workers   Crew
	durables  []jetstream.Consumer
	progress  map[string]*atomic.Uint64 // by client
}

// AwaitProgress waits until every client has got further than it is now.
func (l *Load) AwaitProgress(when string) {
	l.t.Helper()
	goals := map[string]uint64{}
	for client, progress := range l.progress {
		goals[client] = progress.Load() + stride
	}
	for client, goal := range goals {
		harness.Await(l.t, client+" to make progress "+when, func() error {
			StopIfFailed(l.t)
			return AtLeast(l.progress[client].Load(), goal)
		})
	}
}

// StopPublishing leaves only the consumers at work.
func (l *Load) StopPublishing() { l.producers.Stop() }

// drain stops publishing, and then the workers once nothing is left for them. An
// ack that the cluster forgot would be pending until it came back, so this also
// gives every such ack the time to show itself.
func (l *Load) drain() {
	l.t.Helper()
	l.StopPublishing()
	for _, consumer := range l.durables {
		info := consumer.CachedInfo()
		harness.AwaitWithin(l.t, info.Config.AckWait+harness.Patience, info.Name+" to consume everything", func() error {
			StopIfFailed(l.t)
			return drained(l.t.Context(), consumer)
		})
	}
	l.workers.Stop()
}

func drained(ctx context.Context, consumer jetstream.Consumer) error {
	info, err := consumer.Info(ctx)
	if err != nil {
		return err
	}
	if info.NumPending > 0 || info.NumAckPending > 0 {
		return fmt.Errorf("%d messages are undelivered, and %d unacknowledged", info.NumPending, info.NumAckPending)
	}
	return nil
}

// Finish drains the load, and checks its history against the streams, each of
// which must have that many identical replicas. It returns what they hold.
func (l *Load) Finish(replicas int) (stored []Message) {
	l.t.Helper()
	l.drain()
	js := l.cluster.Live()[0].JetStream()
	for _, s := range l.Streams {
		stored = append(stored, ReadAll(l.t, js, s.Name)...)
		WantIdentical(l.t, l.cluster, s.Name, replicas)
	}
	var subscribers []subscriber
	for _, consumer := range l.Consumers {
		subscribers = append(subscribers, consumer.subscriber())
	}
	if err := l.History.check(stored, subscribers); err != nil {
		l.t.Error(err)
	}
	l.t.Logf("checked %d messages and %d deliveries", len(stored), len(l.History.deliveries))
	return stored
}

// AddBallast publishes noise to the first stream, under a subject that no consumer wants.
func (l *Load) AddBallast(subject string, count, size int) {
	l.t.Helper()
	js := l.cluster.AwaitLeader(l.Streams[0].Name).JetStream()
	for range count {
		data := Noise(uint64(l.History.Now()), size)
		text := string(data)
		l.History.attempt(subject, text)
		ack, err := js.Publish(l.t.Context(), subject, data, NoRetry)
		if err != nil {
			l.t.Fatalf("publish ballast: %v", err)
		}
		l.History.acknowledge(Message{ack.Stream, ack.Sequence, subject, text})
	}
}
