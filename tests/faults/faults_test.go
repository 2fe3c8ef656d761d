package faults

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestTheProductLinksNoFaults(t *testing.T) {
	t.Parallel()
	const module = "github.com/flotillamq/flotilla"
	output, err := exec.Command("go", "list", "-deps", module+"/cmd/flotilla").Output()
	if err != nil || !strings.Contains(string(output), module+"/store/vfs\n") {
		t.Fatalf("listing the imports gave error %v and:\n%s", err, output)
	}
	for name := range strings.FieldsSeq(string(output)) {
		if strings.HasPrefix(name, module+"/tests") || strings.HasSuffix(name, "/faultfs") || strings.HasSuffix(name, "/meshtest") {
			t.Errorf("flotilla links %s", name)
		}
	}
}

func awaitSight(t *testing.T, n, other *harness.Node, want bool) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s to see %s as online=%v", n.Name, other.Name, want), func() error {
		var status harness.ClusterStatus
		if err := n.HTTP("GET", "/v1/cluster", &status); err != nil || status.Online(other.Name) == want {
			return err
		}
		return fmt.Errorf("it sees %+v", status)
	})
}

func TestBlocksAndDelaysReachTheLinksAndOutlastRestarts(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{})
	a, b, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.Block(a, b)
	awaitSight(t, b, a, false)
	a.Kill()
	a.Start()
	awaitSight(t, a, other, true)
	awaitSight(t, a, b, false)
	c.HealLinks()
	c.AwaitReady()

	const delay = 100 * time.Millisecond
	c.SlowLink(a, b, delay)
	c.SlowLink(a, other, delay)
	js, began := a.JetStream(), time.Now()
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Replicas: 3}); err != nil {
		t.Fatal(err)
	}
	if took := time.Since(began); took < 2*delay {
		t.Errorf("a round trip over a slow link took %v", took)
	}
}

func TestAPowerCutLosesAWriteOnlyIfItsSyncWasSkipped(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Size: 1})
	n := c.Nodes[0]
	if _, err := n.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "S"}); err != nil {
		t.Fatal(err)
	}
	for _, step := range []string{"synced", "skipped"} {
		if _, err := n.JetStream().Publish(t.Context(), "S", []byte(step)); err != nil {
			t.Fatal(err)
		}
		c.PowerCutHard(n)
		n.Restart()
		if held := n.StreamStatus("S").Messages; held != 1 {
			t.Fatalf("after a write whose sync was %s, the stream holds %d messages, want 1", step, held)
		}
		c.SkipSyncs()
	}
}

func TestAClockJumpShowsInMessages(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Size: 1})
	c.JumpClock(c.Nodes[0], 48*time.Hour)
	ctx, js := t.Context(), c.Nodes[0].JetStream()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "S"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := js.Publish(ctx, "S", nil); err != nil {
		t.Fatal(err)
	}
	if msg, err := stream.GetMsg(ctx, 1); err != nil || time.Until(msg.Time) < 47*time.Hour {
		t.Fatalf("got %+v and error %v, want a message from two days ahead", msg, err)
	}
}
