package queues

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestSDKExamples(t *testing.T) {
	t.Parallel()
	endings := map[string]string{
		"quickstart":  "hello\nhola\ngoodbye\n",
		"streamgroup": "read 12 clicks\n",
		"idempotent":  "skipped a repeat of 100\nbalance: 123\n",
		"outbox":      "placed: duplicate=true\npaid: duplicate=true\nshipped: duplicate=false\nrows left: 0\n",
	}
	const sources = "../../client/examples"
	if examples, err := os.ReadDir(sources); err != nil || len(examples) != len(endings) {
		t.Fatalf("%d examples are tested, of %v (%v)", len(endings), examples, err)
	}
	// One build for all, and without the race detector, takes a fraction of harness.Build's time.
	bin := t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, sources+"/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as make builds, whose work is in the cache
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, ending := range endings {
		for range 2 { // the second run finds what the first has left
			cmd := exec.CommandContext(sdkContext(t), filepath.Join(bin, name))
			cmd.Env = append(os.Environ(), "QUEUE_URL="+cluster.QueueURL())
			if output, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), ending) {
				t.Errorf("%s: %v, and it printed\n%swhich should end in\n%s", name, err, output, ending)
			}
		}
	}
}
