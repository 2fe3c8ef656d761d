package bus

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/internal/telemetry/logtest"
	"github.com/flotillamq/flotilla/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	tenant   = "acme"
	patience = 30 * time.Second
)

var fence = mesh.Service{Name: "fence", Lane: mesh.LaneCore}

type node struct {
	*Bus
	logged *logBook
}

func startNode(t testing.TB, n *meshtest.Network, id proto.NodeID) node {
	t.Helper()
	m, logged := n.Add(id), new(logBook)
	b := New(m, zerolog.New(logged))
	t.Cleanup(b.Close)
	m.Handle(fence, func(r *mesh.Request) { r.Reply() })
	if err := m.Start(); err != nil {
		t.Fatal(err)
	}
	return node{b, logged}
}

func startCluster(t testing.TB) (n *meshtest.Network, a, b, c node) {
	t.Helper()
	n = meshtest.NewNetwork(t)
	a, b, c = startNode(t, n, "a"), startNode(t, n, "b"), startNode(t, n, "c")
	n.AwaitLinks()
	return n, a, b, c
}

// drain returns when the nodes have handled all that they have sent each other.
func drain(t testing.TB, nodes ...node) {
	t.Helper()
	for _, from := range nodes {
		eventually(t, "all interest is sent", from.review)
		for _, to := range nodes {
			eventually(t, "a fence passes", func() bool {
				_, err := from.mesh.Call(t.Context(), to.mesh.Self(), fence)
				return err == nil
			})
		}
	}
}

// count subscribes, and counts the messages.
func (n node) count(pattern, queue string) *atomic.Int64 {
	count := new(atomic.Int64)
	n.Subscribe(tenant, proto.Subscription{Pattern: pattern, Queue: queue}, func(*proto.CoreMessage) bool {
		count.Add(1)
		return true
	})
	return count
}

func (n node) say(subject string) bool {
	return n.Publish(tenant, &proto.CoreMessage{Subject: subject})
}

func (n node) listen(pattern string, deliver func(*proto.CoreMessage)) (cancel func()) {
	return n.Subscribe(tenant, proto.Subscription{Pattern: pattern}, func(m *proto.CoreMessage) bool {
		deliver(m)
		return true
	})
}

// countArrivals counts the messages that cross a link to the node.
func (n node) countArrivals() *atomic.Int64 {
	count := new(atomic.Int64)
	n.mesh.Handle(messageService, func(r *mesh.Request) {
		count.Add(1)
		n.handleMessage(r)
	})
	return count
}

// stall stops one node reading from another, until release.
func stall(t testing.TB, from, to node) (release func()) {
	t.Helper()
	service := mesh.Service{Name: "stall", Lane: mesh.LaneCore}
	entered, released := make(chan struct{}), make(chan struct{})
	to.mesh.Handle(service, func(*mesh.Request) {
		close(entered)
		<-released
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	if err := from.mesh.Send(to.mesh.Self(), service); err != nil {
		t.Fatal(err)
	}
	<-entered
	return release
}

func wantCounts(t testing.TB, want string, counts ...*atomic.Int64) {
	t.Helper()
	var got []int64
	for _, c := range counts {
		got = append(got, c.Load())
	}
	if fmt.Sprint(got) != want {
		t.Fatalf("got counts %v, want %s", got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type logBook struct{ logtest.Buffer }

func (l *logBook) count(phrase string) int {
	return strings.Count(l.String(), phrase)
}
