package meta

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/meta/disk"
	"github.com/flotillamq/flotilla/meta/founding"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Config describes a node's member of the meta group.
type Config struct {
	// Dir is the group's own directory. It must be on the real disk whatever FS
	// is, because Bolt maps its file into memory.
	Dir  string
	FS   vfs.FS
	Name string
	// Keys encrypt the files, and may be rotated at any time; Rekey then applies that. Nil has none.
	Keys *seal.Ring
	// AsideDir is where damaged files wait, in the subdirectory meta, until the node has
	// rejoined. It must be on the volume of Dir, and is beside Dir by default.
	AsideDir string
	// Cluster is the cluster that the node's replicas belong to, if that is known.
	Cluster proto.ClusterID
	// Expect is the number of founders. With zero, the node only ever joins.
	Expect int
	// ExpectAmong and ExpectUnsure say how Expect came about, as in founding.Config.
	ExpectAmong  int
	ExpectUnsure bool
	// HasSeeds says that the mesh has addresses to join. A lone founder then gives
	// it a few seconds to meet an existing cluster, instead of founding at once.
	HasSeeds bool
	// SnapshotBytes is how much log calls for a snapshot, and TrailingEntries how
	// much of it stays for members that lag. Zero gives the defaults.
	SnapshotBytes   int64
	TrailingEntries uint64
	// VoterGrace is how long a voter may be down before a node without a vote gets
	// its own. Zero gives the default.
	VoterGrace time.Duration

	Mesh    *mesh.Mesh
	Network *raftnet.Network
	Logger  zerolog.Logger
}

// Group is a node's member of the meta group. It is safe for concurrent use.
type Group struct {
	config  Config
	mesh    *mesh.Mesh
	log     zerolog.Logger
	self    state.Peer
	founder *founding.Node
	machine *machine

	// store and cluster are set once, before joined is closed.
	joined   chan struct{}
	store    *disk.Store
	cluster  proto.ClusterID
	creating sync.Mutex // keeps Rekey from missing a store that is being made

	raft       atomic.Pointer[raft.Raft]    // the latest instance
	leader     atomic.Pointer[proto.NodeID] // nil when none is known
	leadership atomic.Pointer[leadership]   // nil unless this member leads
	obstacle   atomic.Pointer[string]       // why the node has not joined yet
	replicas   atomic.Pointer[Replicas]     // nil until Start
	syncedIn   atomic.Pointer[uint64]       // the epoch in which the member last caught up
	rebuilding atomic.Bool                  // it stands in for a damaged member, and has yet to catch up
	succeeded  sync.Map                     // the proto.MemberIDs whose nodes have answered as another

	elections, repairs atomic.Uint64

	interludes chan func() // work for between two instances
	diskFull   chan error  // why the store has paused

	changed  wake.Signal // the map, the leader, synced or failure
	progress wake.Signal // those, or the applied index

	writing chan struct{} // a token for each write under way
	serving chan struct{} // a token for each request of a peer

	ctx       context.Context // ends at Close, or on failure
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	closeOnce sync.Once
	mu        sync.Mutex // orders new tasks before cancel
	failure   error
}

// Open loads the member's files, and with them the map as the node last knew it.
// Call it before the mesh starts. If files are lost or altered, the node starts with
// no map, and rejoins as a new member. Those of a newer release are proto.ErrNewerFormat,
// and those whose key is missing seal.ErrKey.
func Open(c Config) (*Group, error) {
	if c.Name == "" || c.Expect < 0 {
		return nil, errors.New("the meta group needs a node name, and a number of founders that is not negative")
	}
	me, _ := c.Mesh.Peer(c.Mesh.Self())
	g := &Group{
		config:     c,
		mesh:       c.Mesh,
		log:        c.Logger,
		self:       state.Peer{Name: c.Name, Tags: me.Tags, Version: state.StoredVersion(proto.SemanticsVersion)},
		interludes: make(chan func()),
		diskFull:   make(chan error, 1),
		joined:     make(chan struct{}),
		writing:    make(chan struct{}, maxWrites),
		serving:    make(chan struct{}, maxServed),
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.machine = newMachine(c.SnapshotBytes, g.announce, g.fail)
	if err := g.loadOrRebuild(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the meta group: %w", err), g.Close())
	}
	g.registerServices()
	return g, nil
}

func (g *Group) load() (err error) {
	c := &g.config
	if err := c.FS.MkdirAll(c.Dir); err != nil {
		return err
	}
	g.founder, err = founding.Open(founding.Config{
		FS: c.FS, Keys: c.Keys, Dir: c.Dir, ID: g.mesh.Self(), Name: g.self.Name, Tags: g.self.Tags, Expect: c.Expect,
		Among: c.ExpectAmong, Unsure: c.ExpectUnsure,
		HasData: disk.Exists(c.Dir), Network: foundingNetwork{g.mesh},
	})
	if err != nil {
		return err
	}
	g.self.Member = g.founder.Member()
	charter := g.founder.Charter()
	if charter == nil {
		return nil
	}
	if c.Cluster != "" && c.Cluster != charter.Cluster {
		return fmt.Errorf("%s belongs to cluster %s, but the node's replicas to cluster %s", c.Dir, charter.Cluster, c.Cluster)
	}
	store, err := disk.Open(g.diskOptions())
	if err != nil {
		return err
	}
	known, err := replay(store.Committed())
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", c.Dir, err), store.Close())
	}
	g.store, g.machine.state = store, known
	g.enter(charter.Cluster)
	return nil
}

func (g *Group) diskOptions() disk.Options {
	return disk.Options{FS: g.config.FS, Keys: g.config.Keys, Dir: g.config.Dir, OnFailure: g.diskFailed, OnRepair: func(cause error) {
		g.repairs.Add(1)
		g.log.Warn().Err(cause).Msg("the meta group's files are damaged, and have been written again from memory")
	}}
}

func (g *Group) diskFailed(cause error) {
	if !errors.Is(cause, disk.ErrPaused) {
		g.fail(cause)
		return
	}
	select {
	case g.diskFull <- cause:
	default:
	}
}

func (g *Group) enter(cluster proto.ClusterID) {
	g.cluster = cluster
	close(g.joined)
	g.mesh.SetCluster(cluster)
}

// Start founds or joins the cluster, and drives the node's replicas from then
// on. Call it once, after the mesh has started.
func (g *Group) Start(replicas Replicas) {
	g.replicas.Store(&replicas)
	if len(replicas.Held()) > 0 {
		if err := g.rebuildIfLost(); err != nil {
			g.fail(err)
		}
	}
	g.spawn(func() {
		if !closed(g.joined) && !g.found() {
			return
		}
		g.spawn(g.join)
		g.spawn(g.watchStanding)
		g.spawn(newReconciler(g, replicas).run)
		g.runInstances()
	})
}

// Close stops the member, and waits for all of its work.
func (g *Group) Close() (err error) {
	g.closeOnce.Do(func() {
		g.mu.Lock()
		g.cancel()
		g.mu.Unlock()
		g.tasks.Wait()
		if g.store == nil {
			return
		}
		if g.Err() == nil {
			err = g.store.MarkCommitted(g.machine.revision())
		}
		if errors.Is(err, disk.ErrPaused) {
			err = nil // the reconciler has acted on nothing past the last mark
		}
		err = errors.Join(err, g.store.Close())
	})
	return err
}

// Err returns why the member has stopped, if it has. Local reads go on.
func (g *Group) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.failure
}

// fail stops the member for good. It does not wait, so any task may call it.
func (g *Group) fail(cause error) {
	g.mu.Lock()
	first := g.failure == nil
	if first {
		g.failure = cause
	}
	g.cancel()
	g.mu.Unlock()
	if first {
		g.log.Error().Err(cause).Msg("this node's member of the meta group has stopped")
		g.announce(true)
	}
}

// spawn starts a task that Close waits for, unless the member has stopped.
func (g *Group) spawn(task func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.tasks.Go(task)
	return true
}

// announce wakes those who wait for progress and, if it shows, for a change.
func (g *Group) announce(visible bool) {
	g.progress.Fire()
	if visible {
		g.changed.Fire()
	}
}
