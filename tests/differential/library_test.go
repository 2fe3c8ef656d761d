package differential

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// library returns nats.go's JetStream client, and a context for the whole scenario.
func (s *side) library() (jetstream.JetStream, context.Context) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2**patience)
	s.t.Cleanup(cancel)
	return harness.JetStream(s.t, s.conn), ctx
}

// legacy returns nats.go's older JetStream client.
func (s *side) legacy() nats.JetStreamContext {
	js, err := s.conn.JetStream(nats.MaxWait(*patience))
	s.check(err)
	return js
}

// receive waits for the next value of a library's channel.
func receive[T any](s *side, values <-chan T) (value T) {
	s.t.Helper()
	select {
	case value = <-values:
	case <-time.After(*patience):
		s.check(errors.New("gave up waiting for the library"))
	}
	return value
}

func (s *side) noteMsg(step string, m jetstream.Msg) {
	s.t.Helper()
	meta, err := m.Metadata()
	s.check(err)
	s.note(step, map[string]any{
		"subject": m.Subject(), "body": string(m.Data()), "header": m.Headers(), "sequence": meta.Sequence, "deliveries": meta.NumDelivered,
	})
}

func TestLibraryPublishAndConsume(t *testing.T) {
	compareReplicated(t, func(s *side) {
		js, ctx := s.library()
		_, err := js.Stream(ctx, s.name)
		s.outcome("a missing stream", nil, err)
		stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: s.name, Subjects: []string{s.expand("~.>")}, Replicas: s.replicas})
		s.check(err)
		s.settle()
		s.note("the stream", stream.CachedInfo().Config)

		var futures []jetstream.PubAckFuture
		for i := range 20 {
			future, err := js.PublishAsync(s.expand("~.a"), fmt.Append(nil, i), jetstream.WithMsgID(fmt.Sprint(i)))
			s.check(err)
			futures = append(futures, future)
		}
		for _, future := range futures {
			s.note("an asynchronous publish", receive(s, future.Ok()))
		}
		s.converge()

		consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "c", FilterSubjects: []string{s.expand("~.a"), s.expand("~.b")}})
		s.check(err)
		s.settle()
		fetched, err := consumer.Fetch(5, jetstream.FetchMaxWait(*patience))
		s.check(err)
		for m := range fetched.Messages() {
			s.noteMsg("Fetch", m)
			s.check(m.DoubleAck(ctx))
		}
		// A buffer of a few messages is refilled many times, and stalls if the counts of bytes drift.
		messages, err := consumer.Messages(jetstream.PullMaxBytes(600))
		s.check(err)
		for range 15 {
			m, err := messages.Next(jetstream.NextContext(ctx))
			s.check(err)
			s.noteMsg("Messages", m)
			s.check(m.DoubleAck(ctx))
		}
		messages.Stop()
		s.look("the progress", func() any {
			return flatten(s.ask(s.conn, "$JS.API.CONSUMER.INFO.~.c", "")).only("delivered", "ack_floor", "num_pending")
		})
	})
}

func TestLibraryOrderedConsumer(t *testing.T) {
	compareReplicated(t, func(s *side) {
		js, ctx := s.library()
		s.stream("~", "")
		s.fill("a b a")
		consumer, err := js.OrderedConsumer(ctx, s.name, jetstream.OrderedConsumerConfig{FilterSubjects: []string{s.expand("~.a")}})
		s.check(err)
		s.settle()
		messages := make(chan jetstream.Msg, 8)
		consuming, err := consumer.Consume(func(m jetstream.Msg) { messages <- m })
		s.check(err)
		defer consuming.Stop()
		s.noteMsg("stored before", receive(s, messages))
		s.noteMsg("stored before", receive(s, messages))
		s.fill("b a")
		s.noteMsg("stored after", receive(s, messages))
	})
}

func TestLegacySubscriptions(t *testing.T) {
	compareReplicated(t, func(s *side) {
		js, subject := s.legacy(), s.expand("~.a")
		s.stream("~", "")
		s.fill("a b a")
		read := func(step string, sub *nats.Subscription, err error) {
			s.check(err)
			for range 2 {
				m, err := sub.NextMsg(*patience)
				s.check(err)
				meta, err := m.Metadata()
				s.check(err)
				s.alias(meta.Consumer, "<consumer>")
				s.note(step, show(m))
			}
		}
		sub, err := js.SubscribeSync(subject, nats.OrderedConsumer())
		read("ordered", sub, err)
		sub, err = js.SubscribeSync(subject, nats.Durable("durable"), nats.MaxDeliver(3))
		read("durable", sub, err)
		s.consumerInfo("durable")
		_, err = js.SubscribeSync(subject, nats.Durable("durable"), nats.MaxDeliver(3))
		s.outcome("a second subscription", nil, err)
		sub, err = js.QueueSubscribeSync(subject, "queue")
		read("queue", sub, err)

		sub, err = js.PullSubscribe(subject, "pulled")
		s.check(err)
		s.settle()
		_, err = js.PullSubscribe(subject, "pulled", nats.AckWait(time.Hour))
		s.outcome("other settings", nil, err)
		fetched, err := sub.Fetch(2, nats.MaxWait(*patience))
		s.outcome("Fetch", showAll(fetched), err)
		_, err = js.SubscribeSync(s.expand("~nowhere"))
		s.outcome("no stream", nil, err)
	})
}
