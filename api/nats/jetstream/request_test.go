package jetstream

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

const (
	createStream   = apiPrefix + "STREAM.CREATE.S"
	createConsumer = apiPrefix + "CONSUMER.CREATE.S.C"
)

func consumerBody(config string) string { return `{"stream_name":"S","config":{` + config + `}}` }

func TestConfigurationIsEchoed(t *testing.T) {
	const (
		streamRest    = `"compression":"none","sealed":false,"allow_rollup_hdrs":false,"mirror_direct":false,"consumer_limits":{},"allow_msg_ttl":false`
		server        = `"_nats.ver":"` + ServerVersion + `","_nats.level":"2","_nats.req.level":"0"`
		streamDefault = `"name":"S","subjects":["S"],"retention":"limits","max_consumers":-1,"max_msgs":-1,"max_bytes":-1,
			"max_msgs_per_subject":-1,"max_msg_size":-1,"discard":"old","storage":"file","num_replicas":1,
			"allow_direct":false,"deny_delete":false,"deny_purge":false,"metadata":{` + server + `},` + streamRest
		streamFull = `"name":"S","description":"d","subjects":["a","b.>"],"retention":"workqueue","max_consumers":1,"max_msgs":2,
			"max_bytes":3,"max_age":4000000000,"max_msgs_per_subject":5,"max_msg_size":6,"discard":"new","discard_new_per_subject":true,
			"storage":"memory","num_replicas":3,"no_ack":true,"duplicate_window":1000000000,"placement":{"cluster":"east","tags":["t","!u"]},
			"allow_direct":true,"deny_delete":true,"deny_purge":true,"metadata":{"k":"v","flotilla.spread_by":"az",` + server + `},` + streamRest
		consumerRest = `"name":"C","deliver_policy":"all","replay_policy":"instant","max_deliver":-1,"max_waiting":512,"num_replicas":0,
			"metadata":{` + server + `},`
		consumerFull = `"durable_name":"C","name":"C","description":"d","deliver_policy":"by_start_time",
			"opt_start_time":"2030-01-02T03:04:05.000000006Z","ack_policy":"all","ack_wait":7,"backoff":[7,8],"max_deliver":2,
			"filter_subjects":["a"],"replay_policy":"instant","max_waiting":3,"max_ack_pending":-1,"max_batch":4,"max_bytes":5,
			"max_expires":6000000,"inactive_threshold":9,"num_replicas":1,"mem_storage":true,"metadata":{"k":"v",` + server + `}`
	)
	for _, c := range []struct{ name, subject, body, want string }{
		{"stream defaults", createStream, `{}`, streamDefault + `,"max_age":0,"duplicate_window":120000000000`},
		{"window follows a short age", createStream, `{"max_age":1000000000}`, streamDefault + `,"max_age":1000000000,"duplicate_window":1000000000`},
		{"what clients send unasked", createStream,
			`{"mirror":null,"sources":[],"placement":{"cluster":""},"first_seq":0,"persist_mode":"default","retention":null,
			"consumer_limits":{"max_ack_pending":0},"metadata":{"_nats.ver":"2"},"compression":"none"}`,
			streamDefault + `,"max_age":0,"duplicate_window":120000000000`},
		{"every stream field", createStream, "{" + streamFull + "}", streamFull},
		{"ephemeral defaults", createConsumer, consumerBody(``), consumerRest + `"ack_policy":"none","inactive_threshold":5000000000`},
		{"durable defaults", createConsumer + ".a.>",
			consumerBody(`"durable_name":"C","ack_policy":"explicit","filter_subject":"a.>","pause_until":"0001-01-01T00:00:00Z","priority_policy":"none"`),
			consumerRest + `"durable_name":"C","ack_policy":"explicit","filter_subject":"a.>","ack_wait":30000000000,"max_ack_pending":1000`},
		{"every consumer field", apiPrefix + "CONSUMER.DURABLE.CREATE.S.C", consumerBody(consumerFull), consumerFull},
	} {
		t.Run(c.name, func(t *testing.T) {
			answer := newFake(t).ask(c.subject, "", c.body).body
			got, want := decodeAs[struct{ Config any }](t, answer).Config, decodeAs[any](t, "{"+c.want+"}")
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %s\nwant %s", answer, c.want)
			}
		})
	}
}

func TestUnnamedConsumersGetDistinctNames(t *testing.T) {
	f := newFake(t)
	name := func() string {
		return decodeAs[consumerInfo](t, f.ask(apiPrefix+"CONSUMER.CREATE.S", "", consumerBody("")).body).Name
	}
	if a, b := name(), name(); a == b || !proto.ValidName(a) {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		subject, body string
		number        int
		mention       string
	}{
		{createStream, `{`, 10025, "invalid JSON"},
		{createStream, `{} {}`, 10025, "follows"},
		{createStream, `{"colour":1}`, 10025, "colour"},
		{createStream, `{"storage":"tape"}`, 10025, "storage"},
		{createStream, `{"name":"T"}`, 10056, ""},
		{createStream, ``, 10056, ""},
		{createStream, `null`, 10056, ""},
		{createStream, `{"num_replicas":-1}`, 10133, ""},
		{createStream, `{"max_age":60}`, 10052, "100ms"},
		{createStream, `{"description":"` + strings.Repeat("x", 4097) + `"}`, 10052, "description"},
		{createStream, `{"subjects":[">"]}`, 10052, "no-ack"},
		{createStream, `{"subjects":["*.ACK.>"]}`, 10052, "jetstream api"},
		{createStream, `{"subjects":["$SYS.REQ.>"]}`, 10052, "system api"},
		{createStream, `{"placement":{"tags":["!"]}}`, 10052, "exclude"},
		{createStream, `{"metadata":{"flotilla.spread":"az"}}`, 10003, "flotilla.spread is not supported"},
		{createStream, `{"pedantic":true,"max_msgs":-2}`, 10157, ""},
		{createStream, `{"compression":"zip"}`, 10025, "compression"},
		{createConsumer, `{"stream_name":"T","config":{}}`, 10056, ""},
		{createConsumer, `{"stream_name":"S"}`, 10078, ""},
		{createConsumer, `{"stream_name":"S","config":{},"action":"replace"}`, 10025, "action"},
		{createConsumer, `{"stream_name":"S","config":{"backoff":[1]},"pedantic":true}`, 10157, "backoff"},
		{createConsumer, consumerBody(`"durable_name":"D"`), 10017, ""},
		{createConsumer, consumerBody(`"num_replicas":2`), 10126, ""},
		{createConsumer, consumerBody(`"replay_policy":"fast"`), 10025, "replay_policy"},
		{createConsumer, consumerBody(`"priority_policy":"first"`), 10025, "priority_policy"},
		{createConsumer, consumerBody(`"metadata":{"flotilla.spread_by":"az"}`), 10003, "flotilla.spread_by"},
		{createConsumer + ".a", consumerBody(`"filter_subject":"b"`), 10131, ""},
		{apiPrefix + "CONSUMER.CREATE.S", consumerBody(`"durable_name":"D"`), 10020, ""},
		{apiPrefix + "CONSUMER.DURABLE.CREATE.S.C", consumerBody(``), 10018, ""},
		{apiPrefix + "STREAM.CREATE.a/b", `{}`, 10128, ""},
		{apiPrefix + "CONSUMER.CREATE.S.a/b", consumerBody(``), 10127, ""},
		{apiPrefix + "STREAM.DELETE.S", `{"force":true}`, 10038, ""},
		{apiPrefix + "STREAM.PURGE.S", `{"seq":1,"keep":1}`, 10003, "keep"},
		{apiPrefix + "STREAM.PURGE.S", `{"filter":"a..b"}`, 10003, "a..b"},
		{apiPrefix + "STREAM.MSG.GET.S", `{"seq":1,"batch":2}`, 10003, "batch"},
		{apiPrefix + "CONSUMER.RESET.S.C", ``, 10003, "$JS.API.CONSUMER.RESET.S.C is not supported"},
		{apiPrefix + "STREAM.SNAPSHOT.S", `{"deliver_subject":"a b"}`, 10015, ""},
		{apiPrefix + "STREAM.SNAPSHOT.S.extra", ``, 10003, "not supported"},
		{apiPrefix + "STREAM.RESTORE.S", `{"config":{"name":"S"}}`, 10130, ""},
		{apiPrefix + "STREAM.RESTORE.T", `{"config":{"name":"S"}}`, 10056, ""},
		{apiPrefix + "STREAM.RESTORE.T", `{"config":{"template_owner":"T"}}`, 10003, "template_owner"},
		{apiPrefix + "STREAM.PEER.REMOVE.S", `{}`, 10003, "peer is required"},
		{apiPrefix + "SERVER.REMOVE", `{}`, 10003, "peer_id is required"},
		{apiPrefix + "STREAM.INFO", ``, 10003, "not supported"},
		{apiPrefix + "STREAM.DELETE.S.extra", ``, 10003, "not supported"},
		{apiPrefix + "INFORMATION", ``, 10003, "not supported"},
	} {
		got := errorIn(t, newFake(t).ask(c.subject, "", c.body))
		if got.Number != c.number || !strings.Contains(got.Description, c.mention) {
			t.Errorf("%s %.80s: got %+v, want %d and %q", c.subject, c.body, got, c.number, c.mention)
		}
	}
}

func TestEngineErrors(t *testing.T) {
	for code, want := range map[proto.Code]string{
		proto.CodeUnavailable:    `{"code":503,"err_code":10008,"description":"its message"}`,
		proto.CodeOutcomeUnknown: `{"code":503,"err_code":10008,"description":"its message"}`,
		proto.CodeStreamNotFound: `{"code":404,"err_code":10059,"description":"stream not found"}`,
		proto.CodeDamaged:        `{"code":500,"err_code":10051,"description":"its message"}`,
	} {
		f := newFake(t)
		f.err = proto.Errorf(code, "its message")
		got := f.ask(apiPrefix+"STREAM.DELETE.S", "", "").body
		if want = `{"type":"io.nats.jetstream.api.v1.stream_delete_response","error":` + want + `}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRequiredAPILevel(t *testing.T) {
	for level, want := range map[string]int{"2": 0, "3": 10185, "x": 10185} {
		if got := errorIn(t, newFake(t).ask(apiPrefix+"INFO", "Nats-Required-Api-Level: "+level, "")); got.Number != want {
			t.Errorf("level %s gave %+v", level, got)
		}
	}
}

func TestAStreamsSettingsMayRequireLevel3(t *testing.T) {
	f := newFake(t)
	if got := f.ask(createStream, "Nats-Required-Api-Level: 3", `{"allow_batched":true}`).body; !strings.Contains(got, `"allow_batched":true`) {
		t.Errorf("level 3 gave %s", got)
	}
	if got := errorIn(t, f.ask(createStream, "Nats-Required-Api-Level: 4", "{}")); got.Number != 10185 {
		t.Errorf("level 4 gave %+v", got)
	}
}

func TestStreamsArePaged(t *testing.T) {
	f := newFake(t)
	for i := range 1099 {
		f.streams = append(f.streams, &proto.Assignment{Config: proto.StreamConfig{Name: fmt.Sprint("T", i), Subjects: []string{fmt.Sprint("t.", i)}}})
	}
	for body, want := range map[string]struct {
		paging
		length int
	}{
		``:                  {paging{1100, 0, 1024}, 1024},
		`{"offset":1024}`:   {paging{1100, 1024, 1024}, 76},
		`{"offset":9999}`:   {paging{1100, 1100, 1024}, 0},
		`{"subject":"*.7"}`: {paging{1, 0, 1024}, 1},
	} {
		got := decodeAs[streamsResponse[string]](t, f.ask(apiPrefix+"STREAM.NAMES", "", body).body)
		if got.paging != want.paging || len(got.Streams) != want.length || got.Streams == nil {
			t.Errorf("%s: got %+v with %d names, want %+v", body, got.paging, len(got.Streams), want)
		}
	}
}

func TestUnavailableStreamIsListedAsMissing(t *testing.T) {
	got := decodeAs[streamsResponse[streamInfo]](t, newFake(t).ask(apiPrefix+"STREAM.LIST", "", "").body)
	if got.Total != 1 || len(got.Streams) != 1 || got.Streams[0].Config.Name != "S" || !slices.Equal(got.Missing, []string{"S"}) {
		t.Errorf("got %+v", got)
	}
}

func TestRequestsAreBoundedAndNeverBlock(t *testing.T) {
	const subject = apiPrefix + "STREAM.DELETE.S"
	for name, c := range map[string]struct{ admitted, size int }{
		"count": {sessionRequests, 0},
		"bytes": {sessionRequestBytes>>20 - 1, 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			open, body := f.block(), strings.Repeat(" ", c.size)
			for range c.admitted {
				f.handle(subject, "", body)
			}
			if got := errorIn(t, f.ask(subject, "", body)); got.Status != 429 {
				t.Fatalf("one more gave %+v", got)
			}
			open()
			f.session.Wait()
			f.handle(subject, "", body)
			for range c.admitted + 1 {
				if got := errorIn(t, f.next()); got.Status != 0 {
					t.Fatalf("got %+v", got)
				}
			}
		})
	}
}

func TestDirectGet(t *testing.T) {
	const found = "NATS/1.0\r\nK: v\r\nNats-Stream: S\r\nNats-Subject: %s\r\nNats-Sequence: %d\r\nNats-Time-Stamp: 1970-01-01T00:00:00.000000001Z\r\n\r\n"
	for _, c := range []struct {
		target, body string
		err          error
		want         sent
	}{
		{"S", `{"seq":7,"next_by_subj":"a"}`, nil, sent{header: fmt.Sprintf(found, "a", 7), body: "x"}},
		{"S.a.b", ``, nil, sent{header: fmt.Sprintf(found, "a.b", 0), body: "x"}},
		{"S", `{"seq":7,"no_hdr":true}`, nil, sent{body: "x"}},
		{"S", ``, nil, sent{header: "NATS/1.0 408 Empty Request\r\n\r\n"}},
		{"S", `{`, nil, sent{header: "NATS/1.0 408 Malformed Request\r\n\r\n"}},
		{"S.a", ``, proto.Errorf(proto.CodeMessageNotFound, ""), sent{header: "NATS/1.0 404 Message Not Found\r\n\r\n"}},
		{"S.a", ``, proto.Errorf(proto.CodeUnavailable, "no quorum"), sent{header: "no responders: no quorum"}},
	} {
		f := newFake(t)
		f.err = c.err
		if got := f.ask(apiPrefix+"DIRECT.GET."+c.target, "", c.body); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.target, c.body, got, c.want)
		}
	}
	f := newFake(t)
	f.streams[0].Config.AllowDirect = false
	if f.handle(apiPrefix+"DIRECT.GET.S.a", "", "") || f.handle(apiPrefix+"DIRECT.GET.T.a", "", "") {
		t.Error("served a stream that does not allow it, or does not exist")
	}
}
