package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	// sqsRegion is as good as any: Flotilla takes a signature for every region.
	sqsRegion = "us-east-1"
	// maxSQSReply has room for a full batch of the largest messages.
	maxSQSReply = 32 << 20
	// sqsBuffer takes a batch of messages of the usual size in one system call.
	sqsBuffer = 16 << 10
)

// SQSClient speaks SQS's JSON protocol. It has the AWS SDK's signer and none of its
// middleware, which would compete with the servers for the cores. It never retries.
type SQSClient struct {
	transport *http.Transport // used bare, so that no redirect is followed
	signer    *v4.Signer
	keys      aws.Credentials
}

// NewSQSClient returns a client that signs nothing if the keys are empty. The TLS settings may be nil.
func NewSQSClient(accessKey, secretKey string, config *tls.Config) *SQSClient {
	return &SQSClient{
		transport: &http.Transport{
			TLSClientConfig: config, DisableCompression: true, WriteBufferSize: sqsBuffer, ReadBufferSize: sqsBuffer,
			MaxIdleConnsPerHost: math.MaxInt, // the callers bound them
		},
		signer: v4.NewSigner(),
		keys:   aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey},
	}
}

// Close hangs up the connections that are not in use.
func (c *SQSClient) Close() { c.transport.CloseIdleConnections() }

type fields = map[string]any

// sqsReply has what is read of any action's reply.
type sqsReply struct {
	QueueURL   string
	Attributes map[string]string
	Messages   []struct{ ReceiptHandle string }
	Failed     []sqsError
}

// sqsError is the refusal of a request, or of an entry in a batch.
type sqsError struct {
	Type          string `json:"__type"`
	Code, Message string
}

func (e sqsError) code() string {
	return cmp.Or(e.Code, e.Type[strings.LastIndexByte(e.Type, '#')+1:])
}

func (e sqsError) Error() string { return e.code() + ": " + e.Message }

// call makes one request. A batch fails if any entry does.
func (c *SQSClient) call(ctx context.Context, endpoint, action string, parameters fields) (sqsReply, error) {
	request, err := c.prepare(ctx, endpoint, action, parameters)
	if err != nil {
		return sqsReply{}, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return sqsReply{}, fmt.Errorf("%s: %w", action, err)
	}
	defer response.Body.Close()
	reply, err := readSQSReply(response)
	if err != nil {
		return sqsReply{}, fmt.Errorf("%s: %w", action, err)
	}
	return reply, nil
}

func (c *SQSClient) prepare(ctx context.Context, endpoint, action string, parameters fields) (*http.Request, error) {
	body, err := json.Marshal(parameters)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	if !c.keys.HasKeys() {
		return request, nil
	}
	digest := sha256.Sum256(body)
	return request, c.signer.SignHTTP(ctx, c.keys, request, hex.EncodeToString(digest[:]), "sqs", sqsRegion, time.Now())
}

func readSQSReply(response *http.Response) (reply sqsReply, err error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxSQSReply))
	if err != nil {
		return reply, err
	}
	var refusal sqsError
	switch {
	case response.StatusCode == http.StatusOK && json.Unmarshal(body, &reply) == nil:
		if len(reply.Failed) > 0 {
			return reply, reply.Failed[0]
		}
		return reply, nil
	case json.Unmarshal(body, &refusal) == nil && refusal.Type != "":
		return reply, refusal
	default:
		return reply, fmt.Errorf("the answer, with the status %s, is not that of an SQS endpoint", response.Status)
	}
}
