package load

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

type sqsService struct {
	client    *SQSClient
	endpoints []string
}

// SQSService returns the Service of SQS, which takes over the client. Clients take the endpoints in turn.
func SQSService(client *SQSClient, endpoints []string) Service {
	return &sqsService{client: client, endpoints: endpoints}
}

func (s *sqsService) queue(ctx context.Context, name string, client int) (SQSQueue, error) {
	endpoint := s.endpoints[client%len(s.endpoints)]
	reply, err := s.client.call(ctx, endpoint, "GetQueueUrl", fields{"QueueName": name})
	return SQSQueue{client: s.client, endpoint: endpoint, url: reply.QueueURL}, err
}

// create first asks for the queue, which changes nothing. So a wrong address or key is known to have left nothing behind.
func (s *sqsService) create(ctx context.Context, _ *Benchmark, name string) error {
	if _, err := s.queue(ctx, name, 0); err != nil && !isNoQueue(err) {
		return refusedError{err}
	}
	_, err := s.client.CreateQueue(ctx, s.endpoints[0], name)
	return err
}

func isNoQueue(err error) bool {
	refusal, is := errors.AsType[sqsError](err)
	return is && refusal.code() == "QueueDoesNotExist"
}

func (s *sqsService) publisher(ctx context.Context, b *Benchmark, name string, client int) (Publisher, error) {
	q, err := s.queue(ctx, name, client)
	return q.Publisher(b.Batch, b.Size), err
}

func (s *sqsService) consumer(ctx context.Context, b *Benchmark, name string, client int) (Consumer, error) {
	q, err := s.queue(ctx, name, client)
	return q.Consumer(b.Batch), err
}

func (s *sqsService) held(ctx context.Context, name string) (held int, err error) {
	q, err := s.queue(ctx, name, 0)
	if err != nil {
		return 0, err
	}
	counts := []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"}
	reply, err := q.call(ctx, "GetQueueAttributes", fields{"AttributeNames": counts})
	if err != nil {
		return 0, err
	}
	for _, attribute := range counts {
		count, err := strconv.Atoi(reply.Attributes[attribute])
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", attribute, err)
		}
		held += count
	}
	return held, nil
}

// dismiss has nothing to do: the clients share their connections, and a run leaves no request on them.
func (s *sqsService) dismiss(context.Context) {}

func (s *sqsService) remove(ctx context.Context, name string) error {
	q, err := s.queue(ctx, name, 0)
	if err == nil {
		_, err = q.call(ctx, "DeleteQueue", fields{})
	}
	if isNoQueue(err) {
		return nil
	}
	return err
}

func (s *sqsService) Close() { s.client.Close() }
