package replica

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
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
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience            = 60 * time.Second
	testCheckpointBytes = 32 << 10
	streamID            = proto.StreamID(1)
)

// cluster is hosts on real links and faulty disks, with one stream. The test
// plays the meta group. Node "gateway" holds no replica.
type cluster struct {
	*meshtest.Network
	t          *testing.T
	nodes      map[proto.NodeID]*node
	assignment atomic.Pointer[proto.Assignment]
	settled    atomic.Uint64 // the last layout that a leader reported
	gateway    atomic.Pointer[remote.Client]
	renewals   sync.Map // the lost members that may be replaced
	log        logtest.Buffer
	events     eventLog

	checkpointBytes int64
}

type node struct {
	fs     *faultfs.FS
	mesh   *mesh.Mesh
	host   *Host // nil while it is off
	client *remote.Client

	keys      *seal.Ring
	scrubRate int
	quotas    proto.Quotas
	shortage  atomic.Uint32
	skew      atomic.Int64
}

func newCluster(t *testing.T, members ...proto.NodeID) *cluster {
	t.Parallel()
	c := &cluster{Network: meshtest.NewNetwork(t), t: t, nodes: map[proto.NodeID]*node{}}
	a := &proto.Assignment{ID: streamID, Revision: 1, Config: proto.StreamConfig{Name: "S", Retention: proto.RetainLimits, Replicas: len(members)}}
	for _, id := range members {
		a.Founders = append(a.Founders, proto.NewMemberID(id))
	}
	a.Members = a.Founders
	c.assignment.Store(a)
	for _, id := range append([]proto.NodeID{"gateway"}, members...) {
		c.start(id)
	}
	t.Cleanup(func() {
		for id := range c.nodes {
			c.powerOff(id)
		}
		if t.Failed() {
			t.Log(c.log.String())
		}
	})
	c.AwaitLinks()
	return c
}

func (c *cluster) start(id proto.NodeID) {
	c.t.Helper()
	c.must(c.open(id))
	c.must(c.nodes[id].mesh.Start())
	c.nodes[id].host.Start()
	c.ensure(id)
}

func (c *cluster) open(id proto.NodeID) (err error) {
	n, fresh := c.nodes[id], c.nodes[id] == nil
	if fresh {
		n = &node{fs: faultfs.New(uint64(len(c.nodes))), keys: seal.NewRing()}
		c.nodes[id] = n
	}
	var host atomic.Pointer[Host]
	n.mesh = c.AddWith(id, func(config *mesh.Config) {
		config.Healthy = func() bool { return host.Load().Healthy() }
		config.FreeBytes = func() uint64 { return 64 }
		config.Now = func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())) }
		config.Shortage = func() proto.Shortage { return proto.Shortage(n.shortage.Load()) | host.Load().Overdrawn() }
	})
	n.client = remote.NewClient(n.mesh, func(proto.StreamID) *proto.Assignment { return c.assignment.Load() })
	if id == "gateway" {
		c.gateway.Store(n.client)
	}
	n.host, err = Open(Config{
		FS: n.fs, WALDir: "/wal", StreamsDir: "/streams", AsideDir: "/aside", Keys: n.keys, Fresh: fresh, Mesh: n.mesh, Network: raftnet.New(n.mesh),
		CheckpointBytes: cmp.Or(c.checkpointBytes, testCheckpointBytes), ScrubRate: n.scrubRate, Quotas: n.quotas, Renew: c.renew, Announce: c.events.add,
		DiskHealthy: func() bool { return true },
		Logger:      zerolog.New(&c.log).Level(zerolog.InfoLevel).With().Str("node", string(id)).Logger(),
		Settle: func(_ context.Context, _ proto.StreamID, layout uint64) error {
			c.settled.Store(layout)
			return nil
		},
		DropDurable: func(_ context.Context, _ proto.StreamID, name string, consumer uint64) error {
			_, err := fmt.Fprintf(&c.log, "asked to drop %s, id %d\n", name, consumer)
			return err
		},
	})
	host.Store(n.host)
	return err
}

func (c *cluster) ensure(id proto.NodeID) {
	a := c.assignment.Load()
	if member, ok := a.MemberOn(id); ok && c.nodes[id].host != nil {
		c.must(c.nodes[id].host.Ensure("cluster", a, member, true))
		c.must(c.nodes[id].host.Reconciled())
	}
}

// renew notes a request that the gateway would pass on to the meta group.
func (c *cluster) renew(ctx context.Context, _ proto.StreamID, lost proto.MemberID) error {
	_, err := c.gateway.Load().Stream(c.assignment.Load()).Query(ctx, wire.Query{})
	if err == nil {
		c.renewals.Store(lost, nil)
	}
	return err
}

// reassign changes a copy of the assignment, and hands it to every member.
func (c *cluster) reassign(change func(*proto.Assignment)) {
	a := *c.assignment.Load()
	a.Revision++
	a.Consumers = maps.Clone(a.Consumers)
	change(&a)
	c.assignment.Store(&a)
	for id := range c.nodes {
		c.ensure(id)
	}
}

// powerOff silences the nodes, and leaves them only what a power cut would.
func (c *cluster) powerOff(ids ...proto.NodeID) {
	images := map[proto.NodeID]*faultfs.FS{}
	for _, id := range ids {
		if n := c.nodes[id]; n.host != nil {
			c.must(n.mesh.Close())
			images[id] = n.fs.PowerCut()
		}
	}
	for id, image := range images {
		n := c.nodes[id]
		_ = n.host.Close() // its disk may have been made to fail
		n.host, n.fs = nil, image
	}
}

func (c *cluster) replica(id proto.NodeID) *replica { return c.nodes[id].host.replica(streamID) }

func (c *cluster) via(id proto.NodeID) *remote.Stream {
	return c.nodes[id].client.Stream(c.assignment.Load())
}

// leader returns the node that answers a read, and the other members.
func (c *cluster) leader() (leader proto.NodeID, followers []proto.NodeID) {
	leader = proto.NodeID(c.info().Group.Leader)
	for _, m := range c.assignment.Load().Members {
		if m.Node() != leader {
			followers = append(followers, m.Node())
		}
	}
	return leader, followers
}

// query waits for the stream to be available.
func (c *cluster) query(q wire.Query) (answer *wire.Answer) {
	c.t.Helper()
	q.MinRevision = c.assignment.Load().Revision
	c.await("an answer", func() bool {
		var err error
		if answer, err = c.via("gateway").Query(c.t.Context(), q); proto.CodeOf(err) != proto.CodeUnavailable {
			c.must(err)
		}
		return err == nil
	})
	return answer
}

func (c *cluster) info() *proto.StreamInfo {
	c.t.Helper()
	return c.query(wire.Query{Info: &proto.InfoOptions{}}).Stream
}

func (c *cluster) startPublish(via proto.NodeID, body string) <-chan proto.Receipt {
	return c.startSend(via, job(body))
}

func job(body string) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: "s", Body: []byte(body)}}
}

func (c *cluster) startSend(via proto.NodeID, p proto.Publish) <-chan proto.Receipt {
	receipt := make(chan proto.Receipt, 1)
	c.via(via).Publish(c.t.Context(), &p, func(r proto.Receipt) { receipt <- r })
	return receipt
}

func (c *cluster) publish(body string) uint64 {
	c.t.Helper()
	return c.send(job(body))
}

func (c *cluster) send(p proto.Publish) uint64 {
	c.t.Helper()
	receipt := receive(c.t, c.startSend("gateway", p))
	c.must(receipt.Err.Err())
	return receipt.Seq
}

func (c *cluster) configure(change func(*proto.StreamConfig)) {
	c.reassign(func(a *proto.Assignment) { change(&a.Config) })
	c.info()
}

// publishPast writes until a replica's log no longer has the entry at index.
func (c *cluster) publishPast(id proto.NodeID, index uint64) {
	c.t.Helper()
	c.await("compaction", func() bool {
		c.publish(string(make([]byte, testCheckpointBytes/4)))
		first, _ := c.replica(id).log.Bounds()
		return first > index
	})
}

func (c *cluster) checkpoint(id proto.NodeID) {
	c.t.Helper()
	c.must(c.replica(id).checkpointer.save(func() bool { return true }))
}

func (c *cluster) body(seq uint64) string {
	c.t.Helper()
	return string(c.query(wire.Query{Lookup: &proto.Lookup{Seq: seq}}).Message.Message.Body)
}

// wantIdentical compares the replicas at one index, and proves that each is working.
func (c *cluster) wantIdentical(ids ...proto.NodeID) {
	c.t.Helper()
	var hashes []string
	c.await("a digest from every replica", func() bool {
		index := c.query(wire.Query{Digest: true}).Index
		hashes = nil
		for _, id := range ids {
			// One that is sent a checkpoint may skip the entry.
			if hash, err := c.via("gateway").DigestAt(c.t.Context(), id, index); err == nil {
				hashes = append(hashes, hash)
			}
		}
		return len(hashes) == len(ids)
	})
	if len(slices.Compact(slices.Clone(hashes))) != 1 {
		c.t.Fatalf("the replicas differ: %v", hashes)
	}
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// stall hangs the nodes' syncs until release, or the end of the test.
func (c *cluster) stall(ids ...proto.NodeID) (release func()) {
	var releases []func()
	for _, id := range ids {
		releases = append(releases, c.nodes[id].fs.StallSyncs())
	}
	release = func() {
		for _, r := range releases {
			r()
		}
	}
	c.t.Cleanup(release)
	return release
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}
