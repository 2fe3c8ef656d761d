package admin

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestStream(t *testing.T) {
	want(t, newFake().ask("GET "+orders, ""), 200,
		`{"name":"ORDERS","leader":"n1","messages":2,"bytes":90,"first_seq":4,"last_seq":6,"consumers":1,"moving":false,"replicas":[`+
			`{"node":"n1","leader":true,"online":true,"current":true,"lag":0,"joining":false,"leaving":false},`+
			`{"node":"n2","leader":false,"online":false,"current":false,"lag":7,"joining":false,"leaving":false}],`+
			`"config":{"name":"ORDERS","subjects":["orders.>"],"replicas":2,`)
}

func TestCreateFillsInDefaults(t *testing.T) {
	f := newFake()
	w := f.ask("POST /v1/streams", `{"name":"S?","max_age":"1m"}`)
	want(t, w, 201)
	wantHeader(t, w, "Location", "/v1/streams/S%3F")
	wantHeader(t, w, "Flotilla-Leader", "n1")
	expected := proto.StreamConfig{
		Name: "S?", Subjects: []string{"S?"}, Retention: proto.RetainLimits, Replicas: 2, MaxAge: time.Minute, DuplicateWindow: time.Minute,
	}
	if !reflect.DeepEqual(f.config, expected) {
		t.Errorf("created %+v", f.config)
	}
	f.nodes[0].Draining = true
	want(t, f.ask("POST /v1/streams", `{"name":"S"}`), 201, `"replicas":1`)
	f.nodes = make([]proto.NodeInfo, 5)
	want(t, f.ask("POST /v1/streams", `{"name":"S"}`), 201, `"replicas":3`)
}

func TestEveryFieldOfAConfigIsKept(t *testing.T) {
	const config = `{"name":"ORDERS","subjects":["a"],"replicas":5,"retention":"interest","max_messages":1,"max_bytes":2,"max_age":"3s",` +
		`"max_message_size":4,"max_per_subject":6,"max_consumers":7,"discard":"new","duplicate_window":"1s","description":"d",` +
		`"tags":["t:1"],"excluded_tags":["x:1"],"spread_by":"az","cluster":"east"}`
	f := newFake()
	want(t, f.ask("POST /v1/streams", config), 201, config)
	f = newFake()
	want(t, f.ask("PATCH "+orders, config), 200)
	if got, _ := json.Marshal(describeStreamConfig(&f.config)); string(got) != config {
		t.Errorf("patched to %s", got)
	}
}

func TestAPatchChangesOnlyWhatItNames(t *testing.T) {
	f := newFake()
	old := &f.assignment.Config
	old.Metadata, old.DenyPurge, old.MaxBytes, old.MaxMessages, old.Tags = map[string]string{"k": "v"}, true, 9, 8, []string{"a:b"}
	want(t, f.ask("PATCH "+orders, `{"max_bytes":0,"max_messages":null,"tags":[],"max_age":"1s"}`), 200)
	expected := *old
	expected.MaxBytes, expected.Tags, expected.MaxAge, expected.DuplicateWindow = 0, nil, time.Second, time.Second
	if !f.config.Equal(&expected) || old.MaxBytes != 9 {
		t.Errorf("patched to %+v, from %+v", f.config, old)
	}
}

func TestChangesOfMembersWaitUnlessToldNotTo(t *testing.T) {
	for _, c := range []struct{ request, body, call string }{
		{"PATCH " + orders, `{"replicas":1}`, "UpdateStream ORDERS"},
		{"POST " + orders + "/move", `{"nodes":["n1","n3"]}`, "Move ORDERS [n1 n3]"},
		{"POST " + orders + "/replace", `{"node":"n2","with":"n3"}`, "ReplacePeer ORDERS n2 n3"},
	} {
		f := newFake()
		f.group.Replicas[1].Leaving = true
		want(t, f.ask(c.request+"?wait=false", c.body), 202, `"moving":true`, `"leaving":true`)
		f.wantCalls(t, c.call)
		want(t, f.ask(c.request, c.body), 200, `"moving":false`, `"leaving":false}],"config"`)
		f.wantCalls(t, c.call, "AwaitSettled")
		f.failures["AwaitSettled"] = errNoLeader
		want(t, f.ask(c.request, c.body), 504, refusal(proto.CodeOutcomeUnknown), "recorded")
	}
}

func TestAStreamWithoutALeader(t *testing.T) {
	f := newFake()
	f.failures["StreamInfo"] = errNoLeader
	f.assignment.Leaving = []proto.MemberID{"gone.1"}
	w := f.ask("GET "+orders, "")
	want(t, w, 503, refusal(proto.CodeUnavailable))
	wantHeader(t, w, "Retry-After", "1")
	want(t, f.ask("GET /v1/streams", ""), 200, `{"streams":[{"name":"ORDERS","leader":""`, `"moving":true`,
		`{"node":"n2","leader":false,"online":true`, `{"node":"gone","leader":false,"online":false,"current":false,"lag":0,"joining":false,"leaving":true}`)
	want(t, f.ask("POST "+orders+"/replace?wait=false", `{"node":"n1"}`), 202, `"leader":""`)
	want(t, f.ask("DELETE "+orders, "", "Flotilla-Redirect", "true"), 200)
	f.wantCalls(t, "ReplacePeer ORDERS n1", "DeleteStream ORDERS")
}

func TestAStepDownNamesTheNewLeader(t *testing.T) {
	wantHeader(t, newFake().ask("POST "+orders+"/stepdown", `{"to":"n2"}`), "Flotilla-Leader", "n2")
}
