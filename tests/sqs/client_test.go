package sqs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	region   = "us-east-1"
	jsonType = "application/x-amz-json-1.0"
	formType = "application/x-www-form-urlencoded"

	// The codes that many tests expect, as the query protocol spells them.
	legacy       = "AWS.SimpleQueueService."
	noSuchQueue  = legacy + "NonExistentQueue"
	invalidValue = "InvalidParameterValue"
	badHandle    = "ReceiptHandleIsInvalid"
)

type attributes = map[string]string

// account is a tenant's, as POST /v1/tenants returns it.
type account struct {
	ID     string `json:"account_id"`
	Key    string `json:"access_key"`
	Secret string `json:"secret_key"`
}

// anyone has a key that no cluster knows, and so is the default tenant.
var anyone = account{ID: "000000000000", Key: "test", Secret: "test"}

func newTenant(t *testing.T, n *harness.Node) (a account) {
	t.Helper()
	if err := n.Call(http.MethodPost, "/v1/tenants", attributes{"name": uniqueName(t)}, &a); err != nil {
		t.Fatal(err)
	}
	return a
}

func (a account) Retrieve(context.Context) (aws.Credentials, error) {
	return aws.Credentials{AccessKeyID: a.Key, SecretAccessKey: a.Secret}, nil
}

// direct uses no proxy, whatever the environment says.
var direct = &http.Client{
	Transport: &http.Transport{MaxIdleConnsPerHost: 16, ExpectContinueTimeout: harness.Patience},
	Timeout:   harness.Patience,
}

// client is the Go SDK's. It checks digests, and does not retry, which would hide faults.
type client struct {
	*sqs.Client
	t *testing.T
}

func connect(t *testing.T, url string, who account, options ...func(*sqs.Options)) client {
	base := sqs.Options{BaseEndpoint: &url, Region: region, Credentials: who, HTTPClient: direct, Retryer: aws.NopRetryer{}}
	return client{sqs.New(base, options...), t}
}

// dial connects the default tenant to a node of the shared cluster.
func dial(t *testing.T, node int) client { return connect(t, cluster.Nodes[node].SQSURL(), anyone) }

type action[In, Out any] = func(context.Context, *In, ...func(*sqs.Options)) (*Out, error)

// must fails the test unless the action succeeds.
func must[In, Out any](t *testing.T, do action[In, Out], in In) *Out {
	t.Helper()
	out, err := do(t.Context(), &in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// try returns only the action's error.
func try[In, Out any](t *testing.T, do action[In, Out], in In) error {
	_, err := do(t.Context(), &in)
	return err
}

// refused checks an error's code and HTTP status.
func refused(t *testing.T, what string, err error, status int, code string) {
	t.Helper()
	fault, isFault := errors.AsType[smithy.APIError](err)
	reply, isReply := errors.AsType[*smithyhttp.ResponseError](err)
	if !isFault || !isReply || fault.ErrorCode() != code || reply.HTTPStatusCode() != status {
		t.Errorf("%s: got %.400v, want %d %s", what, err, status, code)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.400s, want %.400s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// has checks some of a map's entries. An empty value stands for an absent one.
func has(t *testing.T, got, want attributes) {
	t.Helper()
	for name, value := range want {
		equal(t, name, got[name], value)
	}
}

// rawRequest is for what the Go SDK cannot send or does not show. It is unsigned, and in
// the query protocol unless it has a target.
func rawRequest(t *testing.T, method, url, target, body string) *http.Request {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if target != "" {
		r.Header.Set("Content-Type", jsonType)
		r.Header.Set("X-Amz-Target", "AmazonSQS."+target)
	} else if method == http.MethodPost {
		r.Header.Set("Content-Type", formType)
	}
	return r
}

// answered makes the request, and checks the reply's status and that its body holds each part.
func answered(t *testing.T, r *http.Request, status int, parts ...string) (http.Header, string) {
	t.Helper()
	reply, err := direct.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	if reply.StatusCode != status {
		t.Errorf("got status %d, want %d: %.600s", reply.StatusCode, status, body)
	}
	for _, part := range parts {
		if !strings.Contains(string(body), part) {
			t.Errorf("the reply lacks %s: %.600s", part, body)
		}
	}
	return reply.Header, string(body)
}

var (
	foreignToNames = regexp.MustCompile(`[^a-z0-9]`)
	namesGiven     atomic.Int64
)

// uniqueName returns a new name for a queue or a tenant, which starts with the test's.
func uniqueName(t *testing.T) string {
	return fmt.Sprintf("%.40s-%04d", foreignToNames.ReplaceAllString(strings.ToLower(t.Name()), "-"), namesGiven.Add(1))
}
