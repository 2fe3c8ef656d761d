package sqs

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestATenantSeesOnlyItsOwnQueues(t *testing.T) {
	t.Parallel()
	url := cluster.Nodes[1].SQSURL()
	alice, bob := newTenant(t, cluster.Nodes[0]), newTenant(t, cluster.Nodes[2])
	q := connect(t, url, alice).create()
	equal(t, "URL", *q.url, url+"/"+alice.ID+"/"+q.name)
	must(t, q.AddPermission, sqs.AddPermissionInput{QueueUrl: q.url, Label: new("all"), AWSAccountIds: []string{bob.ID, anyone.ID}, Actions: []string{"*"}})
	q.send("", "held", "waiting")
	held := q.expect("held")[0]

	for _, stranger := range []account{bob, anyone} {
		c := connect(t, url, stranger)
		equal(t, "queues listed", len(must(t, c.ListQueues, sqs.ListQueuesInput{QueueNamePrefix: &q.name}).QueueUrls), 0)
		// A queue of the same name must not stand in for the other's.
		namesake := queue{c, q.name, must(t, c.CreateQueue, sqs.CreateQueueInput{QueueName: &q.name}).QueueUrl}
		for what, err := range map[string]error{
			"finding":   try(t, c.GetQueueUrl, sqs.GetQueueUrlInput{QueueName: &q.name, QueueOwnerAWSAccountId: &alice.ID}),
			"sending":   try(t, c.SendMessage, sqs.SendMessageInput{QueueUrl: q.url, MessageBody: new("m")}),
			"receiving": try(t, c.ReceiveMessage, sqs.ReceiveMessageInput{QueueUrl: q.url}),
			"finishing": q.via(c).tryDelete(held.ReceiptHandle),
			"purging":   try(t, c.PurgeQueue, sqs.PurgeQueueInput{QueueUrl: q.url}),
			"deleting":  try(t, c.DeleteQueue, sqs.DeleteQueueInput{QueueUrl: q.url}),
		} {
			refused(t, what, err, 400, noSuchQueue)
		}
		refused(t, "the other's handle", namesake.tryDelete(held.ReceiptHandle), 404, badHandle)
		refused(t, "the other's queue for dead letters", c.create().set(q.asDeadLetterQueue(1)), 400, invalidValue)
		namesake.holds(0, 0, 0)
	}
	q.holds(1, 1, 0)
}

func TestAKnownKeyIsAlwaysVerified(t *testing.T) {
	t.Parallel()
	const mismatch = "SignatureDoesNotMatch"
	url, who := cluster.Nodes[0].SQSURL(), newTenant(t, cluster.Nodes[0])
	q := connect(t, url, who).create()
	impostor := connect(t, url, account{Key: who.Key, Secret: "wrong"})
	refused(t, "a wrong secret", try(t, impostor.PurgeQueue, sqs.PurgeQueueInput{QueueUrl: q.url}), 403, mismatch)
	q.via(connect(t, url, who, func(o *sqs.Options) { o.Region = "eu-north-1" })).send("", "another region")

	keys := aws.Credentials{AccessKeyID: who.Key, SecretAccessKey: who.Secret}
	hash := func(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(body))) }
	signed := func(message string, skew time.Duration) *http.Request {
		body := "Action=SendMessage&MessageBody=" + message
		r := rawRequest(t, http.MethodPost, *q.url, "", body)
		equal(t, "signing", v4.NewSigner().SignHTTP(t.Context(), keys, r, hash(body), "sqs", region, time.Now().Add(skew)), nil)
		return r
	}
	answered(t, signed("slow", -10*time.Minute), 200)
	answered(t, signed("fast", 10*time.Minute), 200)
	answered(t, signed("stale", -20*time.Minute), 403, mismatch, "Signature expired")
	answered(t, signed("early", 20*time.Minute), 403, mismatch)
	tampered := signed("this", 0)
	tampered.Body = io.NopCloser(strings.NewReader("Action=SendMessage&MessageBody=that"))
	answered(t, tampered, 403, mismatch)

	presigned := func(age time.Duration) string {
		r := rawRequest(t, http.MethodGet, *q.url+"?Action=SendMessage&MessageBody=pre%20signed%2B&X-Amz-Expires=300", "", "")
		link, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, r, hash(""), "sqs", region, time.Now().Add(-age))
		equal(t, "presigning", err, nil)
		return link
	}
	answered(t, rawRequest(t, http.MethodGet, presigned(0), "", ""), 200)
	answered(t, rawRequest(t, http.MethodGet, presigned(20*time.Minute), "", ""), 403)
	answered(t, rawRequest(t, http.MethodGet, strings.Replace(presigned(0), "=pre", "=re", 1), "", ""), 403, mismatch)
	q.expect("another region", "slow", "fast", "pre signed+")
	q.expectNothing()
}

func TestANodeFollowsItsSQSSettings(t *testing.T) {
	t.Parallel()
	const base = "https://127.0.0.1:1/queues"
	n := harness.Start(t, harness.Options{Size: 1, Prepare: func(n *harness.Node) {
		n.Args = append(n.Args, "--sqs-require-auth", "--sqs-url", base, "--sqs-region", "eu-west-1", "--sqs-cooldown", "0s")
	}}).Nodes[0]
	refused(t, "an unknown key", try(t, connect(t, n.SQSURL(), anyone).ListQueues, sqs.ListQueuesInput{}), 403, "InvalidClientTokenId")
	answered(t, rawRequest(t, http.MethodPost, n.SQSURL(), "", "Action=ListQueues"), 403, "MissingAuthenticationToken")

	who := newTenant(t, n)
	q := connect(t, n.SQSURL(), who).create()
	equal(t, "URL", *q.url, base+"/"+who.ID+"/"+q.name)
	equal(t, "ARN", *q.arn(), "arn:aws:sqs:eu-west-1:"+who.ID+":"+q.name)
	q.send("", "old")
	old := q.expect("old")[0]
	must(t, q.DeleteQueue, sqs.DeleteQueueInput{QueueUrl: q.url})
	must(t, q.CreateQueue, sqs.CreateQueueInput{QueueName: &q.name})
	q.send("", "new")
	q.expect("new")
	refused(t, "a handle of the deleted queue", q.tryDelete(old.ReceiptHandle), 404, badHandle)
	equal(t, "the secret is in the log", strings.Contains(n.Log(), who.Secret), false)
}
