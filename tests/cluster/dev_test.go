package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// devNode is a row of the table that flotilla dev prints.
type devNode struct {
	name, natsAddr, logPath string
	pid                     int
}

var devRow = regexp.MustCompile(`(?m)^\s*(\w+)\s+(\d+)\s+nats://(\S+)\s.*\s(\S+\.log)$`)

func startDev(t *testing.T, dir string) (*harness.Process, []devNode) {
	t.Helper()
	first := harness.ReservePorts(t, 9)
	dev := harness.Spawn(t, harness.Command{Name: "flotilla dev", Path: harness.Binary(t), Dir: dir, Args: []string{
		"dev", "--free-ports", "--nats-port", strconv.Itoa(first), "--http-port", strconv.Itoa(first + 3), "--cluster-port", strconv.Itoa(first + 6),
	}})
	dev.AwaitLog("Ctrl-C")
	var nodes []devNode
	for _, row := range devRow.FindAllStringSubmatch(dev.Log(), -1) {
		pid, err := strconv.Atoi(row[2])
		if err != nil {
			t.Fatal(err)
		}
		nodes = append(nodes, devNode{name: row[1], pid: pid, natsAddr: row[3], logPath: filepath.Join(dir, row[4])})
	}
	if len(nodes) != 3 {
		t.Fatalf("it listed the nodes %+v, want three", nodes)
	}
	return dev, nodes
}

func (n devNode) connect(t *testing.T) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(n.natsAddr, nats.NoReconnect(), nats.Timeout(harness.Patience))
	if err != nil {
		t.Fatalf("connect to %s: %v", n.name, err)
	}
	t.Cleanup(conn.Close)
	if got := conn.ConnectedServerName(); got != n.name {
		t.Fatalf("the address listed for %s leads to %s", n.name, got)
	}
	return harness.JetStream(t, conn)
}

func (n devNode) checkLog(t *testing.T) {
	t.Helper()
	log, err := os.ReadFile(n.logPath)
	if err != nil {
		t.Fatal(err)
	}
	harness.CheckLog(t, n.name, string(log))
}

func (n devNode) exists() bool { return !errors.Is(syscall.Kill(n.pid, 0), syscall.ESRCH) }

func TestDevRunsThreeNodesAndTakesThemWithIt(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	dir := harness.TempDir(t)
	dev, nodes := startDev(t, dir)
	drive.CreateStream(t, nodes[0].connect(t), "TRIAL", 3)
	for i, n := range nodes {
		drive.Publish(t, n.connect(t), "TRIAL", uint64(i+1), uint64(i+1))
		if !n.exists() {
			t.Errorf("the process listed for %s does not exist", n.name)
		}
	}
	dev.Stop()
	for _, n := range nodes {
		if n.exists() {
			t.Errorf("%s outlived SIGTERM to flotilla dev", n.name)
		}
		n.checkLog(t)
	}

	dev, nodes = startDev(t, dir)
	drive.WantMessages(t, nodes[1].connect(t), "TRIAL", 3)
	if runtime.GOOS != "linux" {
		dev.Stop() // only Linux ends the children of a killed process
		return
	}
	dev.Kill()
	for _, n := range nodes {
		// An orphan keeps its process id until init collects it, but not its port.
		harness.Await(t, n.name+" to die with flotilla dev", func() error {
			conn, err := net.Dial("tcp", n.natsAddr)
			if err != nil {
				return nil
			}
			return errors.Join(fmt.Errorf("%s still accepts connections", n.natsAddr), conn.Close())
		})
		n.checkLog(t)
	}
}
