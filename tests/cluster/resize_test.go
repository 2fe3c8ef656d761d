package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// remove has another node remove n from the cluster, and then ends it.
func remove(c *harness.Cluster, n *harness.Node) {
	c.Live(n)[0].MustCall(http.MethodDelete, "/v1/nodes/"+n.Name, nil, nil)
	c.Discard(n)
}

func awaitVoters(t *testing.T, c *harness.Cluster, want int) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%d meta voters", want), func() error {
		nodes := c.Live()[0].ClusterStatus().Nodes
		voters := slices.DeleteFunc(slices.Clone(nodes), func(n harness.NodeStatus) bool { return !n.Voter })
		if len(voters) != want {
			return fmt.Errorf("the nodes are %+v", nodes)
		}
		return nil
	})
}

// The clients are given only the founders' addresses, and must learn the rest.
func testReplaceEveryFounder(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	founders := slices.Clone(c.Nodes)
	load := steady("ORDERS", "REFUNDS").begin(t, c, 3)

	c.Add()
	c.Add()
	c.Restart()
	awaitVoters(t, c, 5)
	for _, founder := range founders {
		if len(c.Nodes) == 3 {
			c.Add()
			c.Restart()
		}
		remove(c, founder)
		load.awaitProgress("without " + founder.Name)
	}
	wantMembers(t, c.Nodes[0], "n4", "n5", "n6")
	awaitVoters(t, c, 3)
	wantPlacedOn(t, c, "ORDERS", c.Nodes...)
	wantPlacedOn(t, c, "REFUNDS", c.Nodes...)

	// Nothing of the founders is needed to start again, or to change the map.
	c.KillAll()
	c.Restart()
	createStream(t, c.Nodes[0].JetStream(), "LATER", 3)
	load.awaitProgress("after the successors were killed")
	load.finish(3)
}

func testOneToThreeToOne(t *testing.T) {
	c := harness.Start(t, harness.Options{Size: 1})
	first := c.Nodes[0]
	load := steady("ORDERS").begin(t, c, 1)

	c.Add()
	c.Add()
	c.Restart()
	awaitVoters(t, c, 3)
	c.Nodes[1].MustCall(http.MethodPatch, "/v1/streams/ORDERS", object{"replicas": 3}, nil)
	wantPlacedOn(t, c, "ORDERS", c.Nodes...)
	wantIdentical(t, c, "ORDERS", 3)

	// The new replicas vote, and are enough by themselves.
	first.Kill()
	load.awaitProgress("without the first node")
	c.Restart()
	c.AwaitCurrent("ORDERS")

	c.Nodes[2].MustCall(http.MethodPatch, "/v1/streams/ORDERS", object{"replicas": 1}, nil)
	keeper := c.AwaitLeader("ORDERS")
	wantPlacedOn(t, c, "ORDERS", keeper)
	for _, n := range c.Live(keeper) {
		awaitNoStreamFiles(t, n)
	}
	keeper.Kill()
	c.Restart()
	load.awaitProgress("on one replica")
	load.finish(1)
}
