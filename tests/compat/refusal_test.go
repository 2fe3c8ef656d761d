package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func wantRefusal(t *testing.T, err error, feature string) {
	t.Helper()
	if text := wantAPIError(t, err, 400, 10003); !strings.Contains(text, feature) || !strings.Contains(text, "not supported") {
		t.Errorf("%q does not refuse %s by name", text, feature)
	}
}

func TestUnbuiltStreamFeaturesAreRefused(t *testing.T) {
	onlyFlotilla(t)
	a := newApp(t)
	for field, value := range map[string]string{
		"mirror": `{"name":"S"}`, "mirror_direct": `true`, "sources": `[{"name":"S"}]`, "republish": `{"dest":"a"}`,
		"subject_transform": `{"dest":"a"}`, "compression": `"s2"`, "sealed": `true`, "first_seq": `5`,
		"consumer_limits": `{"max_ack_pending":1}`, "allow_rollup_hdrs": `true`, "allow_msg_ttl": `true`,
		"subject_delete_marker_ttl": `1000000000`, "allow_atomic": `true`, "allow_batched": `true`,
		"allow_msg_counter": `true`, "allow_msg_schedules": `true`, "persist_mode": `"async"`,
	} {
		wantRefusal(t, a.call("STREAM.CREATE."+a.name, fmt.Sprintf(`{"name":%q,%q:%s}`, a.name, field, value)), field)
	}
	_, err := a.admin.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: a.name})
	wantRefusal(t, err, "key-value")
}

func TestUnbuiltConsumerFeaturesAreRefused(t *testing.T) {
	onlyFlotilla(t)
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	create := func(fields string) error {
		return a.call("CONSUMER.CREATE."+a.name, fmt.Sprintf(`{"stream_name":%q,"config":{%s}}`, a.name, fields))
	}
	for field, value := range map[string]string{
		"deliver_subject": `"a"`, "deliver_group": `"g"`, "flow_control": `true`, "idle_heartbeat": `1000000000`,
		"headers_only": `true`, "replay_policy": `"original"`, "rate_limit_bps": `1`, "sample_freq": `"50%"`,
		"pause_until": `"2100-01-01T00:00:00Z"`, "priority_groups": `["g"]`, "priority_policy": `"overflow"`,
		"priority_timeout": `1`, "ack_policy": `"flow_control"`,
	} {
		wantRefusal(t, create(fmt.Sprintf(`%q:%s`, field, value)), field)
	}
	wantRefusal(t, create(`"metadata":{"flotilla.dead_letter":"dead"}`), "flotilla.dead_letter")
	check(t, create(`"headers_only":false,"pause_until":"0001-01-01T00:00:00Z","priority_groups":null`))
}

func TestUnbuiltHeadersAreRefused(t *testing.T) {
	onlyFlotilla(t)
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	for _, name := range []string{"Nats-Rollup", "Nats-TTL", "Nats-Msg-Deliver-After", "Nats-Batch-Id", "Nats-Incr", "Nats-Schedule", "Nats-Schedule-Target"} {
		_, err := a.producer.PublishMsg(t.Context(), &nats.Msg{Subject: a.subject("a"), Header: nats.Header{name: {"1"}}})
		wantRefusal(t, err, name)
	}
	a.wantStored()
}

func TestOtherAPISubjectsAreRefused(t *testing.T) {
	onlyFlotilla(t)
	a := newApp(t)
	for _, path := range []string{"CONSUMER.PAUSE.S.C", "CONSUMER.UNPIN.S.C", "SERVER.EVACUATE", "META.RESCUE", "NONSENSE"} {
		wantRefusal(t, a.call(path, ""), path)
	}
}

func TestHigherAPILevelIsRefused(t *testing.T) {
	a := newApp(t)
	m, err := a.admin.Conn().RequestMsg(&nats.Msg{Subject: "$JS.API.INFO", Header: nats.Header{"Nats-Required-Api-Level": {"99"}}}, patience)
	check(t, err)
	if !strings.Contains(string(m.Data), `"code":412,"err_code":10185`) {
		t.Errorf("got %s", m.Data)
	}
}
