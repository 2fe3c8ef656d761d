package devcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/datadir"
	"github.com/flotillamq/flotilla/store/vfs"
)

const patience = 2 * time.Minute

// The test binary stands in for flotilla, as a node and as its supervisor.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[1] == "serve":
		err = fakeServe(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == "dev":
		err = Run(context.Background(), Options{Program: os.Args[0], DataDir: os.Args[2], Out: os.Stdout})
	default:
		os.Exit(m.Run())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// fakeServe takes a real node's settings and directory, and is ready from its
// second probe on.
func fakeServe(arguments []string) error {
	flags := pflag.NewFlagSet("serve", pflag.ExitOnError)
	config.AddFlags(flags)
	_ = flags.Parse(arguments)
	c, err := config.Load(flags, os.Environ())
	if err != nil {
		return err
	}
	dir, err := datadir.Open(vfs.Disk{}, c.DataDir, nil)
	if err != nil {
		return err
	}
	defer dir.Close()
	var probes atomic.Int32
	return http.ListenAndServe(c.HTTPAddr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if probes.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// screen is what a cluster prints.
type screen struct {
	t     *testing.T
	lines *bufio.Scanner
}

func newScreen(t *testing.T) (screen, *os.File) {
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(r.Close(), w.Close())) })
	check(t, r.SetDeadline(time.Now().Add(patience)))
	return screen{t, bufio.NewScanner(r)}, w
}

// await returns the groups of the next line that matches.
func (s screen) await(pattern string) []string {
	s.t.Helper()
	for re := regexp.MustCompile(pattern); s.lines.Scan(); {
		if match := re.FindStringSubmatch(s.lines.Text()); match != nil {
			return match[1:]
		}
	}
	s.t.Fatalf("no line matches %s: %v", pattern, s.lines.Err())
	return nil
}

type printedNode struct {
	pid      int
	httpAddr string
}

func (s screen) awaitNodes() (nodes []printedNode) {
	s.t.Helper()
	for range size {
		row := s.await(`^  n\d +([1-9]\d*) +nats://\S+ +melon://127\S+ +http://(\S+)`)
		pid, _ := strconv.Atoi(row[0])
		nodes = append(nodes, printedNode{pid, row[1]})
	}
	return nodes
}

func (n printedNode) ready() bool {
	client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + n.httpAddr + "/readyz")
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// start runs a cluster on free ports until stop is called, or the test ends.
func start(t *testing.T, options Options) (s screen, stop func()) {
	s, options.Out = newScreen(t)
	options.Program = os.Args[0]
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := Run(ctx, options); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return s, stop
}

func wantFailure(t *testing.T, options Options, want string) {
	t.Helper()
	options.Program, options.Out = os.Args[0], io.Discard
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := Run(ctx, options); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAKilledNodeComesBackAndStoppingEndsAll(t *testing.T) {
	t.Setenv("FLOTILLA_CONFIG", "meant-for-another-node.yaml")
	t.Setenv("MelonMQ__TcpPort", "not a port")
	s, stop := start(t, Options{DataDir: t.TempDir(), RestartAfter: time.Millisecond})
	nodes := s.awaitNodes()
	for _, n := range nodes {
		if !n.ready() {
			t.Errorf("%+v was announced before it was ready", n)
		}
	}

	check(t, syscall.Kill(nodes[1].pid, syscall.SIGKILL))
	s.await(`^n2 ended \(signal: killed\)`)
	nodes[1].pid, _ = strconv.Atoi(s.await(`^n2 is running again, with pid ([1-9]\d*)`)[0])
	eventually(t, "n2 is ready again", nodes[1].ready)

	check(t, syscall.Kill(nodes[2].pid, syscall.SIGSTOP))
	stop()
	for _, n := range nodes {
		if err := syscall.Kill(n.pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("%+v outlived Run: %v", n, err)
		}
	}
}

func TestThePrintedCommandStartsANodeAgain(t *testing.T) {
	s, _ := start(t, Options{DataDir: filepath.Join(t.TempDir(), "it's here")})
	n := s.awaitNodes()[0]
	check(t, syscall.Kill(n.pid, syscall.SIGKILL))
	cmd := exec.Command("sh", "-c", "exec "+s.await(`^  (.* serve --name n1 .*)`)[0])
	check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	eventually(t, "n1 is ready again", n.ready)
}

func TestADirectoryHoldsOneClusterAndKeepsItsKey(t *testing.T) {
	options := Options{DataDir: t.TempDir()}
	var keys [2]string
	for i := range keys {
		s, stop := start(t, options)
		s.awaitNodes()
		wantFailure(t, options, "is in use by another process")
		stop()
		key, err := os.ReadFile(filepath.Join(options.DataDir, "cluster.key"))
		check(t, err)
		keys[i] = string(key)
	}
	if keys[0] != keys[1] {
		t.Error("the key changed")
	}
}

func TestUnusablePortsAreNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	wantFailure(t, Options{DataDir: t.TempDir(), HTTPPort: uint16(port)}, fmt.Sprintf("port %d is taken; choose others with --http-port", port))
	if _, err := reserve(65535, 1); err == nil || !strings.Contains(err.Error(), "not 3 ports from 65535") {
		t.Errorf("past the last port: %v", err)
	}
}

func TestANodeThatCannotStartSaysWhy(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "n2"), nil, 0o600))
	wantFailure(t, Options{DataDir: dir}, "n2 did not start (make the data directory: ")
}

func TestNodesDieWithAKilledSupervisor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux promises this")
	}
	s, out := newScreen(t)
	cmd := exec.Command(os.Args[0], "dev", t.TempDir())
	cmd.Stdout = out
	check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	nodes := s.awaitNodes()
	check(t, cmd.Process.Kill())
	for _, n := range nodes {
		eventually(t, "the node has died", func() bool {
			// In a container, nobody may be there to reap an orphan.
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.pid))
			return err != nil || strings.Contains(string(status), "zombie")
		})
	}
}
