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
	publishersPerStream = 2
	fetchBatch          = 100
	fetchWait           = 500 * time.Millisecond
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

// paymentLoad is the clients of the payments workload. They behave as careful
// applications do: they reconnect, resend under the same message id, and repeat
// an ack until it is confirmed.
type paymentLoad struct {
	t         *testing.T
	history   *history
	producers crew
	workers   crew
	consumers []jetstream.Consumer
	progress  map[string]*atomic.Uint64 // by client
}

func startPaymentLoad(t *testing.T, c *harness.Cluster) *paymentLoad {
	t.Helper()
	l := &paymentLoad{t: t, history: newHistory(), progress: map[string]*atomic.Uint64{}}
	t.Cleanup(l.producers.stop)
	t.Cleanup(l.workers.stop)
	for _, consumer := range paymentConsumers {
		l.startWorker(harness.JetStream(t, c.Connect()), consumer)
	}
	for _, stream := range paymentStreams {
		for i := range publishersPerStream {
			l.startPublisher(harness.JetStream(t, c.Connect()), stream, fmt.Sprintf("%s-%d", stream.name, i))
		}
	}
	l.startLookups(c)
	return l
}

// repeat runs a client's steps until its crew stops. A step returns how much it
// got done.
func (l *paymentLoad) repeat(c *crew, client string, step func(ctx context.Context, n int) (int, error)) {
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

// outage reports whether a dead node can explain err.
func outage(err error) bool {
	for _, known := range []error{
		context.DeadlineExceeded, nats.ErrNoResponders, nats.ErrDisconnected,
		jetstream.ErrNoStreamResponse, jetstream.ErrConsumerLeadershipChanged,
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

func (l *paymentLoad) startPublisher(js jetstream.JetStream, s paymentStream, client string) {
	l.repeat(&l.producers, client, func(ctx context.Context, n int) (int, error) {
		id := fmt.Sprintf("%s-%d", client, n)
		subject := s.prefix + s.events[n%len(s.events)]
		text := fmt.Sprintf(`{"id":%q,"cents":%d,"memo":%q}`, id, 100+n, strings.Repeat("x", n%400))
		l.history.attempt(subject, text)
		return 1, persist(ctx, func(ctx context.Context) error {
			ack, err := js.Publish(ctx, subject, []byte(text), jetstream.WithMsgID(id))
			if err != nil {
				return err
			}
			if ack.Stream != s.name {
				return fmt.Errorf("%s went to %s", subject, ack.Stream)
			}
			l.history.acknowledge(message{ack.Stream, ack.Sequence, subject, text})
			return nil
		})
	})
}

func (l *paymentLoad) startWorker(js jetstream.JetStream, c paymentConsumer) {
	l.t.Helper()
	consumer, err := js.CreateOrUpdateConsumer(l.t.Context(), c.stream, jetstream.ConsumerConfig{
		Durable: c.name, FilterSubject: c.filter, AckWait: c.ackWait, MaxDeliver: c.maxDeliver,
	})
	if err != nil {
		l.t.Fatalf("create consumer %s: %v", c.name, err)
	}
	l.consumers = append(l.consumers, consumer)
	l.repeat(&l.workers, c.name, func(ctx context.Context, _ int) (int, error) {
		asked := l.history.now()
		var msgs []jetstream.Msg
		batch, err := consumer.Fetch(fetchBatch, jetstream.FetchMaxWait(fetchWait))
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
func (l *paymentLoad) process(ctx context.Context, s subscriber, msgs []jetstream.Msg, asked moment) error {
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

func (l *paymentLoad) startLookups(c *harness.Cluster) {
	l.t.Helper()
	for range 2 {
		_, err := c.Connect().QueueSubscribe(lookupSubject, "dict", func(request *nats.Msg) {
			_ = request.Respond(append([]byte("owner of "), request.Data...)) // the caller asks again
		})
		if err != nil {
			l.t.Fatalf("subscribe to lookups: %v", err)
		}
	}
	conn := c.Connect()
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
func (l *paymentLoad) awaitProgress(when string) {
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
func (l *paymentLoad) drain() {
	l.t.Helper()
	l.producers.stop()
	for _, consumer := range l.consumers {
		what := consumer.CachedInfo().Name + " to consume everything"
		harness.AwaitWithin(l.t, longestAckWait+harness.Patience, what, func() error {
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
