package sqs

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"testing"
)

// fuzzRig has a message waiting, so that no long poll does.
func fuzzRig(t *testing.T) *rig {
	r := newRig(t, Config{})
	r.ok("SendMessage", `{"QueueUrl":"q","MessageBody":"x"}`)
	return r
}

func FuzzJSONRequest(f *testing.F) {
	f.Add("SendMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","MessageBody":"\ud83d\udea2","MessageAttributes":{"n":{"DataType":"Number","StringValue":"1e3"}}}]}`)
	f.Add("CreateQueue", `{"QueueName":"n","tags":{"a":"b"},"Attributes":{"Policy":"{}",`+redriveTo(arns+"q")+`}}`)
	f.Add("CancelMessageMoveTask", `{"TaskHandle":"e30="}`)
	f.Fuzz(func(t *testing.T, action, body string) {
		if w := fuzzRig(t).do(jsonRequest(action, body)); w.Code >= http.StatusInternalServerError || !json.Valid(w.Body.Bytes()) {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}

func FuzzQueryRequest(f *testing.F) {
	f.Add("Action=SendMessage&MessageBody=x&DelaySeconds=1&MessageAttribute.1.Name=a&MessageAttribute.1.Value.DataType=Binary&MessageAttribute.1.Value.BinaryValue=AA%3D%3D")
	f.Add("Action=SetQueueAttributes&Attribute.Name=%00%FF%3C&Attribute.Value=1")
	f.Add("Action=AddPermission&Label=l&AWSAccountId.1=1&ActionName.1=*")
	f.Fuzz(func(t *testing.T, form string) {
		w := fuzzRig(t).do(formRequest("/q", form))
		if err := xml.Unmarshal(w.Body.Bytes(), new(struct{})); w.Code >= http.StatusInternalServerError || err != nil {
			t.Errorf("%d %s: %v", w.Code, w.Body, err)
		}
	})
}
