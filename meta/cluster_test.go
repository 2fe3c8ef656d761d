package meta

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/telemetry/logtest"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	tenant = proto.DefaultTenant
	// patience is reached only by a test that is failing.
	patience = 60 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is a set of in-process nodes on real loopback meshes.
type cluster struct {
	t *testing.T
	*meshtest.Network
	dir    string
	nodes  []*node
	adjust func(*Config)
}

// node outlives restarts. Its Group and mesh are those of its latest life.
type node struct {
	*Group
	cluster  *cluster
	id       proto.NodeID
	name     string
	tags     []string
	expect   int
	fs       vfs.FS
	links    *mesh.Mesh
	replicas *fakeReplicas
	logs     logtest.Buffer
	sick     atomic.Bool
	shortage proto.Shortage
	running  bool
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return &cluster{t: t, Network: meshtest.NewNetwork(t), dir: t.TempDir(), adjust: func(*Config) {}}
}

// found starts the founders, and waits for them to be ready.
func (c *cluster) found(ids ...proto.NodeID) *cluster {
	for _, id := range ids {
		c.add(id, len(ids)).start()
	}
	c.awaitSynced(c.nodes...)
	return c
}

// add returns a node that has not been started.
func (c *cluster) add(id proto.NodeID, expect int) *node {
	n := &node{cluster: c, id: id, name: string(id), expect: expect, fs: vfs.Disk{}, replicas: newFakeReplicas()}
	c.nodes = append(c.nodes, n)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("log of %s:\n%s", id, n.logs.String())
		}
	})
	return n
}

func (n *node) dir() string { return filepath.Join(n.cluster.dir, string(n.id)) }

func (n *node) open() error {
	n.links = n.cluster.AddWith(n.id, func(c *mesh.Config) {
		c.Name, c.Tags, c.Healthy = n.name, n.tags, func() bool { return !n.sick.Load() }
		c.Shortage = func() proto.Shortage { return n.shortage }
	})
	config := Config{
		Dir: n.dir(), FS: n.fs, Name: n.name, Expect: n.expect, Mesh: n.links, Network: raftnet.New(n.links),
		Logger: zerolog.New(&n.logs).Level(zerolog.InfoLevel).With().Timestamp().Logger(),
	}
	n.cluster.adjust(&config)
	g, err := Open(config)
	if err != nil {
		check(n.cluster.t, n.links.Close())
		return err
	}
	n.Group, n.running = g, true
	n.cluster.t.Cleanup(func() { check(n.cluster.t, g.Close()) })
	return nil
}

func (n *node) start() *node {
	n.cluster.t.Helper()
	check(n.cluster.t, n.open())
	check(n.cluster.t, n.links.Start())
	n.Start(n.replicas)
	return n
}

func (n *node) stop() {
	n.cluster.t.Helper()
	check(n.cluster.t, n.links.Close())
	check(n.cluster.t, n.Close())
	n.running = false
}

func (n *node) lose(file string) {
	check(n.cluster.t, os.RemoveAll(filepath.Join(n.dir(), file)))
}

func (n *node) awaitLog(text string) {
	n.cluster.t.Helper()
	eventually(n.cluster.t, string(n.id)+" logs "+text, func() bool { return strings.Contains(n.logs.String(), text) })
}

// voterNames returns the voters in the node's map.
func (n *node) voterNames() (names []string) {
	for _, p := range n.Peers() {
		if p.Voter {
			names = append(names, p.Name)
		}
	}
	return names
}

// image returns the node's map, without what barriers change.
func (n *node) image() []byte {
	var snap *state.Snapshot
	n.machine.read(func(s *state.State) { snap = s.Snapshot() })
	snap.Applied = 0
	return snap.Encode()
}

// create makes a stream that captures its own name and all below it.
func (n *node) create(name string, replicas int) *proto.Assignment {
	n.cluster.t.Helper()
	a, err := n.CreateStream(context.Background(), tenant, streamConfig(name, replicas))
	check(n.cluster.t, err)
	return a
}

// deleteByName names no id, so a repeat that acted would delete the stream's successor.
func (n *node) deleteByName(ctx context.Context, name string) error {
	_, err := n.write(ctx, state.Entry{DeleteStream: &state.DeleteStream{Tenant: tenant, Name: name}})
	return err
}

func streamConfig(name string, replicas int) proto.StreamConfig {
	return proto.StreamConfig{Name: name, Subjects: []string{name + ".>"}, Retention: proto.RetainLimits, Replicas: replicas}
}

func durable(name string) proto.PutConsumer {
	return proto.PutConsumer{Config: proto.ConsumerConfig{Name: name, Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit}}
}

func (c *cluster) awaitSynced(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		eventually(c.t, string(n.id)+" is synced", n.Synced)
	}
	var ids []proto.NodeID
	for _, n := range nodes {
		ids = append(ids, n.id)
	}
	c.AwaitLinks(ids...)
}

// roles waits until the nodes agree that one of them leads, and returns it and the rest.
func (c *cluster) roles(nodes ...*node) (leader *node, followers []*node) {
	c.t.Helper()
	eventually(c.t, "the nodes agree on a leader", func() bool {
		leader, followers = nil, nil
		first, _ := nodes[0].Leader()
		for _, n := range nodes {
			if id, _ := n.Leader(); id != first {
				return false
			}
			if n.id == first {
				leader = n
			} else {
				followers = append(followers, n)
			}
		}
		return leader != nil
	})
	return leader, followers
}

func (c *cluster) awaitSameMaps(nodes ...*node) {
	c.t.Helper()
	eventually(c.t, "the maps are the same", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool { return !bytes.Equal(n.image(), nodes[0].image()) })
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code proto.Code, text string) {
	t.Helper()
	if proto.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %q (%v), want %q with %q", proto.CodeOf(err), err, code, text)
	}
}

// fakeReplicas stands for a node's stream files, and so survives its restarts.
type fakeReplicas struct {
	mu      sync.Mutex
	held    map[proto.StreamID]*proto.Assignment
	ensures map[proto.StreamID]int  // calls, failed ones too
	current map[proto.StreamID]bool // as the last call said
	failing map[string]error        // by stream name
}

func newFakeReplicas() *fakeReplicas {
	return &fakeReplicas{
		held: map[proto.StreamID]*proto.Assignment{}, ensures: map[proto.StreamID]int{},
		current: map[proto.StreamID]bool{}, failing: map[string]error{},
	}
}

func (f *fakeReplicas) Held() []proto.StreamID {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.held))
}

func (f *fakeReplicas) Reconciled() error { return nil }

func (f *fakeReplicas) Ensure(cluster proto.ClusterID, a *proto.Assignment, member proto.MemberID, current bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cluster == "" || !slices.Contains(a.Holders(), member) {
		panic("Ensure needs a cluster and one of the stream's members")
	}
	f.ensures[a.ID]++
	f.current[a.ID] = current
	if f.failing[a.Config.Name] == nil {
		f.held[a.ID] = a
	}
	return f.failing[a.Config.Name]
}

func (f *fakeReplicas) Remove(id proto.StreamID) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.failing[f.held[id].Config.Name]
	if err == nil {
		delete(f.held, id)
	}
	return err
}

func (f *fakeReplicas) fail(stream string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failing[stream] = err
}

func (f *fakeReplicas) ensureCalls(id proto.StreamID) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ensures[id]
}

func (f *fakeReplicas) wasCurrent(id proto.StreamID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current[id]
}

// has reports whether the replica is at a's revision.
func (f *fakeReplicas) has(a *proto.Assignment) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.held[a.ID] != nil && f.held[a.ID].Revision == a.Revision
}
