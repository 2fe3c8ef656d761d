package sqs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func TestABadSendChangesNothing(t *testing.T) {
	t.Parallel()
	type input = sqs.SendMessageInput
	c, m, g := dial(t, 0), new("m"), new("g")
	standard, ordered := c.create(), c.create(attributes{"FifoQueue": "true"})
	with := func(name, dataType, value string) input {
		return input{QueueUrl: standard.url, MessageBody: m, MessageAttributes: messageAttributes{name: text(dataType, value)}}
	}
	eleven := with("n", "String", "v")
	for _, name := range numbered("n", 10) {
		eleven.MessageAttributes[name] = text("String", "v")
	}
	for what, test := range map[string]struct {
		code string
		in   input
	}{
		"no body":              {"MissingParameter", input{QueueUrl: standard.url, MessageBody: new("")}},
		"a NUL":                {"InvalidMessageContents", input{QueueUrl: standard.url, MessageBody: new("a\x00")}},
		"an escape":            {"InvalidMessageContents", input{QueueUrl: standard.url, MessageBody: new("\x1b")}},
		"U+FFFE":               {"InvalidMessageContents", input{QueueUrl: standard.url, MessageBody: new("\ufffe")}},
		"a long delay":         {invalidValue, input{QueueUrl: standard.url, MessageBody: m, DelaySeconds: 901}},
		"a negative delay":     {invalidValue, input{QueueUrl: standard.url, MessageBody: m, DelaySeconds: -1}},
		"a space in a group":   {invalidValue, input{QueueUrl: standard.url, MessageBody: m, MessageGroupId: new("a b")}},
		"a long group":         {invalidValue, input{QueueUrl: standard.url, MessageBody: m, MessageGroupId: new(strings.Repeat("g", 129))}},
		"eleven attributes":    {invalidValue, eleven},
		"a reserved name":      {invalidValue, with("aWs.x", "String", "v")},
		"a doubled dot":        {invalidValue, with("a..b", "String", "v")},
		"an unknown type":      {invalidValue, with("n", "Text", "v")},
		"an empty value":       {invalidValue, with("n", "String", "")},
		"not a number":         {invalidValue, with("n", "Number", "one")},
		"FIFO without a group": {"MissingParameter", input{QueueUrl: ordered.url, MessageBody: m, MessageDeduplicationId: m}},
		"FIFO without an id":   {invalidValue, input{QueueUrl: ordered.url, MessageBody: m, MessageGroupId: g}},
		"FIFO with a delay":    {invalidValue, input{QueueUrl: ordered.url, MessageBody: m, MessageGroupId: g, MessageDeduplicationId: m, DelaySeconds: 1}},
		"a missing queue":      {noSuchQueue, input{QueueUrl: new(*standard.url + "x"), MessageBody: m}},
	} {
		refused(t, what, try(t, c.SendMessage, test.in), 400, test.code)
	}
	standard.holds(0, 0, 0)
	ordered.holds(0, 0, 0)
}

func TestABadBatchChangesNothing(t *testing.T) {
	t.Parallel()
	q := dial(t, 1).create(fifo)
	twice, badID, half := entries("g", "a", "b"), entries("g", "a", "b"), strings.Repeat("x", 1<<19)
	twice[1].Id, badID[1].Id = twice[0].Id, new("a.b")
	ungrouped := entries("g", "a", "b")
	ungrouped[1].MessageGroupId = nil
	for code, in := range map[string]sqs.SendMessageBatchInput{
		legacy + "EmptyBatchRequest":            {Entries: entries("g")},
		legacy + "TooManyEntriesInBatchRequest": {Entries: entries("g", numbered("m", 11)...)},
		legacy + "BatchEntryIdsNotDistinct":     {Entries: twice},
		legacy + "InvalidBatchEntryId":          {Entries: badID},
		legacy + "BatchRequestTooLong":          {Entries: entries("g", half, half+"x")},
		invalidValue:                            {Entries: ungrouped},
	} {
		in.QueueUrl = q.url
		refused(t, code, try(t, q.SendMessageBatch, in), 400, code)
	}
	q.holds(0, 0, 0)
}

func TestABadReceiveTakesNothing(t *testing.T) {
	t.Parallel()
	q := dial(t, 2).create()
	q.send("", "m")
	for i, in := range []sqs.ReceiveMessageInput{
		{MaxNumberOfMessages: 11}, {MaxNumberOfMessages: -1}, {WaitTimeSeconds: 21}, {WaitTimeSeconds: -1}, {VisibilityTimeout: 43201},
	} {
		in.QueueUrl = q.url
		refused(t, fmt.Sprint("receive ", i), try(t, q.ReceiveMessage, in), 400, invalidValue)
	}
	receivedTimes(t, q.expect("m")[0], 1)
}

func TestBadSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	q := dial(t, 0).create()
	before, unborn := q.attributes(), uniqueName(t)
	for _, test := range []struct{ name, value, code string }{
		{"Colour", "red", "InvalidAttributeName"},
		{"QueueArn", "arn", "InvalidAttributeName"},
		{"ContentBasedDeduplication", "true", "InvalidAttributeName"},
		{"VisibilityTimeout", "43201", "InvalidAttributeValue"},
		{"VisibilityTimeout", "soon", "InvalidAttributeValue"},
		{"MaximumMessageSize", "1048577", "InvalidAttributeValue"},
		{"MessageRetentionPeriod", "59", "InvalidAttributeValue"},
		{"Policy", "{", "InvalidAttributeValue"},
	} {
		settings := attributes{"DelaySeconds": "9", test.name: test.value}
		refused(t, "setting "+test.name, q.set(settings), 400, test.code)
		refused(t, "creating with "+test.name, try(t, q.CreateQueue, sqs.CreateQueueInput{QueueName: &unborn, Attributes: settings}), 400, test.code)
	}
	for _, name := range []string{unborn + " x", unborn + ".x", unborn + ".fifo", unborn + "~fifo", unborn + strings.Repeat("x", 81-len(unborn))} {
		refused(t, "creating "+name, try(t, q.CreateQueue, sqs.CreateQueueInput{QueueName: &name}), 400, invalidValue)
	}
	equal(t, "attributes", fmt.Sprint(q.attributes()), fmt.Sprint(before))
	equal(t, "queues made", len(must(t, q.ListQueues, sqs.ListQueuesInput{QueueNamePrefix: &unborn}).QueueUrls), 0)
}

func TestAMalformedRequestChangesNothing(t *testing.T) {
	t.Parallel()
	q := dial(t, 1).create()
	for _, test := range []struct{ target, body, code string }{
		{"Shout", `{}`, "InvalidAction"},
		{"SendMessage", `{"MessageBody":"m"`, "__type"},
		{"SendMessage", `{"MessageBody":7}`, "__type"},
		{"SendMessage", fmt.Sprintf(`{"QueueUrl":%q,"MessageBody":"\ud800"}`, *q.url), "InvalidMessageContents"},
		{"", "Action=Shout", "InvalidAction"},
		{"", "Action=SendMessage&MessageBody=%zz", "<ErrorResponse"},
		{"", "Action=SendMessage&MessageBody=%ff", "InvalidMessageContents"},
		{"", "Action=SendMessage&MessageBody=m&DelaySeconds=soon", "<ErrorResponse"},
	} {
		answered(t, rawRequest(t, http.MethodPost, *q.url, test.target, test.body), 400, test.code)
	}

	// The client waits to be asked for its body, so that the refusal cannot race with it.
	huge := rawRequest(t, http.MethodPost, *q.url, "", "Action=SendMessage&MessageBody="+strings.Repeat("x", 16<<20))
	huge.Header.Set("Expect", "100-continue")
	answered(t, huge, 400, invalidValue)

	fromAPage := rawRequest(t, http.MethodPost, *q.url, "", "Action=SendMessage&MessageBody=m")
	fromAPage.Header.Set("Origin", "http://127.0.0.1:1")
	answered(t, fromAPage, 403)
	q.holds(0, 0, 0)
}
