package conformance

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

const nodeSDK = "../../client/node"

// application is the directory of a Node.js program that uses the SDK.
var application string

func TestMain(m *testing.M) {
	outcome := harness.Run(func(t harness.T) {
		// These tests mostly wait, so more of them than there are cores can run.
		if err := flag.Set("test.parallel", "6"); err != nil {
			t.Fatalf("%v", err)
		}
		application = harness.TempDir(t)
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
	})
	if outcome == harness.Failed {
		os.Exit(1)
	}
}

// install builds and packs the SDK, and installs it as a user would.
var install = sync.OnceValue(func() error {
	if err := os.CopyFS(application, os.DirFS("testdata")); err != nil {
		return err
	}
	if err := run(nodeSDK, "npm", "pack", "--ignore-scripts=false", "--pack-destination", application); err != nil {
		return err
	}
	tarballs, _ := filepath.Glob(filepath.Join(application, "*.tgz"))
	return run(application, "npm", append([]string{"install", "--prefix", ".", "--offline", "--no-audit", "--no-fund"}, tarballs...)...)
})

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// nodeWithSDK returns the path of Node.js, once the SDK is installed.
func nodeWithSDK(t *testing.T) string {
	t.Helper()
	node := harness.Tool(t, "node")
	if _, err := os.Stat(nodeSDK + "/node_modules/typescript"); err != nil {
		harness.Missing(t, "TypeScript is not installed; `make tools` installs it")
	}
	if err := install(); err != nil {
		t.Fatal(err)
	}
	return node
}

// TestNodeUnits runs the TypeScript SDK's own tests, which packing it has compiled.
func TestNodeUnits(t *testing.T) {
	t.Parallel()
	node := nodeWithSDK(t)
	files, _ := filepath.Glob(nodeSDK + "/dist/test/*.test.js")
	if len(files) == 0 {
		t.Fatal("no test was compiled")
	}
	if err := run(".", node, append([]string{"--test"}, files...)...); err != nil {
		t.Error(err)
	}
}

// nodeDriver speaks to a process of testdata/driver.mjs.
type nodeDriver struct {
	waiters handles[chan reply]
	exited  chan struct{}

	mu    sync.Mutex
	input *json.Encoder
}

func newNodeDriver(t *testing.T) driver {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(nodeWithSDK(t), filepath.Join(application, "driver.mjs"))
	cmd.Stderr = &complaints
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())

	d := &nodeDriver{input: json.NewEncoder(stdin), exited: make(chan struct{})}
	go d.read(json.NewDecoder(stdout))
	t.Cleanup(func() {
		d.do(command{Op: "close"})
		_ = stdin.Close()
		select {
		case <-d.exited:
		case <-time.After(harness.Patience):
			t.Error("the closed client keeps its process alive")
			_ = cmd.Process.Kill()
			<-d.exited
		}
		// A warning, or a rejection that nobody handles, would reach the application.
		if err := cmd.Wait(); err != nil || complaints.Len() > 0 {
			t.Errorf("the driver ended with %v:\n%s", err, &complaints)
		}
	})
	return d
}

func (d *nodeDriver) read(output *json.Decoder) {
	defer close(d.exited)
	for {
		var r reply
		if output.Decode(&r) != nil {
			return
		}
		d.waiters.get(r.Serial) <- r
	}
}

func (d *nodeDriver) do(c command) reply {
	answer := make(chan reply, 1)
	c.Serial = d.waiters.add(answer)
	d.mu.Lock()
	_ = d.input.Encode(c) // it fails only once the driver has exited
	d.mu.Unlock()
	select {
	case r := <-answer:
		return r
	case <-d.exited:
		return reply{Failure: &failure{Message: "the driver has exited"}}
	case <-time.After(harness.Patience):
		return reply{Failure: &failure{Message: "the driver does not answer"}}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
