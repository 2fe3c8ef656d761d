package sqs

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// https://github.com/localstack/localstack/issues/12457
func TestAMessageInFlightHoldsBackItsGroup(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create(fifo)
	q.send("g", "1", "2", "3")
	got := q.expect("1", "2", "3")
	q.hide(1, got[1:]...)
	q.send("g", "4")
	q.holds(3, 1, 0)
	q.via(dial(t, 1)).expectNothing()

	start := time.Now()
	q.hide(1, got[0])
	got = q.via(dial(t, 2)).expect("1", "2", "3", "4")
	equal(t, "the first was hidden for its second", time.Since(start) >= time.Second, true)
	receivedTimes(t, got[2], 2)
	receivedTimes(t, got[3], 1)
}

func TestAPartialDeleteReleasesNoSuccessor(t *testing.T) {
	t.Parallel()
	q := dial(t, 1).create(fifo)
	q.send("a", "a1", "a2", "a3")
	got := q.expect("a1", "a2")
	q.send("b", "b1")
	q.delete(got[0])
	q.expect("b1")
	q.expectNothing()
	q.delete(got[1])
	q.expect("a3")
}

func TestAReceiveTakesAllItCanFromOneGroup(t *testing.T) {
	t.Parallel()
	q := dial(t, 2).create(fifo)
	for _, body := range []string{"a1", "b1", "a2", "b2", "a3"} {
		q.send(body[:1], body)
	}
	last := new(big.Int)
	for _, m := range q.expect("a1", "a2", "a3", "b1")[:3] {
		number, ok := new(big.Int).SetString(m.Attributes["SequenceNumber"], 10)
		if !ok || number.Cmp(last) <= 0 {
			t.Fatalf("sequence number %q follows %v", m.Attributes["SequenceNumber"], last)
		}
		last = number
		has(t, m.Attributes, attributes{"MessageGroupId": "a", "MessageDeduplicationId": fmt.Sprintf("%x", sha256.Sum256([]byte(*m.Body)))})
	}
}

func TestADuplicateSucceedsWithItsOwnDigest(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create(fifo)
	// The SDK checks the digest against the body that it has just sent.
	send := func(node int, body, id string) *sqs.SendMessageOutput {
		return must(t, dial(t, node).SendMessage, sqs.SendMessageInput{QueueUrl: q.url, MessageBody: &body, MessageGroupId: new("g"), MessageDeduplicationId: &id})
	}
	original := send(0, "first", "id")
	q.delete(q.expect("first")...)
	duplicate := send(1, "second", "id")
	equal(t, "id", *duplicate.MessageId, *original.MessageId)
	equal(t, "sequence number", *duplicate.SequenceNumber, *original.SequenceNumber)
	q.expectNothing()
	send(2, "first", "another")
	q.expect("first")
}

func TestDeduplicationKeepsToItsScope(t *testing.T) {
	t.Parallel()
	for scope, want := range map[string][]string{"queue": {"same"}, "messageGroup": {"same", "same"}} {
		q := dial(t, 1).create(fifo, attributes{"DeduplicationScope": scope})
		q.send("a", "same", "same")
		q.send("b", "same")
		q.delete(q.expect(want...)...)
		q.holds(0, 0, 0)
	}
}

func TestAnAttemptIsReplayedOnAnyNode(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create(fifo)
	q.send("g", "1", "2")
	attempt := func(node int, id string) []types.Message {
		return q.via(dial(t, node)).receive(sqs.ReceiveMessageInput{MaxNumberOfMessages: 10, ReceiveRequestAttemptId: &id})
	}
	first, again := attempt(0, "x"), attempt(1, "x")
	if len(first) != 2 || len(again) != 2 {
		t.Fatalf("received %q, and then %q", bodies(first), bodies(again))
	}
	for i := range first {
		equal(t, "handle", *again[i].ReceiptHandle, *first[i].ReceiptHandle)
	}
	equal(t, "messages for another attempt", len(attempt(2, "y")), 0)
	q.delete(first[0])
	equal(t, "messages after a delete", len(attempt(2, "x")), 0)
}
