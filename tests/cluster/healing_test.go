package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func rebalance(n *harness.Node, dryRun bool) []harness.Move {
	var reply struct{ Moves []harness.Move }
	n.MustCall(http.MethodPost, "/v1/cluster/rebalance", drive.Object{"dry_run": dryRun}, &reply)
	return reply.Moves
}

func nodeStatus(asked, about *harness.Node) (status harness.NodeStatus) {
	asked.MustCall(http.MethodGet, "/v1/nodes/"+about.Name, nil, &status)
	return status
}

func TestDrainAndRebalance(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 4})
	w := drive.Steady("ORDERS", "REFUNDS")
	w.Strict = true
	load := w.Begin(t, c, 3)
	drained := c.AwaitLeader("ORDERS")
	rest := c.Live(drained)
	asked := rest[0]

	asked.MustCall(http.MethodPost, "/v1/nodes/"+drained.Name+"/drain", nil, nil)
	harness.Await(t, drained.Name+" to be drained", func() error {
		if status := nodeStatus(asked, drained); !status.Draining || status.Replicas > 0 {
			return fmt.Errorf("it is %+v", status)
		}
		return nil
	})
	awaitNoStreamFiles(t, drained)
	drive.CreateStream(t, asked.JetStream(), "LATER", 3)
	for _, stream := range []string{"ORDERS", "REFUNDS", "LATER"} {
		drive.WantPlacedOn(t, c, stream, rest...)
	}
	load.AwaitProgress("after the drain")

	asked.MustCall(http.MethodPost, "/v1/nodes/"+drained.Name+"/undrain", nil, nil)
	planned := rebalance(asked, true)
	if !slices.ContainsFunc(planned, func(m harness.Move) bool { return m.Kind == "replica" && m.To == drained.Name }) {
		t.Fatalf("the plan gives the empty %s no replica: %+v", drained.Name, planned)
	}
	if status := nodeStatus(asked, drained); status.Draining || status.Replicas > 0 {
		t.Fatalf("after an undrain and a dry run, the node is %+v", status)
	}
	moves := rebalance(asked, false)
	for _, n := range asked.ClusterStatus().Nodes {
		if n.Replicas < 2 || n.Replicas > 3 {
			t.Errorf("%s has %d of 9 replicas after %+v", n.Name, n.Replicas, moves)
		}
	}
	if again := rebalance(asked, true); len(again) > 0 {
		t.Errorf("after %+v, there is still %+v to do", moves, again)
	}
	load.AwaitProgress("after the rebalance")
	load.Finish(3)
}

func TestDeadNodeIsRebuilt(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 4, Configure: func(_ int, n *harness.Node) {
		n.Args = []string{"--rebuild-after", "1s"}
	}})
	load := drive.Steady("ORDERS").Begin(t, c, 3)

	dead := c.AwaitLeader("ORDERS")
	dead.Kill()
	survivors := c.Live()
	drive.AwaitPlacedOn(t, c, "ORDERS", survivors...)
	load.AwaitProgress("after the rebuild")

	c.Restart()
	awaitNoStreamFiles(t, dead)
	load.Finish(3)
}
