package sqs

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// operate calls the operations API on a queue's stream.
func (q queue) operate(method, route string, request, reply any) {
	q.t.Helper()
	if err := cluster.Nodes[0].Call(method, strings.Replace(route, "{}", q.stream(), 1), request, reply); err != nil {
		q.t.Fatal(err)
	}
}

func TestAQueueIsOperatedAsAStream(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create(fifo)
	q.send("g", "finished", "held", "waiting")
	got := q.expect("finished", "held")
	list, err := exec.Command(harness.Binary(t), "stream", "ls", "--server", cluster.Nodes[0].HTTPAddr).CombinedOutput()
	if err != nil || !strings.Contains(string(list), q.stream()) {
		t.Errorf("stream ls does not show %s: %v\n%s", q.stream(), err, list)
	}

	drive.StepDown(cluster, q.stream(), cluster.Live(cluster.AwaitCurrent(q.stream()))[0])
	q.delete(got[0])
	q.expectNothing()

	q.hide(1, got[1])
	var archive []byte
	q.operate(http.MethodGet, "/v1/streams/{}/backup", nil, &archive)
	q.operate(http.MethodDelete, "/v1/streams/{}", nil, nil)
	q.operate(http.MethodPost, "/v1/restore", archive, nil)
	has(t, q.attributes(), fifo)
	refused(t, "a handle from before the restore", q.tryDelete(got[1].ReceiptHandle), 404, badHandle)
	restored := q.expect("held", "waiting")
	receivedTimes(t, restored[0], 2)
	equal(t, "id", *restored[0].MessageId, *got[1].MessageId)
	q.holds(0, 2, 0)
}

// SQS's own least retention is a minute, so an operator shortens it.
func TestRetentionSparesNoMessageInFlight(t *testing.T) {
	t.Parallel()
	q := dial(t, 1).create()
	q.send("", "in flight", "visible")
	q.expect("in flight")
	stream, err := cluster.Nodes[1].JetStream().Stream(t.Context(), q.stream())
	if err != nil {
		t.Fatal(err)
	}
	config := stream.CachedInfo().Config
	config.MaxAge, config.Duplicates = time.Second, 0
	if _, err := cluster.Nodes[1].JetStream().UpdateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	q.holds(0, 0, 0)
}

func TestBytesFromAnotherDoorDoNotSpoilAReceive(t *testing.T) {
	t.Parallel()
	q := dial(t, 2).create()
	if _, err := cluster.Nodes[0].JetStream().Publish(t.Context(), proto.QueueSubject(q.name), []byte("\x00\xff")); err != nil {
		t.Fatal(err)
	}
	q.send("", "text")
	// The SDK checks each body's digest.
	got := q.receive(sqs.ReceiveMessageInput{MaxNumberOfMessages: 10})
	equal(t, "messages", len(got), 2)
	q.delete(got...)
	q.holds(0, 0, 0)
}
