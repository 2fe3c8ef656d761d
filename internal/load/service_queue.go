package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
)

type queueService struct {
	url     string
	options client.Options
	api     *admin.Client
	clients []*client.Client
}

// QueueService returns the Service of the queue protocol. That cannot count or delete a
// queue, so it needs the same cluster's HTTP API, which stays the caller's to close.
func QueueService(url string, options client.Options, api *admin.Client) Service {
	options.Name, options.MaxPending, options.MaxPendingBytes = "flotilla bench", WindowMessages, WindowBytes
	return &queueService{url: url, options: options, api: api}
}

func (s *queueService) create(ctx context.Context, b *Benchmark, name string) error {
	_, err := s.api.DeclareQueue(ctx, admin.QueueConfig{Name: name, Durable: true, Replicas: b.Replicas})
	if errors.Is(err, admin.ErrRefused) || errors.Is(err, admin.ErrUnavailable) {
		return refusedError{err}
	}
	return err
}

// dial makes sure that the queue is there. In another cluster than the API's, a publish
// would create one that nobody removes.
func (s *queueService) dial(ctx context.Context, name string) (*client.Client, error) {
	c, err := client.Connect(ctx, s.url, s.options)
	if err != nil {
		return nil, err
	}
	s.clients = append(s.clients, c)
	if _, err = c.Locate(ctx, name); client.ErrorCode(err) == admin.CodeQueueNotFound {
		err = fmt.Errorf("%s is not of the same cluster as the HTTP API: %w", s.url, err)
	}
	return c, err
}

func (s *queueService) publisher(ctx context.Context, b *Benchmark, name string, _ int) (Publisher, error) {
	c, err := s.dial(ctx, name)
	return QueuePublisher{Client: c, Queue: name, Size: b.Size}, err
}

// consumer shares out the prefetch.
func (s *queueService) consumer(ctx context.Context, b *Benchmark, name string, _ int) (Consumer, error) {
	c, err := s.dial(ctx, name)
	return subscriber{c, name, max(1, Prefetch*b.Streams/b.Clients)}, err
}

// subscriber subscribes on the clock. Any sooner, a short backlog would all have been delivered before that starts.
type subscriber struct {
	client   *client.Client
	queue    string
	prefetch int
}

func (s subscriber) consume(ctx context.Context, r *run, index int) error {
	consumer, err := s.client.Consume(ctx, s.queue, client.ConsumeOptions{Prefetch: s.prefetch})
	if err != nil {
		return err
	}
	return QueueConsumer{consumer}.consume(ctx, r, index)
}

func (s *queueService) held(ctx context.Context, name string) (int, error) {
	queue, err := s.api.Queue(ctx, name)
	return int(queue.Messages), err
}

func (s *queueService) dismiss(ctx context.Context) {
	for _, c := range s.clients {
		_ = c.Close(ctx) // the run has reported what failed
	}
	s.clients = nil
}

func (s *queueService) remove(ctx context.Context, name string) error {
	if err := s.api.DeleteQueue(ctx, name); admin.ErrorCode(err) != admin.CodeQueueNotFound {
		return err
	}
	return nil
}

func (s *queueService) Close() {}
