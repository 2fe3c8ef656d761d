package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// replicaNodes returns the names of the nodes that hold a stream, in order.
func replicaNodes(c *harness.Cluster, stream string) (names []string) {
	for _, replica := range c.Live()[0].StreamStatus(stream).Replicas {
		names = append(names, replica.Node)
	}
	slices.Sort(names)
	return names
}

func TestTwoNodesJoinAndAnR5StreamOutlivesTwo(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	js := c.Nodes[0].JetStream()
	drive.CreateStream(t, js, "EARLY", 3)
	drive.Publish(t, js, "EARLY", 1, 3)
	var refusal *jetstream.APIError
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "WIDE", Replicas: 5}); !errors.As(err, &refusal) {
		t.Fatalf("five replicas on three nodes gave error %v, want a refusal", err)
	}

	c.Add()
	newest := c.Add()
	c.Restart()
	js = newest.JetStream()
	drive.WantMessages(t, js, "EARLY", 3)
	drive.CreateStream(t, js, "WIDE", 5)
	drive.Publish(t, js, "WIDE", 1, 3)
	drive.WantIdentical(t, c, "WIDE", 5)

	leader := c.AwaitLeader("WIDE")
	c.Live(leader)[0].Kill()
	leader.Kill()
	drive.Publish(t, c.Live()[0].JetStream(), "WIDE", 4, 6)

	c.Restart()
	drive.WantMessages(t, leader.JetStream(), "WIDE", 6)
	drive.WantIdentical(t, c, "WIDE", 5)
}

func TestPlacementFollowsTags(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	tags := [][]string{{"disk:hdd", "zone:a"}, {"disk:ssd", "zone:a"}, {"disk:ssd", "zone:b"}}
	c := harness.Start(t, harness.Options{Configure: func(i int, n *harness.Node) { n.Tags = tags[i] }})
	for i, member := range c.Nodes[0].ClusterStatus().Nodes {
		if !slices.Equal(member.Tags, tags[i]) {
			t.Errorf("%s has tags %v, want %v", member.Name, member.Tags, tags[i])
		}
	}
	js := c.Nodes[0].JetStream()
	create := func(name string, replicas int, tags ...string) error {
		placement := &jetstream.Placement{Tags: tags}
		return drive.ErrorOf(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Replicas: replicas, Placement: placement}))
	}

	for _, tc := range []struct {
		stream     string
		tags, want []string
	}{
		{"SSD", []string{"disk:ssd"}, []string{"n2", "n3"}},
		// By now n2 is busier than n1, so only the tags can put this one there.
		{"BOTH", []string{"disk:ssd", "zone:a"}, []string{"n2"}},
		{"HDD", []string{"disk:hdd"}, []string{"n1"}},
	} {
		if err := create(tc.stream, len(tc.want), tc.tags...); err != nil {
			t.Fatalf("create %s: %v", tc.stream, err)
		}
		if got := replicaNodes(c, tc.stream); !slices.Equal(got, tc.want) {
			t.Errorf("tags %v placed a stream on %v, want %v", tc.tags, got, tc.want)
		}
		drive.Publish(t, js, tc.stream, 1, 1)
	}
	if err := create("TOO_WIDE", 3, "disk:ssd"); err == nil || !strings.Contains(err.Error(), "disk:ssd") {
		t.Errorf("three replicas on two tagged nodes gave error %v, want one that names the tag", err)
	}
}

func TestSingleNodeKeepsItsData(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 1, Configure: func(_ int, n *harness.Node) { n.Key = "" }})
	node := c.Nodes[0]
	drive.CreateStream(t, node.JetStream(), "SOLO", 1)

	var last uint64
	for _, end := range []func(*harness.Process){(*harness.Process).Stop, (*harness.Process).Kill, (*harness.Process).Stop} {
		js := node.JetStream()
		drive.Publish(t, js, "SOLO", last+1, last+10)
		last += 10
		drive.Confirm(t, drive.Fetch(t, drive.CreateWorker(t, js, "SOLO"), 10)...)

		end(node.Process)
		node.Restart()

		js = node.JetStream()
		drive.WantMessages(t, js, "SOLO", last)
		consumer, err := js.Consumer(t.Context(), "SOLO", "worker")
		if err != nil {
			t.Fatalf("look up the consumer: %v", err)
		}
		drive.WantStanding(t, consumer, drive.Standing{Deliveries: last, LastDelivered: last, AckFloor: last})
	}
}

func TestAddressesMayChangeAcrossARestart(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	js := c.Nodes[0].JetStream()
	drive.CreateStream(t, js, "MOVING", 3)
	drive.Publish(t, js, "MOVING", 1, 3)

	// One node moves, and the others are not told where to.
	mover := c.Nodes[2]
	oldURL := mover.URL()
	mover.Stop()
	mover.NewAddresses()
	c.Restart()
	drive.Publish(t, mover.JetStream(), "MOVING", 4, 6)
	drive.WantIdentical(t, c, "MOVING", 3)
	harness.Await(t, "a connected client to be told the new address", func() error {
		if urls := js.Conn().DiscoveredServers(); !slices.Contains(urls, mover.URL()) || slices.Contains(urls, oldURL) {
			return fmt.Errorf("it knows %v", urls)
		}
		return nil
	})

	// All of them move, so nothing that any of them remembers is right.
	c.KillAll()
	for _, n := range c.Nodes {
		n.NewAddresses()
	}
	for _, n := range c.Nodes {
		n.Join = c.ClusterAddrs()
	}
	c.Restart()
	js = c.Nodes[0].JetStream()
	drive.Publish(t, js, "MOVING", 7, 9)
	drive.WantMessages(t, js, "MOVING", 9)
	drive.WantIdentical(t, c, "MOVING", 3)
	drive.WantMembers(t, c.Nodes[0], "n1", "n2", "n3")
}
