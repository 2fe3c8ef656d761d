package cluster

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestRollingRestart(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	streams := []string{"ORDERS", "REFUNDS", "INVOICES"}
	c := harness.Start(t, harness.Options{})
	load := drive.Steady(streams...).Begin(t, c, 3)
	awaitOneLeaderEach(t, c, streams)

	for _, n := range c.Nodes {
		stopGracefully(t, c, n, streams)
		load.AwaitProgress("without " + n.Name)
		c.Restart()
		for _, stream := range streams {
			c.AwaitCurrent(stream)
		}
	}
	awaitOneLeaderEach(t, c, streams)
	load.AwaitProgress("after the leaders spread out")
	load.Finish(3)
}

// stopGracefully checks that a node warns its clients, and hands over the streams
// that it leads. Only its log tells that from an election after it has gone.
func stopGracefully(t *testing.T, c *harness.Cluster, n *harness.Node, streams []string) {
	t.Helper()
	warned := make(chan struct{})
	warn := sync.OnceFunc(func() { close(warned) })
	n.Connect(nats.LameDuckModeHandler(func(*nats.Conn) { warn() }))
	earlier := len(n.Log())
	led := slices.DeleteFunc(slices.Clone(streams), func(stream string) bool { return c.AwaitLeader(stream) != n })

	n.Stop()
	select {
	case <-warned:
	case <-time.After(harness.Patience):
		t.Fatalf("%s left without telling its client", n.Name)
	}
	for _, stream := range led {
		if !regexp.MustCompile(`"stream":"` + stream + `".*handed over the lead`).MatchString(n.Log()[earlier:]) {
			t.Fatalf("%s left without handing %s over", n.Name, stream)
		}
	}
}

func awaitOneLeaderEach(t *testing.T, c *harness.Cluster, streams []string) {
	t.Helper()
	harness.Await(t, "the leaders to spread out", func() error {
		led := map[string][]string{}
		for _, stream := range streams {
			leader := c.AwaitLeader(stream).Name
			led[leader] = append(led[leader], stream)
		}
		if len(led) != len(streams) {
			return fmt.Errorf("they are %v", led)
		}
		return nil
	})
}

func TestStepDown(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	w := drive.Steady("ORDERS")
	w.Strict = true
	load := w.Begin(t, c, 3)

	for _, group := range []struct {
		path   string
		leader func(asked *harness.Node) string
	}{
		{"/v1/streams/ORDERS/stepdown", func(n *harness.Node) string { return n.StreamStatus("ORDERS").Leader }},
		{"/v1/cluster/stepdown", func(n *harness.Node) string { return n.ClusterStatus().Leader }},
	} {
		for i, asked := range c.Nodes {
			to := c.Live(c.Node(group.leader(asked)))[i%2].Name
			var reply struct{ Leader string }
			asked.MustCall(http.MethodPost, group.path, drive.Object{"to": to}, &reply)
			if now := group.leader(asked); reply.Leader != to || now != to {
				t.Fatalf("%s to %s answered %q, and %q leads", group.path, to, reply.Leader, now)
			}
			load.AwaitProgress("under " + to)
		}
	}
	load.Finish(3)
}
