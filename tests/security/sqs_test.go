package security

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// sqsClient has the tenant's key, and does not retry.
func (q *queueTenant) sqsClient() *sqs.Client {
	keys := aws.Credentials{AccessKeyID: q.AccessKey, SecretAccessKey: q.SecretKey}
	return sqs.New(sqs.Options{
		BaseEndpoint: new(q.node.SQSURL()), Region: "us-east-1", HTTPClient: q.node.HTTPClient(), Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
	})
}

func (q *queueTenant) createSQSQueue(name string) (url *string) {
	q.t.Helper()
	created, err := q.sqsClient().CreateQueue(q.t.Context(), &sqs.CreateQueueInput{QueueName: &name})
	q.wantFault(err, "")
	return created.QueueUrl
}

func (q *queueTenant) sendSQS(url *string, body string, options ...func(*sqs.Options)) error {
	_, err := q.sqsClient().SendMessage(q.t.Context(), &sqs.SendMessageInput{QueueUrl: url, MessageBody: &body}, options...)
	return err
}

// wantFault takes no code for a success, and returns the fault's message.
func (q *queueTenant) wantFault(err error, code string) string {
	q.t.Helper()
	fault, refused := errors.AsType[smithy.APIError](err)
	switch {
	case refused && fault.ErrorCode() == code:
		return fault.ErrorMessage()
	case err != nil || code != "":
		q.t.Fatalf("got %v, want the code %q", err, code)
	}
	return ""
}

func TestSQSDoor(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Size: 1, Closed: true, TLS: true}).Nodes[0]

	t.Run("a worker retries a task over TLS", func(t *testing.T) {
		q := newQueueTenant(t, n, "workers", nil)
		client, url := q.sqsClient(), q.createSQSQueue("tasks")
		if want := "https://" + n.SQSAddr + "/" + q.AccountID + "/tasks"; *url != want {
			t.Errorf("the queue is at %s, want %s", *url, want)
		}
		q.wantFault(q.sendSQS(url, "task"), "")
		for _, attempt := range []string{"1", "2"} {
			got, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{
				QueueUrl: url, WaitTimeSeconds: 20, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
			})
			if q.wantFault(err, ""); len(got.Messages) != 1 || got.Messages[0].Attributes["ApproximateReceiveCount"] != attempt {
				t.Fatalf("attempt %s got %+v", attempt, got.Messages)
			}
			if handle := got.Messages[0].ReceiptHandle; attempt == "1" {
				_, err = client.ChangeMessageVisibility(t.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: url, ReceiptHandle: handle})
			} else {
				_, err = client.DeleteMessageBatch(t.Context(), &sqs.DeleteMessageBatchInput{
					QueueUrl: url, Entries: []types.DeleteMessageBatchRequestEntry{{Id: new("a"), ReceiptHandle: handle}},
				})
			}
			q.wantFault(err, "")
		}
		left, err := client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []types.QueueAttributeName{"All"}})
		if q.wantFault(err, ""); left.Attributes["ApproximateNumberOfMessages"]+left.Attributes["ApproximateNumberOfMessagesNotVisible"] != "00" {
			t.Errorf("the queue is left with %v", left.Attributes)
		}
	})

	t.Run("strangers and other tenants", func(t *testing.T) {
		owner, other := newQueueTenant(t, n, "owner", nil), newQueueTenant(t, n, "other", nil)
		url := owner.createSQSQueue("jobs")
		other.createSQSQueue("jobs")
		const missing = "AWS.SimpleQueueService.NonExistentQueue"
		answer := other.wantFault(other.sendSQS(url, "x"), missing)
		for _, unused := range []string{*url + "2", strings.Replace(*url, owner.AccountID, "999999999999", 1)} {
			if got := other.wantFault(other.sendSQS(&unused, "x"), missing); got != answer {
				t.Errorf("%s gives %q, and a queue that exists %q", unused, got, answer)
			}
		}
		unsigned := func(o *sqs.Options) { o.Credentials = nil }
		other.wantFault(other.sendSQS(url, "x", unsigned), "MissingAuthenticationToken")
		other.AccessKey = "unknown"
		other.wantFault(other.sendSQS(url, "x"), "InvalidClientTokenId")
		other.AccessKey = owner.AccessKey
		other.wantFault(other.sendSQS(url, "x"), "SignatureDoesNotMatch")
	})

	t.Run("roles, quotas and suspension", func(t *testing.T) {
		q := newQueueTenant(t, n, "bounded", melon.Fields{"streams": 1})
		url := q.createSQSQueue("one")
		_, err := q.sqsClient().CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("two")})
		q.wantFault(err, "OverLimit")

		q.operate(http.MethodPost, q.path+"/keys", melon.Fields{"role": "read"}, q)
		list := func() error {
			_, err := q.sqsClient().ListQueues(t.Context(), nil)
			return err
		}
		q.wantFault(list(), "")
		q.wantFault(q.sendSQS(url, "x"), "AccessDenied")
		q.operate(http.MethodPost, q.path+"/suspend", nil, nil)
		q.wantFault(list(), "AccessDenied")
	})

	t.Run("the SDK retries what is throttled", func(t *testing.T) {
		const rate = 1000
		q := newQueueTenant(t, n, "hasty", melon.Fields{"rates": melon.Fields{"bytes_in": rate}})
		url := q.createSQSQueue("jobs")
		q.wantFault(q.sendSQS(url, strings.Repeat("x", 3*rate)), "") // a second's burst, and two of debt
		q.wantFault(q.sendSQS(url, "x"), "RequestThrottled")
		q.wantFault(q.sendSQS(url, "x", func(o *sqs.Options) {
			o.Retryer = retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(retry.NewStandard(), 50), 200*time.Millisecond)
		}), "")
	})

	t.Run("a long poll ends with its key", func(t *testing.T) {
		q := newQueueTenant(t, n, "revoked", nil)
		q.operate(http.MethodPatch, q.path, melon.Fields{"audit_data": true}, nil)
		url, ended := q.createSQSQueue("jobs"), make(chan error, 1)
		go func() {
			_, err := q.sqsClient().ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url, WaitTimeSeconds: 20})
			ended <- err
		}()
		harness.Await(t, "the poll to be let in", func() error {
			var log []byte
			if q.operate(http.MethodGet, "/v1/audit?tenant=revoked", nil, &log); !strings.Contains(string(log), "message.consume") {
				return fmt.Errorf("the audit log has %s", log)
			}
			return nil
		})
		q.operate(http.MethodDelete, q.path+"/keys/"+q.AccessKey, nil, nil)
		if why := q.wantFault(<-ended, "InvalidClientTokenId"); !strings.Contains(why, "no longer valid") {
			t.Errorf("the poll ended with %q", why)
		}
	})
}
