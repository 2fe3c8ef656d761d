package load

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	consumerName = "bench"
	// A consumer lets defaultWaiting pulls wait, and a client of nats.go may have pullsEach there.
	defaultWaiting = 512
	pullsEach      = 3
)

type natsService struct {
	urls    []string
	options []nats.Option
	control jetstream.JetStream
	clients []*nats.Conn
}

// DialNATS returns the Service of a JetStream cluster. Clients take the URLs in turn, and use no others.
func DialNATS(urls []string, options ...nats.Option) (Service, error) {
	s := &natsService{urls: urls, options: append([]nats.Option{
		nats.Name("flotilla bench"), nats.IgnoreDiscoveredServers(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints; explain reports them
	}, options...)}
	var err error
	if s.control, err = s.dial(strings.Join(urls, ",")); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *natsService) dial(urls string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(urls, s.options...)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", urls, err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
	}
	return js, err
}

func (s *natsService) dialClient(client int) (jetstream.JetStream, error) {
	js, err := s.dial(s.urls[client%len(s.urls)])
	if err == nil {
		s.clients = append(s.clients, js.Conn())
	}
	return js, err
}

// explain adds the reason for a timeout, if the server gave one on the side, as it does for a lack of permission.
func (s *natsService) explain(err error) error {
	if reason := s.control.Conn().LastError(); reason != nil && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w, after %w", err, reason)
	}
	return err
}

// create makes a work queue for consumers, so that an ack removes its message as in the other protocols.
func (s *natsService) create(ctx context.Context, b *Benchmark, name string) error {
	if most := s.control.Conn().MaxPayload(); int64(b.Size) > most {
		return refusedError{fmt.Errorf("the server takes messages of at most %d bytes", most)}
	}
	config := jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage, Replicas: b.Replicas}
	if b.Workload == Consuming {
		config.Retention = jetstream.WorkQueuePolicy
	}
	stream, err := s.control.CreateStream(ctx, config)
	if refusal, is := errors.AsType[*jetstream.APIError](err); is && refusal.Code < 500 || errors.Is(err, nats.ErrNoResponders) {
		return refusedError{err}
	}
	if err == nil && b.Workload == Consuming {
		_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: consumerName, MaxWaiting: max(defaultWaiting, pullsEach*b.Clients), MaxAckPending: Prefetch})
	}
	return s.explain(err)
}

func (s *natsService) publisher(_ context.Context, b *Benchmark, name string, client int) (Publisher, error) {
	js, err := s.dialClient(client)
	return &JetStreamPublisher{JS: js, Subjects: []string{name}, Size: b.Size}, err
}

func (s *natsService) consumer(ctx context.Context, _ *Benchmark, name string, client int) (Consumer, error) {
	js, err := s.dialClient(client)
	if err != nil {
		return nil, err
	}
	consumer, err := js.Consumer(ctx, name, consumerName)
	return JetStreamConsumer{Conn: js.Conn(), Consumer: consumer}, err
}

func (s *natsService) held(ctx context.Context, name string) (int, error) {
	stream, err := s.control.Stream(ctx, name)
	if err != nil {
		return 0, s.explain(err)
	}
	return int(stream.CachedInfo().State.Msgs), nil
}

func (s *natsService) dismiss(context.Context) {
	for _, conn := range s.clients {
		conn.Close()
	}
	s.clients = nil
}

func (s *natsService) remove(ctx context.Context, name string) error {
	if err := s.control.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return s.explain(err)
	}
	return nil
}

func (s *natsService) Close() { s.control.Conn().Close() }
