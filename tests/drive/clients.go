package drive

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
)

// Crew is a set of clients that stop together.
type Crew struct {
	stopping atomic.Bool
	done     sync.WaitGroup
}

// Go starts a client, which must return once the crew is Stopping.
func (c *Crew) Go(client func()) { c.done.Go(client) }

// Stopping reports whether Stop has been called.
func (c *Crew) Stopping() bool { return c.stopping.Load() }

// Stop lets each client finish its step, so that no outcome is left unknown.
func (c *Crew) Stop() {
	c.stopping.Store(true)
	c.done.Wait()
}

// StopIfFailed ends a test that one of its clients has failed.
func StopIfFailed(t *testing.T) {
	if t.Failed() {
		t.FailNow()
	}
}

// repeat runs a client's steps until its crew stops. A step returns how much it
// got done.
func (l *Load) repeat(c *Crew, client string, step func(ctx context.Context, n int) (int, error)) {
	progress := new(atomic.Uint64)
	l.progress[client] = progress
	c.Go(func() {
		for n := 0; !c.Stopping() && l.t.Context().Err() == nil; n++ {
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
	return Unavailable(err) || errors.As(err, &broken)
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

func (l *Load) startPublisher(js jetstream.JetStream, s LoadStream, client string) {
	l.repeat(&l.producers, client, func(ctx context.Context, n int) (int, error) {
		id := fmt.Sprintf("%s-%d", client, n)
		subject := s.Prefix + s.Events[n%len(s.Events)]
		text := fmt.Sprintf(`{"id":%q,"cents":%d,"memo":%q}`, id, 100+n, strings.Repeat("x", n%400))
		l.History.attempt(subject, text)
		send := func(ctx context.Context) error {
			ack, err := js.Publish(ctx, subject, []byte(text), jetstream.WithMsgID(id), NoRetry)
			if err != nil {
				return err
			}
			if ack.Stream != s.Name {
				return fmt.Errorf("%s went to %s", subject, ack.Stream)
			}
			l.History.acknowledge(Message{ack.Stream, ack.Sequence, subject, text})
			return nil
		}
		if l.Strict {
			return 1, send(ctx)
		}
		return 1, persist(ctx, send)
	})
}

func (l *Load) startWorker(js jetstream.JetStream, c LoadConsumer) {
	l.t.Helper()
	consumer, err := js.CreateOrUpdateConsumer(l.t.Context(), c.Stream, jetstream.ConsumerConfig{
		Durable: c.Name, FilterSubject: c.Filter, AckWait: c.AckWait, MaxDeliver: c.MaxDeliver,
	})
	if err != nil {
		l.t.Fatalf("create consumer %s: %v", c.Name, err)
	}
	l.durables = append(l.durables, consumer)
	l.repeat(&l.workers, c.Name, func(ctx context.Context, _ int) (int, error) {
		asked := l.History.Now()
		var msgs []jetstream.Msg
		batch, err := consumer.Fetch(l.FetchBatch, jetstream.FetchMaxWait(FetchWait))
		if err == nil {
			msgs = Collect(batch)
			err = batch.Error()
		}
		if err != nil && !outage(err) {
			return 0, fmt.Errorf("fetch: %w", err)
		}
		return len(msgs), l.process(ctx, c.subscriber(), msgs, asked)
	})
}

// process records a batch, and returns when each of its acks is confirmed.
func (l *Load) process(ctx context.Context, s subscriber, msgs []jetstream.Msg, asked Moment) error {
	var acks errgroup.Group
	for _, msg := range msgs {
		meta, err := msg.Metadata()
		if err != nil {
			return errors.Join(err, acks.Wait())
		}
		m := Message{meta.Stream, meta.Sequence.Stream, msg.Subject(), string(msg.Data())}
		l.History.deliver(delivery{s, m, meta.NumDelivered, asked})
		acks.Go(func() error {
			if err := persist(ctx, msg.DoubleAck); err != nil {
				return fmt.Errorf("ack %v: %w", m.place(), err)
			}
			l.History.confirm(receipt{s, m.seq})
			return nil
		})
	}
	return acks.Wait()
}

// StartLookups adds a client that makes core requests, and two that answer them.
func (l *Load) StartLookups() {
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
