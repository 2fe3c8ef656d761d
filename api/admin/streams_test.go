package admin

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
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
	const base = `{"name":"ORDERS","subjects":%s,"replicas":5,"retention":%q,"max_messages":1,"max_bytes":2,"max_age":"3s",` +
		`"max_message_size":4,"max_per_subject":6,"max_consumers":7,"discard":%q,"duplicate_window":"1s","description":"d",` +
		`"tags":["t:1"],"excluded_tags":["x:1"],"spread_by":"az","cluster":"east",%s}`
	for _, config := range []string{
		fmt.Sprintf(base, `["a"]`, "interest", "old", `"compress":true,"first_seq":8,"deny_delete":true,"allow_direct":true,"allow_rollup":true,`+
			`"allow_ttl":true,"allow_atomic":true,"allow_schedules":true,"marker_ttl":"9s","consumer_idle_limit":"10s","consumer_max_ack_pending":11,`+
			`"transform":{"source":"a","dest":"b"},"republish":{"source":"b","dest":"c","headers_only":true}`),
		fmt.Sprintf(base, `[]`, "limits", "new", `"sealed":true,"deny_purge":true,"mirror":{"stream":"A","start_seq":2,"filter":"a"}`),
		fmt.Sprintf(base, `[]`, "limits", "old", `"counters":true,`+
			`"sources":[{"stream":"A"},{"stream":"B","start_time":"2030-01-02T03:04:05.000000006Z","transforms":[{"source":"a","dest":"b"}]}]`),
	} {
		f := newFake()
		want(t, f.ask("POST /v1/streams", config), 201, config)
		f = newFake()
		want(t, f.ask("PATCH "+orders, config), 200)
		if got, _ := json.Marshal(describeStreamConfig(&f.config)); string(got) != config {
			t.Errorf("patched to %s", got)
		}
	}
}

// fill sets all of a value to something that is not zero, so that no field is overlooked.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"k": "v"}))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1e9).Convert(v.Type()))
	}
}

func TestAnEmptyPatchKeepsEverySetting(t *testing.T) {
	var old proto.StreamConfig
	fill(reflect.ValueOf(&old).Elem())
	// No stream could have all of them at once, but the result shows what was carried.
	if got, _ := patchStreamConfig(old, schema.StreamPatch{}); !reflect.DeepEqual(got, old) {
		t.Errorf("patched to %+v, from %+v", got, old)
	}
}

func TestAnEmptyObjectRemovesASetting(t *testing.T) {
	f := newFake()
	old := &f.assignment.Config
	old.Subjects, old.Mirror, old.Republish = nil, &proto.Source{Stream: "A"}, &proto.Republish{Transform: proto.Transform{Source: ">", Dest: "b.>"}}
	want(t, f.ask("PATCH "+orders, `{"mirror":{},"republish":{},"subjects":["a"]}`), 200)
	if f.config.Mirror != nil || f.config.Republish != nil || old.Mirror.Stream != "A" {
		t.Errorf("patched to %+v, from %+v", f.config, old)
	}
}

func TestAStreamReportsItsDelaysOutboxAndSources(t *testing.T) {
	f := newFake()
	f.assignment.Config.Sources = []proto.Source{{Stream: "A"}, {Stream: "B"}}
	f.state.Delayed, f.state.Outbox = 1, proto.OutboxState{Letters: 2, Problem: "full"}
	f.state.Sources = []proto.SourceState{{Seq: 3, Lag: 4}, {Problem: errNoLeader}}
	want(t, f.ask("GET "+orders, ""), 200, `"delayed":1,"outbox":{"letters":2,"problem":"full"},`+
		`"sources":[{"stream":"A","seq":3,"lag":4},{"stream":"B","seq":0,"lag":0,"problem":"no leader"}]}`)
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
