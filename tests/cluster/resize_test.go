package cluster

import (
	"net/http"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// remove has another node remove n from the cluster, and then ends it.
func remove(c *harness.Cluster, n *harness.Node) {
	c.Live(n)[0].MustCall(http.MethodDelete, "/v1/nodes/"+n.Name, nil, nil)
	c.Discard(n)
}

// The clients are given only the founders' addresses, and must learn the rest.
func TestReplaceEveryFounder(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	founders := slices.Clone(c.Nodes)
	load := drive.Steady("ORDERS", "REFUNDS").Begin(t, c, 3)

	c.Add()
	c.Add()
	c.Restart()
	drive.AwaitVoters(t, c, 5)
	for _, founder := range founders {
		if len(c.Nodes) == 3 {
			c.Add()
			c.Restart()
		}
		remove(c, founder)
		load.AwaitProgress("without " + founder.Name)
	}
	drive.WantMembers(t, c.Nodes[0], "n4", "n5", "n6")
	drive.AwaitVoters(t, c, 3)
	drive.WantPlacedOn(t, c, "ORDERS", c.Nodes...)
	drive.WantPlacedOn(t, c, "REFUNDS", c.Nodes...)

	// Nothing of the founders is needed to start again, or to change the map.
	c.KillAll()
	c.Restart()
	drive.CreateStream(t, c.Nodes[0].JetStream(), "LATER", 3)
	load.AwaitProgress("after the successors were killed")
	load.Finish(3)
}

func TestOneToThreeToOne(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 1})
	first := c.Nodes[0]
	load := drive.Steady("ORDERS").Begin(t, c, 1)

	c.Add()
	c.Add()
	c.Restart()
	drive.AwaitVoters(t, c, 3)
	c.Nodes[1].MustCall(http.MethodPatch, "/v1/streams/ORDERS", drive.Object{"replicas": 3}, nil)
	drive.WantPlacedOn(t, c, "ORDERS", c.Nodes...)
	drive.WantIdentical(t, c, "ORDERS", 3)

	// The new replicas vote, and are enough by themselves.
	first.Kill()
	load.AwaitProgress("without the first node")
	c.Restart()
	c.AwaitCurrent("ORDERS")

	c.Nodes[2].MustCall(http.MethodPatch, "/v1/streams/ORDERS", drive.Object{"replicas": 1}, nil)
	keeper := c.AwaitLeader("ORDERS")
	drive.WantPlacedOn(t, c, "ORDERS", keeper)
	for _, n := range c.Live(keeper) {
		awaitNoStreamFiles(t, n)
	}
	keeper.Kill()
	c.Restart()
	load.AwaitProgress("on one replica")
	load.Finish(1)
}
