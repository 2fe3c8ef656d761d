package sqs

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

type messageAttributes = map[string]types.MessageAttributeValue

func text(dataType, value string) types.MessageAttributeValue {
	return types.MessageAttributeValue{DataType: &dataType, StringValue: &value}
}

// digest is the check that the Java SDK makes of attributes, and the Go SDK does not.
func digest(all messageAttributes) string {
	if len(all) == 0 {
		return ""
	}
	var b []byte
	add := func(field string) { b = append(binary.BigEndian.AppendUint32(b, uint32(len(field))), field...) }
	for _, name := range slices.Sorted(maps.Keys(all)) {
		a := all[name]
		add(name)
		add(*a.DataType)
		if a.StringValue != nil {
			b = append(b, 1)
			add(*a.StringValue)
		} else {
			b = append(b, 2)
			add(string(a.BinaryValue))
		}
	}
	return fmt.Sprintf("%x", md5.Sum(b))
}

// https://github.com/softwaremill/elasticmq/issues/947
func TestAttributeDigestsCoverWhatIsReturned(t *testing.T) {
	t.Parallel()
	equal(t, "AWS's own example", digest(messageAttributes{"Hello": text("String", "There")}), "a311262e065454b75da111d535b8dacd")
	q := dial(t, 0).create()
	all := messageAttributes{
		"Hello": text("String", "There"), "Help.me": text("String.x", " two\r\nlines 🚢 "), "count": text("Number.custom", "-1.5"),
		"blob": {DataType: new("Binary.gif"), BinaryValue: []byte{0, 0xff, '\r', '\n'}},
	}
	sent := must(t, q.SendMessage, sqs.SendMessageInput{QueueUrl: q.url, MessageBody: new("m"), MessageAttributes: all})
	equal(t, "digest of a send", aws.ToString(sent.MD5OfMessageAttributes), digest(all))

	for filter, names := range map[string][]string{
		"All": slices.Collect(maps.Keys(all)), ".*": slices.Collect(maps.Keys(all)), "count": {"count"}, "Hel.*": {"Hello", "Help.me"}, "other": nil,
	} {
		want := maps.Clone(all)
		maps.DeleteFunc(want, func(name string, _ types.MessageAttributeValue) bool { return !slices.Contains(names, name) })
		got := q.via(dial(t, 1)).receive(sqs.ReceiveMessageInput{MessageAttributeNames: []string{filter}, WaitTimeSeconds: 20})[0]
		equal(t, "attributes for "+filter, digest(got.MessageAttributes), digest(want))
		equal(t, "digest for "+filter, aws.ToString(got.MD5OfMessageAttributes), digest(want))
		q.hide(0, got)
	}

	batch := entries("", "b")
	batch[0].MessageAttributes = all
	out := must(t, q.SendMessageBatch, sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: batch})
	equal(t, "digest in a batch", aws.ToString(out.Successful[0].MD5OfMessageAttributes), digest(all))
}

// hostile is a legal body that careless XML changes.
const hostile = " &quot;&amp;&#13; <![CDATA[ ]]> </Body> \"' \r\n\r\t+%20 \u0085\u2028\ufffd 🚢 "

// https://github.com/Admiral-Piett/goaws/issues/279
func TestBodiesCrossBetweenProtocolsUnchanged(t *testing.T) {
	t.Parallel()
	q, sum := dial(t, 0).create(), fmt.Sprintf("%x", md5.Sum([]byte(hostile)))
	form := url.Values{"Action": {"SendMessage"}, "MessageBody": {hostile}}
	answered(t, rawRequest(t, http.MethodPost, *q.url, "", form.Encode()), 200, "<MD5OfMessageBody>"+sum+"<")
	equal(t, "digest", aws.ToString(q.expect(hostile)[0].MD5OfBody), sum)

	q.send("", hostile)
	_, body := answered(t, rawRequest(t, http.MethodPost, *q.url, "", "Action=ReceiveMessage&WaitTimeSeconds=20"), 200,
		`xmlns="http://queue.amazonaws.com/doc/2012-11-05/"`, "<MD5OfBody>"+sum+"<", "&#xD;", "&quot;", "<RequestId>")
	var reply struct {
		Body string `xml:"ReceiveMessageResult>Message>Body"`
	}
	equal(t, "parsing", xml.Unmarshal([]byte(body), &reply), nil)
	equal(t, "body", reply.Body, hostile)
}

// https://github.com/awspring/spring-cloud-aws/issues/529
func TestSystemAttributesComeOnRequest(t *testing.T) {
	t.Parallel()
	const trace = "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1"
	q, before := dial(t, 0).create(), time.Now().UnixMilli()
	sent := must(t, q.SendMessage, sqs.SendMessageInput{
		QueueUrl: q.url, MessageBody: new("m"), MessageGroupId: new("g"),
		MessageSystemAttributes: map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: new(trace)}},
	})
	equal(t, "digest", aws.ToString(sent.MD5OfMessageSystemAttributes), digest(messageAttributes{"AWSTraceHeader": text("String", trace)}))
	first := q.expect("m")[0]
	equal(t, "id", *first.MessageId, *sent.MessageId)
	has(t, first.Attributes, attributes{"AWSTraceHeader": trace, "MessageGroupId": "g", "ApproximateReceiveCount": "1", "SequenceNumber": ""})
	const firstReceive = "ApproximateFirstReceiveTimestamp"
	for _, name := range []string{"SentTimestamp", firstReceive} {
		if at, _ := strconv.ParseInt(first.Attributes[name], 10, 64); at < before || at > time.Now().UnixMilli() {
			t.Errorf("%s is %d, in a test that began at %d", name, at, before)
		}
	}

	q.hide(0, first)
	second := q.receive(sqs.ReceiveMessageInput{
		ReceiveRequestAttemptId: new("ignored"), WaitTimeSeconds: 20,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{"ApproximateReceiveCount", firstReceive},
	})[0]
	equal(t, "attributes", fmt.Sprint(second.Attributes), fmt.Sprint(attributes{"ApproximateReceiveCount": "2", firstReceive: first.Attributes[firstReceive]}))
	equal(t, "the handle is new", *second.ReceiptHandle != *first.ReceiptHandle, true)
}

func TestAMessageMayTakeAMebibyteWithItsAttributes(t *testing.T) {
	t.Parallel()
	q, body := dial(t, 1).create(), strings.Repeat("<", 1<<20-len("n"+"String"+"v"))
	in := sqs.SendMessageInput{QueueUrl: q.url, MessageBody: &body, MessageAttributes: messageAttributes{"n": text("String", "v")}}
	must(t, q.SendMessage, in)
	in.MessageAttributes["n"] = text("String", "vv")
	refused(t, "one byte more", try(t, q.SendMessage, in), 400, invalidValue)
	q.via(dial(t, 2)).expect(body)
	q.expectNothing()
}

func TestEntriesOfABatchFailOneByOne(t *testing.T) {
	t.Parallel()
	q := dial(t, 2).create(attributes{"MaximumMessageSize": "1024"})
	failures := func(failed []types.BatchResultErrorEntry) (list string) {
		for _, f := range failed {
			list += fmt.Sprintf("%s %s %t;", *f.Id, *f.Code, f.SenderFault)
		}
		return list
	}
	sent := must(t, q.SendMessageBatch, sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: entries("", "a", "\x00", strings.Repeat("x", 1025), "b")})
	equal(t, "sending", failures(sent.Failed), "1 InvalidMessageContents true;2 InvalidParameterValue true;")
	got := q.expect("a", "b")

	hidden := must(t, q.ChangeMessageVisibilityBatch, sqs.ChangeMessageVisibilityBatchInput{QueueUrl: q.url, Entries: []types.ChangeMessageVisibilityBatchRequestEntry{
		{Id: new("junk"), ReceiptHandle: new("junk"), VisibilityTimeout: 1}, {Id: new("a"), ReceiptHandle: got[0].ReceiptHandle, VisibilityTimeout: 1},
	}})
	equal(t, "hiding", failures(hidden.Failed), "junk ReceiptHandleIsInvalid true;")
	deleted := must(t, q.DeleteMessageBatch, sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: []types.DeleteMessageBatchRequestEntry{
		{Id: new("b"), ReceiptHandle: got[1].ReceiptHandle}, {Id: new("junk"), ReceiptHandle: new("junk")},
	}})
	equal(t, "deleting", failures(deleted.Failed), "junk ReceiptHandleIsInvalid true;")
	q.holds(1, 0, 0)
	q.expect("a")
}

func TestALongPollOnAnyNodeIsWokenByASend(t *testing.T) {
	t.Parallel()
	q, start := dial(t, 0).create(attributes{"ReceiveMessageWaitTimeSeconds": "20"}), time.Now()
	got := make(chan []string, len(cluster.Nodes))
	for node := range cluster.Nodes {
		go func() {
			out, err := dial(t, node).ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: q.url})
			if err != nil {
				got <- []string{err.Error()}
				return
			}
			got <- bodies(out.Messages)
		}()
	}
	// While a shorter poll runs out, the others begin to wait.
	equal(t, "messages in an empty queue", len(q.receive(sqs.ReceiveMessageInput{WaitTimeSeconds: 1})), 0)
	equal(t, "the poll took its second", time.Since(start) >= time.Second, true)
	for _, body := range numbered("m", len(cluster.Nodes)) {
		q.send("", body)
		equal(t, "a poll's messages", strings.Join(<-got, " "), body)
	}
}

func TestDelaysAndTimeoutsWakeALongPoll(t *testing.T) {
	t.Parallel()
	q, start := dial(t, 1).create(attributes{"DelaySeconds": "900", "VisibilityTimeout": "1"}), time.Now()
	q.send("", "the queue's delay")
	must(t, q.SendMessage, sqs.SendMessageInput{QueueUrl: q.url, MessageBody: new("its own"), DelaySeconds: 1})
	for receives := 1; receives <= 2; receives++ {
		receivedTimes(t, q.via(dial(t, receives)).expect("its own")[0], receives)
		if waited := time.Since(start); waited < time.Duration(receives)*time.Second {
			t.Errorf("receive %d came after only %v", receives, waited)
		}
	}
	q.holds(1, 0, 1)
}

func TestANoisyGroupStarvesNoOther(t *testing.T) {
	t.Parallel()
	q := dial(t, 2).create()
	q.send("noisy", numbered("n", 100)...)
	q.expect(numbered("n", 40)...)
	q.send("quiet", "q0", "q1")
	q.expect("q0", "q1", "n40")
}
