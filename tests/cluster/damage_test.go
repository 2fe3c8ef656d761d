package cluster

import (
	"bytes"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// damagedStream returns a stream of five messages, the third of them damaged on
// the leader, and a client of that node.
func damagedStream(t *testing.T, c *harness.Cluster, replicas int) (*harness.Node, jetstream.JetStream) {
	t.Helper()
	drive.CreateStream(t, c.Nodes[0].JetStream(), "VAULT", replicas)
	leader := c.AwaitCurrent("VAULT")
	js := leader.JetStream()
	drive.Publish(t, js, "VAULT", 1, 5)
	// Nothing may read the messages first: a good copy would stay in the cache.
	c.AwaitCurrent("VAULT")
	faults.FlipText(t, leader, drive.Body("VAULT", 3))
	return leader, js
}

func TestFlippedBitIsReportedAndNotServedOnR1(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 1})
	node, js := c.Nodes[0], c.Nodes[0].JetStream()
	stream := drive.CreateStream(t, js, "VAULT", 1)
	drive.Publish(t, js, "VAULT", 1, 5)
	outgrowLog(t, c, 5)
	faults.FlipText(t, node, drive.Body("VAULT", 3))

	if msg, err := stream.GetMsg(t.Context(), 3); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Fatalf("getting the damaged message gave %+v and error %v, want an error that names the checksum", msg, err)
	}
	node.AwaitLog("checksum")

	// Nothing else is harmed.
	const next = 5 + ballastMessages + 1
	drive.Publish(t, js, "VAULT", next, next)
	for _, seq := range []uint64{1, 2, 4, 5, next} {
		drive.WantBody(t, stream, seq, drive.Body("VAULT", seq))
	}

	batch, err := drive.CreateWorker(t, js, "VAULT").FetchNoWait(5)
	if err != nil {
		t.Fatalf("fetch: %v", err)
	}
	msgs := drive.Collect(batch)
	if len(msgs) < 2 {
		t.Errorf("a consumer got %d messages and error %v, want at least the two before the damage", len(msgs), batch.Error())
	}
	for _, msg := range msgs {
		if seq := drive.Metadata(t, msg).Sequence.Stream; seq == 3 || !bytes.Equal(msg.Data(), drive.Body("VAULT", seq)) {
			t.Errorf("a consumer got %q as message %d", msg.Data(), seq)
		}
	}
}

func TestFlippedBitOnR1IsMendedFromItsLog(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 1})
	node, js := damagedStream(t, c, 1)
	if msg, err := drive.OpenStream(t, js, "VAULT").GetMsg(t.Context(), 3); err == nil && !bytes.Equal(msg.Data, drive.Body("VAULT", 3)) {
		t.Fatalf("the damaged message was served as %q", msg.Data)
	}
	node.AwaitLog("repaired a replica")
	drive.WantMessages(t, js, "VAULT", 5)
}

func TestFlippedBitOnTheLeaderIsServedFromAnotherReplica(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	t.Run("get", func(t *testing.T) {
		t.Parallel()
		c := harness.Start(t, harness.Options{})
		damaged, js := damagedStream(t, c, 3)
		drive.WantBody(t, drive.OpenStream(t, js, "VAULT"), 3, drive.Body("VAULT", 3))
		damaged.AwaitLog("checksum")
	})

	t.Run("consume", func(t *testing.T) {
		t.Parallel()
		c := harness.Start(t, harness.Options{})
		damaged, js := damagedStream(t, c, 3)
		consumer := drive.CreateWorker(t, js, "VAULT")
		received := map[uint64]bool{}
		// The leader's stepping aside ends a pull, and a client then sends another.
		harness.Await(t, "all five messages", func() error {
			batch, err := consumer.Fetch(5-len(received), jetstream.FetchMaxWait(drive.FetchWait))
			if err != nil {
				t.Fatalf("fetch: %v", err)
			}
			for _, msg := range drive.Collect(batch) {
				seq := drive.Metadata(t, msg).Sequence.Stream
				if received[seq] = true; !bytes.Equal(msg.Data(), drive.Body("VAULT", seq)) {
					t.Fatalf("the consumer got %q as message %d", msg.Data(), seq)
				}
			}
			return drive.AtLeast(uint64(len(received)), 5)
		})
		damaged.AwaitLog("checksum")
	})
}

func TestVerifyFindsAFlippedBit(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	damaged, _ := damagedStream(t, c, 3)
	v := c.Live(damaged)[0].Verify("VAULT")
	if v.Consistent || len(v.Replicas) != 3 {
		t.Fatalf("verifying gave %+v, want three replicas that are not consistent", v)
	}
	for _, replica := range v.Replicas {
		if blamed := strings.Contains(replica.Error, "checksum"); blamed != (replica.Node == damaged.Name) {
			t.Errorf("%s is damaged, and verifying says %+v", damaged.Name, replica)
		}
	}
}
