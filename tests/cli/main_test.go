package cli

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

var (
	cluster *harness.Cluster
	binary  string
	servers string
)

func TestMain(m *testing.M) {
	outcome := harness.Run(func(t harness.T) {
		cluster, binary = harness.Start(t, harness.Options{InMemory: true}), harness.Binary(t)
		var addresses []string
		for _, n := range cluster.Nodes {
			addresses = append(addresses, n.HTTPAddr)
		}
		servers = strings.Join(addresses, ",")
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
	})
	if outcome == harness.Failed {
		os.Exit(1)
	}
}

// arguments splits a command line at its spaces, and points it at the cluster.
// Two single quotes stand for an empty argument.
func arguments(line string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, "''", "")
	}
	return append(words, "--server", servers)
}

// A program built with the race detector otherwise sleeps for a second as it exits.
const promptExit = "GORACE=atexit_sleep_ms=0"

func run(t *testing.T, line string, env ...string) (status int, stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, arguments(line)...)
	var out, errOut strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(env, promptExit), strings.NewReader("piped"), &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	harness.CheckLog(t, line, errOut.String())
	return cmd.ProcessState.ExitCode(), out.String(), errOut.String()
}

// succeeds looks for each part in the output, with a table's padding taken out.
func succeeds(t *testing.T, line string, parts ...string) string {
	t.Helper()
	status, stdout, stderr := run(t, line)
	for _, part := range append(parts, "") {
		if status != 0 || !strings.Contains(strings.Join(strings.Fields(stdout), " "), part) {
			t.Fatalf("%s: want %q, got status %d and:\n%s%s", line, part, status, stdout, stderr)
		}
	}
	return stdout
}

func fails(t *testing.T, line, because string) (stdout string) {
	t.Helper()
	status, stdout, stderr := run(t, line)
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	if last := lines[len(lines)-1]; status != 1 || !strings.HasPrefix(last, "flotilla: ") || !strings.Contains(last, because) {
		t.Fatalf("%s: want a failure with %q, got status %d and:\n%s%s", line, because, status, stdout, stderr)
	}
	return stdout
}

func decode[T any](t *testing.T, line string) (reply T) {
	t.Helper()
	if err := json.Unmarshal([]byte(succeeds(t, line+" --json")), &reply); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return reply
}

func addStream(t *testing.T, name, flags string) {
	t.Helper()
	succeeds(t, "stream add "+name+" "+flags, "Stream "+name)
	t.Cleanup(func() { succeeds(t, "stream rm --yes "+name) })
}
