package load

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStreamPublisher publishes through nats.go.
type JetStreamPublisher struct {
	JS       jetstream.JetStream
	Subjects []string // taken in turn, from run to run
	Header   nats.Header
	Size     int

	sent int
}

func (p *JetStreamPublisher) batch() int  { return 1 }
func (p *JetStreamPublisher) window() int { return windowFor(p.Size) }

func (p *JetStreamPublisher) compose(m *nats.Msg) *nats.Msg {
	m.Subject, m.Header, m.Data = p.Subjects[p.sent%len(p.Subjects)], p.Header, Payload(p.Size)
	p.sent++
	return m
}

func (p *JetStreamPublisher) publish(ctx context.Context) error {
	_, err := p.JS.PublishMsg(ctx, p.compose(new(nats.Msg)))
	return err
}

// pipe hears of outcomes through handlers, since waiting on a future costs two channels.
func (p *JetStreamPublisher) pipe(_ context.Context, slots int, done func(int, error)) (pipe, error) {
	messages, slotOf := make([]nats.Msg, slots), make(map[*nats.Msg]int, slots)
	for slot := range messages {
		slotOf[&messages[slot]] = slot
	}
	js, err := jetstream.New(p.JS.Conn(),
		jetstream.WithPublishAsyncMaxPending(slots+1), // so that only the slots ever hold a publish back
		jetstream.WithPublishAsyncAckHandler(func(_ jetstream.JetStream, m *nats.Msg, _ *jetstream.PubAck) { done(slotOf[m], nil) }),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, m *nats.Msg, err error) { done(slotOf[m], err) }),
	)
	if err != nil {
		return pipe{}, err
	}
	start := func(slot int) error {
		_, err := js.PublishMsgAsync(p.compose(&messages[slot]))
		return err
	}
	return pipe{start: start, close: js.CleanupPublisher}, nil
}

// JetStreamConsumer pulls through nats.go, with its default prefetch. It acknowledges each
// message unless the consumer takes no acks, and awaits the confirmation of the last only.
type JetStreamConsumer struct {
	Conn     *nats.Conn // that of Consumer
	Consumer jetstream.Consumer
}

func (c JetStreamConsumer) consume(ctx context.Context, r *run, client int) error {
	messages, err := c.Consumer.Messages(jetstream.StopAfter(r.Messages))
	if err != nil {
		return fmt.Errorf("start pulling: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(r.starting, messages.Stop)()
	acks := c.Consumer.CachedInfo().Config.AckPolicy != jetstream.AckNonePolicy
	var last jetstream.Msg
	for {
		m, err := messages.Next()
		if err != nil {
			if r.starting.Err() == nil {
				return fmt.Errorf("pull: %w", err)
			}
			return c.confirm(ctx, last)
		}
		complete := r.consumed(client, 1)
		if acks {
			last = m
		}
		if complete {
			return c.confirm(ctx, last)
		}
		if acks {
			if err := m.Ack(); err != nil {
				return fmt.Errorf("acknowledge: %w", err)
			}
		}
	}
}

// confirm acknowledges a message, if there is one, and waits. DoubleAck would refuse one that
// has had its ack, as the last has when another client completes the run.
func (c JetStreamConsumer) confirm(ctx context.Context, m jetstream.Msg) error {
	if m == nil {
		return nil
	}
	if _, err := c.Conn.RequestWithContext(ctx, m.Reply(), []byte("+ACK")); err != nil {
		return fmt.Errorf("acknowledge: %w", err)
	}
	return nil
}
