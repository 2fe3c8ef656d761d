package cluster

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// The ballast is more than a leader's log keeps, so a joiner is sent files.
const ballastMessages, ballastSize = 160, 256 << 10

func TestKillDuringAMove(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	joiner := c.Add()
	load := drive.Steady("ORDERS").Begin(t, c, 3)
	c.Restart()
	load.AddBallast("orders.ballast", ballastMessages, ballastSize)

	// The leader is the one to leave, and the others finish the move without it.
	leader := c.AwaitCurrent("ORDERS")
	freezeMidMove(t, c, leader, joiner)
	leader.Kill()
	joiner.Thaw()
	drive.AwaitPlacedOn(t, c, "ORDERS", c.Live()...)
	load.AwaitProgress("after the leader was killed")
	c.Restart()
	awaitNoStreamFiles(t, leader)

	// The former leader joins again, and dies with part of the stream.
	joiner = leader
	leaver := c.Live(joiner, c.AwaitCurrent("ORDERS"))[0]
	freezeMidMove(t, c, leaver, joiner)
	joiner.Kill()
	load.AwaitProgress("after the joiner was killed")
	c.Restart()
	drive.AwaitPlacedOn(t, c, "ORDERS", c.Live(leaver)...)
	awaitNoStreamFiles(t, leaver)

	// The history is checked against what the twice-copied replica serves.
	joiner.MustCall(http.MethodPost, "/v1/streams/ORDERS/stepdown", drive.Object{"to": joiner.Name}, nil)
	load.Finish(3)
}

// freezeMidMove starts to move a replica of ORDERS, and stops the joiner when it
// has some of the stream but not all. The move cannot end while it stays so.
func freezeMidMove(t *testing.T, c *harness.Cluster, leaver, joiner *harness.Node) {
	t.Helper()
	asked := c.Live(leaver, joiner)[0]
	asked.MustCall(http.MethodPost, "/v1/streams/ORDERS/move?wait=false", drive.Object{"nodes": drive.NamesOf(c.Live(leaver)...)}, nil)
	// harness.Await backs off, and could miss the whole transfer.
	for deadline := time.Now().Add(harness.Patience); streamBytes(joiner) < ballastSize; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s was sent nothing: %+v", joiner.Name, asked.StreamStatus("ORDERS"))
		}
	}
	joiner.Freeze()

	status, copied := asked.StreamStatus("ORDERS"), streamBytes(joiner)
	joining := slices.ContainsFunc(status.Replicas, func(r harness.ReplicaStatus) bool { return r.Node == joiner.Name && r.Joining })
	if !status.Moving || !joining || copied >= ballastMessages*ballastSize {
		t.Fatalf("the move to %s is not under way: it has %d bytes, and the stream is %+v", joiner.Name, copied, status)
	}
}

// streamBytes adds up a node's stream files, but for those that vanish meanwhile.
func streamBytes(n *harness.Node) (total int64) {
	_ = filepath.Walk(filepath.Join(n.DataDir, "streams"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return nil
	})
	return total
}
