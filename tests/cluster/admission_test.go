package cluster

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestSecondProcessOnADataDirectoryIsRefused(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{InMemory: true, Size: 1})
	first := c.Nodes[0]
	js := first.JetStream()
	drive.CreateStream(t, js, "MINE", 1)
	drive.Publish(t, js, "MINE", 1, 3)

	second := c.Add()
	second.Name, second.DataDir, second.Join = first.Name, first.DataDir, nil
	second.Start()
	if status := second.Wait(); status <= 0 || !strings.Contains(second.Log(), first.DataDir+" is in use") {
		t.Errorf("the second process exited with status %d, want a failure that names the directory", status)
	}
	drive.Publish(t, js, "MINE", 4, 4)
	drive.WantMessages(t, js, "MINE", 4)
}

func TestWrongClusterKeyIsRefused(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{InMemory: true, Size: 1})
	member, stranger := c.Nodes[0], c.Add()
	stranger.Key = "another key, of a respectable length"
	stranger.Start()
	stranger.AwaitLog("different cluster keys")
	if stranger.Ready() == nil {
		t.Error("a node with the wrong key says that it is ready")
	}
	drive.WantMembers(t, member, "n1")
	wantUnlogged(t, c, c.Key, stranger.Key)

	// The key was the only obstacle.
	stranger.Stop()
	stranger.Key = c.Key
	c.Restart()
	drive.WantMembers(t, member, "n1", "n2")
}

func TestNodeOfAnotherClusterIsRefused(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	ours := harness.Start(t, harness.Options{InMemory: true, Size: 1})
	theirs := harness.Start(t, harness.Options{InMemory: true, Size: 1, Configure: func(_ int, n *harness.Node) {
		n.Name, n.Key = "foreigner", ours.Key
	}})
	member, foreigner := ours.Nodes[0], theirs.Nodes[0]
	owners := map[string]*harness.Node{"OURS": member, "THEIRS": foreigner}
	for stream, owner := range owners {
		js := owner.JetStream()
		drive.CreateStream(t, js, stream, 1)
		drive.Publish(t, js, stream, 1, 3)
	}

	foreigner.Stop()
	foreigner.Join = ours.ClusterAddrs()
	foreigner.Restart()
	foreigner.AwaitLog("different clusters")

	for stream, owner := range owners {
		drive.WantMembers(t, owner, owner.Name)
		drive.WantMessages(t, owner.JetStream(), stream, 3)
	}
	if _, err := member.JetStream().Stream(t.Context(), "THEIRS"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking up the other cluster's stream gave error %v", err)
	}
}
