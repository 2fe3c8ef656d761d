package upgrade

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
	"github.com/flotillamq/flotilla/tests/harness"
)

const fifoQueue = "jobs.fifo"

// tenantSet is a tenant, and what its client was told about its FIFO queue.
type tenantSet struct {
	schema.Credentials
	IDs    []string // of its three messages
	Handle string   // of a delivery that was given back
}

// sqsClient is a tenant's, and uses no proxy.
type sqsClient struct {
	*sqs.Client
	t     *testing.T
	queue *string
}

func connectSQS(t *testing.T, n *harness.Node, who schema.Credentials) sqsClient {
	keys := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: who.AccessKey, SecretAccessKey: who.SecretKey}, nil
	})
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Patience}
	options := sqs.Options{BaseEndpoint: new(n.SQSURL()), Region: "us-east-1", Credentials: keys, HTTPClient: direct}
	return sqsClient{sqs.New(options), t, new(n.SQSURL() + "/" + who.AccountID + "/" + fifoQueue)}
}

func (c sqsClient) send(body string) (id string) {
	c.t.Helper()
	sent, err := c.SendMessage(c.t.Context(), &sqs.SendMessageInput{QueueUrl: c.queue, MessageBody: &body, MessageGroupId: new(group)})
	must(c.t, err)
	return *sent.MessageId
}

func (c sqsClient) receive(most int32) []types.Message {
	c.t.Helper()
	got, err := c.ReceiveMessage(c.t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: c.queue, MaxNumberOfMessages: most, WaitTimeSeconds: 20, ReceiveRequestAttemptId: new(fmt.Sprint("up-to-", most)),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameApproximateReceiveCount},
	})
	must(c.t, err)
	return got.Messages
}

func (c sqsClient) delete(handle string) error {
	_, err := c.DeleteMessage(c.t.Context(), &sqs.DeleteMessageInput{QueueUrl: c.queue, ReceiptHandle: &handle})
	return err
}

// fillTenant leaves nothing in flight, since no lease lasts for ever. It pads the last
// message by that much, which may earn the queue a checkpoint.
func (f *filler) fillTenant(n *harness.Node, name string, padding int) {
	var set tenantSet
	must(f.t, n.Call(http.MethodPost, "/v1/tenants", schema.NewTenant{Name: name}, &set.Credentials))
	ctx, c := f.t.Context(), connectSQS(f.t, n, set.Credentials)
	_, err := c.CreateQueue(ctx, &sqs.CreateQueueInput{
		QueueName: new(fifoQueue), Attributes: map[string]string{"FifoQueue": "true", "ContentBasedDeduplication": "true"},
	})
	must(f.t, err)
	lasting := map[string]string{"max_age": forever.String(), "duplicate_window": forever.String()} // longer than SQS allows
	must(f.t, n.Call(http.MethodPatch, "/v1/streams/"+proto.QueueStream(fifoQueue)+"?tenant="+name, lasting, nil))

	set.IDs = []string{c.send("done"), c.send("returned")}
	out := c.receive(2)
	set.Handle = *out[1].ReceiptHandle
	must(f.t, c.delete(*out[0].ReceiptHandle))
	_, err = c.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: c.queue, ReceiptHandle: &set.Handle})
	must(f.t, err)
	set.IDs = append(set.IDs, c.send("waiting"+strings.Repeat(".", padding)))
	f.tenants = append(f.tenants, set)
}

func wantTenantGoesOn(t *testing.T, n *harness.Node, set tenantSet) {
	t.Helper()
	c := connectSQS(t, n, set.Credentials)
	if id := c.send("done"); id != set.IDs[0] {
		t.Fatalf("repeating a message gave the id %s, want %s", id, set.IDs[0])
	}
	// A handle whose seal no longer held would be refused as ReceiptHandleIsInvalid.
	if fault, ok := errors.AsType[smithy.APIError](c.delete(set.Handle)); !ok || fault.ErrorCode() != "InvalidParameterValue" {
		t.Fatalf("deleting by an old handle gave %v, want it to have expired", fault)
	}
	want := []string{set.IDs[1] + " returned 2", set.IDs[2] + " waiting 1", c.send("later") + " later 1"}
	var got []string
	for _, m := range c.receive(10) {
		got = append(got, fmt.Sprint(*m.MessageId, " ", strings.TrimRight(*m.Body, "."), " ", m.Attributes["ApproximateReceiveCount"]))
		must(t, c.delete(*m.ReceiptHandle))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("tenant %s received %q, want %q", set.Name, got, want)
	}
}
