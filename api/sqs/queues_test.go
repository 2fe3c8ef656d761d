package sqs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

const (
	arns = "arn:aws:sqs:us-east-1:000000000000:"
	urls = "http://node:9324/000000000000/"
)

func redriveTo(arn string) string {
	return fmt.Sprintf(`"RedrivePolicy":%q`, `{"deadLetterTargetArn":"`+arn+`","maxReceiveCount":"3"}`)
}

func TestAttributesReadBack(t *testing.T) {
	r := newRig(t, Config{})
	r.state.Groups = []proto.GroupState{{Pending: 1, InFlight: 2, Delayed: 3}}
	r.wantJSON("GetQueueAttributes", `{"QueueUrl":"q","AttributeNames":["All"]}`, `{"Attributes":{
		"QueueArn":"`+arns+`q","CreatedTimestamp":"7","LastModifiedTimestamp":"7","DelaySeconds":"0","MaximumMessageSize":"1048576",
		"MessageRetentionPeriod":"345600","ReceiveMessageWaitTimeSeconds":"0","VisibilityTimeout":"30","SqsManagedSseEnabled":"true",
		"ApproximateNumberOfMessages":"1","ApproximateNumberOfMessagesNotVisible":"2","ApproximateNumberOfMessagesDelayed":"3"}}`)

	const elsewhere = "arn:aws:sqs:eu-west-1:123456789012:f.fifo"
	r.ok("CreateQueue", `{"QueueName":"g.fifo","Attributes":{"FifoQueue":"true","VisibilityTimeout":"0","KmsMasterKeyId":"k","DeduplicationScope":"messageGroup",`+redriveTo(elsewhere)+`}}`)
	const asked = `{"QueueUrl":"g.fifo","AttributeNames":["RedrivePolicy","VisibilityTimeout","SqsManagedSseEnabled","KmsDataKeyReusePeriodSeconds","Policy"]}`
	r.wantJSON("GetQueueAttributes", asked, `{"Attributes":{"VisibilityTimeout":"0","SqsManagedSseEnabled":"false","KmsDataKeyReusePeriodSeconds":"300",
		"RedrivePolicy":"{\"deadLetterTargetArn\":\"`+elsewhere+`\",\"maxReceiveCount\":3}"}}`)
	if spec := r.queues["g.fifo"].QueueSpec(); spec.DeadLetter != "f.fifo" || spec.MaxDeliveries != 3 || !spec.ExactlyOnce || !spec.Lease.DedupPerGroup || spec.AckTimeout == 0 {
		t.Errorf("the engine got %+v", spec)
	}
	r.ok("SetQueueAttributes", `{"QueueUrl":"g.fifo","Attributes":{"RedrivePolicy":"","SqsManagedSseEnabled":"true"}}`)
	r.wantJSON("GetQueueAttributes", asked, `{"Attributes":{"VisibilityTimeout":"0","SqsManagedSseEnabled":"true"}}`)
}

func TestCreateQueueComparesOnlyWhatItIsGiven(t *testing.T) {
	r := newRig(t, Config{})
	r.ok("SetQueueAttributes", `{"QueueUrl":"q","Attributes":{"DelaySeconds":"5","Policy":"{\"a\":1,\"b\":2}"}}`)
	r.wantJSON("CreateQueue", `{"QueueName":"q"}`, `{"QueueUrl":"`+urls+`q"}`)
	r.ok("CreateQueue", `{"QueueName":"q","Attributes":{"DelaySeconds":"5","VisibilityTimeout":"30","Policy":"{\"b\": 2, \"a\": 1}"}}`)
	r.wantOutcome(jsonRequest("CreateQueue", `{"QueueName":"q","Attributes":{"DelaySeconds":"0"}}`), "400 QueueAlreadyExists")
}

func TestBadSettingsChangeNothing(t *testing.T) {
	r := newRig(t, Config{})
	r.ok("CreateQueue", `{"QueueName":"shy","Attributes":{"RedriveAllowPolicy":"{\"redrivePermission\":\"byQueue\",\"sourceQueueArns\":[\"`+arns+`friend\"]}"}}`)
	before, _ := json.Marshal(r.queues)
	const badName, badValue = "400 InvalidAttributeName", "400 InvalidAttributeValue"
	for attributes, want := range map[string]string{
		`"DelaySeconds":"1","Size":"1"`:                                 badName,
		`"QueueArn":"x"`:                                                badName,
		`"ContentBasedDeduplication":"false"`:                           badName,
		`"MaximumMessageSize":"1023"`:                                   badValue,
		`"MessageRetentionPeriod":"soon"`:                               badValue,
		`"Policy":"[]"`:                                                 badValue,
		`"KmsMasterKeyId":"k","SqsManagedSseEnabled":"true"`:            badValue,
		`"RedriveAllowPolicy":"{\"redrivePermission\":\"byQueue\"}"`:    invalid,
		`"RedrivePolicy":"{\"deadLetterTargetArn\":\"` + arns + `q\"}"`: invalid,
		redriveTo(arns + "absent"):                                      invalid,
		redriveTo(arns + "f.fifo"):                                      invalid,
		redriveTo(arns + "shy"):                                         invalid,
	} {
		r.wantOutcome(jsonRequest("CreateQueue", `{"QueueName":"new","Attributes":{`+attributes+`}}`), want)
		r.wantOutcome(jsonRequest("SetQueueAttributes", `{"QueueUrl":"q","Attributes":{`+attributes+`}}`), want)
	}
	r.wantOutcome(jsonRequest("CreateQueue", `{"QueueName":"a.b"}`), invalid)
	r.wantOutcome(jsonRequest("CreateQueue", `{"QueueName":"a.fifo"}`), invalid)
	r.wantOutcome(jsonRequest("SetQueueAttributes", `{"QueueUrl":"f.fifo","Attributes":{"FifoQueue":"false"}}`), badValue)
	r.wantOutcome(jsonRequest("SetQueueAttributes", `{"QueueUrl":"f.fifo","Attributes":{"FifoThroughputLimit":"perMessageGroupId"}}`), badValue)
	r.wantOutcome(jsonRequest("GetQueueAttributes", `{"QueueUrl":"q","AttributeNames":["FifoQueue"]}`), badName)
	if after, _ := json.Marshal(r.queues); string(after) != string(before) {
		t.Errorf("the queues became %s", after)
	}
	r.ok("CreateQueue", `{"QueueName":"friend","Attributes":{`+redriveTo(arns+"shy")+`}}`)
}

func TestListsComeInPages(t *testing.T) {
	r := newRig(t, Config{})
	r.wantJSON("ListQueues", `{"MaxResults":1}`, `{"QueueUrls":["`+urls+`f.fifo"],"NextToken":"Zi5maWZv"}`)
	r.wantJSON("ListQueues", `{"MaxResults":1,"NextToken":"Zi5maWZv"}`, `{"QueueUrls":["`+urls+`q"]}`)
	r.ok("DeleteQueue", `{"QueueUrl":"`+urls+`q"}`)
	r.wantJSON("ListQueues", `{"QueueNamePrefix":"q"}`, `{}`)
	r.wantOutcome(jsonRequest("ListQueues", `{"NextToken":"?"}`), invalid)
}

func TestAListDoesNotMultiplyALongHost(t *testing.T) {
	request := jsonRequest("ListQueues", `{}`)
	request.Header.Set("X-Forwarded-Host", strings.Repeat("h", 60_000))
	newRig(t, Config{}).wantOutcome(request, "404 InvalidAddress")
}

func TestTagsAndPermissions(t *testing.T) {
	r := newRig(t, Config{})
	r.ok("CreateQueue", `{"QueueName":"t","tags":{"a":"1","b":"2"}}`)
	r.do(formRequest("/t", "Action=TagQueue&Tag.1.Key=a&Tag.1.Value=3&Tag.2.Key=A"))
	r.ok("UntagQueue", `{"QueueUrl":"t","TagKeys":["b"]}`)
	r.wantJSON("ListQueueTags", `{"QueueUrl":"t"}`, `{"Tags":{"a":"3","A":""}}`)

	const grant, policy = `{"QueueUrl":"t","Label":"l","AWSAccountIds":["111122223333"],"Actions":["SendMessage"]}`, `{"QueueUrl":"t","AttributeNames":["Policy"]}`
	r.ok("AddPermission", grant)
	r.wantOutcome(jsonRequest("AddPermission", grant), invalid)
	wantParts(t, r.ok("GetQueueAttributes", policy), "SQS:SendMessage", "arn:aws:iam::111122223333:root")
	r.wantOutcome(signed(t, "SendMessage", `{"QueueUrl":"`+urls+`t","MessageBody":"x"}`, acme), "400 NonExistentQueue")
	r.ok("RemovePermission", grant)
	r.wantOutcome(jsonRequest("RemovePermission", grant), invalid)
	r.wantJSON("GetQueueAttributes", policy, `{}`)
}

func TestMoveTasks(t *testing.T) {
	r := newRig(t, Config{})
	const source = `{"SourceArn":"` + arns + `q"`
	r.wantOutcome(jsonRequest("StartMessageMoveTask", source+`}`), invalid)
	r.wantJSON("ListDeadLetterSourceQueues", `{"QueueUrl":"q"}`, `{"queueUrls":[]}`)
	r.ok("CreateQueue", `{"QueueName":"work","Attributes":{`+redriveTo(arns+"q")+`}}`)
	r.wantJSON("ListDeadLetterSourceQueues", `{"QueueUrl":"q"}`, `{"queueUrls":["`+urls+`work"]}`)
	r.wantOutcome(jsonRequest("StartMessageMoveTask", source+`,"DestinationArn":"`+arns+`absent"}`), "404 ResourceNotFoundException")
	r.wantOutcome(jsonRequest("StartMessageMoveTask", source+`,"DestinationArn":"`+arns+`f.fifo"}`), invalid)

	const task = source + `,"DestinationArn":"` + arns + `work","MaxNumberOfMessagesPerSecond":4`
	const figures = `,"ApproximateNumberOfMessagesMoved":2,"ApproximateNumberOfMessagesToMove":9,"StartedTimestamp":5,`
	handle := r.ok("StartMessageMoveTask", task+`}`)
	r.wantJSON("ListMessageMoveTasks", source+`}`, `{"Results":[`+task+figures+`"Status":"RUNNING",`+handle[1:]+`]}`)
	r.wantJSON("CancelMessageMoveTask", handle, `{"ApproximateNumberOfMessagesMoved":2}`)
	r.wantJSON("ListMessageMoveTasks", source+`}`, `{"Results":[`+task+figures+`"Status":"CANCELLED"}]}`)
	r.wantOutcome(jsonRequest("CancelMessageMoveTask", `{"TaskHandle":"junk"}`), invalid)
}
