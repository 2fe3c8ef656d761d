package harness

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// System is the server that a cluster runs.
type System int

// The systems.
const (
	Flotilla       System = iota
	NATS                  // nats-server with its defaults
	NATSSyncAlways        // nats-server with sync_interval: always
)

func (s System) String() string {
	return [...]string{"flotilla", "nats", "nats-sync"}[s]
}

func (s System) readinessPath() string {
	if s == Flotilla {
		return "/readyz"
	}
	return "/healthz"
}

func (s System) command(t T, n *Node) Command {
	t.Helper()
	if s == Flotilla {
		return flotillaCommand(t, n)
	}
	return natsCommand(t, n, s == NATSSyncAlways)
}

func flotillaCommand(t T, n *Node) Command {
	t.Helper()
	c := Command{Path: n.Binary, Args: []string{
		"serve", "--name", n.Name, "--data-dir", n.DataDir,
		"--nats-addr", n.NATSAddr, "--http-addr", n.HTTPAddr, "--cluster-addr", n.ClusterAddr,
		"--queue-addr", n.QueueAddr, "--sqs-addr", n.SQSAddr,
	}}
	if c.Path == "" {
		c.Path = Binary(t)
	}
	if len(n.Join) > 0 {
		c.Args = append(c.Args, "--join", strings.Join(n.Join, ","))
	}
	if n.Expect > 0 {
		c.Args = append(c.Args, "--expect", strconv.Itoa(n.Expect))
	}
	for _, tag := range n.Tags {
		c.Args = append(c.Args, "--tag", tag)
	}
	if n.Key != "" {
		c.Env = []string{"FLOTILLA_CLUSTER_KEY=" + n.Key}
	}
	return c
}

func natsCommand(t T, n *Node, syncAlways bool) Command {
	t.Helper()
	program := Tool(t, "nats-server")
	var conf strings.Builder
	fmt.Fprintf(&conf, "server_name: %q\nlisten: %q\nhttp: %q\n", n.Name, n.NATSAddr, n.HTTPAddr)
	if len(n.Tags) > 0 {
		fmt.Fprintf(&conf, "server_tags: %s\n", confList("", n.Tags))
	}
	fmt.Fprintf(&conf, "jetstream {\n  store_dir: %q\n", n.DataDir)
	if syncAlways {
		conf.WriteString("  sync_interval: always\n")
	}
	// It reserves each stream's max_bytes, by default out of the free disk.
	conf.WriteString("  max_file_store: 1TB\n}\n")
	if len(n.Join) > 0 {
		fmt.Fprintf(&conf, "cluster {\n  name: test\n  listen: %q\n  routes: %s\n}\n", n.ClusterAddr, confList("nats://", n.Join))
	}
	conf.WriteString(n.Conf)
	path := n.DataDir + ".conf"
	if err := os.WriteFile(path, []byte(conf.String()), 0o600); err != nil {
		t.Fatalf("configure %s: %v", n.Name, err)
	}
	return Command{Path: program, Args: []string{"--config", path}}
}

func confList(prefix string, items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(prefix + item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// formed returns nil once n could place a stream on all of the live nodes.
func (s System) formed(n *Node, live []*Node) error {
	if s == Flotilla {
		return flotillaFormed(n, live)
	}
	return natsFormed(n, len(live))
}

func flotillaFormed(n *Node, live []*Node) error {
	var status ClusterStatus
	if err := n.HTTP(http.MethodGet, "/v1/cluster", &status); err != nil {
		return err
	}
	for _, peer := range live {
		if !status.Online(peer.Name) {
			return fmt.Errorf("%s does not see %s online: %+v", n.Name, peer.Name, status)
		}
	}
	return nil
}

// natsFormed tries a placement, because nats-server reports itself healthy
// before its meta leader has heard of every peer.
func natsFormed(n *Node, replicas int) error {
	return n.withJetStream(func(ctx context.Context, js jetstream.JetStream) error {
		probe := jetstream.StreamConfig{Name: "HARNESS_PROBE", Replicas: min(replicas, 5)}
		if _, err := js.CreateStream(ctx, probe); err != nil {
			return err
		}
		return js.DeleteStream(ctx, probe.Name)
	})
}

// probeTimeout bounds one attempt of a wait. It is short because nats-server
// leaves a request unanswered while a group has no leader.
const probeTimeout = 3 * time.Second
