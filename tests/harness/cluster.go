package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options describes a cluster. The zero value is three nodes of Flotilla.
type Options struct {
	System System
	// Size is the number of founders. A single one gets no --join.
	Size int
	// Closed gives every node of Flotilla the admin token Cluster.Token, and the harness's clients use it.
	Closed bool
	// TLS gives every node of Flotilla a certificate from Cluster.Authority, and the harness's clients trust it.
	TLS bool
	// InMemory keeps the nodes' files in TEST_MEMORY_DIR, if that is set, where a sync costs nothing.
	// It is not for a test that kills nodes under load: the kills should meet syncs in progress.
	InMemory bool
	// Prepare adjusts every node as it is added, founder or not.
	Prepare func(n *Node)
	// Configure adjusts each founder before its first start.
	Configure func(index int, n *Node)
}

// Cluster is a set of nodes named n1, n2 and so on. Only the goroutine that
// runs its T may start and end them.
type Cluster struct {
	Nodes []*Node
	Key   string // the cluster key
	// Token and Authority are set only by Options.Closed and Options.TLS.
	Token     string
	Authority *Authority

	t         T
	options   Options
	dir       string
	named     int        // how many names have been given out
	processes []*Process // every one that was started
}

// Start starts a cluster, and waits until it is ready. When t ends its
// processes are killed and its data is removed.
func Start(t T, options Options) *Cluster {
	t.Helper()
	if options.Size == 0 {
		options.Size = 3
	}
	var parent string
	if options.InMemory {
		parent = os.Getenv("TEST_MEMORY_DIR")
	}
	c := &Cluster{Key: rand.Text() + rand.Text(), t: t, options: options, dir: tempDirIn(t, parent)}
	if options.Closed {
		c.Token = rand.Text()
	}
	if options.TLS {
		c.Authority = NewAuthority(t)
	}
	t.Cleanup(func() { finish(t, c.processes) })
	for range options.Size {
		c.Add()
	}
	for i, n := range c.Nodes {
		n.Join = nil
		if options.Size > 1 {
			n.Join, n.Expect = c.ClusterAddrs(), options.Size
		}
		if options.Configure != nil {
			options.Configure(i, n)
		}
	}
	c.Restart()
	return c
}

// Add returns a new node that is set to join the cluster, but not started.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	c.named++
	name := fmt.Sprintf("n%d", c.named)
	n := &Node{Name: name, DataDir: filepath.Join(c.dir, name), Join: c.ClusterAddrs(), Key: c.Key, cluster: c}
	n.NewAddresses()
	n.secure()
	if c.options.Prepare != nil {
		c.options.Prepare(n)
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Discard stops a node that the cluster has removed, and takes it out of Nodes.
func (c *Cluster) Discard(n *Node) {
	c.t.Helper()
	n.Stop()
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Restart starts every node that is not running, and waits for the cluster to
// be ready.
func (c *Cluster) Restart() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if n.Process == nil || n.Exited() {
			n.Start()
		}
	}
	c.AwaitReady()
}

// KillAll sends SIGKILL to every node before it waits for any.
func (c *Cluster) KillAll() {
	c.t.Helper()
	killAll(c.processes)
}

// Kill is KillAll for some nodes. Those that are not running are left as they are.
func (c *Cluster) Kill(nodes ...*Node) {
	c.t.Helper()
	var processes []*Process
	for _, n := range nodes {
		if n.Process != nil {
			processes = append(processes, n.Process)
		}
	}
	killAll(processes)
}

// AwaitReady waits until every live node is ready and knows of the others.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	live := c.Live()
	for _, n := range live {
		n.AwaitReady()
	}
	for _, n := range live {
		Await(c.t, n.Name+" to see the whole cluster", func() error { return c.options.System.formed(n, live) })
	}
}

// Node returns the node with that name, or nil.
func (c *Cluster) Node(name string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return c.Nodes[i]
	}
	return nil
}

// Live returns the nodes that are running and not frozen, less those given.
func (c *Cluster) Live(except ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Live() || slices.Contains(except, n) })
}

// ClusterAddrs returns every node's cluster address.
func (c *Cluster) ClusterAddrs() []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.ClusterAddr)
	}
	return addrs
}

// URL lists every node's URL, with commas between.
func (c *Cluster) URL() string {
	var urls []string
	for _, n := range c.Nodes {
		urls = append(urls, n.URL())
	}
	return strings.Join(urls, ",")
}

// QueueURL returns the melon:// URL that lists every node.
func (c *Cluster) QueueURL() string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.QueueAddr)
	}
	return "melon://" + strings.Join(addrs, ",")
}

// Connect returns a connection to any node, which reconnects for as long as it
// takes. It is closed when the cluster's T ends.
func (c *Cluster) Connect(options ...nats.Option) *nats.Conn {
	c.t.Helper()
	return connect(c.t, c.URL(), append(c.Nodes[0].natsOptions(), options...))
}

// Logs returns all that the cluster's processes, past and present, have logged.
func (c *Cluster) Logs() string {
	var logs strings.Builder
	for _, p := range c.processes {
		logs.WriteString(p.Log())
	}
	return logs.String()
}

var ownStreamLine = regexp.MustCompile(`"stream_id":(\d+),"tenant":"\$FLOTILLA"`)

// OwnStreamDirs names the directories of the cluster's own streams, such as its audit log,
// once they have had a leader.
func (n *Node) OwnStreamDirs() (names []string) {
	for _, line := range ownStreamLine.FindAllStringSubmatch(n.cluster.Logs(), -1) {
		names = append(names, line[1])
	}
	return names
}

// AwaitLeader waits until a live node leads the stream, and returns it.
func (c *Cluster) AwaitLeader(stream string) *Node {
	c.t.Helper()
	return c.awaitGroup(stream, "a leader of "+stream, func(*jetstream.PeerInfo) bool { return true })
}

// AwaitCurrent waits until a live node leads the stream and every replica on a
// live node has caught up. It returns the leader.
func (c *Cluster) AwaitCurrent(stream string) *Node {
	c.t.Helper()
	return c.awaitGroup(stream, "the replicas of "+stream+" to be current", func(peer *jetstream.PeerInfo) bool {
		n := c.Node(peer.Name)
		return n != nil && (peer.Current || !n.Live())
	})
}

func (c *Cluster) awaitGroup(stream, what string, acceptable func(*jetstream.PeerInfo) bool) (leader *Node) {
	c.t.Helper()
	Await(c.t, what, func() error {
		group, err := c.group(stream)
		if err != nil {
			return err
		}
		if leader = c.Node(group.Leader); leader == nil || !leader.Live() {
			return fmt.Errorf("the leader is %q", group.Leader)
		}
		for _, peer := range group.Replicas {
			if !acceptable(peer) {
				return fmt.Errorf("a replica is %+v", *peer)
			}
		}
		return nil
	})
	return leader
}

func (c *Cluster) group(name string) (group *jetstream.ClusterInfo, err error) {
	live := c.Live()
	if len(live) == 0 {
		return nil, hopelessError{errors.New("no node is live")}
	}
	err = live[0].withJetStream(func(ctx context.Context, js jetstream.JetStream) error {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return err
		}
		if group = stream.CachedInfo().Cluster; group == nil {
			return errors.New("the stream's info names no cluster")
		}
		return nil
	})
	return group, err
}
