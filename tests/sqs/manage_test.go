package sqs

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

func TestANewQueueHasAWSsDefaults(t *testing.T) {
	t.Parallel()
	c, name := dial(t, 0), uniqueName(t)
	q := queue{dial(t, 1), name, must(t, c.CreateQueue, sqs.CreateQueueInput{QueueName: &name}).QueueUrl}
	equal(t, "URL", *q.url, cluster.Nodes[0].SQSURL()+"/000000000000/"+name)
	has(t, q.attributes(), attributes{
		"QueueArn": "arn:aws:sqs:us-east-1:000000000000:" + name, "DelaySeconds": "0", "MaximumMessageSize": "1048576",
		"MessageRetentionPeriod": "345600", "ReceiveMessageWaitTimeSeconds": "0", "VisibilityTimeout": "30",
		"SqsManagedSseEnabled": "true", "FifoQueue": "", "Policy": "", "RedrivePolicy": "", "KmsDataKeyReusePeriodSeconds": "",
	})
	equal(t, "replicas", len(cluster.Nodes[0].StreamStatus(name).Replicas), 3)
}

func TestCreatingAgainComparesOnlyWhatIsGivenWithWhatIsCurrent(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create(attributes{"DelaySeconds": "5"})
	again := func(a attributes) error {
		return try(t, dial(t, 1).CreateQueue, sqs.CreateQueueInput{QueueName: &q.name, Attributes: a})
	}
	equal(t, "with nothing", again(nil), nil)
	equal(t, "with a default", again(attributes{"MaximumMessageSize": "1048576"}), nil)
	equal(t, "setting", q.set(attributes{"DelaySeconds": "6"}), nil)
	equal(t, "with the current value", again(attributes{"DelaySeconds": "6"}), nil)
	refused(t, "with the first value", again(attributes{"DelaySeconds": "5"}), 400, "QueueAlreadyExists")
}

// https://github.com/softwaremill/elasticmq/issues/1188
func TestAMissingQueueHasBothOfItsNames(t *testing.T) {
	t.Parallel()
	err := try(t, dial(t, 0).GetQueueUrl, sqs.GetQueueUrlInput{QueueName: new("missing")})
	if _, ok := errors.AsType[*types.QueueDoesNotExist](err); !ok {
		t.Errorf("got %v, want the SDK's QueueDoesNotExist", err)
	}
	url := cluster.Nodes[0].SQSURL()
	header, _ := answered(t, rawRequest(t, http.MethodPost, url, "GetQueueUrl", `{"QueueName":"missing"}`), 400, `"com.amazonaws.sqs#QueueDoesNotExist"`)
	equal(t, "legacy code", header.Get("x-amzn-query-error"), noSuchQueue+";Sender")
	equal(t, "has a request id", header.Get("x-amzn-RequestId") != "", true)
	answered(t, rawRequest(t, http.MethodPost, url, "", "Action=GetQueueUrl&QueueName=missing"), 400, "<ErrorResponse", "<Code>"+noSuchQueue+"</Code>")
}

func TestQueuesAreListedInPages(t *testing.T) {
	t.Parallel()
	c := connect(t, cluster.Nodes[0].SQSURL(), newTenant(t, cluster.Nodes[1]))
	equal(t, "an empty list is left out", must(t, c.ListQueues, sqs.ListQueuesInput{}).QueueUrls == nil, true)
	first := c.create()
	want := []string{*first.url, *c.create().url, *c.create(fifo).url}
	var got []string
	for pages := sqs.NewListQueuesPaginator(c, &sqs.ListQueuesInput{MaxResults: new(int32(2))}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		if err != nil || len(page.QueueUrls) > 2 {
			t.Fatalf("a page: %v, %v", page, err)
		}
		got = append(got, page.QueueUrls...)
	}
	equal(t, "all", fmt.Sprint(got), fmt.Sprint(want))
	equal(t, "by prefix", fmt.Sprint(must(t, c.ListQueues, sqs.ListQueuesInput{QueueNamePrefix: &first.name}).QueueUrls), fmt.Sprint(want[:1]))
}

// These are the calls of Terraform's aws_sqs_queue, which polls until it reads back what it set.
// https://github.com/localstack/localstack/issues/5197
func TestWhatTerraformAppliesReadsBackThroughAnyNode(t *testing.T) {
	t.Parallel()
	c, name := dial(t, 0), uniqueName(t)+".fifo"
	want := c.create(fifo).asDeadLetterQueue(4)
	maps.Copy(want, fifo)
	maps.Copy(want, attributes{
		"DelaySeconds": "90", "MaximumMessageSize": "262144", "MessageRetentionPeriod": "86400", "ReceiveMessageWaitTimeSeconds": "10",
		"VisibilityTimeout": "0", "DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId",
		"KmsMasterKeyId": "alias/aws/sqs", "KmsDataKeyReusePeriodSeconds": "300", "RedriveAllowPolicy": `{"redrivePermission":"denyAll"}`,
		"Policy": `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"sqs:SendMessage","Resource":"*"}]}`,
	})
	tags := attributes{"env": "test", "Env": "other", "empty": ""}
	q := queue{c, name, must(t, c.CreateQueue, sqs.CreateQueueInput{QueueName: &name, Attributes: want, Tags: tags}).QueueUrl}
	plan := func() {
		t.Helper()
		for node := range cluster.Nodes {
			there := q.via(dial(t, node))
			has(t, there.attributes(), want)
			equal(t, "tags", fmt.Sprint(must(t, there.ListQueueTags, sqs.ListQueueTagsInput{QueueUrl: q.url}).Tags), fmt.Sprint(tags))
		}
	}
	plan()

	update := attributes{"Policy": "", "RedrivePolicy": "", "VisibilityTimeout": "43200", "ContentBasedDeduplication": "false"}
	equal(t, "updating", q.set(update), nil)
	must(t, c.UntagQueue, sqs.UntagQueueInput{QueueUrl: q.url, TagKeys: []string{"Env", "empty"}})
	tags = attributes{"env": "live", "team": "a"}
	must(t, c.TagQueue, sqs.TagQueueInput{QueueUrl: q.url, Tags: tags})
	maps.Copy(want, update)
	plan()

	must(t, c.DeleteQueue, sqs.DeleteQueueInput{QueueUrl: q.url})
	for node := range cluster.Nodes {
		refused(t, "reading it", try(t, dial(t, node).GetQueueAttributes, sqs.GetQueueAttributesInput{QueueUrl: q.url}), 400, noSuchQueue)
	}
	refused(t, "creating it at once", try(t, c.CreateQueue, sqs.CreateQueueInput{QueueName: &name, Attributes: fifo}), 400, legacy+"QueueDeletedRecently")
}

func TestPermissionsAreWrittenIntoThePolicy(t *testing.T) {
	t.Parallel()
	q := dial(t, 1).create()
	add := sqs.AddPermissionInput{QueueUrl: q.url, Label: new("senders"), AWSAccountIds: []string{"111122223333"}, Actions: []string{"SendMessage"}}
	must(t, q.AddPermission, add)
	if policy := q.attributes()["Policy"]; !strings.Contains(policy, `"senders"`) || !strings.Contains(policy, "111122223333") {
		t.Errorf("the policy is %s", policy)
	}
	refused(t, "a label twice", try(t, q.AddPermission, add), 400, invalidValue)
	must(t, q.RemovePermission, sqs.RemovePermissionInput{QueueUrl: q.url, Label: add.Label})
	has(t, q.attributes(), attributes{"Policy": ""})
}

func TestAPurgeSparesNothing(t *testing.T) {
	t.Parallel()
	q := dial(t, 2).create()
	q.send("", "in flight", "visible")
	q.expect("in flight")
	must(t, q.SendMessage, sqs.SendMessageInput{QueueUrl: q.url, MessageBody: new("delayed"), DelaySeconds: 900})
	q.holds(1, 1, 1)
	must(t, q.PurgeQueue, sqs.PurgeQueueInput{QueueUrl: q.url})
	q.holds(0, 0, 0)
	q.send("", "later")
	refused(t, "a second purge", try(t, dial(t, 0).PurgeQueue, sqs.PurgeQueueInput{QueueUrl: q.url}), 403, legacy+"PurgeQueueInProgress")
	q.expect("later")
}

func TestParsingIsAsLenientAsAWSs(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create(attributes{"FifoQueue": "True", "ContentBasedDeduplication": "True"})
	has(t, q.attributes(), fifo)
	queue{q.client, q.name, &q.name}.send("g", "bare name")
	answered(t, rawRequest(t, http.MethodPost, *q.url, "SendMessage", fmt.Sprintf(`{"QueueUrl":%q,"MessageBody":"JSON","MessageGroupId":"g"}`, *q.url)), 200)
	answered(t, rawRequest(t, http.MethodPost, *q.url, "", "Action=SendMessage&MessageBody=POST&MessageGroupId=g"), 200, "<SendMessageResult>")
	answered(t, rawRequest(t, http.MethodGet, *q.url+"?Action=SendMessage&MessageBody=GET&MessageGroupId=g", "", ""), 200)
	q.expect("bare name", "JSON", "POST", "GET")

	_, body := answered(t, rawRequest(t, http.MethodPost, *q.url, "ReceiveMessage", fmt.Sprintf(`{"QueueUrl":%q}`, *q.url)), 200)
	equal(t, "an empty receive", strings.TrimSpace(body), "{}")
}
