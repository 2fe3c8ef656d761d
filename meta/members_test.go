package meta

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

func (n *node) awaitReplica(a *proto.Assignment) {
	n.cluster.t.Helper()
	eventually(n.cluster.t, string(n.id)+" has its replica", func() bool { return n.replicas.has(a) })
}

func (n *node) awaitNoReplica(id proto.StreamID) {
	n.cluster.t.Helper()
	eventually(n.cluster.t, string(n.id)+" has let its replica go", func() bool { return !slices.Contains(n.replicas.Held(), id) })
}

func (c *cluster) node(id proto.NodeID) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == id })]
}

func TestLeaverKeepsItsReplicaUntilTheStreamSettles(t *testing.T) {
	c, ctx := newCluster(t).found("a", "b", "c"), t.Context()
	a, b := c.nodes[0], c.nodes[1]
	check(t, a.SetDraining(ctx, "b", true))
	check(t, a.SetDraining(ctx, "c", true))
	created := a.create("s", 1)
	a.awaitReplica(created)
	check(t, a.SetDraining(ctx, "b", false))

	moved, err := b.Reassign(ctx, created.ID, 0, []proto.NodeID{"b"})
	check(t, err)
	a.awaitReplica(moved)
	b.awaitReplica(moved)
	_, err = a.Reassign(ctx, created.ID, 0, []proto.NodeID{"c"})
	wantError(t, err, proto.CodeConflict, "in the meantime")
	wantError(t, b.RemovePeer(ctx, "a"), proto.CodeUnsafe, "still holds replicas")

	back, err := a.Reassign(ctx, created.ID, moved.Layout, []proto.NodeID{"a"})
	check(t, err)
	if !slices.Equal(back.Members, created.Members) || !slices.Equal(back.Leaving, moved.Members) {
		t.Fatalf("turned back, the stream is %+v", back)
	}
	wantError(t, a.Settle(ctx, created.ID, moved.Layout), proto.CodeConflict, "in the meantime")
	b.awaitReplica(back)

	// The leaver misses the end of the move, and has to find out after a restart.
	b.stop()
	check(t, a.Settle(ctx, created.ID, back.Layout))
	b.start().awaitNoReplica(created.ID)
	a.awaitReplica(a.StreamByID(created.ID))
	if peers := b.Peers(); peers[1].Draining || !peers[2].Draining {
		t.Errorf("peers: %+v", peers)
	}
}

func TestUpdateScalesAStream(t *testing.T) {
	c, ctx := newCluster(t).found("a", "b", "c"), t.Context()
	_, followers := c.roles(c.nodes...)
	n := followers[0]
	one := n.create("s", 1)

	tooWide := streamConfig("s", 5)
	tooWide.Description = "changed"
	_, err := n.UpdateStream(ctx, tenant, tooWide)
	wantError(t, err, proto.CodeNoPlacement, "needs 5 suitable nodes and there are 3")
	if n.StreamByID(one.ID) != one {
		t.Fatal("a part of a refused update took effect")
	}

	three, err := n.UpdateStream(ctx, tenant, streamConfig("s", 3))
	check(t, err)
	if three.Members[0] != one.Members[0] || !slices.Equal(three.Joining, three.Members[1:]) || len(three.Joining) != 2 {
		t.Fatalf("scaled up, the stream is %+v", three)
	}
	for _, n := range c.nodes {
		n.awaitReplica(three)
	}
	check(t, n.Settle(ctx, one.ID, three.Layout))

	again, err := n.UpdateStream(ctx, tenant, streamConfig("s", 1))
	check(t, err)
	if !slices.Equal(again.Members, one.Members) || !slices.Equal(again.Leaving, three.Joining) {
		t.Fatalf("scaled down, the stream is %+v", again)
	}
	for _, n := range c.nodes {
		n.awaitReplica(again)
	}
	check(t, n.Settle(ctx, one.ID, again.Layout))
	for _, leaver := range again.Leaving {
		c.node(leaver.Node()).awaitNoReplica(one.ID)
	}
}

func TestAdjustedTarget(t *testing.T) {
	tests := []struct {
		name, members, joining, leaving, down string // a letter for each node
		replicas                              int
		want                                  string
	}{
		{"shrinking passes over a member that is down", "abc", "", "", "a", 1, "[b]"},
		{"and one that is joining", "abc", "a", "d", "", 1, "[b]"},
		{"it never keeps only joiners", "abc", "abc", "def", "", 1, "unsafe"},
		{"nor a joiner for a member that is down", "abc", "ab", "de", "c", 1, "unsafe"},
		{"a lost quorum cannot be shrunk away", "abc", "", "", "bc", 1, "unsafe"},
		{"joiners are no part of the quorum", "abc", "bc", "", "a", 5, "unsafe"},
		{"leavers are", "a", "a", "b", "", 3, "[a b c]"},
		{"growing adds only nodes that are online", "a", "", "", "bcde", 3, "no_placement"},
	}
	for _, test := range tests {
		var nodes []placement.Node
		for name := range strings.SplitSeq("abcdef", "") {
			nodes = append(nodes, placement.Node{ID: proto.NodeID(name), Name: name, Online: !strings.Contains(test.down, name), FreeBytes: 1 << 40})
		}
		a := &proto.Assignment{Members: members(test.members), Joining: members(test.joining), Leaving: members(test.leaving)}
		target, err := adjustedTarget(a, new(streamConfig("s", test.replicas)), nodes)
		got := fmt.Sprint(target)
		if err != nil {
			got = string(proto.CodeOf(err))
		}
		if got != test.want {
			t.Errorf("%s: got %v, %v, want %s", test.name, target, err, test.want)
		}
	}
}
