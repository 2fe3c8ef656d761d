package sqs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/flotillamq/flotilla/proto"
)

func signed(t *testing.T, action, body string, as proto.Account) *http.Request {
	r := jsonRequest(action, body)
	r.Header.Set("Content-Length", fmt.Sprint(len(body)))
	credentials := aws.Credentials{AccessKeyID: as.AccessKey, SecretAccessKey: as.Secret}
	if err := v4.NewSigner().SignHTTP(t.Context(), credentials, r, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "sqs", "eu-west-1", time.Now()); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestWhoseARequestIs(t *testing.T) {
	const find, missing = `{"QueueName":"q"}`, "400 NonExistentQueue"
	stranger, forger := proto.Account{AccessKey: "test", Secret: "test"}, proto.Account{AccessKey: acme.AccessKey, Secret: "a guess"}
	open, closed := newRig(t, Config{}), newRig(t, Config{RequireAuth: true})

	open.wantOutcome(signed(t, "GetQueueUrl", find, stranger), "200")
	closed.wantOutcome(signed(t, "GetQueueUrl", find, stranger), "403 InvalidClientTokenId")
	closed.wantOutcome(jsonRequest("GetQueueUrl", find), "403 MissingAuthenticationToken")
	for _, r := range []*rig{open, closed} {
		r.wantOutcome(signed(t, "GetQueueUrl", find, forger), "403 SignatureDoesNotMatch")
		wantParts(t, r.wantOutcome(signed(t, "GetQueueUrl", find, acme), missing), `"__type":"com.amazonaws.sqs#QueueDoesNotExist"`)
		wantParts(t, r.wantOutcome(signed(t, "CreateQueue", find, acme), "200"), "/111122223333/q")
		r.wantOutcome(signed(t, "PurgeQueue", `{"QueueUrl":"`+urls+`q"}`, acme), missing)
	}
	open.ok("PurgeQueue", `{"QueueUrl":"https://sqs.us-east-1.amazonaws.com/123456789012/q"}`)
	open.wantOutcome(jsonRequest("PurgeQueue", `{"QueueUrl":"http://node/111122223333/q"}`), missing)
}

// revoking knows acme's key until a body is read from it.
type revoking struct {
	fakeCluster
	io.ReadCloser
	revoked bool
}

func (c *revoking) Read(p []byte) (int, error) {
	c.revoked = true
	return c.ReadCloser.Read(p)
}

func (c *revoking) AccountFresh(context.Context, string) (proto.Account, bool, error) {
	return acme, !c.revoked, nil
}

func TestASlowBodyDoesNotOutliveItsKey(t *testing.T) {
	r, request := newRig(t, Config{}), signed(t, "CreateQueue", `{"QueueName":"late"}`, acme)
	cluster := &revoking{ReadCloser: request.Body}
	r.config.Cluster, request.Body = cluster, cluster
	r.wantOutcome(request, "403 InvalidClientTokenId")
}

func TestWebPagesCannotAct(t *testing.T) {
	r := newRig(t, Config{BaseURL: "https://queues.example"})
	for _, c := range []struct {
		method, host, header, value string
		want                        int
	}{
		{"GET", "127.0.0.1", "Sec-Fetch-Site", "cross-site", 403},
		{"POST", "127.0.0.1", "Origin", "http://page.example", 403},
		{"POST", "page.example", "Origin", "http://page.example", 403}, // its name resolves to loopback
		{"GET", "page.example", "Accept", "*/*", 403},
		{"GET", "10.0.0.1", "User-Agent", "Mozilla/5.0", 403},
		{"GET", "127.0.0.1", "Sec-Fetch-Site", "none", 403}, // a link in a mail, and then a redirect
		{"POST", "queues.example", "Origin", "http://queues.example", 403},
		{"GET", "localhost", "User-Agent", "curl", 200},
		{"GET", "queues.example", "User-Agent", "curl", 200},
		{"POST", "proxy.example", "User-Agent", "Boto3", 200},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		request := httptest.NewRequestWithContext(ctx, c.method, "http://"+c.host+"/q?Action=PurgeQueue", nil)
		request.Header.Set(c.header, c.value)
		if got := r.do(request).Code; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	rebound := jsonRequest("PurgeQueue", `{"QueueUrl":"q"}`) // to an address that is not loopback
	rebound.Header.Set("Origin", "http://"+rebound.Host)
	r.wantOutcome(rebound, "403 AccessDenied")
}

func TestURLsFollowTheCaller(t *testing.T) {
	for _, c := range []struct {
		base    string
		headers http.Header
		want    string
	}{
		{"", http.Header{"X-Forwarded-Proto": {"https"}}, "https://node:9324"},
		{"", http.Header{"X-Forwarded-Host": {"outer, inner"}, "X-Forwarded-Port": {"8080"}}, "http://outer:8080"},
		{"", http.Header{"Forwarded": {`proto=https;host="outer", host=inner`}, "X-Forwarded-Port": {"443"}}, "https://outer"},
		{"https://fixed/sqs/", http.Header{"X-Forwarded-Host": {"outer"}}, "https://fixed/sqs"},
	} {
		r, request := newRig(t, Config{BaseURL: c.base}), formRequest("/", "Action=GetQueueUrl&QueueName=q")
		request.Header = c.headers
		wantParts(t, r.do(request).Body.String(), "<QueueUrl>"+c.want+"/000000000000/q</QueueUrl>")
		r.ok("PurgeQueue", `{"QueueUrl":"`+c.want+`/000000000000/q"}`)
	}
}
