package workload

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	// messageGroups is few enough for a receive to get several messages of one.
	messageGroups = 6
	receiveBatch  = 10
	releaseEvery  = 10 // deliveries
)

// sqsSender sends batches. The senders of a FIFO queue share its groups.
type sqsSender struct {
	queue *history.SQSQueue
	numbering
}

func (s *sqsSender) step(c *client) { s.deliver(c, sendWindow, s.send) }

// send makes one attempt at each message, and returns those that need another.
func (s *sqsSender) send(c *client, numbers []int) (unconfirmed []int) {
	input := &sqs.SendMessageBatchInput{QueueUrl: &s.queue.Name}
	for i, number := range numbers {
		input.Entries = append(input.Entries, s.compose(c, strconv.Itoa(i), number))
	}
	ctx, cancel := context.WithTimeout(c.load.ctx, c.via.patience)
	defer cancel()
	r := c.begin()
	out, batchErr := c.sqs.SendMessageBatch(ctx, input)
	for i, entry := range input.Entries {
		m, err := history.SQSMessage{Content: sqsContent(entry.MessageBody), Group: aws.ToString(entry.MessageGroupId)}, batchErr
		if err == nil {
			m.MessageID, m.Seq = confirmationOf(out, *entry.Id)
			err = entryError(out.Failed, *entry.Id)
		}
		if record(c.load, &s.queue.Sends, history.SQSSend{Request: c.end(r, err), SQSMessage: m}); err == nil {
			c.progress.Add(1)
		} else {
			unconfirmed = append(unconfirmed, numbers[i])
		}
	}
	return unconfirmed
}

func (s *sqsSender) compose(c *client, id string, number int) types.SendMessageBatchRequestEntry {
	entry := types.SendMessageBatchRequestEntry{Id: &id}
	label, attempt := fmt.Sprintf("%s-%d", c.name, number), s.attempt(number)
	if s.queue.FIFO {
		entry.MessageDeduplicationId, entry.MessageGroupId = &label, new(fmt.Sprint("group", number/2%messageGroups))
	} else {
		label += fmt.Sprint("-", attempt) // a standard queue stores a resend too
	}
	entry.MessageBody = new(string(c.queueBody(label, attempt)))
	return entry
}

func confirmationOf(out *sqs.SendMessageBatchOutput, id string) (messageID string, seq uint64) {
	for _, entry := range out.Successful {
		if aws.ToString(entry.Id) == id {
			return aws.ToString(entry.MessageId), sqsNumber(aws.ToString(entry.SequenceNumber))
		}
	}
	return "", 0
}

func sqsContent(body *string) history.Content {
	content, _ := parseQueueBody("", []byte(aws.ToString(body)))
	return content
}

// sqsNumber is zero for an attribute that is absent.
func sqsNumber(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// sqsReceiver long-polls. It deletes most of what it gets, releases some, and ignores a few.
type sqsReceiver struct{ queue *history.SQSQueue }

// lease is a delivery, and its receipt handle.
type lease struct {
	history.SQSDelivery
	handle *string
}

func (l lease) verdict(r history.Request) history.SQSVerdict {
	return history.SQSVerdict{Request: r, MessageID: l.MessageID, Count: l.Count}
}

func (s sqsReceiver) step(c *client) {
	var done []lease
	for _, l := range s.receive(c) {
		switch finishing := c.load.finishing.Load(); {
		case !finishing && c.random.IntN(dropEvery) == 0: // it comes again when its lease ends
		case !finishing && c.random.IntN(releaseEvery) == 0:
			s.release(c, l)
		default:
			done = append(done, l)
		}
	}
	if len(done) > 0 {
		s.delete(c, done)
	}
}

func (s sqsReceiver) receive(c *client) (leases []lease) {
	var out *sqs.ReceiveMessageOutput
	r := history.SQSReceive{Request: c.do(func(ctx context.Context) (err error) {
		out, err = c.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: &s.queue.Name, MaxNumberOfMessages: 1 + c.random.Int32N(receiveBatch), WaitTimeSeconds: 1,
			VisibilityTimeout: int32(visibility / time.Second), MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
		})
		return err
	})}
	if r.Outcome != history.Done {
		c.pause(retryPause)
		return nil
	}
	for _, m := range out.Messages {
		d := history.SQSDelivery{Count: sqsNumber(m.Attributes["ApproximateReceiveCount"]), SQSMessage: history.SQSMessage{
			Content: sqsContent(m.Body), MessageID: aws.ToString(m.MessageId),
			Group: m.Attributes["MessageGroupId"], Seq: sqsNumber(m.Attributes["SequenceNumber"]),
		}}
		if leases = append(leases, lease{d, m.ReceiptHandle}); !s.isLeftOver(c, d.ID) {
			r.Messages = append(r.Messages, d)
		}
	}
	record(c.load, &s.queue.Receives, r)
	return leases
}

// isLeftOver reports whether the message is an unanswered send of the round before, which
// a standard queue may store however late.
func (s sqsReceiver) isLeftOver(c *client, label string) bool {
	return !s.queue.FIFO && strings.HasPrefix(label, fmt.Sprintf("r%d-", c.load.options.Round-1))
}

func (s sqsReceiver) release(c *client, l lease) {
	record(c.load, &s.queue.Releases, l.verdict(c.do(func(ctx context.Context) error {
		_, err := c.sqs.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: &s.queue.Name, ReceiptHandle: l.handle})
		return err
	})))
}

func (s sqsReceiver) delete(c *client, leases []lease) {
	input := &sqs.DeleteMessageBatchInput{QueueUrl: &s.queue.Name}
	for i, l := range leases {
		input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: l.handle})
	}
	ctx, cancel := context.WithTimeout(c.load.ctx, c.via.patience)
	defer cancel()
	r := c.begin()
	out, batchErr := c.sqs.DeleteMessageBatch(ctx, input)
	for i, l := range leases {
		err := batchErr
		if err == nil {
			err = entryError(out.Failed, strconv.Itoa(i))
		}
		if record(c.load, &s.queue.Deletes, l.verdict(c.end(r, err))); err == nil {
			c.progress.Add(1)
		}
	}
}
