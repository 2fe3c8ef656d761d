package sqs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const (
	md5OfHello      = "5d41402abc4b2a76b9719d911017c592"
	md5OfHelloThere = "a311262e065454b75da111d535b8dacd" // AWS's, for the String attribute Hello=There
	invalid         = "400 InvalidParameterValue"
)

func TestAReceiveReturnsAndDigestsWhatWasAskedFor(t *testing.T) {
	r := newRig(t, Config{})
	r.wantJSON("ReceiveMessage", `{"QueueUrl":"q"}`, `{}`)
	send := jsonRequest("SendMessage", `{"QueueUrl":"q","MessageBody":"hello","MessageGroupId":"g","MessageAttributes":{
		"Hello":{"DataType":"String","StringValue":"There"},"bin":{"DataType":"Binary.gif","BinaryValue":"AAEC"}}}`)
	send.Header.Set("X-Amzn-Trace-Id", "Root=1")
	r.wantOutcome(send, "200")

	const plain = `"MessageId":"m1","ReceiptHandle":"h","Body":"hello","MD5OfBody":"` + md5OfHello + `"`
	r.wantJSON("ReceiveMessage", `{"QueueUrl":"q"}`, `{"Messages":[{`+plain+`}]}`)
	r.wantJSON("ReceiveMessage", `{"QueueUrl":"q","MessageAttributeNames":["Hel.*"],"MessageSystemAttributeNames":["All"]}`, `{"Messages":[{`+plain+`,
		"MD5OfMessageAttributes":"`+md5OfHelloThere+`","MessageAttributes":{"Hello":{"DataType":"String","StringValue":"There"}},
		"Attributes":{"SenderId":"000000000000","SentTimestamp":"3","ApproximateFirstReceiveTimestamp":"4","ApproximateReceiveCount":"2","MessageGroupId":"g","AWSTraceHeader":"Root=1"}}]}`)
}

func TestTheQueryProtocol(t *testing.T) {
	r := newRig(t, Config{})
	const entry = "&SendMessageBatchRequestEntry."
	w := r.do(formRequest("/000000000000/q", "Action=SendMessageBatch"+entry+"2.Id=b"+entry+"2.MessageBody=%00"+entry+"1.Id=a"+entry+"1.MessageBody=%0D%22%26quot;+%F0%9F%9A%A2"+
		entry+"1.MessageAttribute.1.Name=Hello"+entry+"1.MessageAttribute.1.Value.DataType=String"+entry+"1.MessageAttribute.1.Value.StringValue=There"))
	wantParts(t, w.Body.String(),
		`<SendMessageBatchResponse xmlns="http://queue.amazonaws.com/doc/2012-11-05/"><SendMessageBatchResult><SendMessageBatchResultEntry><Id>a</Id><MessageId>m1</MessageId>`,
		"<MD5OfMessageAttributes>"+md5OfHelloThere+"</MD5OfMessageAttributes></SendMessageBatchResultEntry>",
		"<BatchResultErrorEntry><Id>b</Id><SenderFault>true</SenderFault><Code>InvalidMessageContents</Code>",
		"<ResponseMetadata><RequestId>"+w.Header().Get("x-amzn-RequestId")+"</RequestId>")

	w = r.do(httptest.NewRequest(http.MethodGet, "/?Action=ReceiveMessage&QueueUrl=q&MessageAttributeName.1=All&AttributeName=SentTimestamp", nil))
	wantParts(t, w.Body.String(), "<Body>&#xD;&quot;&amp;quot; 🚢</Body><Attribute><Name>SentTimestamp</Name><Value>3</Value></Attribute>",
		"<MessageAttribute><Name>Hello</Name><Value><StringValue>There</StringValue><DataType>String</DataType></Value></MessageAttribute>")
	wantParts(t, r.do(formRequest("/q", "Action=PurgeQueue")).Body.String(), `/"><ResponseMetadata>`)
	wantParts(t, r.do(formRequest("/absent", "Action=PurgeQueue")).Body.String(), "<Error><Type>Sender</Type><Code>AWS.SimpleQueueService.NonExistentQueue</Code>")
}

func TestZeroIsNotAbsent(t *testing.T) {
	r := newRig(t, Config{})
	r.ok("SetQueueAttributes", `{"QueueUrl":"q","Attributes":{"VisibilityTimeout":"7","ReceiveMessageWaitTimeSeconds":"3"}}`)
	r.ok("SendMessage", `{"QueueUrl":"q","MessageBody":"x"}`)
	r.ok("SendMessage", `{"QueueUrl":"q","MessageBody":"x","DelaySeconds":0}`)
	r.ok("SendMessage", `{"QueueUrl":"f.fifo","MessageBody":"x","DelaySeconds":0,"MessageGroupId":"g","MessageDeduplicationId":"d"}`)
	if r.sent[0].Delay != nil || r.sent[1].Delay == nil || r.sent[2].Delay != nil {
		t.Errorf("only a standard queue's explicit zero overrides its delay, but got %+v", r.sent)
	}
	for body, want := range map[string]proto.LeaseRequest{
		`{"QueueUrl":"q","ReceiveRequestAttemptId":"a"}`:                                      {Max: 1, Wait: 3 * time.Second, Lease: proto.Lease{For: 7 * time.Second}},
		`{"QueueUrl":"q","VisibilityTimeout":0,"WaitTimeSeconds":0,"MaxNumberOfMessages":10}`: {Max: 10},
		`{"QueueUrl":"f.fifo","ReceiveRequestAttemptId":"a"}`:                                 {Max: 1, Lease: proto.Lease{For: 30 * time.Second, Attempt: "a"}},
	} {
		if r.ok("ReceiveMessage", body); r.asked != want {
			t.Errorf("%s: asked for %+v, want %+v", body, r.asked, want)
		}
	}
}

func TestDeduplicationByContent(t *testing.T) {
	r := newRig(t, Config{})
	r.ok("SetQueueAttributes", `{"QueueUrl":"f.fifo","Attributes":{"ContentBasedDeduplication":"true"}}`)
	r.wantJSON("SendMessage", `{"QueueUrl":"f.fifo","MessageBody":"hello","MessageGroupId":"g"}`,
		`{"MessageId":"m1","MD5OfMessageBody":"`+md5OfHello+`","SequenceNumber":"10000000000000000001"}`)
	r.ok("SendMessage", `{"QueueUrl":"f.fifo","MessageBody":"hello","MessageGroupId":"g","MessageDeduplicationId":"own"}`)
	if r.sent[0].DedupID != "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824" || r.sent[1].DedupID != "own" {
		t.Errorf("got %+v", r.sent)
	}
}

func TestBadMessagesReachNoEngine(t *testing.T) {
	r := newRig(t, Config{})
	const q, fifo = `"QueueUrl":"q",`, `"QueueUrl":"f.fifo","MessageBody":"x",`
	half := strings.Repeat("x", 1<<19)
	for _, c := range []struct{ action, fields, want string }{
		{"SendMessage", `"MessageBody":"x"`, "400 MissingParameter"},
		{"SendMessage", q + `"MessageBody":""`, "400 MissingParameter"},
		{"SendMessage", q + `"MessageBody":5`, invalid},
		{"SendMessage", q + `"MessageBody":"\u0001"`, "400 InvalidMessageContents"},
		{"SendMessage", q + `"MessageBody":"\ud800"`, "400 InvalidMessageContents"},
		{"SendMessage", q + `"MessageBody":"` + "\xff" + `"`, "400 InvalidMessageContents"},
		{"SendMessage", q + `"MessageBody":"` + half + `","MessageAttributes":{"a":{"DataType":"String","StringValue":"` + half + `"}}`, invalid},
		{"SendMessage", q + `"MessageBody":"x","DelaySeconds":901`, invalid},
		{"SendMessage", q + `"MessageBody":"x","MessageDeduplicationId":"d"`, invalid},
		{"SendMessage", q + `"MessageBody":"x","MessageGroupId":"a b"`, invalid},
		{"SendMessage", q + `"MessageBody":"x","MessageSystemAttributes":{"SenderId":{"DataType":"String","StringValue":"me"}}`, invalid},
		{"SendMessage", fifo + `"MessageDeduplicationId":"d"`, "400 MissingParameter"},
		{"SendMessage", fifo + `"MessageGroupId":"g"`, invalid},
		{"SendMessage", fifo + `"MessageGroupId":"g","MessageDeduplicationId":"d","DelaySeconds":1`, invalid},
		{"SendMessageBatch", q + `"Entries":[]`, "400 EmptyBatchRequest"},
		{"SendMessageBatch", q + `"Entries":[{}` + strings.Repeat(`,{}`, 10) + `]`, "400 TooManyEntriesInBatchRequest"},
		{"SendMessageBatch", q + `"Entries":[{}` + strings.Repeat(`,{}`, 5000) + `]`, invalid},
		{"SendMessageBatch", q + `"Entries":[{"Id":"a","MessageBody":"x"},{"Id":"a"}]`, "400 BatchEntryIdsNotDistinct"},
		{"SendMessageBatch", q + `"Entries":[{"Id":"a","MessageBody":"` + half + `"},{"Id":"b","MessageBody":"x` + half + `"}]`, "400 BatchRequestTooLong"},
		{"SendMessageBatch", q + `"Entries":"` + strings.Repeat("x", wire.MaxRequestBytes) + `"`, "400 BatchRequestTooLong"},
		{"SendMessageBatch", fifo + `"Entries":[{"Id":"a","MessageBody":"x","MessageGroupId":"g","MessageDeduplicationId":"d"},{"Id":"b"}]`, invalid},
		{"DeleteMessageBatch", q + `"Entries":[{"Id":"a.b","ReceiptHandle":"h"}]`, "400 InvalidBatchEntryId"},
		{"ReceiveMessage", q + `"MaxNumberOfMessages":0`, invalid},
		{"ReceiveMessage", q + `"WaitTimeSeconds":21`, invalid},
		{"ChangeMessageVisibility", q + `"ReceiptHandle":"h"`, "400 MissingParameter"},
		{"ChangeMessageVisibility", q + `"ReceiptHandle":"h","VisibilityTimeout":43201`, invalid},
		{"SendMessage", `"`, "400 MalformedInput"},
		{"Dance", ``, "400 InvalidAction"},
	} {
		r.wantOutcome(jsonRequest(c.action, "{"+c.fields+"}"), c.want)
	}
	if len(r.sent)+len(r.verdicts) > 0 || r.bodies.Whole().Add(0) != maxBufferedBytes {
		t.Errorf("%d sent, %d settled, and room for %d bytes", len(r.sent), len(r.verdicts), r.bodies.Whole().Add(0))
	}
	r.ok("SendMessage", `{`+q+`"MessageBody":"`+strings.Repeat(`\u0026`, 1<<19)+strings.Repeat(",", 1<<19)+`"}`)
}

func TestTheEnginesRefusals(t *testing.T) {
	r := newRig(t, Config{})
	const request = `{"QueueUrl":"q","QueueName":"q","MessageBody":"x","ReceiptHandle":"h","VisibilityTimeout":1,"Entries":[{"Id":"a","MessageBody":"x","ReceiptHandle":"h"}]}`
	for _, c := range []struct {
		action string
		code   proto.Code
		want   string
	}{
		{"SendMessage", proto.CodeOutcomeUnknown, "503 ServiceUnavailable"},
		{"SendMessage", proto.CodeDamaged, "500 InternalFailure"},
		{"SendMessageBatch", proto.CodeUnavailable, "503 ServiceUnavailable"},
		{"DeleteMessageBatch", proto.CodeQueueNotFound, "400 NonExistentQueue"},
		{"DeleteMessageBatch", proto.CodeBadHandle, "200"},
		{"DeleteMessage", proto.CodeBadHandle, "404 ReceiptHandleIsInvalid"},
		{"DeleteMessage", proto.CodeStale, invalid},
		{"ChangeMessageVisibility", proto.CodeFinished, invalid},
		{"ChangeMessageVisibility", proto.CodeLimit, invalid},
		{"ReceiveMessage", proto.CodeLimit, "403 OverLimit"},
		{"PurgeQueue", proto.CodeTooSoon, "403 PurgeQueueInProgress"},
		{"CreateQueue", proto.CodeTooSoon, "400 QueueDeletedRecently"},
	} {
		r.errs = []*proto.Error{{Code: c.code}}
		r.wantOutcome(jsonRequest(c.action, request), c.want)
	}
}

func TestTheEntriesOfABatchFailOneByOne(t *testing.T) {
	r := newRig(t, Config{})
	r.errs = []*proto.Error{{Code: proto.CodeBusy, Message: "busy"}}
	r.wantJSON("SendMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"a"},{"Id":"b","MessageBody":"x"},{"Id":"c","MessageBody":"hello"}]}`,
		`{"Successful":[{"Id":"c","MessageId":"m1","MD5OfMessageBody":"`+md5OfHello+`"}],"Failed":[
		{"Id":"a","SenderFault":true,"Code":"MissingParameter","Message":"The request must contain the parameter MessageBody."},
		{"Id":"b","SenderFault":false,"Code":"ServiceUnavailable","Message":"busy"}]}`)
	r.wantJSON("ChangeMessageVisibilityBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","ReceiptHandle":"h"}]}`, `{"Successful":[{"Id":"a"}],"Failed":[]}`)
	if hideFor := r.verdicts[0].HideFor; hideFor == nil || *hideFor != 0 {
		t.Errorf("an entry with no timeout became %+v", r.verdicts[0])
	}
}

func TestLongPollsEndWhenTheNodeLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const poll = `{"QueueUrl":"q","WaitTimeSeconds":20}`
		r := newRig(t, Config{})
		places := r.longPolls.Share(proto.DefaultTenant)
		places.Add(1 - places.Add(0))
		go r.wantJSON("ReceiveMessage", poll, `{}`)
		synctest.Wait()
		wantParts(t, r.wantOutcome(jsonRequest("ReceiveMessage", poll), "503 ServiceUnavailable"), "limit")
		r.LameDuck()
		synctest.Wait()
		if n := places.Add(0); n != 1 {
			t.Errorf("%d places are free", n)
		}
		wantParts(t, r.wantOutcome(jsonRequest("ReceiveMessage", poll), "503 ServiceUnavailable"), "leaving")
	})
}

func TestWithoutRoomOnlySmallRequestsPass(t *testing.T) {
	r := newRig(t, Config{})
	r.bodies.Whole().Add(-maxBufferedBytes)
	r.replies.Share(proto.DefaultTenant).Add(-maxBufferedBytes)
	r.wantOutcome(jsonRequest("SendMessage", fmt.Sprintf(`{"QueueUrl":"q","MessageBody":"%9000d"}`, 1)), "503 ServiceUnavailable")
	r.wantOutcome(jsonRequest("ReceiveMessage", `{"QueueUrl":"q"}`), "503 ServiceUnavailable")
	r.ok("DeleteMessage", `{"QueueUrl":"q","ReceiptHandle":"h"}`)
}

func TestReceivesThatEndTogetherAreBounded(t *testing.T) {
	const share = maxBufferedBytes * 7 / 8
	for _, c := range []struct {
		body      int
		taken     int64
		want      string
		givenBack int
	}{
		{9000, share - 9000, "200", 0},
		{9000, share, "503 ServiceUnavailable", 1},
		{10, 3 * maxBufferedBytes, "200", 0},
	} {
		r := newRig(t, Config{})
		r.sent = []proto.LeasedMessage{{Body: []byte(strings.Repeat("x", c.body))}}
		room := r.replies.Share(proto.DefaultTenant)
		r.leasing = func() { room.Add(-c.taken) } // as other replies do
		r.wantOutcome(jsonRequest("ReceiveMessage", `{"QueueUrl":"q","WaitTimeSeconds":20}`), c.want)
		deletes := func(v proto.LeaseVerdict) bool { return v.HideFor == nil || *v.HideFor != 0 }
		if len(r.verdicts) != c.givenBack || slices.ContainsFunc(r.verdicts, deletes) || room.Add(0) != share-c.taken {
			t.Errorf("%+v: verdicts %+v, and room for %d bytes", c, r.verdicts, room.Add(0))
		}
	}
}
