package hazards

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// Flipped bits in a minority's data files lost acknowledged records.
// https://github.com/nats-io/nats-server/issues/7549
func TestADamagedSegmentCostsNoRecord(t *testing.T) {
	c := start(t, faults.Options{Args: []string{"--scrub-rate", "4GB"}})
	drive.CreateStream(t, c.Nodes[0].JetStream(), "VAULT", 3)
	var last uint64
	for i, damage := range []faults.Damage{c.FlipBit, c.Truncate} {
		victim, more := c.Nodes[i], sized[uint64](20, 20_000)
		drive.Publish(t, victim.JetStream(), "VAULT", last+1, last+more)
		last += more
		drive.Checkpoint(c.Cluster, "VAULT", victim)
		victim.Stop()
		c.Inflict(damage, victim, faults.Segment)

		victim.Start()
		victim.AwaitLog(`"started"`)
		err := victim.Call(http.MethodPost, "/v1/streams/VAULT/stepdown", drive.Object{"to": victim.Name}, nil)
		t.Logf("making it the leader, which may be refused, gave error %v", err)
		victim.AwaitLog("a replica is damaged")
		victim.AwaitLog("repaired a replica")
		drive.AwaitWhole(t, c.Cluster, "VAULT", 3)
		wantMessagesFromEach(t, c, "VAULT", last)
	}
}

// A node with a damaged snapshot of the metadata became leader, and deleted a stream as an orphan.
// https://github.com/nats-io/nats-server/issues/7556
func TestADamagedMetaSnapshotDeletesNoStream(t *testing.T) {
	c := start(t, faults.Options{})
	js := c.Nodes[0].JetStream()
	for stream, replicas := range map[string]int{"SHARED": 3, "SOLO": 1} {
		drive.CreateStream(t, js, stream, replicas)
		drive.Publish(t, js, stream, 1, 10)
	}
	victim := c.AwaitLeader("SOLO")
	growMetaLogUntilSnapshot(t, victim)
	victim.Stop()
	c.Inflict(c.FlipBit, victim, faults.MetaSnapshot)

	c.Restart()
	victim.AwaitLog("meta/snapshot")
	drive.AwaitVoters(t, c.Cluster, 3)
	for _, n := range append(c.Live(victim), victim) {
		if drive.AwaitMetaLeader(t, c.Cluster) != n {
			n.MustCall(http.MethodPost, "/v1/cluster/stepdown", drive.Object{"to": n.Name}, nil)
		}
		drive.WantMessages(t, n.JetStream(), "SOLO", 10)
	}
	wantMessagesFromEach(t, c, "SHARED", 10)
}

func growMetaLogUntilSnapshot(t *testing.T, n *harness.Node) {
	t.Helper()
	js := n.JetStream()
	config := jetstream.StreamConfig{Name: "PADDING"}
	harness.Await(t, n.Name+" to take a meta snapshot", func() error {
		for range 8 {
			config.Metadata = map[string]string{"padding": strings.Repeat("x", 120<<10), "time": time.Now().String()}
			must(t, drive.ErrorOf(js.CreateOrUpdateStream(t.Context(), config)))
		}
		return drive.ErrorOf(os.Stat(filepath.Join(n.DataDir, "meta", "snapshot")))
	})
}
