package sqs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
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
	open, closed := newRig(t, Config{}), newRig(t, Config{})
	closed.cluster.guest = nil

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

func TestAnAccountIDTellsATenantNothing(t *testing.T) {
	r := newRig(t, Config{})
	r.cluster.guest.Cluster = false
	purge := func(account string) string {
		return r.wantOutcome(jsonRequest("PurgeQueue", `{"QueueUrl":"http://node/`+account+`/q"}`), "400 NonExistentQueue")
	}
	if used, unused := purge(acme.ID), purge("999999999999"); used != unused {
		t.Errorf("an account that exists gives %s, and another %s", used, unused)
	}
}

// revoking is a body that takes acme's key with it when it is read.
type revoking struct {
	io.ReadCloser
	cluster *fakeCluster
}

func (b revoking) Read(p []byte) (int, error) {
	b.cluster.revoked = true
	return b.ReadCloser.Read(p)
}

func TestASlowBodyDoesNotOutliveItsKey(t *testing.T) {
	r, request := newRig(t, Config{}), signed(t, "CreateQueue", `{"QueueName":"late"}`, acme)
	request.Body = revoking{request.Body, r.cluster}
	r.wantOutcome(request, "403 InvalidClientTokenId")
}

func TestTheGatewaysRefusalsFailAWholeBatch(t *testing.T) {
	r := newRig(t, Config{})
	for code, want := range map[proto.Code]string{
		proto.CodeForbidden: "403 AccessDenied", proto.CodeSuspended: "403 AccessDenied", proto.CodeUnauthenticated: "403 AccessDenied",
		proto.CodeRevoked: "403 InvalidClientTokenId", proto.CodeOverQuota: "403 OverLimit", proto.CodeRateLimited: "403 RequestThrottled",
	} {
		r.refusal = &proto.Error{Code: code, RetryAfter: time.Second}
		for _, action := range []string{"SendMessage", "SendMessageBatch", "DeleteMessage", "DeleteMessageBatch"} {
			const fields = `"MessageBody":"x","ReceiptHandle":"h"`
			w := r.do(jsonRequest(action, `{"QueueUrl":"q",`+fields+`,"Entries":[{"Id":"a",`+fields+`}]}`))
			if outcome(w) != want || w.Header().Get("Retry-After") != "1" {
				t.Errorf("%s with %s: got %s and %v, want %s", action, code, outcome(w), w.Header(), want)
			}
		}
	}
}

func TestOneTenantCannotCrowdOutAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Config{MaxMemory: minBufferedBytes})
		send := fmt.Sprintf(`{"QueueUrl":"q","MessageBody":"%999999d"}`, 1)
		// Bodies that never end take all the room that their tenant can get.
		for range minBufferedBytes / len(send) {
			stalled, never := io.Pipe()
			defer never.CloseWithError(io.ErrUnexpectedEOF)
			request := jsonRequest("SendMessage", "")
			request.Body = io.NopCloser(io.MultiReader(strings.NewReader(send), stalled))
			go r.do(request)
			synctest.Wait()
		}
		r.replies.Share(proto.DefaultTenant).Add(-3 * minBufferedBytes)
		r.longPolls.Share(proto.DefaultTenant).Add(-maxLongPolls)
		const poll = `{"QueueUrl":"q","WaitTimeSeconds":1}`
		r.wantOutcome(jsonRequest("SendMessage", send), "503 ServiceUnavailable")
		r.wantOutcome(jsonRequest("ReceiveMessage", poll), "503 ServiceUnavailable")

		r.wantOutcome(signed(t, "CreateQueue", `{"QueueName":"q"}`, acme), "200")
		r.wantOutcome(signed(t, "SendMessage", send, acme), "200")
		wantParts(t, r.wantOutcome(signed(t, "ReceiveMessage", poll, acme), "200"), `"ReceiptHandle":"h"`)
	})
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
