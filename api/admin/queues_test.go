package admin

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	jobs = "/v1/queues/ORDERS" // the fake's stream serves as its queue too
	logs = "/v1/exchanges/logs"
	id   = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
)

func (f fakeTenant) DeclareQueue(_ context.Context, spec proto.QueueSpec) (proto.QueueSpec, error) {
	f.queue = proto.QueueInfo{Spec: spec}
	return spec, f.note("DeclareQueue", spec.Name)
}

func (f fakeTenant) FindQueue(_ context.Context, name string) (proto.QueueSpec, error) {
	if name != f.queue.Spec.Name {
		return proto.QueueSpec{}, proto.QueueNotFound(name)
	}
	return f.queue.Spec, nil
}

func (f fakeTenant) QueueInfo(context.Context, string) (*proto.QueueInfo, error) {
	return &f.queue, f.failures["QueueInfo"]
}

func (f fakeTenant) Queues(ctx context.Context) ([]*proto.Assignment, error) { return f.Streams(ctx) }

func (f fakeTenant) DescribeQueues(_ context.Context, queues []*proto.Assignment) []proto.QueueInfo {
	return slices.Repeat([]proto.QueueInfo{f.queue}, len(queues))
}

func (f fakeTenant) DeleteQueue(_ context.Context, name, group string) error {
	return f.note("DeleteQueue", name, group)
}

func (f fakeTenant) PurgeQueue(_ context.Context, name, group string) (uint64, error) {
	return 3, f.note("PurgeQueue", name, group)
}

func (f fakeTenant) Send(_ context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt)) {
	f.sent = *m
	go done(proto.QueueReceipt{Routed: 1, Err: proto.AsError(f.note("Send", m.Queue+m.Exchange))})
}

func (f fakeTenant) Receive(_ context.Context, queue, group string, wait time.Duration) (*proto.QueueDelivery, error) {
	if err := f.note("Receive", queue, group, wait); err != nil || group == "idle" {
		return nil, err
	}
	return &proto.QueueDelivery{ID: id, Time: 1e9, Count: 2, Redelivered: true}, nil
}

func (f fakeTenant) Exchanges(context.Context) ([]*proto.Exchange, error) {
	return []*proto.Exchange{{Name: "bare", Kind: proto.Fanout}}, nil
}

func (f fakeTenant) Exchange(_ context.Context, name string) (*proto.Exchange, error) {
	if name != "logs" {
		return nil, proto.ExchangeNotFound(name)
	}
	return &proto.Exchange{Name: "Logs", Kind: proto.Topic, Bindings: []proto.Binding{{Queue: "q", Key: "a.#"}}}, f.failures["Exchange"]
}

func (f fakeTenant) DeclareExchange(_ context.Context, name string, kind proto.ExchangeKind, durable bool) error {
	return f.note("DeclareExchange", name, kind, durable)
}

func (f fakeTenant) DeleteExchange(_ context.Context, name string) error {
	return f.note("DeleteExchange", name)
}

func (f fakeTenant) Bind(_ context.Context, exchange string, b proto.Binding) error {
	return f.note("Bind", exchange, b)
}

func (f fakeTenant) Unbind(_ context.Context, exchange string, b proto.Binding) error {
	return f.note("Unbind", exchange, b)
}

func TestQueueRequestsReachTheEngine(t *testing.T) {
	for _, c := range []struct{ request, body, call, reply string }{
		{"POST /v1/queues", `{"name":"a.b","mode":"stream"}`, "DeclareQueue a.b", `"partitions":1`},
		{"POST /v1/queues", `{"name":"a.b","partitions":2}`, "DeclareQueue a.b", `"stream":"a~b"`},
		{"DELETE " + jobs, "", "DeleteQueue ORDERS", "{}"},
		{"DELETE " + jobs + "/groups/a%2Fb%20c", "", "DeleteQueue ORDERS a/b c", "{}"},
		{"POST " + jobs + "/purge", `{"group":"g"}`, "PurgeQueue ORDERS g", `{"purged":3}`},
		{"POST " + jobs + "/send?id=" + strings.ToUpper(id), "", "Send ORDERS", `{"id":"` + id + `","routed":1,"duplicate":false}`},
		{"POST " + jobs + "/receive", `{"group":"g","wait":"1s"}`, "Receive ORDERS g 1s", `"time":"1970-01-01T00:00:01Z","body":"","deliveries":2,"redelivered":true`},
		{"POST " + jobs + "/receive", `{"group":"idle"}`, "Receive ORDERS idle 0s", `{"messages":[]}`},
		{"POST /v1/exchanges", `{"name":"logs","durable":true}`, "DeclareExchange logs direct true", `"bindings":[{"queue":"q","key":"a.#"}]`},
		{"DELETE " + logs, "", "DeleteExchange logs", "{}"},
		{"POST " + logs + "/bind", `{"queue":"q","key":"k"}`, "Bind Logs {q k}", "{}"},
		{"POST " + logs + "/unbind", `{"queue":"q"}`, "Unbind Logs {q }", "{}"},
		{"POST " + logs + "/send", "", "Send Logs", `"routed":1`},
	} {
		f := newFake()
		want(t, f.ask(c.request, c.body), 200, c.reply)
		f.wantCalls(t, c.call)
		f.failures[strings.Fields(c.call)[0]] = proto.Errorf(proto.CodeThrottled, "why")
		want(t, f.ask(c.request, c.body), 503, refusal("throttled")+`why"}}`)
	}
}

func TestEverySettingOfAQueueReadsBack(t *testing.T) {
	const common = `"replicas":2,"durable":true,"default_ttl":"1s","exactly_once":true,"dedup_window":"2s",`
	for _, config := range []string{
		`{"name":"q","mode":"classic",` + common + `"dead_letter_queue":"d","max_deliveries":3,"ack_timeout":"4s","capacity":5}`,
		`{"name":"q","mode":"stream",` + common + `"partitions":3,"max_length":4,"max_age":"5s"}`,
	} {
		f := newFake()
		f.failures["QueueInfo"] = errNoLeader // which does not undo the declaration
		want(t, f.ask("POST /v1/queues", config), 200, `"leader":""`, `"config":`+config)
	}
}

func TestAStreamQueuesGroupIsBehindByWhatIsStillStored(t *testing.T) {
	f := newFake()
	f.queue.State = &proto.QueueState{
		Partitions: []proto.PartitionState{{First: 0, Next: 10}, {First: 200, Next: 300}, {First: 5000, Next: 6000}},
		Groups:     []proto.GroupState{{Name: "g", Committed: map[int]uint64{0: 7, 1: 50}}},
	}
	want(t, f.ask("GET "+jobs, ""), 200, `"pending":1103,"positions":[{"partition":0,"offset":7},{"partition":1,"offset":50}]`, `{"partition":2,"first":5000,"next":6000}`)
}

func TestASendNeitherWaitsNorCreatesItsQueue(t *testing.T) {
	f := newFake()
	want(t, f.ask("POST "+jobs+"/send?ttl=1m&partition=0&partition_key=p", "hi"), 200)
	if m := f.sent; !m.MustExist || !m.NoWait || len(m.ID) != len(id) || m.TTL != time.Minute || *m.Partition != 0 || m.PartitionKey != "p" || string(m.Body) != "hi" {
		t.Errorf("sent %+v", m)
	}
	if want(t, f.ask("POST "+logs+"/send?key=a.b", ""), 200); f.sent.MustExist || f.sent.RoutingKey != "a.b" || f.sent.Partition != nil {
		t.Errorf("sent %+v", f.sent)
	}
}

func TestAQueueWithoutALeaderCanBeDeleted(t *testing.T) {
	f := newFake()
	f.failures["StreamInfo"] = errNoLeader
	want(t, f.ask("DELETE "+jobs, ""), 200)
	f.failures["StreamInfo"] = proto.StreamNotFound("ORDERS")
	want(t, f.ask("GET "+jobs, ""), 404, refusal("queue_not_found"))
}

func TestAQueuesStreamSaysSoAndKeepsItsWindow(t *testing.T) {
	for _, window := range []time.Duration{0, time.Hour} {
		f := newFake()
		spec := proto.QueueSpec{Name: "ORDERS", Replicas: 2, QueueConfig: proto.QueueConfig{Partitions: 2}, ExactlyOnce: window > 0, DedupWindow: window}
		f.assignment.Config, _ = spec.Configs()
		want(t, f.ask("PATCH "+orders, `{"max_age":"1m"}`), 200, `"queue":"ORDERS","queue_mode":"stream"`)
		if f.config.DuplicateWindow != window || f.config.Queue == nil {
			t.Errorf("it became %+v", f.config)
		}
	}
}

func TestBadQueueRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	const declare = "POST /v1/queues"
	for _, c := range []struct {
		request, body string
		status        int
		cause         string
	}{
		{"GET /v1/queues/a~b", "", 400, "queue name"},
		{"DELETE /v1/queues/other", "", 404, "queue_not_found"},
		{"POST /v1/queues/other/send", "", 404, "queue_not_found"},
		{"DELETE " + jobs + "/groups/", "", 404, "not_found"},
		{"DELETE " + jobs + "/groups/%20", "", 400, "white space"},
		{"POST " + jobs + "/purge", `{"group":" "}`, 400, "white space"},
		{"POST " + jobs + "/receive", `{"wait":"1h"}`, 400, "wait"},
		{"POST " + jobs + "/send?id=7", "", 400, "UUID"},
		{"POST " + jobs + "/send?ttl=0s", "", 400, "ttl"},
		{"POST " + jobs + "/send?partition=-1", "", 400, "partition"},
		{"POST " + jobs + "/send", strings.Repeat("a", maxBodyBytes+1), 413, "request_too_large"},
		{declare, "", 400, "queue name"},
		{declare, `{"name":"q","mode":"lazy"}`, 400, "classic or stream"},
		{declare, `{"name":"q","max_age":"1h"}`, 400, "only for a stream queue"},
		{declare, `{"name":"q","partitions":2,"capacity":1}`, 400, "only for a classic queue"},
		{declare, `{"name":"q","partitions":-1}`, 400, "1 to 1024"},
		{declare, `{"name":"q","dedup_window":"1h"}`, 400, "exactly_once"},
		{declare, `{"name":"q","dead_letter_queue":"q"}`, 400, "its own"},
		{declare, `{"name":"q","replicas":6}`, 400, "replicas"},
		{"POST /v1/exchanges", `{"name":"e","type":"headers"}`, 400, "direct, fanout or topic"},
		{"GET /v1/exchanges/a..b", "", 400, "exchange name"},
		{"POST /v1/exchanges/other/send", "", 404, "exchange_not_found"},
		{"POST /v1/exchanges/other/unbind", `{"queue":"q"}`, 404, "exchange_not_found"},
		{"POST " + logs + "/unbind", "", 400, "queue name"},
		{"POST " + logs + "/send?key=" + strings.Repeat("k", proto.MaxRoutingKeyBytes+1), "", 400, "routing key"},
	} {
		f := newFake()
		want(t, f.ask(c.request, c.body), c.status, `{"error":{"code":"`, c.cause)
		f.wantCalls(t)
	}
}
