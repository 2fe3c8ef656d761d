package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	fetchWait = 500 * time.Millisecond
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

type loadStream struct {
	name, prefix string
	maxAge       time.Duration
	events       []string // what is published, under the prefix
}

type loadConsumer struct {
	subscriber
	ackWait    time.Duration
	maxDeliver int
}

// workload says what a load's clients do.
type workload struct {
	streams    []loadStream
	consumers  []loadConsumer
	publishers int // for each stream
	fetchBatch int
	// strict publishers never try again: their first error fails the test.
	strict bool
}

// load is the clients of a workload. They behave as careful applications do:
// they reconnect, resend under the same message id, and repeat an ack until it
// is confirmed.
type load struct {
	workload
	t         *testing.T
	cluster   *harness.Cluster
	history   *history
	producers crew
	workers   crew
	durables  []jetstream.Consumer
	progress  map[string]*atomic.Uint64 // by client
}

// start runs the workload on streams that exist, and adds what happens to h.
func (w workload) start(t *testing.T, c *harness.Cluster, h *history) *load {
	t.Helper()
	l := &load{workload: w, t: t, cluster: c, history: h, progress: map[string]*atomic.Uint64{}}
	t.Cleanup(l.producers.stop)
	t.Cleanup(l.workers.stop)
	for _, consumer := range w.consumers {
		l.startWorker(harness.JetStream(t, c.Connect()), consumer)
	}
	for _, stream := range w.streams {
		for range w.publishers {
			// The moment keeps its ids apart from all others in the history.
			l.startPublisher(harness.JetStream(t, c.Connect()), stream, fmt.Sprintf("%s-%d", stream.name, h.now()))
		}
	}
	return l
}

// repeat runs a client's steps until its crew stops. A step returns how much it
// got done.
func (l *load) repeat(c *crew, client string, step func(ctx context.Context, n int) (int, error)) {
	progress := new(atomic.Uint64)
	l.progress[client] = progress
	c.done.Go(func() {
		for n := 0; !c.stopping.Load() && l.t.Context().Err() == nil; n++ {
			next := time.After(pace)
			ctx, cancel := context.WithTimeout(l.t.Context(), harness.Patience)
			done, err := step(ctx, n)
			cancel()
			if err != nil && l.t.Context().Err() == nil {
				l.t.Errorf("%s: %v", client, err)
				return
			}
			progress.Add(uint64(done))
			<-next
		}
	})
}

// outage reports whether a dead or departing node can explain err.
func outage(err error) bool {
	for _, known := range []error{
		context.DeadlineExceeded, nats.ErrNoResponders, nats.ErrDisconnected,
		jetstream.ErrNoStreamResponse, jetstream.ErrConsumerLeadershipChanged, jetstream.ErrServerShutdown,
	} {
		if errors.Is(err, known) {
			return true
		}
	}
	// nats.go returns the error of a write to a connection that has just broken.
	var broken *net.OpError
	return unavailable(err) || errors.As(err, &broken)
}

// persist repeats a request for as long as an outage explains its failure.
func persist(ctx context.Context, request func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := request(attempt)
		cancel()
		if !outage(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up: %w", err)
		case <-time.After(10 * pace):
		}
	}
}

func (l *load) startPublisher(js jetstream.JetStream, s loadStream, client string) {
	l.repeat(&l.producers, client, func(ctx context.Context, n int) (int, error) {
		id := fmt.Sprintf("%s-%d", client, n)
		subject := s.prefix + s.events[n%len(s.events)]
		text := fmt.Sprintf(`{"id":%q,"cents":%d,"memo":%q}`, id, 100+n, strings.Repeat("x", n%400))
		l.history.attempt(subject, text)
		send := func(ctx context.Context) error {
			ack, err := js.Publish(ctx, subject, []byte(text), jetstream.WithMsgID(id), noRetry)
			if err != nil {
				return err
			}
			if ack.Stream != s.name {
				return fmt.Errorf("%s went to %s", subject, ack.Stream)
			}
			l.history.acknowledge(message{ack.Stream, ack.Sequence, subject, text})
			return nil
		}
		if l.strict {
			return 1, send(ctx)
		}
		return 1, persist(ctx, send)
	})
}

func (l *load) startWorker(js jetstream.JetStream, c loadConsumer) {
	l.t.Helper()
	consumer, err := js.CreateOrUpdateConsumer(l.t.Context(), c.stream, jetstream.ConsumerConfig{
		Durable: c.name, FilterSubject: c.filter, AckWait: c.ackWait, MaxDeliver: c.maxDeliver,
	})
	if err != nil {
		l.t.Fatalf("create consumer %s: %v", c.name, err)
	}
	l.durables = append(l.durables, consumer)
	l.repeat(&l.workers, c.name, func(ctx context.Context, _ int) (int, error) {
		asked := l.history.now()
		var msgs []jetstream.Msg
		batch, err := consumer.Fetch(l.fetchBatch, jetstream.FetchMaxWait(fetchWait))
		if err == nil {
			msgs = collect(batch)
			err = batch.Error()
		}
		if err != nil && !outage(err) {
			return 0, fmt.Errorf("fetch: %w", err)
		}
		return len(msgs), l.process(ctx, c.subscriber, msgs, asked)
	})
}

// process records a batch, and returns when each of its acks is confirmed.
func (l *load) process(ctx context.Context, s subscriber, msgs []jetstream.Msg, asked moment) error {
	var acks errgroup.Group
	for _, msg := range msgs {
		meta, err := msg.Metadata()
		if err != nil {
			return errors.Join(err, acks.Wait())
		}
		m := message{meta.Stream, meta.Sequence.Stream, msg.Subject(), string(msg.Data())}
		l.history.deliver(delivery{s, m, meta.NumDelivered, asked})
		acks.Go(func() error {
			if err := persist(ctx, msg.DoubleAck); err != nil {
				return fmt.Errorf("ack %v: %w", m.place(), err)
			}
			l.history.confirm(receipt{s, m.seq})
			return nil
		})
	}
	return acks.Wait()
}

func (l *load) startLookups() {
	l.t.Helper()
	for range 2 {
		_, err := l.cluster.Connect().QueueSubscribe(lookupSubject, "dict", func(request *nats.Msg) {
			_ = request.Respond(append([]byte("owner of "), request.Data...)) // the caller asks again
		})
		if err != nil {
			l.t.Fatalf("subscribe to lookups: %v", err)
		}
	}
	conn := l.cluster.Connect()
	l.repeat(&l.producers, "lookups", func(ctx context.Context, n int) (int, error) {
		key := fmt.Sprintf("key %d", n)
		return 1, persist(ctx, func(ctx context.Context) error {
			reply, err := conn.RequestWithContext(ctx, lookupSubject, []byte(key))
			if err == nil && string(reply.Data) != "owner of "+key {
				return fmt.Errorf("looking up %q gave %q", key, reply.Data)
			}
			return err
		})
	})
}

// awaitProgress waits until every client has got further than it is now.
func (l *load) awaitProgress(when string) {
	l.t.Helper()
	goals := map[string]uint64{}
	for client, progress := range l.progress {
		goals[client] = progress.Load() + stride
	}
	for client, goal := range goals {
		harness.Await(l.t, client+" to make progress "+when, func() error {
			stopIfFailed(l.t)
			return atLeast(l.progress[client].Load(), goal)
		})
	}
}

// drain stops publishing, and then the workers once nothing is left for them. An
// ack that the cluster forgot would be pending until it came back, so this also
// gives every such ack the time to show itself.
func (l *load) drain() {
	l.t.Helper()
	l.producers.stop()
	for _, consumer := range l.durables {
		info := consumer.CachedInfo()
		harness.AwaitWithin(l.t, info.Config.AckWait+harness.Patience, info.Name+" to consume everything", func() error {
			stopIfFailed(l.t)
			return drained(l.t.Context(), consumer)
		})
	}
	l.workers.stop()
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

// finish drains the load, and checks its history against the streams, each of
// which must have that many identical replicas. It returns what they hold.
func (l *load) finish(replicas int) (stored []message) {
	l.t.Helper()
	l.drain()
	js := l.cluster.Live()[0].JetStream()
	for _, s := range l.streams {
		stored = append(stored, readAll(l.t, js, s.name)...)
		wantIdentical(l.t, l.cluster, s.name, replicas)
	}
	var subscribers []subscriber
	for _, consumer := range l.consumers {
		subscribers = append(subscribers, consumer.subscriber)
	}
	if err := l.history.check(stored, subscribers); err != nil {
		l.t.Error(err)
	}
	l.t.Logf("checked %d messages and %d deliveries", len(stored), len(l.history.deliveries))
	return stored
}
