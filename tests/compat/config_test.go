package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// In the JSON and the errors of these tests, "@" stands for the app's name.

func (a *app) expand(text string) string { return strings.ReplaceAll(text, "@", a.name) }

// putStream creates or updates the stream whose name is the app's with a suffix.
func (a *app) putStream(verb, suffix, fields string) error {
	a.t.Helper()
	return a.call("STREAM."+verb+"."+a.name+suffix, a.expand(`{"name":"@`+suffix+`",`+fields+`}`))
}

func (a *app) putConsumer(name, fields string) error {
	a.t.Helper()
	return a.call("CONSUMER.CREATE."+a.name+"."+name, a.expand(`{"stream_name":"@","config":{"durable_name":"`+name+`",`+fields+`}}`))
}

// wantAnswer compares an error with "<number> <description>", and nil with "".
func (a *app) wantAnswer(request string, err error, want string) {
	a.t.Helper()
	got := ""
	if e, failed := errors.AsType[*jetstream.APIError](err); failed {
		got = fmt.Sprint(e.ErrorCode, " ", e.Description)
	}
	if got != a.expand(want) {
		a.t.Errorf("%s\n got %q\nwant %q", request, got, a.expand(want))
	}
}

// describe returns the answer to a request for information.
func (a *app) describe(path string) (info map[string]any) {
	a.t.Helper()
	m, err := a.admin.Conn().Request(a.expand("$JS.API."+path), nil, patience)
	check(a.t, err)
	check(a.t, json.Unmarshal(m.Data, &info))
	return info
}

// wantFields checks that an object has at least these fields.
func (a *app) wantFields(object any, fields string) {
	a.t.Helper()
	var want map[string]any
	check(a.t, json.Unmarshal([]byte(a.expand("{"+fields+"}")), &want))
	for name, value := range want {
		if err := differ(object.(map[string]any)[name], value); err != nil {
			a.t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEachBadStreamHasItsError(t *testing.T) {
	a := newApp(t)
	const (
		mirror  = `"mirror":{"name":"O"},`
		counter = `"allow_msg_counter":true,`
		async   = `"persist_mode":"async",`
		marker  = `"subject_delete_marker_ttl":`
	)
	for fields, want := range map[string]string{
		`"num_replicas":6`:      "10052 maximum replicas is 5",
		`"max_age":-1`:          "10052 max age can not be negative",
		`"max_age":1`:           "10052 max age needs to be >= 100ms",
		`"duplicate_window":-1`: "10052 duplicates window can not be negative",
		`"max_age":1000000000,"duplicate_window":2000000000`: "10052 duplicates window can not be larger then max age",
		`"discard_new_per_subject":true`:                     "10052 discard new per subject requires discard new policy to be set",
		`"discard_new_per_subject":true,"discard":"new"`:     "10052 discard new per subject requires max msgs per subject > 0",
		`"subjects":["a..b"]`:                                "10052 invalid subject",
		`"subjects":["@.*","@.a"]`:                           `10052 subject "@.*" overlaps with "@.a"`,
		`"sealed":true`:                                      "10052 stream configuration for create can not be sealed",
		`"placement":{"preferred":"n1"}`:                     "10052 preferred server not permitted in placement",
		`"allow_rollup_hdrs":true,"deny_purge":true`:         "10052 roll-ups require the purge permission",

		counter + `"discard":"new"`:            "10052 counter stream cannot use discard new",
		counter + `"allow_msg_ttl":true`:       "10052 counter stream cannot use message TTLs",
		counter + `"allow_msg_schedules":true`: "10052 counter stream cannot use message schedules",
		counter + `"retention":"interest"`:     "10052 counter stream can only use limits retention",
		marker + `-1`:                          "10052 subject delete marker TTL must not be negative",
		marker + `999999999`:                   "10052 subject delete marker TTL must be at least 1 second",
		async + `"storage":"memory"`:           "10052 async persist mode is only supported on file storage",
		async + `"num_replicas":3`:             "10052 async persist mode is not supported on replicated streams",
		async + `"allow_atomic":true`:          "10052 async persist mode is not supported with atomic batch publish",

		marker + `1000000000,"pedantic":true`:                      "10052 subject delete marker cannot be set if message TTLs are disabled",
		marker + `1000000000,"pedantic":true,"allow_msg_ttl":true`: "10052 subject delete marker cannot be set if roll-ups are disabled",
		`"allow_msg_schedules":true,"discard":"new"`:               "10052 message scheduling cannot use discard new",
		`"allow_msg_schedules":true,"pedantic":true`:               "10052 message scheduling cannot be set if roll-ups are disabled",
		`"max_bytes":-2,"pedantic":true`:                           "10157 pedantic mode: max_bytes must be set to -1",
		`"republish":{"dest":"r.>"},"pedantic":true`:               "10157 pedantic mode: republish source can not be empty",

		`"subject_transform":{"src":"a..b","dest":"c"}`:       "10155 stream transform source: invalid subject a..b",
		`"subject_transform":{"src":"a.*","dest":"{{x(1)}}"}`: "10156 stream transform: invalid mapping destination: unknown function in {{x(1)}}",
		`"subjects":["@.>"],"republish":{"dest":"@.r.>"}`:     "10052 stream configuration for republish destination forms a cycle",
		`"republish":{"src":"a.*","dest":"r.$2"}`:             "10052 stream configuration for republish with transform from 'a.*' to 'r.$2' not valid",

		mirror + `"first_seq":2`:              "10143 stream mirrors can not have first sequence configured",
		mirror + `"subjects":["@"]`:           "10034 stream mirrors can not contain subjects",
		mirror + `"sources":[{"name":"P"}]`:   "10031 stream mirrors can not also contain other sources",
		mirror + `"allow_msg_counter":true`:   "10173 stream mirrors can not also calculate counters",
		mirror + `"allow_atomic":true`:        "10198 stream mirrors can not also use atomic publishing",
		mirror + `"allow_msg_schedules":true`: "10186 stream mirrors can not also schedule messages",
		mirror + marker + `1000000000`:        "10052 subject delete markers forbidden on mirrors",
		`"mirror":{"name":"a.b"}`:             "10142 mirrored stream name is invalid",
		`"mirror":{"name":"@"}`:               "10052 detected cycle",

		`"sources":[null]`: "10141 sourced stream name is invalid",
		`"sources":[{"name":"O"}],"allow_msg_schedules":true`:        "10187 stream source can not also schedule messages",
		`"sources":[{"name":"O"},{"name":"O","filter_subject":">"}]`: "10140 duplicate source configuration detected",
	} {
		a.wantAnswer(fields, a.putStream("CREATE", "", fields), want)
	}
}

func TestEachBadOriginHasItsError(t *testing.T) {
	a := newApp(t)
	for fields, want := range map[string][2]string{
		`"filter_subject":"a","subject_transforms":[{"src":"b"}]`: {
			"10150 mirror with multiple subject transforms cannot also have a single subject filter",
			"10144 source with multiple subject transforms cannot also have a single subject filter",
		},
		`"subject_transforms":[{"src":"a..b"}]`: {
			"10151 mirror transform source: invalid subject a..b", "10145 source transform source: invalid subject a..b",
		},
		`"subject_transforms":[{"src":"a","dest":"b..c"}]`: {
			"10154 mirror transform: invalid mapping destination: invalid transform", "10146 source transform: invalid mapping destination: invalid transform",
		},
		`"subject_transforms":[{"src":"a.*"},{"src":"a.b"}]`: {
			"10152 mirror subject filters can not overlap", "10147 source filters can not overlap",
		},
	} {
		a.wantAnswer(fields, a.putStream("CREATE", "", `"mirror":{"name":"O",`+fields+`}`), want[0])
		a.wantAnswer(fields, a.putStream("CREATE", "", `"sources":[{"name":"O",`+fields+`}]`), want[1])
	}
}

func TestStreamsCannotCopyInACircle(t *testing.T) {
	a := newApp(t)
	check(t, a.putStream("CREATE", "A", `"subjects":["@.a"],"max_msg_size":100,"sources":[{"name":"@B","filter_subject":"@.b"},{"name":"@C"}]`))
	afterCreate()
	a.wantAnswer("a circle", a.putStream("CREATE", "C", `"mirror":{"name":"@A"}`), "10052 detected cycle")
	for _, c := range [][2]string{
		{`"mirror":{"name":"@A"},"max_msg_size":99`, "10030 stream mirror must have max message size >= source"},
		{`"sources":[{"name":"@A"}],"max_msg_size":99`, "10046 stream source must have max message size >= target"},
		{`"subjects":["@.b"],"sources":[{"name":"@A","filter_subject":"@.a"}]`, ""},
	} {
		a.wantAnswer(c[0], a.putStream("CREATE", "B", c[0]), c[1])
	}
}

func TestMirrorIsDescribedAndPromoted(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1, AllowDirect: true})
	const mirror = `"mirror":{"name":"@","opt_start_seq":2,"subject_transforms":[{"src":"@.*","dest":"m.$1"}]}`
	check(t, a.putStream("CREATE", "M", mirror))
	afterCreate()
	check(t, a.putStream("CREATE", "M", mirror))
	info := a.describe("STREAM.INFO.@M")
	a.wantFields(info["config"], mirror+`,"mirror_direct":true,"subjects":null,"duplicate_window":null`)
	a.wantFields(info["mirror"], `"name":"@","lag":0,"subject_transforms":[{"src":"@.*","dest":"m.$1"}]`)
	alternates := func() int {
		list, _ := a.describe("STREAM.INFO.@")["alternates"].([]any)
		return len(list)
	}
	equal(t, "alternates", alternates(), 2)

	a.wantAnswer("another origin", a.putStream("UPDATE", "M", `"mirror":{"name":"O"}`), "10055 stream mirror configuration can not be updated")
	check(t, a.putStream("UPDATE", "M", `"subjects":["m@"]`))
	atOnce(t, "alternates after the promotion", func() error { return differ(alternates(), 0) })
}

func TestSettingsImplyOthersAndStay(t *testing.T) {
	a := newApp(t)
	const (
		features = `"subject_delete_marker_ttl":1000000000,"allow_msg_schedules":true,`
		refused  = "10052 stream configuration update can not "
	)
	check(t, a.putStream("CREATE", "", features+`"deny_purge":true,"max_age":60000000000`))
	afterCreate()
	config := a.describe("STREAM.INFO.@")["config"].(map[string]any)
	a.wantFields(config, `"allow_msg_ttl":true,"allow_rollup_hdrs":true,"deny_purge":false`)
	a.wantFields(config["metadata"], `"_nats.req.level":"2"`)
	for _, c := range [][2]string{
		{`"allow_msg_schedules":true`, "10052 message TTL status can not be disabled"},
		{`"allow_msg_ttl":true`, "10052 message schedules can not be disabled"},
		{features + `"persist_mode":"async"`, refused + "change persist mode"},
		{features + `"storage":"memory"`, refused + "change storage type"},
		{features + `"retention":"workqueue"`, refused + "change retention policy to/from workqueue"},
	} {
		a.wantAnswer(c[0], a.putStream("UPDATE", "", c[0]), c[1])
	}
}

func TestSealingTurnsOffWhatRemovesMessages(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	check(t, a.putStream("UPDATE", "", `"max_age":60000000000,"allow_rollup_hdrs":true,"sealed":true`))
	afterCreate()
	a.wantAnswer("unsealing", a.putStream("UPDATE", "", `"sealed":false`), "10052 stream configuration update can not unseal a sealed stream")
	wantAPIError(t, a.call("STREAM.PURGE."+a.name, ""), 400, 10109)
	a.wantFields(a.describe("STREAM.INFO.@")["config"],
		`"sealed":true,"max_age":0,"discard":"new","deny_delete":true,"deny_purge":true,"allow_rollup_hdrs":false`)
}

func TestEachBadConsumerHasItsError(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	const (
		push     = `"deliver_subject":"d",`
		overflow = `"priority_policy":"overflow",`
		policy   = "10094 consumer delivery policy is deliver "
	)
	for fields, want := range map[string]string{
		`"deliver_subject":"d.*"`:                   "10079 consumer deliver subject has wildcards",
		`"deliver_subject":"d..e"`:                  "10112 invalid push consumer deliver subject",
		`"deliver_subject":"$JS.API.INFO"`:          "10112 invalid push consumer deliver subject",
		`"deliver_subject":"@.d"`:                   "10081 consumer deliver subject forms a cycle",
		push + `"max_waiting":1`:                    "10080 consumer in push mode can not set max waiting",
		push + `"max_ack_pending":1`:                "10082 consumer requires ack policy for max ack pending",
		push + `"idle_heartbeat":99999999`:          "10083 consumer idle heartbeat needs to be >= 100ms",
		push + `"flow_control":true`:                "10108 consumer with flow control also needs heartbeats",
		`"rate_limit_bps":1`:                        "10086 consumer in pull mode can not have rate limit set",
		`"idle_heartbeat":1000000000`:               "10088 consumer idle heartbeat requires a push based consumer",
		`"flow_control":true`:                       "10089 consumer flow control requires a push based consumer",
		`"filter_subject":"a..b"`:                   "10052 invalid subject",
		`"sample_freq":"half"`:                      `10095 failed to parse consumer sampling configuration: strconv.Atoi: parsing "half": invalid syntax`,
		`"priority_groups":["g"]`:                   "10196 consumer can not have priority groups when policy is none",
		`"priority_timeout":1`:                      "10197 PinnedTTL cannot be set when PriorityPolicy is none",
		overflow + push + `"priority_groups":["g"]`: "10178 priority groups can not be used with push consumers",
		overflow + `"priority_groups":[]`:           "10159 Setting PriorityPolicy requires at least one PriorityGroup to be set",
		overflow + `"priority_groups":[""]`:         "10161 Group name cannot be an empty string",
		overflow + `"priority_groups":["a.b"]`:      "10162 Valid priority group name must match A-Z, a-z, 0-9, -_/=)+ and may not exceed 16 characters",
		`"opt_start_seq":1`:                         policy + "all, but optional start sequence is also set",
		`"deliver_policy":"by_start_time"`:          policy + "by start time, but optional start time is not set",
		`"deliver_policy":"last_per_subject"`:       policy + "last per subject, but optional filter subject is not set",
	} {
		a.wantAnswer(fields, a.putConsumer("c", fields), want)
	}
}

func TestPushConsumerUpdates(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	const push = `"deliver_subject":"d@",`
	check(t, a.putConsumer("c", push+`"idle_heartbeat":9000000000`))
	afterCreate()
	for fields, want := range map[string]string{
		push + `"idle_heartbeat":8000000000`:                            "10012 heart beats can not be updated",
		push + `"idle_heartbeat":9000000000,"flow_control":true`:        "10012 flow control can not be updated",
		push + `"idle_heartbeat":9000000000,"replay_policy":"original"`: "10012 replay policy can not be updated",
	} {
		a.wantAnswer(fields, a.putConsumer("c", fields), want)
	}
	a.wantFields(a.describe("CONSUMER.INFO.@.c"), `"push_bound":null`)

	subscribe(t, a.admin.Conn(), a.expand("d@"))
	harness.Await(t, "the subscriber to be seen", func() error { return differ(a.describe("CONSUMER.INFO.@.c")["push_bound"], any(true)) })
	a.wantFields(a.describe("CONSUMER.INFO.@.c"), `"num_waiting":0`)
	afterCreate()
	a.wantAnswer("a move", a.putConsumer("c", `"deliver_subject":"e@","idle_heartbeat":9000000000`), "10013 consumer name already in use")
}

func TestStreamLimitsItsConsumers(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{
		Replicas: 1, ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: 5, InactiveThreshold: time.Hour},
	})
	const acks = `"ack_policy":"explicit"`
	a.wantAnswer("more pending", a.putConsumer("c", acks+`,"max_ack_pending":6`), "10121 consumer max ack pending exceeds system limit of 5")
	a.wantAnswer("longer idle", a.putConsumer("c", `"inactive_threshold":3600000000001`), "10153 consumer inactive threshold exceeds system limit of 1h0m0s")
	check(t, a.putConsumer("c", acks))
	afterCreate()
	a.wantFields(a.describe("CONSUMER.INFO.@.c")["config"], `"max_ack_pending":5,"inactive_threshold":3600000000000`)
	a.wantAnswer("a lower limit", a.putStream("UPDATE", "", `"subjects":["@.>"],"consumer_limits":{"max_ack_pending":4}`),
		"10069 change to limits violates consumers: c")
}

func TestExtensionsRideOnMetadata(t *testing.T) {
	onlyFlotilla(t)
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	check(t, a.putStream("CREATE", "D", `"subjects":["dead@.>"]`))
	with := func(metadata string) string { return `"ack_policy":"explicit","metadata":{` + metadata + `}` }
	for fields, mention := range map[string]string{
		with(`"flotilla.order_by":"colour"`):          "colour",
		with(`"flotilla.order_by":"header:"`):         "header",
		with(`"flotilla.dead_letter":"dead.>"`):       "wildcards",
		`"metadata":{"flotilla.order_by":"subject"}`:  "explicit acks",
		`"metadata":{"flotilla.dead_letter":"dead@"}`: "needs acks",
	} {
		if text := wantAPIError(t, a.putConsumer("c", fields), 500, 10012); !strings.Contains(text, mention) {
			t.Errorf("%s: %q does not mention %q", fields, text, mention)
		}
	}
	const both = `"flotilla.dead_letter":"dead@","flotilla.order_by":"header:Customer","k":"v"`
	check(t, a.putConsumer("c", with(both)))
	a.wantFields(a.describe("CONSUMER.INFO.@.c")["config"].(map[string]any)["metadata"], both)
	a.wantAnswer("dropping the key", a.putConsumer("c", with(``)), "10012 ordering key can not be updated")
}
