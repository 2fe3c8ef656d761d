package meta

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func (c *cluster) wantOneCluster() {
	c.t.Helper()
	for _, n := range c.nodes {
		if n.Cluster() == "" || n.Cluster() != c.nodes[0].Cluster() {
			c.t.Fatalf("%s is in cluster %q, and %s in %q", n.id, n.Cluster(), c.nodes[0].id, c.nodes[0].Cluster())
		}
	}
}

func (c *cluster) awaitVoters(n *node, count int) {
	c.t.Helper()
	eventually(c.t, "the voters are as expected", func() bool { return len(n.voterNames()) == count })
}

func TestFoundersWaitForEachOther(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a", 3).start(), c.add("b", 3).start()
	a.awaitLog("2 of 3 founders are present")
	_, err := a.CreateStream(t.Context(), tenant, streamConfig("early", 1))
	wantError(t, err, proto.CodeUnavailable, "has not joined a cluster yet")
	if a.Cluster() != "" || b.Cluster() != "" {
		t.Fatal("two of three founded a cluster")
	}

	c.add("c", 3).start()
	c.awaitSynced(c.nodes...)
	c.wantOneCluster()
	for _, n := range c.nodes {
		if voters := n.voterNames(); !slices.Equal(voters, []string{"a", "b", "c"}) {
			t.Errorf("%s is synced, and has voters %v", n.id, voters)
		}
	}
}

func TestMoreNodesThanExpectedFoundOneCluster(t *testing.T) {
	c := newCluster(t)
	for _, id := range []proto.NodeID{"f", "e", "d", "c", "b", "a"} {
		check(t, c.add(id, 3).open())
	}
	for _, n := range c.nodes {
		check(t, n.links.Start())
	}
	c.AwaitLinks()
	for _, n := range c.nodes {
		n.Start(n.replicas)
	}
	c.awaitSynced(c.nodes...)
	c.wantOneCluster()
	c.awaitVoters(c.nodes[0], 5)
	c.awaitSameMaps(c.nodes...)
	if peers := c.nodes[0].Peers(); len(peers) != 6 {
		t.Errorf("peers: %v", peers)
	}
}

func TestClusterGrowsFromOneNode(t *testing.T) {
	c := newCluster(t).found("a")
	a := c.nodes[0]
	first := a.create("first", 1)

	b := c.add("b", 0).start()
	c.awaitSynced(a, b)
	if b.Route(tenant, "first.x").ID != first.ID {
		t.Error("the newcomer lacks the map")
	}
	b.stop()
	a.create("alone", 1) // two nodes are no less available than one

	b.start()
	c.add("c", 3).start() // it meets a cluster, so its expectation is moot
	c.awaitSynced(c.nodes...)
	c.wantOneCluster()
	for _, n := range c.nodes {
		c.awaitVoters(n, 3)
	}
	scaled, err := b.UpdateStream(t.Context(), tenant, streamConfig("first", 3))
	check(t, err)
	if scaled.Members[0] != first.Members[0] || len(scaled.Joining) != 2 {
		t.Errorf("the first stream grew to %+v", scaled)
	}
	a.stop()
	b.create("without", 1)
}

func TestLoneFounderWithSeedsLooksBeforeItFounds(t *testing.T) {
	c := newCluster(t).found("a")
	c.adjust = func(config *Config) { config.HasSeeds = true }
	b := c.add("b", 1)
	check(t, b.open())
	b.Start(b.replicas)
	b.awaitLog("looking for an existing cluster")
	check(t, b.links.Start())
	c.awaitSynced(c.nodes...)
	c.wantOneCluster()
}

func TestDuplicateNameIsRefused(t *testing.T) {
	c := newCluster(t).found("a")
	a, twin := c.nodes[0], c.add("twin", 0)
	twin.name = "a"
	twin.start().awaitLog(`the name \"a\" belongs to node a`)
	wantError(t, twin.CatchUp(t.Context()), proto.CodeUnavailable, `the name "a" belongs to node a`)
	if twin.Synced() || len(a.Peers()) != 1 {
		t.Fatalf("the twin got in: %v", a.Peers())
	}

	twin.stop()
	twin.name = "b"
	c.awaitSynced(a, twin.start())
}

func TestNameAndTagsFollowARestart(t *testing.T) {
	c := newCluster(t).found("a")
	a := c.nodes[0]
	config := streamConfig("tagged", 1)
	config.Tags = []string{"disk:ssd"}
	_, err := a.CreateStream(t.Context(), tenant, config)
	wantError(t, err, proto.CodeNoPlacement, `a lacks tag "disk:ssd"`)

	a.stop()
	a.name, a.tags = "renamed", config.Tags
	c.awaitSynced(a.start())
	_, err = a.CreateStream(t.Context(), tenant, config)
	check(t, err)
	if peers := a.Peers(); len(peers) != 1 || peers[0].Name != "renamed" {
		t.Errorf("peers: %v", peers)
	}
}

func TestRemovedPeerLeavesTheGroupAndFreesItsName(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	a, b, gone := c.nodes[0], c.nodes[1], c.nodes[2]
	gone.stop()
	check(t, a.RemovePeer(t.Context(), gone.id))

	heir := c.add("heir", 3)
	heir.name = gone.name
	c.awaitSynced(a, b, heir.start())
	eventually(t, "the heir has replaced the voter", func() bool {
		return a.votes(heir.self.Member) && !a.votes(gone.self.Member)
	})
}

func compactOften(c *Config) { c.SnapshotBytes, c.TrailingEntries = 4*entryOverhead, 2 }

// compactPast makes barriers until the node's log no longer reaches back to index.
func (n *node) compactPast(index uint64) {
	t := n.cluster.t
	t.Helper()
	eventually(t, "the log is compacted", func() bool {
		check(t, n.CatchUp(t.Context()))
		first, _ := n.store.FirstIndex()
		return first > index
	})
}
