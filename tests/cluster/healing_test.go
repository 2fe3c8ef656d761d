package cluster

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

func rebalance(n *harness.Node, dryRun bool) []harness.Move {
	var reply struct{ Moves []harness.Move }
	n.MustCall(http.MethodPost, "/v1/cluster/rebalance", object{"dry_run": dryRun}, &reply)
	return reply.Moves
}

func nodeStatus(asked, about *harness.Node) (status harness.NodeStatus) {
	asked.MustCall(http.MethodGet, "/v1/nodes/"+about.Name, nil, &status)
	return status
}

func testDrainAndRebalance(t *testing.T) {
	c := harness.Start(t, harness.Options{Size: 4})
	w := steady("ORDERS", "REFUNDS")
	w.strict = true
	load := w.begin(t, c, 3)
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
	createStream(t, asked.JetStream(), "LATER", 3)
	for _, stream := range []string{"ORDERS", "REFUNDS", "LATER"} {
		wantPlacedOn(t, c, stream, rest...)
	}
	load.awaitProgress("after the drain")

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
	load.awaitProgress("after the rebalance")
	load.finish(3)
}

func testDeadNodeIsRebuilt(t *testing.T) {
	c := harness.Start(t, harness.Options{Size: 4, Configure: func(_ int, n *harness.Node) {
		n.Args = []string{"--rebuild-after", "1s"}
	}})
	load := steady("ORDERS").begin(t, c, 3)

	dead := c.AwaitLeader("ORDERS")
	dead.Kill()
	survivors := c.Live()
	awaitPlacedOn(t, c, "ORDERS", survivors...)
	load.awaitProgress("after the rebuild")

	c.Restart()
	awaitNoStreamFiles(t, dead)
	load.finish(3)
}

// With no spare node, the stream makes do with two replicas meanwhile.
func testWipedNodeReturns(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	load := steady("ORDERS").begin(t, c, 3)

	wiped := c.AwaitLeader("ORDERS")
	wiped.Kill()
	if err := os.RemoveAll(wiped.DataDir); err != nil {
		t.Fatal(err)
	}
	awaitOffline(t, c, wiped)
	awaitMetaLeader(t, c)
	c.Live()[0].MustCall(http.MethodDelete, "/v1/nodes/"+wiped.Name, nil, nil)
	wantMembers(t, c.Live()[0], namesOf(c.Live()...)...)
	load.awaitProgress("after the removal")

	c.Restart()
	awaitPlacedOn(t, c, "ORDERS", c.Nodes...)
	awaitVoters(t, c, 3)
	wiped.MustCall(http.MethodPost, "/v1/streams/ORDERS/stepdown", object{"to": wiped.Name}, nil)
	load.awaitProgress("under the wiped node")
	load.finish(3)
}

func testUnsafeRemovals(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	load := steady("ORDERS").begin(t, c, 3)
	js := c.Nodes[0].JetStream()
	createStream(t, js, "SOLO", 1)
	publish(t, js, "SOLO", 1, 3)

	down := c.AwaitLeader("SOLO")
	down.Kill()
	awaitOffline(t, c, down)
	awaitMetaLeader(t, c)
	asked, needed := c.Live()[0], c.Live()[1]
	wantRefusal(t, asked.HTTP(http.MethodDelete, "/v1/nodes/"+down.Name, nil), "unsafe")   // the only copy
	wantRefusal(t, asked.HTTP(http.MethodDelete, "/v1/nodes/"+needed.Name, nil), "unsafe") // the quorum
	load.awaitProgress("after the refusals")

	c.Restart()
	wantMembers(t, asked, "n1", "n2", "n3")
	for _, n := range asked.ClusterStatus().Nodes {
		if n.Draining {
			t.Errorf("a refused removal left %s draining", n.Name)
		}
	}
	wantMessages(t, asked.JetStream(), "SOLO", 3)
	load.finish(3)
}
