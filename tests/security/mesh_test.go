package security

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestANewClusterKeyShutsOutOnlyTheNodeThatLacksIt(t *testing.T) {
	const oldKey, newKey = "the-old-key-of-the-cluster", "the-new-key-of-the-cluster"
	setKeys := func(n *harness.Node, keys ...string) {
		n.SetFile("--cluster-key-file", "keys", strings.Join(keys, "\n"))
	}
	c := harness.Start(t, harness.Options{InMemory: true, Prepare: func(n *harness.Node) {
		n.Key, n.Args = "", append(n.Args, "--cluster-encrypt-loopback")
		setKeys(n, oldKey)
	}})
	kept, left := c.Nodes[:2], c.Nodes[2]
	js := kept[0].JetStream()
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Replicas: 3})
	mustWork(t, err)

	var acknowledged uint64
	var load sync.WaitGroup
	running, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for ; running.Err() == nil; acknowledged++ {
			if _, err := js.Publish(context.Background(), "S", nil); err != nil {
				t.Errorf("a publish failed: %v", err)
				return
			}
		}
	})
	for _, keys := range [][]string{{oldKey, newKey}, {newKey, oldKey}, {newKey}} {
		for _, n := range kept {
			setKeys(n, keys...)
			n.Reload()
		}
	}
	left.AwaitLog("different cluster keys")
	setKeys(left, newKey)
	left.Reload()
	c.AwaitCurrent("S")
	stop()
	load.Wait()

	info, err := stream.Info(t.Context())
	mustWork(t, err)
	if info.State.Msgs != acknowledged {
		t.Errorf("%d messages were acknowledged, and %d are stored", acknowledged, info.State.Msgs)
	}
	for _, n := range kept {
		for line := range strings.Lines(n.Log()) {
			if strings.Contains(line, "peer is down") && !strings.Contains(line, `"peer":"`+left.Name) {
				t.Errorf("%s lost a link: %s", n.Name, line)
			}
		}
	}
	if strings.Contains(c.Logs(), "key-of-the-cluster") {
		t.Error("a key is in a log")
	}
}
