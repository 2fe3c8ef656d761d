package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

func awaitOtherLeader(t *testing.T, c *harness.Cluster, old *harness.Node) {
	t.Helper()
	harness.Await(t, "another node to lead", func() error {
		var status harness.StreamStatus
		err := c.Live(old)[0].HTTP(http.MethodGet, "/v1/streams/ORDERS", &status)
		if err == nil && (status.Leader == "" || status.Leader == old.Name) {
			return fmt.Errorf("the leader is %q", status.Leader)
		}
		return err
	})
}

func TestAStalledLeaderIsReplacedAndReturnsUnaided(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := faults.Start(t, faults.Options{})
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 3)
	stalled := c.AwaitCurrent("ORDERS")
	c.StallDisk(stalled)
	drive.AwaitUnreadyFor(t, stalled, "disk")
	awaitOtherLeader(t, c.Cluster, stalled)
	load.AwaitProgress("during the stall")

	c.HealDisk(stalled)
	c.AwaitReady()
	drive.StepDown(c.Cluster, "ORDERS", stalled)
	load.AwaitProgress("after the stall")
	load.Finish(3)
}

func TestAFailedSyncTakesANodeOutUntilItRestarts(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := faults.Start(t, faults.Options{})
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 3)
	failed := c.AwaitCurrent("ORDERS")
	c.FailNextSync(failed)
	drive.AwaitUnreadyFor(t, failed, "disk")
	awaitOtherLeader(t, c.Cluster, failed)
	load.AwaitProgress("after the failure")
	if failed.Ready() == nil {
		t.Fatal("the node trusts its disk again")
	}

	// What the failed sync covered is still readable after a restart, but not on disk.
	failed.Kill()
	c.Restart()
	drive.StepDown(c.Cluster, "ORDERS", failed)
	load.AwaitProgress("after the restart")
	c.PowerCutHard(c.Nodes...)
	c.Restart()
	load.Finish(3)
	if strings.Contains(failed.Log(), "damaged") {
		t.Error("the node built on a write whose sync had failed")
	}
}

func TestOnlyAMajorityShortOfDiskStopsPublishes(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	v := startVault(t, 3)
	leader := v.AwaitCurrent("VAULT")
	squeeze := func(n *harness.Node) {
		v.SetCapacity(n, v.Used(n)+32<<20)
		drive.AwaitUnreadyFor(t, n, "short of disk")
	}
	squeeze(leader)
	v.deposit(leader)

	squeeze(v.Live(leader)[0])
	js := leader.JetStream()
	// The news reaches the stream's leader with the next ping.
	harness.Await(t, "a publish to be refused", func() error {
		_, err := js.Publish(t.Context(), "VAULT", drive.Body("VAULT", v.last+1), drive.NoRetry)
		if err == nil {
			v.last++
			return errors.New("it was stored")
		}
		drive.WantNoRoom(t, err, "disk")
		return nil
	})
	drive.Confirm(t, drive.Fetch(t, drive.CreateWorker(t, js, "VAULT"), int(v.last))...)

	for _, n := range v.Nodes {
		v.HealDisk(n)
	}
	v.wantHealed(leader)
}
