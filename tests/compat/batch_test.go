package compat

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// batchMessage is a subject's suffix, and the lines of its own in the header.
type batchMessage []string

// sendBatch asks for an answer only to the last message, which commits.
func (a *app) sendBatch(id string, messages ...batchMessage) verdict {
	a.t.Helper()
	lines := func(i int) []string {
		return append([]string{"Nats-Batch-Id: " + id, "Nats-Batch-Sequence: " + strconv.Itoa(i+1)}, messages[i][1:]...)
	}
	last := len(messages) - 1
	for i := range last {
		check(a.t, a.producer.Conn().PublishMsg(a.headed(messages[i][0], "", lines(i)...)))
	}
	return a.offer(messages[last][0], "", append(lines(last), "Nats-Batch-Commit: 1")...)
}

func TestAtomicBatchIsStoredTogether(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowAtomicPublish: true})
	equal(t, "first answer", a.store("first", "", "Nats-Batch-Id: id", "Nats-Batch-Sequence: 1", "Nats-Expected-Last-Sequence: 1"), verdict{})
	a.wantStored()
	a.publish("between")
	equal(t, "commit", a.store("second", "", "Nats-Batch-Id: id", "Nats-Batch-Sequence: 2", "Nats-Batch-Commit: 1"), verdict{Seq: 3, Batch: "id", Count: 2})
	a.wantStored(1, 2, 3)
	first := a.awaitLast("first")
	equal(t, "first", []any{first.Sequence, first.Header.Get("Nats-Batch-Id")}, []any{uint64(2), "id"})

	longest := make([]batchMessage, 1001)
	for i := range longest {
		longest[i] = batchMessage{"a"}
	}
	a.sendBatch("id", longest...).wantRefusal(t, 10199, "atomic publish batch is too large: 1000")
	equal(t, "the longest", a.sendBatch("id", longest[1:]...), verdict{Seq: 1003, Batch: "id", Count: 1000})
}

func TestRefusedBatchStoresNothing(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowAtomicPublish: true, AllowRollup: true, MaxMsgs: 3, Discard: jetstream.DiscardNew})
	a.store("old", "", "Nats-Msg-Id: old")
	const duplicate = "atomic publish batch contains duplicate message id"
	for i, c := range []struct {
		messages    []batchMessage
		number      int
		description string
	}{
		{[]batchMessage{{"a"}, {"old", "Nats-Expected-Last-Subject-Sequence: 0"}}, 10071, "wrong last sequence: 1"},
		{[]batchMessage{{"a"}, {"a", "Nats-Expected-Last-Subject-Sequence: 0"}}, 10164, "wrong last sequence"},
		{[]batchMessage{{"a", "Nats-Expected-Stream: other"}, {"b"}}, 10060, "expected stream does not match"},
		{[]batchMessage{{"a", "Nats-Expected-Last-Msg-Id: old"}, {"b"}}, 10177, "atomic publish unsupported header used: Nats-Expected-Last-Msg-Id"},
		{[]batchMessage{{"a", "Nats-Msg-Id: new"}, {"b", "Nats-Msg-Id: new"}}, 10201, duplicate},
		{[]batchMessage{{"a"}, {"b", "Nats-Msg-Id: old"}}, 10201, duplicate},
		{[]batchMessage{{"a", "Nats-Msg-Id: old"}}, 10201, duplicate},
		{[]batchMessage{{"a"}, {"a", "Nats-Rollup: sub"}}, 10111, "batch rollup sub invalid"},
		{[]batchMessage{{"a"}, {"b", "Nats-Rollup: all"}}, 10111, "batch rollup all invalid"},
		{[]batchMessage{{"a"}, {"b"}, {"c"}}, 10077, "maximum messages exceeded"},
	} {
		a.sendBatch(strconv.Itoa(i), c.messages...).wantRefusal(t, c.number, c.description)
	}
	a.sendBatch(strings.Repeat("x", 65), batchMessage{"a"}).wantRefusal(t, 10179, "atomic publish batch ID is invalid")
	a.offer("a", "", "Nats-Batch-Id: id").wantRefusal(t, 10175, "atomic publish sequence is missing")
	a.offer("a", "", "Nats-Batch-Id: id", "Nats-Batch-Sequence: 2", "Nats-Batch-Commit: 1").wantRefusal(t, 10176, "atomic publish batch is incomplete")
	a.offer("a", "", "Nats-Batch-Id: id", "Nats-Batch-Sequence: 1", "Nats-Batch-Commit: yes").wantRefusal(t, 10200, "atomic publish batch commit is invalid")
	a.wantStored(1)
}
