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
		"template_owner": `"T"`,
	} {
		wantRefusal(t, a.call("STREAM.CREATE."+a.name, fmt.Sprintf(`{"name":%q,%q:%s}`, a.name, field, value)), field)
	}
	for field, value := range map[string]string{"external": `{"api":"$JS.hub.API"}`, "domain": `"hub"`, "consumer": `{"name":"c"}`} {
		wantRefusal(t, a.putStream("CREATE", "", fmt.Sprintf(`"mirror":{"name":"O",%q:%s}`, field, value)), field)
		wantRefusal(t, a.putStream("CREATE", "", fmt.Sprintf(`"sources":[{"name":"O",%q:%s}]`, field, value)), field)
	}
}

func TestUnbuiltConsumerFeaturesAreRefused(t *testing.T) {
	onlyFlotilla(t)
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	create := func(fields string) error {
		return a.call("CONSUMER.CREATE."+a.name, fmt.Sprintf(`{"stream_name":%q,"config":{%s}}`, a.name, fields))
	}
	for field, value := range map[string]string{
		"direct": `true`, "sourcing": `true`, "ack_policy": `"flow_control"`,
	} {
		wantRefusal(t, create(fmt.Sprintf(`%q:%s`, field, value)), field)
	}
	wantRefusal(t, create(`"metadata":{"flotilla.deadletter":"dead"}`), "flotilla.deadletter")
	check(t, create(`"headers_only":false,"pause_until":"0001-01-01T00:00:00Z","priority_groups":null`))
}

func TestOtherAPISubjectsAreRefused(t *testing.T) {
	onlyFlotilla(t)
	a := newApp(t)
	for _, path := range []string{
		"CONSUMER.RESET.S.C", "ACCOUNT.PURGE.a", "ACCOUNT.STREAM.MOVE.a.S", "ACCOUNT.STREAM.CANCEL_MOVE.a.S", "STREAM.CANCEL_MOVE.S",
		"STREAM.PEER.EVACUATE.S", "CONSUMER.PEER.REMOVE.S.C", "CONSUMER.PEER.EVACUATE.S.C", "SERVER.EVACUATE", "META.RESCUE", "NONSENSE",
	} {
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
