package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func (m *mock) wantChanges(want ...string) {
	m.t.Helper()
	if got := m.changes(); !slices.Equal(got, want) {
		m.t.Errorf("sent %q, want %q", got, want)
	}
}

func TestNothingOfAQueueOrAnExchangeGoesByAccident(t *testing.T) {
	m := newMock(t, script{
		"GET /v1/queues/jobs":    {schema.Queue{Leader: "n1", Messages: 7, Groups: []schema.QueueGroup{{}, {Name: "g"}}}},
		"GET /v1/queues/stuck":   {proto.Errorf(proto.CodeUnavailable, "no leader")},
		"GET /v1/exchanges/logs": {schema.Exchange{Name: "Logs", Type: "topic", Bindings: []schema.Binding{{}}}},
	})
	for line, want := range map[string]string{
		"queue rm jobs":                   "delete queue jobs (7 messages, 1 group)",
		"queue rm stuck":                  "(contents unknown)",
		"queue rm jobs --group g":         "delete group g of queue jobs",
		"queue purge jobs":                "delete every message from queue jobs",
		"queue rm jobs -y --group=":       "--group is empty",
		"queue purge jobs -y --group=":    "--group is empty",
		"queue receive jobs --group=":     "--group is empty",
		"queue receive jobs -n 0":         "at least 1",
		"exchange rm logs":                "delete exchange Logs (1 binding)",
		"exchange add logs --type fanout": "make topic exchange Logs (1 binding) a fanout one",
	} {
		m.fails(line, want)
	}
	m.wantChanges()
}

func TestAddingAnExchangeAgainKeepsWhatIsNotGiven(t *testing.T) {
	logs := schema.Exchange{Name: "logs", Type: "topic", Durable: true}
	m := newMock(t, script{"GET /v1/exchanges/logs": {logs}, "POST /v1/exchanges": {logs}})
	m.succeeds("exchange add logs")
	m.succeeds("exchange add logs --durable=false --type direct")
	m.wantChanges(`POST /v1/exchanges {"name":"logs","type":"topic","durable":true}`, `POST /v1/exchanges {"name":"logs","type":"direct","durable":false}`)
}

func TestAddingAQueueSaysWhenItKeepsOtherSettings(t *testing.T) {
	m := newMock(t, script{"POST /v1/queues": {schema.Queue{Config: schema.QueueConfig{Name: "jobs", Replicas: 3, MaxDeliveries: 5}}}})
	if same, other := m.succeeds("queue add jobs --replicas 3"), m.succeeds("queue add jobs --max-deliveries 4"); same.stderr != "" || !strings.Contains(other.stderr, "other settings") {
		t.Errorf("noted %q and %q", same.stderr, other.stderr)
	}
}

func TestReceivePrintsWhatItTookBeforeItFails(t *testing.T) {
	const route = "POST /v1/queues/jobs/receive"
	one := schema.Received{Messages: []schema.QueueMessage{{ID: "first", Body: []byte("a\x1bb")}}}
	m := newMock(t, script{route: {one, hangUp, one, schema.Received{}}})
	if r := m.fails("queue receive jobs -n 3 --wait 1m", "may have taken effect"); !strings.Contains(r.stdout, `a\x1bb`) {
		t.Errorf("printed %q", r.stdout)
	}
	m.wantChanges(route+` {"wait":"1m0s"}`, route+" {}")
	if r := m.succeeds("queue receive jobs -n 3 --json", `"first"`); strings.Count(r.stdout, "\n") != 1 {
		t.Errorf("printed %q", r.stdout)
	}
	if r := m.succeeds("queue receive jobs"); !strings.Contains(r.stderr, "No message came within 2s") {
		t.Errorf("noted %q", r.stderr)
	}
}

func TestQueuesAndExchangesAreCompleted(t *testing.T) {
	m := newMock(t, script{
		"GET /v1/queues":    {schema.Queues{Queues: []schema.Queue{{Name: "jobs"}}}},
		"GET /v1/exchanges": {schema.Exchanges{Exchanges: []schema.Exchange{{Name: "logs"}}}},
	})
	m.succeeds("__complete exchange bind <tab>", "logs\n")
	m.succeeds("__complete exchange bind logs j<tab>", "jobs\n")
	m.succeeds("queue ls", "leaderless")
}
