package cluster

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

const day = 24 * time.Hour

var paymentStreams = []drive.LoadStream{
	{Name: "PAY_SPI", Prefix: "pay.spi.", MaxAge: 7 * day, Events: []string{"inbound.credit", "outbound.credit", "inbound.refund", "status"}},
	{Name: "PAY_DICT", Prefix: "pay.dict.", MaxAge: 7 * day, Events: []string{"key.created", "key.deleted", "claim.opened"}},
	{Name: "PAY_SETTLEMENT", Prefix: "pay.settlement.", MaxAge: 7 * day, Events: []string{"cycle.closed", "cycle.opened"}},
	{Name: "PAY_CORE", Prefix: "pay.core.", MaxAge: 7 * day, Events: []string{"ledger.posted", "balance.changed"}},
	{Name: "PAY_AUDIT", Prefix: "pay.audit.", MaxAge: 90 * day, Events: []string{"login", "transfer"}},
	{Name: "PAY_DLQ", Prefix: "pay.dlq.", MaxAge: 90 * day, Events: []string{"spi.rejected", "core.rejected"}},
}

const longestAckWait = 60 * time.Second

var paymentConsumers = []drive.LoadConsumer{
	{Name: "spi-inbound", Stream: "PAY_SPI", Filter: "pay.spi.inbound.>", AckWait: 30 * time.Second, MaxDeliver: 5},
	{Name: "spi-outbound", Stream: "PAY_SPI", Filter: "pay.spi.outbound.>", AckWait: 30 * time.Second, MaxDeliver: 5},
	{Name: "dict-keys", Stream: "PAY_DICT", Filter: "pay.dict.key.>", AckWait: 30 * time.Second, MaxDeliver: 3},
	{Name: "settlement", Stream: "PAY_SETTLEMENT", Filter: "pay.settlement.cycle.closed", AckWait: longestAckWait, MaxDeliver: 3},
	{Name: "ledger", Stream: "PAY_CORE", Filter: "pay.core.ledger.>", AckWait: 30 * time.Second, MaxDeliver: 5},
	{Name: "audit", Stream: "PAY_AUDIT", Filter: "pay.audit.>", AckWait: 45 * time.Second, MaxDeliver: 4},
	{Name: "dlq-spi", Stream: "PAY_DLQ", Filter: "pay.dlq.spi.>", AckWait: longestAckWait, MaxDeliver: 3},
}

func TestPaymentsSurviveKills(t *testing.T) {
	skipIfShort(t)
	c := harness.Start(t, harness.Options{})
	createPaymentStreams(t, c)
	load := drive.Workload{Streams: paymentStreams, Consumers: paymentConsumers, Publishers: 2, FetchBatch: 100}.Start(t, c, drive.NewHistory())
	load.StartLookups()
	load.AwaitProgress("before any fault")

	for _, victim := range []func() *harness.Node{
		func() *harness.Node { return c.AwaitLeader("PAY_SPI") },
		func() *harness.Node { return drive.AwaitMetaLeader(t, c) },
		func() *harness.Node { return c.AwaitLeader("PAY_SETTLEMENT") },
	} {
		leader := victim()
		leader.Kill()
		load.AwaitProgress("without " + leader.Name)
		c.Restart()
		load.AwaitProgress("after the return of " + leader.Name)
	}
	c.KillAll()
	c.Restart()
	load.AwaitProgress("after every node was killed")

	// A delivery that a kill swallowed comes back only after its consumer's ack
	// wait. Joining the parallel tests here starts that wait before any of them.
	load.StopPublishing()
	t.Parallel()
	load.Finish(3)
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
					t.Errorf("worker %d creating %s: %v", worker, s.Name, err)
				}
			}
		})
	}
	close(start)
	done.Wait()
	drive.StopIfFailed(t)
}

func createPaymentStream(conn *nats.Conn, s drive.LoadStream) error {
	const maxMsgs, maxBytes = 50_000_000, 50 << 30
	request := fmt.Appendf(nil, `{"name": %q, "subjects": [%q], "retention": "limits", "storage": "file",
		"num_replicas": 3, "max_age": %d, "max_msgs": %d, "max_bytes": %d, "discard": "old"}`,
		s.Name, s.Prefix+">", s.MaxAge, maxMsgs, int64(maxBytes))
	msg, err := conn.Request("$JS.API.STREAM.CREATE."+s.Name, request, harness.Patience)
	if err != nil {
		return err
	}
	var reply struct{ Config jetstream.StreamConfig }
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return err
	}
	if got := reply.Config; got.Name != s.Name || got.Replicas != 3 || got.MaxAge != s.MaxAge ||
		got.MaxMsgs != maxMsgs || got.MaxBytes != maxBytes {
		return fmt.Errorf("the reply is %s", msg.Data)
	}
	return nil
}
