package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flotillamq/flotilla/proto"
)

// tenant is a session, and the queues of every tenant.
type tenant struct {
	proto.Tenant
	monitors  []*proto.Tenant // nil if it may not
	queues    []proto.QueueInfo
	exchanges []*proto.Exchange
	outage    error
	all       *Tenants
}

func (t *tenant) Identity() proto.Identity {
	return proto.Identity{Tenant: t.Name, AccountID: t.AccountID}
}
func (t *tenant) Unroutable() uint64    { return 9 }
func (t *tenant) May(proto.Action) bool { return t.monitors != nil }

func (t *tenant) Holdings() (map[string][]*proto.Assignment, error) {
	held := map[string][]*proto.Assignment{}
	for _, other := range t.monitors {
		held[other.Name] = nil
	}
	return held, nil
}

func (t *tenant) QueuesOf(context.Context, string) ([]proto.QueueInfo, error) {
	return t.queues, t.outage
}

func (t *tenant) ExchangesOf(string) ([]*proto.Exchange, error) {
	return t.exchanges, t.outage
}

func withQueues(queues ...string) (*Metrics, *tenant) {
	t := &tenant{Tenant: *proto.BareDefaultTenant(), all: New(func(string) bool { return false })}
	for _, name := range queues {
		t.queues = append(t.queues, proto.QueueInfo{Spec: proto.QueueSpec{Name: name}})
	}
	return t.all.Of(t), t
}

func (t *tenant) scrape() string {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(t.all.Read(context.Background(), t), promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w.Body.String()
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line is %s in:\n%.3000s", line, text)
		}
	}
}

func TestTrafficIsCountedUnderMelonMQsNames(t *testing.T) {
	m, engine := withQueues("jobs")
	message := &proto.QueueMessage{Queue: "jobs", Body: []byte("hello")}
	m.Published(HTTP, message, "n2", proto.QueueReceipt{}, 2*time.Millisecond)
	m.Published(HTTP, message, "n2", proto.QueueReceipt{}, 4*time.Millisecond)
	m.Published(TCP, message, "n2", proto.QueueReceipt{Err: proto.Errorf(proto.CodeUnavailable, "")}, 0)
	m.Published(TCP, message, "n2", proto.QueueReceipt{Err: proto.Errorf(proto.CodeThrottled, "")}, 0)
	m.Consumed(TCP, "jobs", true, time.Millisecond)
	m.Failed("consume", "queue_not_found", "no\xffsuch")
	m.Connected()
	m.Connected()
	m.Disconnected()
	wantLines(t, engine.scrape(),
		`melonmq_messages_published_total{queue="jobs",replicated="false",source="http"} 2`,
		`melonmq_messages_consumed_total{queue="jobs",redelivered="true",source="tcp"} 1`,
		`melonmq_operation_duration_ms_sum{operation="publish",queue="jobs",redelivered="",replicated="false",source="http"} 6`,
		`melonmq_message_size_bytes_sum{queue="jobs",replicated="false",source="http"} 10`,
		`melonmq_errors_total{error_type="throttled",operation="publish",queue="jobs"} 1`,
		`melonmq_errors_total{error_type="queue_not_found",operation="consume",queue=""} 1`,
		`melonmq_cluster_replication_total{operation="publish",status="success",target_node="n2"} 2`,
		`melonmq_cluster_replication_total{operation="publish",status="failure",target_node="n2"} 1`,
		`melonmq_connections_opened_total{transport="tcp"} 2`, `melonmq_connections_closed_total{transport="tcp"} 1`,
		"flotilla_queue_unroutable_total 9")
	if s := m.Summary(nil); s["counter.messages_published"] != 2 || s["timing.publish.avg_ms"] != 3 || s["counter.errors"] != 3 || m.Connections() != 1 {
		t.Errorf("the summary is %v, with %d connections", s, m.Connections())
	}
}

func TestSeriesAreBoundedAndGoWithTheirQueue(t *testing.T) {
	m, engine := withQueues("q0")
	engine.exchanges = []*proto.Exchange{{Name: "Events"}}
	m.Published(TCP, &proto.QueueMessage{Exchange: "eVents"}, "n2", proto.QueueReceipt{}, 0)
	m.Published(TCP, &proto.QueueMessage{Exchange: "\xff"}, "n2", proto.QueueReceipt{}, 0)
	maxNames := boundsOf(proto.DefaultTenant).names
	for i := range maxNames + 9 {
		m.Consumed(TCP, fmt.Sprint("q", i), false, 0)
	}
	engine.outage = proto.Errorf(proto.CodeUnavailable, "")
	if engine.scrape(); len(m.names) != maxNames {
		t.Fatalf("%d names are left after an outage, want %d", len(m.names), maxNames)
	}
	engine.outage = nil
	text := engine.scrape()
	wantLines(t, text,
		`melonmq_messages_consumed_total{queue="q0",redelivered="false",source="tcp"} 1`,
		`melonmq_messages_consumed_total{queue="(other)",redelivered="false",source="tcp"} 10`,
		`melonmq_messages_published_total{queue="eVents",replicated="false",source="tcp"} 1`,
		`melonmq_messages_published_total{queue="(other)",replicated="false",source="tcp"} 1`)
	if strings.Contains(text, `"q1"`) {
		t.Error("a queue that is gone still has series")
	}
	engine.queues[0].Spec.Name = "q1"
	m.Consumed(TCP, "q1", false, 0)
	wantLines(t, engine.scrape(), `melonmq_messages_consumed_total{queue="q1",redelivered="false",source="tcp"} 1`)
}

func TestLagIsWhatFollowsAGroupsCommit(t *testing.T) {
	m, engine := withQueues("log", "mute")
	engine.queues[0].State = &proto.QueueState{
		Partitions: []proto.PartitionState{{Next: 10}, {First: 2, Next: 5}},
		Groups: []proto.GroupState{
			{Name: "a", Committed: map[int]uint64{0: 3, 1: 6}}, {Name: "b", Committed: map[int]uint64{0: 9}}, {Name: "silent", Members: 1},
		},
	}
	text := engine.scrape()
	wantLines(t, text,
		`melonmq_stream_group_partition_lag{group="a",partition="0",queue="log"} 7`,
		`melonmq_stream_group_partition_lag{group="a",partition="1",queue="log"} 0`,
		`melonmq_stream_group_partition_lag{group="b",partition="1",queue="log"} 3`,
		`melonmq_stream_partition_lag_max{partition="0",queue="log"} 7`,
		`melonmq_stream_partition_lag_max{partition="1",queue="log"} 3`)
	if strings.Contains(text, "silent") || m.Summary(engine.queues)["lag.stream.log.b.0"] != 1 {
		t.Errorf("got the summary %v, and:\n%s", m.Summary(engine.queues), text)
	}
}

func TestRecordingAllocatesNothing(t *testing.T) {
	m, _ := withQueues()
	message := &proto.QueueMessage{Queue: "jobs"}
	if n := testing.AllocsPerRun(10, func() {
		m.Published(TCP, message, "n2", proto.QueueReceipt{}, 0)
		m.Consumed(TCP, "jobs", false, 0)
	}); n != 0 {
		t.Errorf("a message costs %v allocations", n)
	}
}

func TestOnlyAMonitorSeesOtherTenants(t *testing.T) {
	living := map[string]bool{"1": true}
	all := New(func(id string) bool { return living[id] })
	log := []proto.QueueInfo{{Spec: proto.QueueSpec{Name: "log"}, State: &proto.QueueState{
		Partitions: []proto.PartitionState{{Next: 10}}, Groups: []proto.GroupState{{Name: "g", Committed: map[int]uint64{0: 3}}},
	}}}
	acme := &tenant{Tenant: proto.Tenant{Name: "acme", AccountID: "1"}, queues: log, all: all}
	home := &tenant{Tenant: *proto.BareDefaultTenant(), queues: log, all: all}
	all.Of(home).Consumed(TCP, "log", false, 0)
	all.Strangers().Failed("auth", "unauthenticated", "")
	for i := range boundsOf("acme").names + 2 {
		all.Of(acme).Consumed(TCP, fmt.Sprint("q", i), false, 0)
	}
	const (
		homes = `melonmq_messages_consumed_total{queue="log",redelivered="false",source="tcp"} 1`
		acmes = `melonmq_messages_consumed_total{queue="(other)",redelivered="false",source="tcp",tenant="acme"} 2`
	)
	wantLines(t, acme.scrape(), acmes)
	if own, others := acme.scrape(), home.scrape(); strings.Contains(own, homes) || strings.Contains(own, nobody) || strings.Contains(others, "tenant=") {
		t.Errorf("one tenant sees another:\n%s\n%s", own, others)
	}
	home.monitors = []*proto.Tenant{&acme.Tenant, {Name: "elsewhere"}}
	wantLines(t, home.scrape(), homes, acmes,
		`melonmq_errors_total{error_type="unauthenticated",operation="auth",queue="",tenant="(none)"} 1`,
		`melonmq_stream_partition_lag_max{partition="0",queue="log"} 7`,
		`melonmq_stream_partition_lag_max{partition="0",queue="log",tenant="acme"} 7`,
		`melonmq_stream_partition_lag_max{partition="0",queue="log",tenant="elsewhere"} 7`)

	living, acme.AccountID = map[string]bool{"2": true}, "2"
	if strings.Contains(acme.scrape()+home.scrape(), acmes) {
		t.Error("a new tenant has the series of the deleted one of its name")
	}
}
