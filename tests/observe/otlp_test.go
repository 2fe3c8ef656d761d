package observe

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

var (
	natsDoor    = tracedDoor{"nats", "ORDERS", sendOverNATS, takeOverNATS}
	tcpDoor     = tracedDoor{"queue", "jobs", sendOverTCP, takeOverTCP}
	tracedDoors = map[string]tracedDoor{
		"JetStream":        natsDoor,
		"HTTP API, stream": {"admin", "ORDERS", sendOverHTTP("/v1/publish/%s", "text/plain", tracedBody), pullOverHTTP},
		"HTTP API, queue":  {"admin", "jobs", sendOverHTTP("/v1/queues/%s/send", "application/octet-stream", tracedBody), receiveOverHTTP},
		"MelonMQ HTTP":     {"queue_http", "jobs", sendOverHTTP("/queues/%s/publish", "application/json", `{"message":"`+tracedBody+`"}`), consumeOverHTTP},
		"MelonMQ TCP":      tcpDoor,
		"SQS":              {"sqs", "letters", sendOverSQS, takeOverSQS},
	}
)

func newTrace() proto.TraceContext {
	return proto.TraceContext{Parent: fmt.Sprintf("00-%016x%016x-%016x-01", rand.Uint64(), rand.Uint64(), rand.Uint64()), State: "a=1,b=2"}
}

// pass sends a message at one node until another delivers it with a context that is wanted.
// Trying again gets past a change of leader, and past what an earlier try has left.
func (d tracedDoor) pass(t *testing.T, from, to *harness.Node, sent proto.TraceContext, wanted ...proto.TraceContext) {
	t.Helper()
	harness.Await(t, "the context to reach the consumer", func() error {
		if err := d.send(from, d.destination, sent); err != nil {
			return err
		}
		got, err := d.take(to, d.destination)
		if err == nil && got != sent && !slices.Contains(wanted, got) {
			return fmt.Errorf("got %+v", got)
		}
		return err
	})
}

func onNode(n *harness.Node) string { return "service.instance.id=" + n.Name }

// exporting is a cluster whose nodes reach one receiver: n1 by HTTP, n2 by gRPC, and n3 by gRPC with TLS.
type exporting struct {
	*harness.Cluster
	*receiver
	n1, n2, n3 *harness.Node
}

func TestOTLP(t *testing.T) {
	r := startReceiver(t)
	args := [][]string{
		{"--otlp-endpoint", r.plain + "/otlp/"},
		{"--otlp-endpoint", r.plain, "--otlp-protocol", "grpc"},
		{"--otlp-endpoint", r.secure, "--otlp-protocol", "grpc", "--otlp-ca-file", r.authority.File},
	}
	c := harness.Start(t, harness.Options{InMemory: true, Configure: func(i int, n *harness.Node) {
		n.Args = args[i]
		n.Env = append(n.Env, "FLOTILLA_OTLP_HEADERS=X-Key="+receiverKey, "FLOTILLA_OTLP_INTERVAL=100ms", "FLOTILLA_OTLP_ATTRIBUTES=team=a",
			"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+r.plain+"/elsewhere", "OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=1")
	}})
	e := exporting{c, r, c.Nodes[0], c.Nodes[1], c.Nodes[2]}
	e.declare(t)

	for name, door := range tracedDoors {
		t.Run(name, func(t *testing.T) { e.oneTraceSpansTwoNodes(t, door) })
	}
	t.Run("from one door to another", e.acrossDoors)
	t.Run("at a size limit", e.atASizeLimit)
	t.Run("push consumer", e.pushConsumer)
	t.Run("SDK, dead letter and redrive", e.deadLetterAndRedrive)
	t.Run("metrics", e.metricsArrive)
	t.Run("other settings", e.otherSettings)
	t.Run("killed leader", e.killedLeader)

	r.mu.Lock()
	defer r.mu.Unlock()
	if all := fmt.Sprint(r.spans, c.Logs()); strings.Contains(all, tracedBody) || strings.Contains(all, receiverKey) {
		t.Errorf("a body or the key is in the spans or the logs: %s", all)
	}
}

func (e exporting) declare(t *testing.T) {
	stream := drive.CreateStream(t, e.n1.JetStream(), "ORDERS", 3)
	_, consumerErr := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "worker", AckPolicy: jetstream.AckNonePolicy})
	_, queueErr := sqsAt(e.n1).CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("letters")})
	if err := cmp.Or(consumerErr, queueErr); err != nil {
		t.Fatal(err)
	}
	e.n1.MustCall(http.MethodPost, "/v1/queues", map[string]any{"name": "jobs"}, nil)
}

func (e exporting) oneTraceSpansTwoNodes(t *testing.T, d tracedDoor) {
	unsampled, malformed, there, back := newTrace(), newTrace(), newTrace(), newTrace()
	unsampled.Parent, malformed.Parent = strings.TrimSuffix(unsampled.Parent, "01")+"00", malformed.Parent+"!"
	d.pass(t, e.n1, e.n2, unsampled)
	d.pass(t, e.n1, e.n2, malformed, proto.TraceContext{})
	d.pass(t, e.n1, e.n2, there)
	d.pass(t, e.n2, e.n1, back)

	want := func(trace proto.TraceContext, operation string, n *harness.Node, transport string) {
		t.Helper()
		e.awaitSpan(t, trace, operation+" "+d.destination, onNode(n), "transport="+transport, "service.name=flotilla", "team=a",
			"messaging.system=flotilla", "messaging.operation.name="+operation, "messaging.destination.name="+d.destination,
			fmt.Sprint("messaging.message.body.size=", len(tracedBody)), "flotilla.tenant=$G", "flotilla.protocol="+d.protocol)
	}
	want(there, "publish", e.n1, "http")
	want(there, "deliver", e.n2, "grpc")
	want(back, "publish", e.n2, "grpc")
	want(back, "deliver", e.n1, "http")
	// A node sends its spans in order, so these would have come by now.
	if spans := append(e.children(unsampled), e.children(malformed)...); len(spans) > 0 {
		t.Errorf("messages that are not traced have the spans %v", spans)
	}
}

func (e exporting) acrossDoors(t *testing.T) {
	intoQueue := func(n *harness.Node, queue string, trace proto.TraceContext) error {
		return sendOverNATS(n, proto.QueueSubject(queue), trace)
	}
	for _, d := range []tracedDoor{
		{destination: "jobs", send: intoQueue, take: takeOverTCP},
		{destination: "letters", send: intoQueue, take: takeOverSQS},
		{destination: "jobs", send: sendOverTCP, take: consumeOverHTTP},
		{destination: "ORDERS", send: tracedDoors["HTTP API, stream"].send, take: takeOverNATS},
	} {
		d.pass(t, e.n1, e.n2, newTrace())
	}
}

// atASizeLimit sends messages that fit only without their context.
func (e exporting) atASizeLimit(t *testing.T) {
	e.n1.MustCall(http.MethodPost, "/v1/streams", map[string]any{"name": "TINY", "subjects": []string{"TINY"}, "max_message_size": 100}, nil)
	e.n1.MustCall(http.MethodPost, "/v1/queues", map[string]any{"name": "tiny"}, nil)
	e.n1.MustCall(http.MethodPatch, "/v1/streams/tiny", map[string]any{"max_message_size": 100}, nil)
	harness.Await(t, "the messages to be taken", func() error {
		return cmp.Or(tracedDoors["HTTP API, stream"].send(e.n1, "TINY", newTrace()), sendOverTCP(e.n1, "tiny", newTrace()))
	})
}

func (e exporting) killedLeader(t *testing.T) {
	e.n1.MustCall(http.MethodPost, "/v1/queues", map[string]any{"name": "lasting"}, nil)
	trace := newTrace()
	harness.Await(t, "the publish", func() error { return sendOverTCP(e.n1, "lasting", trace) })
	leader := e.AwaitCurrent("lasting")
	leader.Kill()
	survivor := e.Live(leader)[0]
	harness.Await(t, "the context to reach the consumer", func() error {
		// The delivery is enough, even if the answer to its acknowledgement is lost.
		if got, err := takeOverTCP(survivor, "lasting"); got != trace {
			return fmt.Errorf("got %+v: %w", got, err)
		}
		return nil
	})
	e.awaitSpan(t, trace, "deliver lasting", onNode(survivor))
}

func (e exporting) pushConsumer(t *testing.T) {
	conn := e.n2.Connect()
	if _, err := conn.SubscribeSync("pushed"); err != nil {
		t.Fatal(err)
	}
	config := jetstream.ConsumerConfig{Durable: "pusher", DeliverSubject: "pushed", DeliverPolicy: jetstream.DeliverNewPolicy}
	if _, err := harness.JetStream(t, conn).CreatePushConsumer(t.Context(), "ORDERS", config); err != nil {
		t.Fatal(err)
	}
	trace := newTrace()
	natsDoor.pass(t, e.n1, e.n3, trace)
	e.awaitSpan(t, trace, "deliver ORDERS", "messaging.consumer.group.name=pusher", "flotilla.subject=ORDERS")
	e.awaitSpan(t, trace, "deliver ORDERS", "messaging.consumer.group.name=worker", onNode(e.n3), "transport=grpc")
}

func (e exporting) deadLetterAndRedrive(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sdk, err := client.Connect(ctx, e.QueueURL(), client.Options{})
	check(err)
	defer sdk.Close(ctx)
	check(sdk.DeclareQueue(ctx, client.QueueConfig{Name: "risky", DeadLetterQueue: "dead", ExactlyOnce: true}))
	check(sdk.DeclareStream(ctx, client.StreamConfig{Name: "done"}))
	trace := newTrace()
	message := client.Message{Queue: "risky", Body: []byte(tracedBody), TraceParent: trace.Parent, TraceState: trace.State}
	consume := func(queue string, from client.Start) *client.Consumer {
		t.Helper()
		consumer, err := sdk.Consume(ctx, queue, client.ConsumeOptions{From: from})
		check(err)
		return consumer
	}
	next := func(consumer *client.Consumer) *client.Delivery {
		t.Helper()
		d, err := consumer.Next(ctx)
		if check(err); d.TraceParent != trace.Parent || d.TraceState != trace.State {
			t.Fatalf("got %+v", d)
		}
		return d
	}
	sent, err := sdk.Publish(ctx, message)
	check(err)
	risky := consume("risky", client.Start{})
	check(next(risky).Reject(ctx))
	harness.Await(t, "the dead letter to be redriven", func() error {
		var reply struct{ Redriven uint64 }
		err := e.n2.Call(http.MethodPost, "/v1/streams/dead/redrive", map[string]any{"all": true}, &reply)
		return cmp.Or(err, drive.AtLeast(reply.Redriven, 1))
	})
	message.Queue = "done"
	check(drive.ErrorOf(next(risky).AckAndPublish(ctx, message)))
	next(consume("done", client.FromOffset(0)))

	e.awaitSpan(t, trace, "publish risky", "messaging.message.id="+sent.ID)
	e.awaitSpan(t, trace, "deliver risky", "messaging.message.id="+sent.ID, "flotilla.sequence=1")
	e.awaitSpan(t, trace, "deliver risky", "messaging.message.id="+sent.ID, "flotilla.sequence=2")
	e.awaitSpan(t, trace, "publish done")
	e.awaitSpan(t, trace, "deliver done", "messaging.destination.partition.id=0")
}

func (e exporting) metricsArrive(t *testing.T) {
	for _, n := range e.Nodes {
		natsDoor.pass(t, n, n, newTrace())
		harness.Await(t, "the metrics of "+n.Name, func() error {
			var counted, timed uint64
			for _, point := range e.metric(n, "flotilla_messages_in_total").GetSum().GetDataPoints() {
				counted += uint64(point.GetAsDouble())
			}
			for _, point := range e.metric(n, "flotilla_publish_duration_seconds").GetHistogram().GetDataPoints() {
				timed += point.Count
			}
			gauges := e.metric(n, "flotilla_nodes").GetGauge().GetDataPoints()
			return cmp.Or(drive.AtLeast(counted, 1), drive.AtLeast(timed, 1), drive.AtLeast(uint64(len(gauges)), 2))
		})
	}
}

func (e exporting) otherSettings(t *testing.T) {
	restartAndPass := func(args ...string) proto.TraceContext {
		t.Helper()
		e.n3.Stop()
		e.n3.Args = args
		e.n3.Restart()
		trace := newTrace()
		tcpDoor.pass(t, e.n3, e.n3, trace)
		return trace
	}
	// With so long a timeout, it is the node that must give the receiver up when it stops.
	restartAndPass("--otlp-endpoint", e.plain+"/silent", "--otlp-timeout", "1h")

	// The receiver fails the test if it is asked for /moved/v1/traces, or for /elsewhere.
	restartAndPass("--otlp-endpoint", e.plain+"/moved", "--otlp-signals", "metrics")
	e.n3.AwaitLog("307 Temporary Redirect")

	trace := restartAndPass("--otlp-endpoint", e.secure+"/otlp", "--otlp-ca-file", e.authority.File)
	e.awaitSpan(t, trace, "deliver jobs", onNode(e.n3), "transport=http")
}
