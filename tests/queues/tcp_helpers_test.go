package queues

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// tcpDial connects to one of the shared cluster's nodes.
func tcpDial(t *testing.T, node int) *melon.Client {
	t.Helper()
	return melon.Dial(t, cluster.Nodes[node].QueueAddr)
}

// tcpDeclare declares a durable queue with a new name, and any further settings.
func tcpDeclare(t *testing.T, c *melon.Client, settings ...melon.Fields) (queue string) {
	t.Helper()
	return c.Must("DECLAREQUEUE", melon.Fields{"queue": uniqueName(t), "durable": true}.With(settings...)).Text("queue")
}

func tcpStream(partitions int) melon.Fields {
	return melon.Fields{"mode": "stream", "streamPartitionCount": partitions}
}

func tcpID(n int) melon.Fields {
	return melon.Fields{"messageId": fmt.Sprintf("abcdef00-0000-4000-8000-%012d", n)}
}

// tcpBodies returns n different bodies, in ascending order.
func tcpBodies(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprintf("m%04d", i))
	}
	return bodies
}

// tcpWant compares a whole payload, so that a field too many fails too.
func tcpWant(t *testing.T, got melon.Frame, want melon.Fields) {
	t.Helper()
	if got.JSON() != want.JSON() {
		t.Errorf("got %v, want %s", got, want.JSON())
	}
}

// tcpHas compares some of a payload's fields.
func tcpHas(t *testing.T, got melon.Frame, want melon.Fields) {
	t.Helper()
	if got.JSON() != got.With(want).JSON() {
		t.Errorf("got %v, want it to have %s", got, want.JSON())
	}
}

// tcpWantNoMore shows that a subscriber has nothing coming: a new message is its next.
func tcpWantNoMore(t *testing.T, c *melon.Client, queue string) {
	t.Helper()
	c.Publish(queue, "the end")
	c.Consume("the end")
}

// tcpEither returns the next delivery to one of two clients.
func tcpEither(t *testing.T, a, b *melon.Client) (to *melon.Client, d melon.Frame) {
	t.Helper()
	select {
	case d = <-a.Deliveries():
		to = a
	case d = <-b.Deliveries():
		to = b
	case <-time.After(harness.Patience):
	}
	if d.Type == "" {
		t.Fatal("neither client got a delivery")
	}
	return to, d
}

// tcpShare has two clients acknowledge the bodies between them, each once. Prefetch must
// be too small for either to take them all.
func tcpShare(t *testing.T, a, b *melon.Client, bodies []string) {
	t.Helper()
	var got []string
	finish := func(c *melon.Client, d melon.Frame) {
		c.Must("ACK", d.Tag())
		got = append(got, d.Body())
	}
	firstOfA, firstOfB := a.Next(), b.Next()
	finish(a, firstOfA)
	finish(b, firstOfB)
	for len(got) < len(bodies) {
		finish(tcpEither(t, a, b))
	}
	if slices.Sort(got); !slices.Equal(got, bodies) {
		t.Errorf("the clients got %v, want %v", got, bodies)
	}
}
