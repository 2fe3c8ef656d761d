package cluster

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const day = 24 * time.Hour

var paymentStreams = []loadStream{
	{"PAY_SPI", "pay.spi.", 7 * day, []string{"inbound.credit", "outbound.credit", "inbound.refund", "status"}},
	{"PAY_DICT", "pay.dict.", 7 * day, []string{"key.created", "key.deleted", "claim.opened"}},
	{"PAY_SETTLEMENT", "pay.settlement.", 7 * day, []string{"cycle.closed", "cycle.opened"}},
	{"PAY_CORE", "pay.core.", 7 * day, []string{"ledger.posted", "balance.changed"}},
	{"PAY_AUDIT", "pay.audit.", 90 * day, []string{"login", "transfer"}},
	{"PAY_DLQ", "pay.dlq.", 90 * day, []string{"spi.rejected", "core.rejected"}},
}

const longestAckWait = 60 * time.Second

var paymentConsumers = []loadConsumer{
	{subscriber{"spi-inbound", "PAY_SPI", "pay.spi.inbound.>"}, 30 * time.Second, 5},
	{subscriber{"spi-outbound", "PAY_SPI", "pay.spi.outbound.>"}, 30 * time.Second, 5},
	{subscriber{"dict-keys", "PAY_DICT", "pay.dict.key.>"}, 30 * time.Second, 3},
	{subscriber{"settlement", "PAY_SETTLEMENT", "pay.settlement.cycle.closed"}, longestAckWait, 3},
	{subscriber{"ledger", "PAY_CORE", "pay.core.ledger.>"}, 30 * time.Second, 5},
	{subscriber{"audit", "PAY_AUDIT", "pay.audit.>"}, 45 * time.Second, 4},
	{subscriber{"dlq-spi", "PAY_DLQ", "pay.dlq.spi.>"}, longestAckWait, 3},
}

// Most of this test's time is spent idle: a delivery that a kill swallowed comes
// back only after its consumer's ack wait.
func TestPaymentsSurviveKills(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	createPaymentStreams(t, c)
	load := workload{streams: paymentStreams, consumers: paymentConsumers, publishers: 2, fetchBatch: 100}.start(t, c, newHistory())
	load.startLookups()
	load.awaitProgress("before any fault")

	for _, victim := range []func() *harness.Node{
		func() *harness.Node { return c.AwaitLeader("PAY_SPI") },
		func() *harness.Node { return awaitMetaLeader(t, c) },
		func() *harness.Node { return c.AwaitLeader("PAY_SETTLEMENT") },
	} {
		leader := victim()
		leader.Kill()
		load.awaitProgress("without " + leader.Name)
		c.Restart()
		load.awaitProgress("after the return of " + leader.Name)
	}
	c.KillAll()
	c.Restart()
	load.awaitProgress("after every node was killed")
	load.finish(3)
}

func awaitMetaLeader(t *testing.T, c *harness.Cluster) (leader *harness.Node) {
	t.Helper()
	harness.Await(t, "a meta leader", func() error {
		status := c.Live()[0].ClusterStatus()
		if leader = c.Node(status.Leader); leader == nil || !leader.Live() {
			return fmt.Errorf("the leader is %q", status.Leader)
		}
		return nil
	})
	return leader
}

// createPaymentStreams does what a fleet of services does at a deployment: each
// creates every stream, all at the same moment, and none expects an error.
func createPaymentStreams(t *testing.T, c *harness.Cluster) {
	t.Helper()
	const workers = 4
	var done sync.WaitGroup
	start := make(chan struct{})
	for worker := range workers {
		conn := c.Nodes[worker%len(c.Nodes)].Connect()
		done.Go(func() {
			<-start
			for _, s := range paymentStreams {
				if err := createPaymentStream(conn, s); err != nil {
					t.Errorf("worker %d creating %s: %v", worker, s.name, err)
				}
			}
		})
	}
	close(start)
	done.Wait()
	stopIfFailed(t)
}

func createPaymentStream(conn *nats.Conn, s loadStream) error {
	const maxMsgs, maxBytes = 50_000_000, 50 << 30
	request := fmt.Appendf(nil, `{"name": %q, "subjects": [%q], "retention": "limits", "storage": "file",
		"num_replicas": 3, "max_age": %d, "max_msgs": %d, "max_bytes": %d, "discard": "old"}`,
		s.name, s.prefix+">", s.maxAge, maxMsgs, int64(maxBytes))
	msg, err := conn.Request("$JS.API.STREAM.CREATE."+s.name, request, harness.Patience)
	if err != nil {
		return err
	}
	var reply struct{ Config jetstream.StreamConfig }
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return err
	}
	if got := reply.Config; got.Name != s.name || got.Replicas != 3 || got.MaxAge != s.maxAge ||
		got.MaxMsgs != maxMsgs || got.MaxBytes != maxBytes {
		return fmt.Errorf("the reply is %s", msg.Data)
	}
	return nil
}
