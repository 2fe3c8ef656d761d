package sqs

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

// queue is a queue and the client that reaches it.
type queue struct {
	client
	name string
	url  *string
}

// fifo makes a FIFO queue that deduplicates by content.
var fifo = attributes{"FifoQueue": "true", "ContentBasedDeduplication": "true"}

// create makes a queue where no message comes back by itself, unless the settings say so.
func (c client) create(settings ...attributes) queue {
	c.t.Helper()
	name, all := uniqueName(c.t), attributes{"VisibilityTimeout": "600"}
	for _, s := range settings {
		maps.Copy(all, s)
	}
	if all["FifoQueue"] != "" {
		name += ".fifo"
	}
	return queue{c, name, must(c.t, c.CreateQueue, sqs.CreateQueueInput{QueueName: &name, Attributes: all}).QueueUrl}
}

// via returns the same queue, at the same URL, for another client.
func (q queue) via(c client) queue { return queue{c, q.name, q.url} }

func (q queue) stream() string { return proto.QueueStream(q.name) }

func (q queue) arn() *string { return new(q.attributes()["QueueArn"]) }

// asDeadLetterQueue returns the setting that sends messages here after so many receives.
func (q queue) asDeadLetterQueue(receives int) attributes {
	return attributes{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, *q.arn(), receives)}
}

func (q queue) attributes() attributes {
	q.t.Helper()
	return must(q.t, q.GetQueueAttributes, sqs.GetQueueAttributesInput{QueueUrl: q.url, AttributeNames: []types.QueueAttributeName{"All"}}).Attributes
}

func (q queue) set(settings attributes) error {
	return try(q.t, q.SetQueueAttributes, sqs.SetQueueAttributesInput{QueueUrl: q.url, Attributes: settings})
}

// holds waits until the queue reports these counts.
func (q queue) holds(visible, inFlight, delayed int) {
	q.t.Helper()
	want := fmt.Sprint(visible, inFlight, delayed)
	harness.Await(q.t, "messages visible, in flight and delayed to be "+want, func() error {
		const count = "ApproximateNumberOfMessages"
		a := q.attributes()
		if got := a[count] + " " + a[count+"NotVisible"] + " " + a[count+"Delayed"]; got != want {
			return fmt.Errorf("they are %s", got)
		}
		return nil
	})
}

// send sends messages of one group, or of none if that is empty.
func (q queue) send(group string, bodies ...string) {
	q.t.Helper()
	for some := range slices.Chunk(bodies, 10) {
		out := must(q.t, q.SendMessageBatch, sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: entries(group, some...)})
		if len(out.Successful) != len(some) {
			q.t.Fatalf("%d of %d were sent", len(out.Successful), len(some))
		}
	}
}

func entries(group string, bodies ...string) []types.SendMessageBatchRequestEntry {
	list := make([]types.SendMessageBatchRequestEntry, len(bodies))
	for i, body := range bodies {
		list[i] = types.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: &body}
		if group != "" {
			list[i].MessageGroupId = &group
		}
	}
	return list
}

// receive makes one request, for all attributes unless it names some.
func (q queue) receive(in sqs.ReceiveMessageInput) []types.Message {
	q.t.Helper()
	in.QueueUrl = q.url
	if in.MessageAttributeNames == nil {
		in.MessageAttributeNames = []string{"All"}
	}
	if in.MessageSystemAttributeNames == nil {
		in.MessageSystemAttributeNames = []types.MessageSystemAttributeName{"All"}
	}
	return must(q.t, q.ReceiveMessage, in).Messages
}

// expect receives exactly these messages, in this order, waiting for them if need be.
func (q queue) expect(want ...string) (got []types.Message) {
	q.t.Helper()
	for len(got) < len(want) {
		more := q.receive(sqs.ReceiveMessageInput{MaxNumberOfMessages: int32(min(len(want)-len(got), 10)), WaitTimeSeconds: 20})
		if len(more) == 0 {
			break
		}
		got = append(got, more...)
	}
	if !slices.Equal(bodies(got), want) {
		q.t.Fatalf("received %.80q, want %.80q", bodies(got), want)
	}
	return got
}

func (q queue) expectNothing() {
	q.t.Helper()
	if got := q.receive(sqs.ReceiveMessageInput{MaxNumberOfMessages: 10}); got != nil {
		q.t.Fatalf("received %.80q, want no list at all", bodies(got))
	}
}

func bodies(messages []types.Message) (list []string) {
	for _, m := range messages {
		list = append(list, aws.ToString(m.Body))
	}
	return list
}

func numbered(prefix string, count int) (list []string) {
	for i := range count {
		list = append(list, prefix+strconv.Itoa(i))
	}
	return list
}

func (q queue) tryDelete(handle *string) error {
	return try(q.t, q.DeleteMessage, sqs.DeleteMessageInput{QueueUrl: q.url, ReceiptHandle: handle})
}

func (q queue) delete(messages ...types.Message) {
	q.t.Helper()
	for _, m := range messages {
		if err := q.tryDelete(m.ReceiptHandle); err != nil {
			q.t.Fatal(err)
		}
	}
}

func (q queue) tryHide(handle *string, seconds int32) error {
	return try(q.t, q.ChangeMessageVisibility, sqs.ChangeMessageVisibilityInput{QueueUrl: q.url, ReceiptHandle: handle, VisibilityTimeout: seconds})
}

// hide changes the messages' visibility. Zero gives them back.
func (q queue) hide(seconds int32, messages ...types.Message) {
	q.t.Helper()
	for _, m := range messages {
		if err := q.tryHide(m.ReceiptHandle, seconds); err != nil {
			q.t.Fatal(err)
		}
	}
}

func receivedTimes(t *testing.T, m types.Message, want int) {
	t.Helper()
	equal(t, "receives of "+*m.Body, m.Attributes["ApproximateReceiveCount"], strconv.Itoa(want))
}
