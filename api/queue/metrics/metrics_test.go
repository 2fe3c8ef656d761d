package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

type tenant struct {
	queues    []proto.QueueInfo
	exchanges []*proto.Exchange
	outage    error
}

func (t *tenant) QueueLeader(string) string                             { return "n2" }
func (t *tenant) QueueInfos(context.Context) ([]proto.QueueInfo, error) { return t.queues, t.outage }
func (t *tenant) Exchanges(context.Context) ([]*proto.Exchange, error)  { return t.exchanges, t.outage }

func newMetrics(queues ...string) (*Metrics, *tenant) {
	t := new(tenant)
	for _, name := range queues {
		t.queues = append(t.queues, proto.QueueInfo{Spec: proto.QueueSpec{Name: name}})
	}
	return New(t, func() uint64 { return 9 }), t
}

func scrape(m *Metrics) string {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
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
	m, _ := newMetrics("jobs")
	message := &proto.QueueMessage{Queue: "jobs", Body: []byte("hello")}
	m.Published(HTTP, message, proto.QueueReceipt{}, 2*time.Millisecond)
	m.Published(HTTP, message, proto.QueueReceipt{}, 4*time.Millisecond)
	m.Published(TCP, message, proto.QueueReceipt{Err: proto.Errorf(proto.CodeUnavailable, "")}, 0)
	m.Published(TCP, message, proto.QueueReceipt{Err: proto.Errorf(proto.CodeThrottled, "")}, 0)
	m.Consumed(TCP, "jobs", true, time.Millisecond)
	m.Failed("consume", "queue_not_found", "no\xffsuch")
	m.Connected()
	m.Connected()
	m.Disconnected()
	wantLines(t, scrape(m),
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
	m, engine := newMetrics("q0")
	engine.exchanges = []*proto.Exchange{{Name: "Events"}}
	m.Published(TCP, &proto.QueueMessage{Exchange: "eVents"}, proto.QueueReceipt{}, 0)
	m.Published(TCP, &proto.QueueMessage{Exchange: "\xff"}, proto.QueueReceipt{}, 0)
	for i := range maxNames + 9 {
		m.Consumed(TCP, fmt.Sprint("q", i), false, 0)
	}
	engine.outage = proto.Errorf(proto.CodeUnavailable, "")
	if m.survey(t.Context()); len(m.names) != maxNames {
		t.Fatalf("%d names are left after an outage, want %d", len(m.names), maxNames)
	}
	engine.outage = nil
	text := scrape(m)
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
	wantLines(t, scrape(m), `melonmq_messages_consumed_total{queue="q1",redelivered="false",source="tcp"} 1`)
}

func TestLagIsWhatFollowsAGroupsCommit(t *testing.T) {
	m, engine := newMetrics("log", "mute")
	engine.queues[0].State = &proto.QueueState{
		Partitions: []proto.PartitionState{{Next: 10}, {First: 2, Next: 5}},
		Groups: []proto.GroupState{
			{Name: "a", Committed: map[int]uint64{0: 3, 1: 6}}, {Name: "b", Committed: map[int]uint64{0: 9}}, {Name: "silent", Members: 1},
		},
	}
	text := scrape(m)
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
	m, _ := newMetrics()
	message := &proto.QueueMessage{Queue: "jobs"}
	for _, m := range []*Metrics{m, nil} {
		if n := testing.AllocsPerRun(10, func() {
			m.Published(TCP, message, proto.QueueReceipt{}, 0)
			m.Consumed(TCP, "jobs", false, 0)
		}); n != 0 {
			t.Errorf("a message costs %v allocations", n)
		}
	}
}
