package load

import (
	"context"
	"encoding/base64"
	"strconv"
	"time"
)

// MaxBatch is the most messages that SQS takes in one request.
const MaxBatch = 10

// SQSQueue is a standard queue, as seen through one endpoint.
type SQSQueue struct {
	client        *SQSClient
	endpoint, url string
}

// CreateQueue makes a queue with the default attributes.
func (c *SQSClient) CreateQueue(ctx context.Context, endpoint, name string) (SQSQueue, error) {
	reply, err := c.call(ctx, endpoint, "CreateQueue", fields{"QueueName": name})
	return SQSQueue{client: c, endpoint: endpoint, url: reply.QueueURL}, err
}

// At returns the queue as seen through another endpoint.
func (q SQSQueue) At(endpoint string) SQSQueue {
	q.endpoint = endpoint
	return q
}

func (q SQSQueue) call(ctx context.Context, action string, parameters fields) (sqsReply, error) {
	parameters["QueueUrl"] = q.url
	return q.client.call(ctx, q.endpoint, action, parameters)
}

// callForEach makes the action for one value of its parameter, and its batch form for more.
func (q SQSQueue) callForEach(ctx context.Context, action, parameter string, values []string) error {
	parameters := fields{parameter: values[0]}
	if len(values) > 1 {
		entries := make([]fields, len(values))
		for i, value := range values {
			entries[i] = fields{"Id": strconv.Itoa(i), parameter: value}
		}
		action, parameters = action+"Batch", fields{"Entries": entries}
	}
	_, err := q.call(ctx, action, parameters)
	return err
}

// Send sends so many messages in one request. A body has to be text, so it is random base64.
func (q SQSQueue) Send(ctx context.Context, messages, size int) error {
	bodies := make([]string, messages)
	for i := range bodies {
		bodies[i] = base64.RawStdEncoding.EncodeToString(Payload(size*3/4 + 1))[:size]
	}
	return q.callForEach(ctx, "SendMessage", "MessageBody", bodies)
}

// Receive returns the receipt handles of up to so many messages.
func (q SQSQueue) Receive(ctx context.Context, most int, wait time.Duration) ([]string, error) {
	reply, err := q.call(ctx, "ReceiveMessage", fields{"MaxNumberOfMessages": most, "WaitTimeSeconds": int(wait.Seconds())})
	handles := make([]string, len(reply.Messages))
	for i, m := range reply.Messages {
		handles[i] = m.ReceiptHandle
	}
	return handles, err
}

// Delete deletes at least one message, in one request.
func (q SQSQueue) Delete(ctx context.Context, handles []string) error {
	return q.callForEach(ctx, "DeleteMessage", "ReceiptHandle", handles)
}

// Publisher returns one that sends batches of so many messages.
func (q SQSQueue) Publisher(batch, size int) Publisher {
	return Calls{Messages: batch, Do: func(ctx context.Context) error { return q.Send(ctx, batch, size) }}
}

// Consumer returns one that receives and deletes batches of up to so many, until none is visible.
func (q SQSQueue) Consumer(batch int) Consumer { return sqsConsumer{q, batch} }

type sqsConsumer struct {
	queue SQSQueue
	batch int
}

func (c sqsConsumer) consume(ctx context.Context, r *run, client int) error {
	for r.starting.Err() == nil {
		handles, err := c.queue.Receive(ctx, c.batch, 0)
		if err != nil || len(handles) == 0 {
			return err
		}
		if err := c.queue.Delete(ctx, handles); err != nil {
			return err
		}
		r.consumed(client, len(handles))
	}
	return nil
}
