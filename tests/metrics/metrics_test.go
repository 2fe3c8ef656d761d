package metrics

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/api/metrics/names"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

var deadLetters = map[string]any{"name": "DEAD", "subjects": []string{"DEAD.>"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each step builds on those before.
func TestPrometheusSeesWhatTheClusterDoes(t *testing.T) {
	server, promtool := harness.Tool(t, "prometheus"), harness.Tool(t, "promtool")
	c := harness.Start(t, harness.Options{InMemory: true})
	p := startPrometheus(t, server, c)

	worker := countTraffic(t, c, p)
	followLag(t, c, p, worker)
	wantEveryFamily(t, c, p, promtool)
	countThrottling(t, c, p)
	countRepairs(t, c, p)
	seeFailures(t, c, p)
}

// countTraffic sends a different number of messages through each door.
func countTraffic(t *testing.T, c *harness.Cluster, p *prometheus) (worker jetstream.Consumer) {
	n, js := c.Nodes[0], c.Nodes[0].JetStream()
	n.MustCall("POST", "/v1/streams", deadLetters, nil)
	worker, err := drive.CreateStream(t, js, "ORDERS", 3).CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable: "worker", AckWait: 10 * harness.Patience, Metadata: map[string]string{"flotilla.dead_letter": "DEAD"},
	})
	must(t, err)
	n.MustCall("DELETE", "/v1/streams/DEAD", nil, nil) // so that a letter has to wait
	for range 7 {
		must(t, drive.ErrorOf(js.Publish(t.Context(), "ORDERS", make([]byte, 100))))
	}
	if _, err := js.Publish(t.Context(), "ORDERS", nil, jetstream.WithExpectLastSequence(1)); err == nil {
		t.Fatal("a wrong expectation was accepted")
	}
	subscription, err := js.Conn().SubscribeSync("news")
	must(t, err)
	must(t, js.Conn().Publish("news", make([]byte, 5)))
	must(t, drive.ErrorOf(subscription.NextMsg(harness.Patience)))

	for range 3 {
		c.Nodes[1].MustCall("POST", "/v1/publish/ORDERS", []byte("x"), nil)
	}
	n.MustCall("GET", "/v1/streams/ORDERS/messages?limit=6", nil, nil)

	tcp := melon.Dial(t, c.Nodes[2].QueueAddr)
	tcp.Must("DECLAREQUEUE", melon.Fields{"queue": "jobs", "durable": true})
	tcp.Publish("jobs", "a", "b", "c", "d")
	for range 2 {
		n.MustCall("POST", "/queues/jobs/publish", map[string]string{"message": "e"}, nil)
	}
	n.MustCall("GET", "/queues/jobs/consume", nil, nil)
	tcp.Subscribe("jobs")
	tcp.Consume("b", "c", "d", "e", "e")

	amazon := sqs.New(sqs.Options{
		Region: "us-east-1", BaseEndpoint: new(n.SQSURL()), HTTPClient: n.HTTPClient(),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
	queue, err := amazon.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("tasks")})
	must(t, err)
	must(t, drive.ErrorOf(amazon.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue.QueueUrl, MessageBody: new("f")})))
	must(t, drive.ErrorOf(amazon.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queue.QueueUrl, WaitTimeSeconds: 20})))

	p.await(`sum(up) == 3`, `sum(flotilla_ready) == 3`, `sum(flotilla_meta_is_leader) == 1`, `sum(flotilla_meta_has_leader) == 3`,
		`sum(flotilla_raft_replicas) == 9`, `sum(flotilla_raft_leaders) == 3`, `sum(flotilla_raft_leaderless) == 0`,
		`min(flotilla_fsync_duration_seconds_sum) > 0`, `min(flotilla_disk_free_bytes) > 0`,
		`flotilla_connections{protocol="queue",node="n3"} == 1`,
		`flotilla_message_size_bytes_sum{protocol="nats",node="n1"} == 705`, `flotilla_bytes_out_total{protocol="nats",node="n1"} == 5`,
		`sum(flotilla_publish_errors_total) == 1`, `flotilla_publish_errors_total{protocol="nats",code="wrong_last_sequence"} == 1`)
	for protocol, want := range map[string]struct{ in, stored, out int }{
		"nats": {8, 7, 1}, "admin": {3, 3, 6}, "queue": {4, 4, 5}, "queue_http": {2, 2, 1}, "sqs": {1, 1, 1},
	} {
		p.await(fmt.Sprintf(`sum(flotilla_messages_in_total{protocol=%q}) == %d`, protocol, want.in),
			fmt.Sprintf(`sum(flotilla_publish_duration_seconds_count{protocol=%q}) == %d`, protocol, want.stored),
			fmt.Sprintf(`sum(flotilla_messages_out_total{protocol=%q}) == %d`, protocol, want.out))
	}
	return worker
}

func followLag(t *testing.T, c *harness.Cluster, p *prometheus, worker jetstream.Consumer) {
	const orders, group = `{tenant="$G",stream="ORDERS"}`, `{stream="events",consumer="billing"}`
	tcp := melon.Dial(t, c.Nodes[1].QueueAddr)
	tcp.Must("DECLAREQUEUE", melon.Fields{"queue": "events", "durable": true, "mode": "stream"})
	tcp.Publish("events", "a", "b", "c")
	tcp.Subscribe("events", melon.Fields{"group": "billing", "offset": 0})
	tcp.Must("STREAMACK", melon.Fields{"queue": "events", "group": "billing", "offset": tcp.Expect("a").Int("offset")})
	p.await(`flotilla_stream_messages`+orders+` == 10`, `flotilla_consumer_lag_messages`+orders+` == 10`,
		`flotilla_consumer_lag_messages`+group+` == 2`, `count(melonmq_stream_group_partition_lag{queue="events",group="billing"} == 2) == 3`)

	msgs := drive.Fetch(t, worker, 6)
	drive.Confirm(t, msgs[:3]...)
	must(t, msgs[3].Term())
	p.await(`flotilla_consumer_lag_messages`+orders+` == 4`, `flotilla_consumer_unacked_messages`+orders+` == 2`,
		`sum(flotilla_dead_letters_total) == 1`, `flotilla_dead_letters_waiting`+orders+` == 1`, `sum(flotilla_messages_out_total{protocol="nats"}) == 7`)

	c.Nodes[0].MustCall("POST", "/v1/streams", deadLetters, nil)
	p.await(`flotilla_dead_letters_waiting`+orders+` == 0`, `flotilla_stream_messages{stream="DEAD"} == 1`)
	c.Nodes[0].MustCall("DELETE", "/v1/streams/DEAD", nil, nil)
	p.await(`absent(flotilla_stream_messages{stream="DEAD"})`)
}

func wantEveryFamily(t *testing.T, c *harness.Cluster, p *prometheus, promtool string) {
	if c.Nodes[0].Call("POST", "/queues/jobs/publish", []byte("{"), nil) == nil {
		t.Fatal("half of a request was accepted")
	}
	for _, section := range names.Sections() {
		for _, f := range section.Families {
			if f != names.CertificateExpiry { // it needs TLS
				p.await(fmt.Sprintf(`count({__name__=~"%s(_count)?"})`, f.Name))
			}
		}
	}

	// MelonMQ's names are not all by the book.
	var page, own []byte
	c.Nodes[0].MustCall("GET", "/metrics", nil, &page)
	for line := range strings.Lines(string(page)) {
		if strings.Contains(line, "flotilla_") {
			own = append(own, line...)
		}
	}
	lint := exec.CommandContext(t.Context(), promtool, "check", "metrics")
	lint.Stdin = bytes.NewReader(own)
	if complaints, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v: %s", err, complaints)
	}
}

func countThrottling(t *testing.T, c *harness.Cluster, p *prometheus) {
	const throttled = `sum(flotilla_throttled_total{reason="rate_limit"})`
	n := c.Nodes[0]
	limit := func(bytes int) {
		n.MustCall("PATCH", "/v1/tenants/$G", map[string]any{"limits": map[string]any{"rates": map[string]int{"bytes_in": bytes}}}, nil)
	}
	p.await(throttled + ` == 0`)
	limit(1)
	harness.Await(t, "a refusal", func() error {
		if n.Call("POST", "/v1/publish/ORDERS", make([]byte, 1000), nil) == nil {
			return fmt.Errorf("%s still takes publishes", n.Name)
		}
		return nil
	})
	p.await(throttled+` == 1`, `flotilla_publish_errors_total{protocol="admin",code="rate_limited"} == 1`)
	limit(0)
}

func countRepairs(t *testing.T, c *harness.Cluster, p *prometheus) {
	js, body := c.Nodes[1].JetStream(), []byte("a message that will be damaged")
	stream := drive.CreateStream(t, js, "FRAGILE", 3)
	drive.PublishAt(t, js, "FRAGILE", 1, body)
	p.await(`sum(flotilla_repairs_total) == 0`)
	leader := c.AwaitCurrent("FRAGILE")
	faults.FlipText(t, leader, body)
	drive.StepDown(c, "FRAGILE", leader) // the cluster may have moved the lead meanwhile
	drive.WantBody(t, stream, 1, body)
	p.await(fmt.Sprintf(`flotilla_repairs_total{kind="store",node=%q} == 1`, leader.Name), `sum(flotilla_replicas_damaged) == 0`)
}

func seeFailures(t *testing.T, c *harness.Cluster, p *prometheus) {
	leader := c.AwaitCurrent("ORDERS")
	leader.Kill()
	heir := c.AwaitLeader("ORDERS")
	drive.PublishAt(t, heir.JetStream(), "ORDERS", drive.OpenStream(t, heir.JetStream(), "ORDERS").CachedInfo().State.LastSeq+1, nil)
	follower := fmt.Sprintf(`{stream="ORDERS",replica=%q}`, leader.Name)
	p.await(`sum(up) == 2`, `sum(flotilla_nodes{state="offline"}) == 2`, `flotilla_replica_current`+follower+` == 0`, `flotilla_replica_lag_entries`+follower+` > 0`,
		fmt.Sprintf(`flotilla_raft_elections_total{group="stream",node=%q} > 0`, heir.Name), `sum(flotilla_raft_elections_total{group="meta"}) > 0`)

	// A node without a quorum still reports.
	c.Live(heir)[0].Kill()
	p.await(`sum(up) == 1`, `flotilla_ready == 0`, `flotilla_meta_has_leader == 0`, `flotilla_raft_leaderless == flotilla_raft_replicas`)
}
