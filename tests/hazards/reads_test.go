package hazards

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// readReply has the parts of three API replies that show how recent they are.
type readReply struct {
	Error      *jetstream.APIError
	Message    struct{ Seq uint64 }
	State      jetstream.StreamState
	NumPending uint64 `json:"num_pending"`
}

type read struct {
	subject, request string
	lastSeq          func(readReply) uint64
}

var reads = []read{
	{"$JS.API.STREAM.MSG.GET.PRICES", `{"last_by_subj":"PRICES"}`, func(r readReply) uint64 { return r.Message.Seq }},
	{"$JS.API.STREAM.INFO.PRICES", "", func(r readReply) uint64 { return r.State.LastSeq }},
	{"$JS.API.CONSUMER.INFO.PRICES.worker", "", func(r readReply) uint64 { return r.NumPending }},
}

// send returns once the request has been written, whether or not it is read.
func (r read) send(t *testing.T, conn *nats.Conn) *nats.Subscription {
	t.Helper()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err == nil {
		err = conn.PublishRequest(r.subject, inbox.Subject, []byte(r.request))
	}
	if err != nil {
		t.Fatalf("send %s: %v", r.subject, err)
	}
	harness.Await(t, "the request to be written", func() error {
		if n, err := conn.Buffered(); n > 0 || err != nil {
			return fmt.Errorf("%d bytes are buffered (error %w)", n, err)
		}
		return nil
	})
	return inbox
}

// answer fails the test on a stale reply, and returns the error of a refusal.
func (r read) answer(t *testing.T, inbox *nats.Subscription, lastSeq uint64) error {
	t.Helper()
	msg, err := inbox.NextMsg(harness.Patience)
	if err != nil {
		t.Fatalf("%s: %v", r.subject, err)
	}
	var reply readReply
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		t.Fatalf("%s: %v", r.subject, err)
	}
	if reply.Error != nil && drive.Unavailable(reply.Error) {
		return reply.Error
	}
	if r.lastSeq(reply) != lastSeq {
		t.Fatalf("%s does not reflect message %d: %s", r.subject, lastSeq, msg.Data)
	}
	return nil
}

// Reads of a key alternated between current and stale values.
// https://github.com/nats-io/nats-server/issues/4710
func TestNoNodeServesAStaleRead(t *testing.T) {
	c := start(t, faults.Options{})
	js := c.Nodes[0].JetStream()
	drive.CreateStream(t, js, "PRICES", 3)
	drive.CreateWorker(t, js, "PRICES")
	readFromLaggingFollower(t, c, 1)
	readFromIsolatedLeader(t, c, 2)
	// On waking, the reads race the news that it was replaced, and do not always win.
	for seq := uint64(3); seq <= 5; seq++ {
		readFromThawedLeader(t, c.Cluster, seq)
	}
}

// readAtOnce asks a node in every way. Each answer must be fresh, or a refusal.
func readAtOnce(t *testing.T, conn *nats.Conn, seq uint64, afterSending func()) {
	t.Helper()
	inboxes := make([]*nats.Subscription, len(reads))
	for i, r := range reads {
		inboxes[i] = r.send(t, conn)
	}
	afterSending()
	for i, r := range reads {
		if err := r.answer(t, inboxes[i], seq); err != nil {
			t.Logf("%s was refused, which is safe: %v", r.subject, err)
		}
	}
}

func awaitFreshReads(t *testing.T, conn *nats.Conn, seq uint64) {
	t.Helper()
	for _, r := range reads {
		harness.Await(t, "a fresh answer to "+r.subject, func() error { return r.answer(t, r.send(t, conn), seq) })
	}
}

func readFromLaggingFollower(t *testing.T, c *faults.Cluster, seq uint64) {
	t.Helper()
	leader := c.AwaitCurrent("PRICES")
	laggard := c.Live(leader)[0]
	conn := laggard.Connect()
	c.StallDisk(laggard)
	drive.Publish(t, leader.JetStream(), "PRICES", seq, seq)
	readAtOnce(t, conn, seq, func() {})
	c.HealDisk(laggard)
	awaitFreshReads(t, conn, seq)
}

func readFromIsolatedLeader(t *testing.T, c *faults.Cluster, seq uint64) {
	t.Helper()
	old := c.AwaitCurrent("PRICES")
	conn := old.Connect()
	c.Isolate(old)
	drive.Publish(t, c.Live(old)[0].JetStream(), "PRICES", seq, seq)
	readAtOnce(t, conn, seq, func() {})
	c.HealLinks()
	awaitFreshReads(t, conn, seq)
}

// readFromThawedLeader has message seq stored behind the leader's back.
func readFromThawedLeader(t *testing.T, c *harness.Cluster, seq uint64) {
	t.Helper()
	c.AwaitReady()
	old := c.AwaitCurrent("PRICES")
	conn := old.Connect()
	old.Freeze()
	drive.Publish(t, c.AwaitLeader("PRICES").JetStream(), "PRICES", seq, seq)

	// The requests wait in its socket, so that they are among the first things it sees.
	readAtOnce(t, conn, seq, old.Thaw)
	awaitFreshReads(t, conn, seq)
}
