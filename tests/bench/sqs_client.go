package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	sqsTenant = "bench"
	sqsRegion = "us-east-1"
	// sqsBatch and longestWait are the most that SQS allows.
	sqsBatch    = 10
	longestWait = 20 * time.Second
)

// sqsClient speaks SQS's JSON protocol as a tenant. It has the AWS SDK's signer and none of
// its middleware, which would compete with the nodes for the cores. It never retries.
type sqsClient struct {
	http   *http.Client
	signer *v4.Signer
	keys   aws.Credentials
}

func (t *trial) newSQSClient() *sqsClient {
	var account admin.Credentials
	t.cluster.Nodes[0].MustCall(http.MethodPost, "/v1/tenants", map[string]string{"name": sqsTenant}, &account)
	transport := &http.Transport{MaxIdleConnsPerHost: idlePolls, DisableCompression: true, WriteBufferSize: 16 << 10, ReadBufferSize: 16 << 10}
	t.Cleanup(transport.CloseIdleConnections)
	return &sqsClient{
		http:   &http.Client{Transport: transport},
		signer: v4.NewSigner(),
		keys:   aws.Credentials{AccessKeyID: account.AccessKey, SecretAccessKey: account.SecretKey},
	}
}

// sqsRequest is an encoded action, which can be made many times.
type sqsRequest struct {
	action, digest string
	body           []byte
}

type fields = map[string]any

func newSQSRequest(action string, parameters fields) sqsRequest {
	body, _ := json.Marshal(parameters) // strings, numbers and collections of them always encode
	digest := sha256.Sum256(body)
	return sqsRequest{action: action, digest: hex.EncodeToString(digest[:]), body: body}
}

// sqsReply has what the scenarios read of any action's reply.
type sqsReply struct {
	QueueURL string
	Messages []struct{ ReceiptHandle string }
	Failed   []struct{ Code, Message string }
}

// call signs a request and makes it. A batch fails if any entry does.
func (c *sqsClient) call(ctx context.Context, n *harness.Node, r sqsRequest) (reply sqsReply, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.SQSURL(), bytes.NewReader(r.body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "AmazonSQS."+r.action)
	if err := c.signer.SignHTTP(ctx, c.keys, request, r.digest, "sqs", sqsRegion, time.Now()); err != nil {
		return reply, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply, err
	}
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %s: %s", r.action, response.Status, body)
	}
	if err = json.Unmarshal(body, &reply); err == nil && len(reply.Failed) > 0 {
		err = fmt.Errorf("%s: entries failed: %v", r.action, reply.Failed)
	}
	return reply, err
}

// sqsQueue is a standard queue with the default attributes.
type sqsQueue struct {
	*sqsClient
	name, url string
	entrance  *harness.Node
}

func (c *sqsClient) createQueue(t *trial, name string) *sqsQueue {
	reply, err := c.call(t.ctx, t.cluster.Nodes[0], newSQSRequest("CreateQueue", fields{"QueueName": name}))
	t.must(err, "create a queue")
	q := &sqsQueue{sqsClient: c, name: name, url: reply.QueueURL}
	q.entrance = t.entrance(q.wantStored(t, 0, 0))
	return q
}

// wantStored fails the run unless the queue has stored and still holds that many messages,
// with every replica current. It returns the leader.
func (q *sqsQueue) wantStored(t *trial, stored, held int) (leader *harness.Node) {
	harness.Await(t, "the replicas of "+q.name+" to hold what was confirmed", func() error {
		var s admin.Stream
		if err := t.cluster.Nodes[0].HTTP(http.MethodGet, "/v1/streams/"+proto.QueueStream(q.name)+"?tenant="+sqsTenant, &s); err != nil {
			return err
		}
		current := 0
		for _, r := range s.Replicas {
			if r.Current {
				current++
			}
		}
		if leader = t.cluster.Node(s.Leader); leader == nil || current != replicas {
			return fmt.Errorf("the replicas are %+v", s.Replicas)
		}
		if int(s.LastSeq) != stored || int(s.Messages) != held {
			return fmt.Errorf("it stored %d and holds %d, want %d and %d", s.LastSeq, s.Messages, stored, held)
		}
		return nil
	})
	return leader
}

// sending returns a request that sends that many messages.
func (q *sqsQueue) sending(messages int) sqsRequest {
	bodies := make([]string, messages)
	for i := range bodies {
		bodies[i] = hex.EncodeToString(payload(messageSize / 2)) // a body has to be text
	}
	return q.request("SendMessage", "MessageBody", bodies)
}

func (q *sqsQueue) receiving(most int, wait time.Duration) sqsRequest {
	return newSQSRequest("ReceiveMessage", fields{"QueueUrl": q.url, "MaxNumberOfMessages": most, "WaitTimeSeconds": int(wait.Seconds())})
}

func (q *sqsQueue) deleting(received sqsReply) sqsRequest {
	handles := make([]string, len(received.Messages))
	for i, m := range received.Messages {
		handles[i] = m.ReceiptHandle
	}
	return q.request("DeleteMessage", "ReceiptHandle", handles)
}

// request returns the action for one value of its parameter, and its batch form for more.
func (q *sqsQueue) request(action, parameter string, values []string) sqsRequest {
	if len(values) == 1 {
		return newSQSRequest(action, fields{"QueueUrl": q.url, parameter: values[0]})
	}
	entries := make([]fields, len(values))
	for i, value := range values {
		entries[i] = fields{"Id": strconv.Itoa(i), parameter: value}
	}
	return newSQSRequest(action+"Batch", fields{"QueueUrl": q.url, "Entries": entries})
}
