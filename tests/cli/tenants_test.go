package cli

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/client/admin"
)

func TestATenantFromStartToEnd(t *testing.T) {
	t.Parallel()
	first := decode[admin.Credentials](t, "tenant add acme")
	fails(t, "tenant add acme", `tenant "acme" exists`)
	second := decode[admin.Credentials](t, "tenant add-key acme")
	succeeds(t, "tenant revoke-key acme --yes "+first.AccessKey)
	shown := succeeds(t, "tenant info acme --json", second.AccessKey, first.AccountID) + succeeds(t, "tenant ls", "acme "+first.AccountID+" 1")
	if strings.Contains(shown, first.AccessKey) || strings.Contains(shown+cluster.Logs(), second.SecretKey) {
		t.Errorf("a revoked key is shown, or a secret is shown or logged:\n%s", shown)
	}

	succeeds(t, "queue add private --tenant acme")
	succeeds(t, "queue send private hello --tenant acme")
	fails(t, "queue info private", "does not exist")
	fails(t, "tenant rm acme --yes", "is not empty")
	succeeds(t, "queue rm private --tenant acme --yes")
	succeeds(t, "tenant rm acme --yes")
	fails(t, "queue ls --tenant acme", `tenant "acme" not found`)
}

func TestAnSQSQueueIsListedAsOne(t *testing.T) {
	t.Parallel()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, form := range []url.Values{
		{"Action": {"CreateQueue"}, "QueueName": {"cli-sqs"}},
		{"Action": {"SendMessage"}, "QueueUrl": {"cli-sqs"}, "MessageBody": {"later"}, "DelaySeconds": {"900"}},
	} {
		reply, err := client.PostForm(cluster.Nodes[0].SQSURL(), form)
		if err != nil || reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
			t.Fatalf("%v: %+v, %v", form, reply, err)
		}
	}
	succeeds(t, "queue ls", "cli-sqs sqs-standard ok 1")
	succeeds(t, "queue info cli-sqs", "SQS: standard", "Delayed: 1")
	if shown := succeeds(t, "queue info cli-sqs --json") + succeeds(t, "stream info cli-sqs --json"); strings.Contains(shown, "secret") {
		t.Errorf("the seal of its handles is shown:\n%s", shown)
	}
	succeeds(t, "queue rm cli-sqs --yes")
}
