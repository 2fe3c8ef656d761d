package sqs

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/flotillamq/flotilla/tests/harness"
)

// awaitTask waits until the queue's latest move task has that status.
func (q queue) awaitTask(status string) (task types.ListMessageMoveTasksResultEntry) {
	q.t.Helper()
	harness.Await(q.t, "a task to be "+status, func() error {
		task = must(q.t, q.ListMessageMoveTasks, sqs.ListMessageMoveTasksInput{SourceArn: q.arn()}).Results[0]
		if *task.Status != status {
			return fmt.Errorf("it is %s %s", *task.Status, aws.ToString(task.FailureReason))
		}
		return nil
	})
	return task
}

func TestADeadLetterIsMovedBackToItsOrigin(t *testing.T) {
	t.Parallel()
	for kind, settings := range map[string]attributes{"standard": nil, "fifo": fifo} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dead := dial(t, 0).create(settings)
			q := dial(t, 1).create(settings, dead.asDeadLetterQueue(2))
			sources := must(t, q.ListDeadLetterSourceQueues, sqs.ListDeadLetterSourceQueuesInput{QueueUrl: dead.url}).QueueUrls
			equal(t, "sources", fmt.Sprint(sources), "["+*q.url+"]")

			own := messageAttributes{"n": text("Number", "7")}
			id := *must(t, q.SendMessage, sqs.SendMessageInput{QueueUrl: q.url, MessageBody: new("m"), MessageGroupId: new("g"), MessageAttributes: own}).MessageId
			q.hide(0, q.expect("m")...)
			last := q.expect("m")[0]
			q.hide(0, last)
			q.expectNothing()

			letter := dead.expect("m")[0]
			equal(t, "the letter's id", *letter.MessageId, id)
			equal(t, "the letter's attributes", digest(letter.MessageAttributes), digest(own))
			has(t, letter.Attributes, attributes{"DeadLetterQueueSourceArn": *q.arn(), "MessageGroupId": "g", "ApproximateReceiveCount": "3"})
			if kind == "fifo" {
				has(t, letter.Attributes, attributes{"MessageDeduplicationId": id})
			} else {
				has(t, letter.Attributes, attributes{"SentTimestamp": last.Attributes["SentTimestamp"]})
			}
			q.holds(0, 0, 0)

			dead.hide(0, letter)
			must(t, dial(t, 2).StartMessageMoveTask, sqs.StartMessageMoveTaskInput{SourceArn: dead.arn()})
			back := q.expect("m")[0]
			equal(t, "its id is new", *back.MessageId != id, true)
			equal(t, "its attributes", digest(back.MessageAttributes), digest(own))
			receivedTimes(t, back, 1)
			equal(t, "moved", dead.awaitTask("COMPLETED").ApproximateNumberOfMessagesMoved, 1)
			dead.holds(0, 0, 0)
		})
	}
}

func TestACancelledMoveLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const total = 100
	c := dial(t, 0)
	dead, target := c.create(), c.create()
	start := sqs.StartMessageMoveTaskInput{SourceArn: dead.arn(), DestinationArn: target.arn(), MaxNumberOfMessagesPerSecond: new(int32(1))}
	refused(t, "from a queue that is no dead-letter queue", try(t, c.StartMessageMoveTask, start), 400, invalidValue)
	refused(t, "from a missing queue", try(t, c.StartMessageMoveTask, sqs.StartMessageMoveTaskInput{SourceArn: new(*dead.arn() + "x")}), 404, "ResourceNotFoundException")
	c.create(dead.asDeadLetterQueue(1))
	dead.send("", numbered("m", total)...)

	handle := must(t, c.StartMessageMoveTask, start).TaskHandle
	var inside struct{ TaskID, SourceArn string }
	decoded, _ := base64.StdEncoding.DecodeString(*handle)
	equal(t, "parsing the handle", json.Unmarshal(decoded, &inside), nil)
	equal(t, "the handle's source", inside.SourceArn, *start.SourceArn)
	refused(t, "a second task", try(t, c.StartMessageMoveTask, start), 400, invalidValue)
	equal(t, "the listed handle", aws.ToString(dead.awaitTask("RUNNING").TaskHandle), *handle)

	target.expect("m0")
	must(t, dial(t, 1).CancelMessageMoveTask, sqs.CancelMessageMoveTaskInput{TaskHandle: handle})
	task := dead.awaitTask("CANCELLED")
	equal(t, "an ended task's handle", task.TaskHandle, nil)
	moved := int(task.ApproximateNumberOfMessagesMoved)
	target.holds(moved-1, 1, 0)
	dead.holds(total-moved, 0, 0)
}

func TestARedrivePolicyNeedsAWillingQueueOfItsKind(t *testing.T) {
	t.Parallel()
	c := dial(t, 2)
	q := c.create()
	for what, policy := range map[string]attributes{
		"FIFO":      c.create(fifo).asDeadLetterQueue(1),
		"unwilling": c.create(attributes{"RedriveAllowPolicy": `{"redrivePermission":"denyAll"}`}).asDeadLetterQueue(1),
		"missing":   {"RedrivePolicy": `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:missing","maxReceiveCount":"1"}`},
	} {
		refused(t, what, q.set(policy), 400, invalidValue)
	}
	has(t, q.attributes(), attributes{"RedrivePolicy": ""})
}

// Debian 12's clients are older than move tasks.
func TestMoveTasksInTheQueryProtocol(t *testing.T) {
	t.Parallel()
	dead := dial(t, 1).create()
	target := dead.create(dead.asDeadLetterQueue(1))
	dead.send("", numbered("m", 100)...)
	query := func(form string, parts ...string) string {
		_, body := answered(t, rawRequest(t, http.MethodPost, cluster.Nodes[1].SQSURL(), "", form), 200, parts...)
		return body
	}
	source := "&SourceArn=" + *dead.arn()
	var started struct {
		Handle string `xml:"StartMessageMoveTaskResult>TaskHandle"`
	}
	reply := query("Action=StartMessageMoveTask&MaxNumberOfMessagesPerSecond=1&DestinationArn=" + *target.arn() + source)
	equal(t, "parsing", xml.Unmarshal([]byte(reply), &started), nil)
	query("Action=ListMessageMoveTasks"+source, "<ListMessageMoveTasksResultEntry>", "<Status>RUNNING<", started.Handle)
	query("Action=CancelMessageMoveTask&TaskHandle="+url.QueryEscape(started.Handle), "<ApproximateNumberOfMessagesMoved>")
	dead.awaitTask("CANCELLED")
}
