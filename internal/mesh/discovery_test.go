package mesh_test

import (
	"context"
	"errors"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/proto"
)

func joining(entries ...string) func(*mesh.Config) {
	return func(c *mesh.Config) { c.Join = entries }
}

// inPlaceOf closes a node, and adds one that listens at its address and knows no other.
func inPlaceOf(t *testing.T, n *meshtest.Network, old *mesh.Mesh, id proto.NodeID) *mesh.Mesh {
	t.Helper()
	must(t, old.Close())
	return n.AddWith(id, func(c *mesh.Config) { c.Listen, c.Join = old.Addr(), nil })
}

func TestNodesThatShareOneSeedAllLinkOnce(t *testing.T) {
	n := meshtest.NewNetwork(t)
	seed := n.Add("c")
	nodes := []*mesh.Mesh{seed}
	for _, id := range []proto.NodeID{"a", "b", "d", "e"} {
		nodes = append(nodes, n.AddWith(id, joining(seed.Addr())))
	}
	start(t, nodes...)
	n.AwaitLinks()
	for _, from := range nodes {
		for _, to := range nodes {
			wantEcho(t, from, to.Self())
			// Each link takes an epoch, so a higher one means that a link was replaced.
			if epoch := from.Epoch(to.Self()); epoch > uint64(len(nodes)) {
				t.Errorf("%s has %s in epoch %d", from.Self(), to.Self(), epoch)
			}
		}
	}
}

func TestDetailsTravelAndOutliveTheLink(t *testing.T) {
	n := meshtest.NewNetwork(t)
	want := mesh.Peer{
		ID: "b", Name: "bee", Tags: []string{"zone:x", "long:" + strings.Repeat("x", 4000)},
		Addresses: proto.Addresses{NATS: "127.0.0.1:4222"}, FreeBytes: 1, Up: true, Healthy: true,
	}
	var free atomic.Uint64
	var sick atomic.Bool
	free.Store(1)
	a := n.Add("a")
	b := n.AddWith("b", func(c *mesh.Config) {
		c.Name, c.Tags, c.Addresses = want.Name, want.Tags, want.Addresses
		c.FreeBytes, c.Healthy = free.Load, func() bool { return !sick.Load() }
	})
	start(t, a, b)
	seen := func() bool {
		peers := a.Peers()
		return len(peers) == 2 && peers[0].ID == "a" && reflect.DeepEqual(peers[1], want)
	}
	whenChanged(t, a, seen)

	want.Cluster = "one"
	b.SetCluster("one")
	whenChanged(t, a, seen)

	want.Healthy = false
	sick.Store(true)
	whenChanged(t, a, seen)
	if a.Healthy("b") || b.Healthy("b") || !a.Up("b") {
		t.Fatal("a node with a bad disk must be up, but not healthy")
	}

	want.FreeBytes = 2
	free.Store(2)
	eventually(t, "the free bytes arrive", seen)

	want.Up = false
	must(t, b.Close())
	whenChanged(t, a, seen)
}

func TestARestartedNodeIsFoundWithoutAJoinList(t *testing.T) {
	n, a, b := linkedPair(t)
	b = inPlaceOf(t, n, b, "b")
	start(t, b)
	n.AwaitLinks()
	a = inPlaceOf(t, n, a, "a") // b knows it only from their last link
	start(t, a)
	n.AwaitLinks()
	wantEcho(t, a, "b")
}

func TestNodesThatRestartAtNewAddressesFindEachOther(t *testing.T) {
	n, a, b := linkedPair(t)
	seed := n.Add("c")
	start(t, seed)
	n.AwaitLinks()
	must(t, a.Close())
	must(t, b.Close())
	a, b = n.AddWith("a", joining(seed.Addr())), n.AddWith("b", joining(seed.Addr()))
	start(t, a, b)
	n.AwaitLinks()
	wantEcho(t, a, "b")

	a.HandleConn("ping", func(proto.NodeID, net.Conn) {})
	conn, err := seed.Dial(t.Context(), "a", "ping")
	must(t, err)
	must(t, conn.Close())
}

func TestAWipedNodeReturnsAsAnother(t *testing.T) {
	n, a, b := linkedPair(t)
	start(t, inPlaceOf(t, n, b, "b2"))
	n.AwaitLinks("a", "b2")
	whenChanged(t, a, func() bool { return !a.Up("b") })
	wantEcho(t, a, "b2")
}

func TestANameIsResolvedAgainUntilAllItsNodesAreLinked(t *testing.T) {
	n := meshtest.NewNetwork(t)
	b, c := n.AddWith("b", joining()), n.AddWith("c", joining())
	var entries []string
	for _, m := range []*mesh.Mesh{b, c} {
		entries = append(entries, strings.Replace(m.Addr(), "127.0.0.1", "nodes.test", 1))
	}
	var lookups atomic.Int32
	var logged logBook
	a := n.AddWith("a", func(c *mesh.Config) {
		logged.attach(c)
		c.Join = append(entries, "nodes.test") // without a port, this node itself
		c.Resolve = func(context.Context, string) ([]string, error) {
			switch n := lookups.Add(1); {
			case n <= 3:
				return nil, errors.New("no such host")
			case n <= 6:
				return []string{"127.0.0.2"}, nil
			}
			return []string{"127.0.0.2", "127.0.0.1"}, nil
		}
	})
	start(t, a, b, c)
	n.AwaitLinks()
	if got := logged.count("no such host"); got != 1 || len(a.Peers()) != 3 {
		t.Fatalf("the failed lookups were logged %d times, and the peers are %v", got, a.Peers())
	}
}

func TestAPartitionHeals(t *testing.T) {
	n, a, _ := linkedPair(t)
	start(t, n.Add("c"))
	n.AwaitLinks()
	n.Isolate("a")
	n.AwaitLinks("b", "c")
	if slices.ContainsFunc(a.Peers(), func(p mesh.Peer) bool { return p.Up != (p.ID == "a") }) {
		t.Fatalf("the isolated node sees %+v", a.Peers())
	}
	n.HealAll()
	n.AwaitLinks()
	wantEcho(t, a, "c")
}

func TestBadConfigurationIsRefusedByName(t *testing.T) {
	_, taken, _ := linkedPair(t)
	const free = "127.0.0.1:0"
	for want, config := range map[string]mesh.Config{
		"node id":          {Listen: free},
		"tags":             {ID: "x", Listen: free, Tags: []string{strings.Repeat("x", 1<<16)}},
		`"host:port"`:      {ID: "x", Listen: free, Join: []string{"host:port"}},
		`":6222"`:          {ID: "x", Listen: free, Join: []string{":6222"}},
		"listen for peers": {ID: "x", Listen: taken.Addr()},
	} {
		if _, err := mesh.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
