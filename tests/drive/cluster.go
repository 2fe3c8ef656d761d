package drive

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// Object is the body of a request.
type Object map[string]any

// NamesOf returns the names of nodes, in order.
func NamesOf(nodes ...*harness.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}

// placedOn returns nil if a stream has settled on exactly those nodes.
func placedOn(c *harness.Cluster, stream string, nodes ...*harness.Node) error {
	var status harness.StreamStatus
	if err := c.Live()[0].HTTP(http.MethodGet, "/v1/streams/"+stream, &status); err != nil {
		return err
	}
	var got []string
	for _, replica := range status.Replicas {
		got = append(got, replica.Node)
	}
	slices.Sort(got)
	if want := NamesOf(nodes...); status.Moving || !slices.Equal(got, want) {
		return fmt.Errorf("%s is %+v, want it settled on %v", stream, status, want)
	}
	return nil
}

// WantPlacedOn checks that a stream has settled on exactly those nodes.
func WantPlacedOn(t *testing.T, c *harness.Cluster, stream string, nodes ...*harness.Node) {
	t.Helper()
	if err := placedOn(c, stream, nodes...); err != nil {
		t.Fatal(err)
	}
}

// AwaitPlacedOn waits until a stream has settled on exactly those nodes.
func AwaitPlacedOn(t *testing.T, c *harness.Cluster, stream string, nodes ...*harness.Node) {
	t.Helper()
	harness.Await(t, stream+" to settle", func() error {
		StopIfFailed(t)
		return placedOn(c, stream, nodes...)
	})
}

// AwaitOffline waits until every live node has missed n.
func AwaitOffline(t *testing.T, c *harness.Cluster, n *harness.Node) {
	t.Helper()
	for _, witness := range c.Live() {
		harness.Await(t, witness.Name+" to miss "+n.Name, func() error {
			if witness.ClusterStatus().Online(n.Name) {
				return errors.New("it is still online")
			}
			return nil
		})
	}
}

// WantRefusal checks that the HTTP API refused a request with that code.
func WantRefusal(t *testing.T, err error, code string) {
	t.Helper()
	var refusal *harness.StatusError
	if !errors.As(err, &refusal) || refusal.Code != code || refusal.Status/100 != 4 {
		t.Fatalf("got error %v, want a 4xx refusal with code %s", err, code)
	}
}

// WantIdentical checks that a stream's replicas, once current, have one hash.
func WantIdentical(t *testing.T, c *harness.Cluster, stream string, replicas int) {
	t.Helper()
	v := c.AwaitCurrent(stream).Verify(stream)
	if !v.Consistent || len(v.Replicas) != replicas {
		t.Fatalf("verifying %s gave %+v, want %d consistent replicas", stream, v, replicas)
	}
	for _, replica := range v.Replicas {
		if replica.Hash == "" || replica.Hash != v.Replicas[0].Hash {
			t.Fatalf("%s is called consistent, but its hashes are %+v", stream, v.Replicas)
		}
	}
}

// AtLeast is a condition for harness.Await.
func AtLeast(got, want uint64) error {
	if got < want {
		return fmt.Errorf("%d of %d so far", got, want)
	}
	return nil
}

// AwaitMetaLeader waits until a live node leads the meta group, and returns it.
func AwaitMetaLeader(t *testing.T, c *harness.Cluster) (leader *harness.Node) {
	t.Helper()
	harness.Await(t, "a meta leader", func() error {
		status := c.Live()[0].ClusterStatus()
		if leader = c.Node(status.Leader); leader == nil || !leader.Live() {
			return fmt.Errorf("the leader is %q", status.Leader)
		}
		return nil
	})
	return leader
}

// AwaitVoters waits until the meta group has that many voters.
func AwaitVoters(t *testing.T, c *harness.Cluster, want int) {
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

// WantMembers checks the names of the nodes that n lists.
func WantMembers(t *testing.T, n *harness.Node, want ...string) {
	t.Helper()
	var got []string
	for _, member := range n.ClusterStatus().Nodes {
		got = append(got, member.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s lists the nodes %v, want %v", n.Name, got, want)
	}
}
