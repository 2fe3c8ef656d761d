package harness

import (
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func shell(t T, script string) *Process {
	return Spawn(t, Command{Name: "script", Path: "/bin/sh", Args: []string{"-c", script}, Dir: TempDir(t)})
}

func TestMisbehavingProcessesFailTheirOwner(t *testing.T) {
	cases := map[string]struct {
		body func(T)
		want Outcome
	}{
		"a clean exit": {func(t T) { shell(t, "echo fine").Wait() }, Passed},
		"a data race":  {func(t T) { shell(t, "echo 'WARNING: DATA RACE'").Wait() }, Failed},
		"a panic":      {func(t T) { shell(t, "echo 'panic: on purpose'").Wait() }, Failed},
		"an unasked exit": {func(t T) {
			<-shell(t, "true").exited
		}, Failed},
		"dying of SIGTERM": {func(t T) { shell(t, "exec sleep 600").Stop() }, Failed},
	}
	for name, c := range cases {
		if got := run(io.Discard, c.body); got != c.want {
			t.Errorf("%s: outcome %d, want %d", name, got, c.want)
		}
	}
}

func TestAProcessEndsWithItsOwnerEvenWhenFrozen(t *testing.T) {
	var p *Process
	outcome := Run(func(t T) {
		p = shell(t, "exec sleep 600")
		p.Freeze()
	})
	if outcome != Passed || !p.Exited() {
		t.Fatalf("outcome %d, exited %v", outcome, p.Exited())
	}
}

func TestAMissingToolSkipsExceptInCI(t *testing.T) {
	for ci, want := range map[string]Outcome{"": Skipped, "true": Failed} {
		t.Setenv("CI", ci)
		if got := run(io.Discard, func(t T) { Tool(t, "a-tool-that-is-missing-on-purpose") }); got != want {
			t.Errorf("with CI=%q: outcome %d, want %d", ci, got, want)
		}
	}
}

func TestReservedPortsAreNotGivenOutAgain(t *testing.T) {
	var firsts []int
	for range 100 {
		first := ReservePorts(t, 1)
		if slices.Contains(firsts, first) {
			t.Fatalf("port %d was reserved twice", first)
		}
		firsts = append(firsts, first)
	}
}

func TestNATSClusterSyncsAlwaysAndRestarts(t *testing.T) {
	c := Start(t, Options{System: NATSSyncAlways})
	var jsz struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	}
	if err := c.Nodes[0].HTTP(http.MethodGet, "/jsz", &jsz); err != nil || !jsz.Config.SyncAlways {
		t.Fatalf("sync_always is %v, error %v", jsz.Config.SyncAlways, err)
	}
	if _, err := c.Nodes[0].JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Replicas: 3}); err != nil {
		t.Fatal(err)
	}
	follower := c.Live(c.AwaitCurrent("S"))[0]
	follower.Kill()
	if len(c.Live()) != 2 || follower.Ready() == nil {
		t.Fatalf("%s still counts as live after SIGKILL", follower.Name)
	}
	follower.Restart()
	c.AwaitCurrent("S")
}
