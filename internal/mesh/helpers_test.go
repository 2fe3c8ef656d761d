package mesh_test

import (
	"context"
	"strings"
	"sync"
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

const patience = 30 * time.Second

var (
	echo = mesh.Service{Name: "echo", Lane: mesh.LaneControl}
	sink = mesh.Service{Name: "sink", Lane: mesh.LaneStream}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start gives the nodes the echo service, and starts them.
func start(t *testing.T, nodes ...*mesh.Mesh) {
	t.Helper()
	for _, m := range nodes {
		m.Handle(echo, func(r *mesh.Request) { r.Reply(r.Body) })
		must(t, m.Start())
	}
}

func linkedPair(t *testing.T) (n *meshtest.Network, a, b *mesh.Mesh) {
	t.Helper()
	n = meshtest.NewNetwork(t)
	a, b = n.Add("a"), n.Add("b")
	start(t, a, b)
	n.AwaitLinks()
	return n, a, b
}

func wantEcho(t *testing.T, from *mesh.Mesh, to proto.NodeID) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if got, err := from.Call(ctx, to, echo, []byte("hello")); err != nil || string(got) != "hello" {
		t.Fatalf("echo from %s to %s: got %q, %v", from.Self(), to, got, err)
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// whenChanged is eventually for a condition that Changed must announce.
func whenChanged(t *testing.T, m *mesh.Mesh, holds func() bool) {
	t.Helper()
	for changed := m.Changed(); !holds(); changed = m.Changed() {
		receive(t, changed)
	}
}

// block stops the reader of the link from one node to another, until release.
func block(t *testing.T, from, to *mesh.Mesh) (release func()) {
	t.Helper()
	service := mesh.Service{Name: "block", Lane: mesh.LaneControl}
	entered, released := make(chan struct{}), make(chan struct{})
	to.Handle(service, func(*mesh.Request) {
		close(entered)
		<-released
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	must(t, from.Send(to.Self(), service))
	receive(t, entered)
	return release
}

type logBook struct{ logtest.Buffer }

func (l *logBook) attach(c *mesh.Config) { c.Logger = zerolog.New(l).Level(zerolog.InfoLevel) }

func (l *logBook) count(phrase string) int {
	return strings.Count(l.String(), phrase)
}

func (l *logBook) await(t *testing.T, phrase string) {
	t.Helper()
	eventually(t, "the log says: "+phrase, func() bool { return l.count(phrase) > 0 })
}
