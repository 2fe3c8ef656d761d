// Package replica runs a node's members of the streams' Raft groups. It joins
// hashicorp/raft to the shared WAL, the message store and the state machine.
//
// Invariants:
//   - An entry is applied, and a follower acknowledges it, only once it is
//     durable on this node.
//   - The log always holds the entry at the last checkpoint, and all after it.
//   - A replica's files go only on a committed decision, or for a copy of what they held.
//   - A member that may have lost a vote or an entry never takes part again.
//   - One stream's fault quarantines that replica. It never stops the node.
//
// It is not for import outside Flotilla, and may change in any release.
package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/election"
	"github.com/flotillamq/flotilla/replica/leader"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

const (
	storeCacheBytes        = 64 << 20
	defaultCheckpointBytes = 16 << 20
	concurrentCheckpoints  = 2
)

// Config is what a Host needs of its node.
type Config struct {
	FS         vfs.FS
	WALDir     string
	StreamsDir string
	// AsideDir is where a damaged WAL is kept, until nothing may need it.
	AsideDir string
	// Keys encrypt the WAL and the stores, and may be rotated at any time. Nil has none.
	Keys *seal.Ring
	// Fresh allows a new WAL. On a node that has run before, a missing one is damage.
	Fresh   bool
	Mesh    *mesh.Mesh
	Network *raftnet.Network
	// DropDurable removes an idle consumer's assignment. It may block.
	DropDurable func(ctx context.Context, stream proto.StreamID, name string, id uint64) error
	// Settle reports that a stream's configuration has become its assignment's, at
	// that layout. It may block.
	Settle func(ctx context.Context, stream proto.StreamID, layout uint64) error
	// Renew asks for a successor to a lost member. It must fail unless the stream
	// commits without that member. It may block.
	Renew func(ctx context.Context, stream proto.StreamID, lost proto.MemberID) error
	// Announce is told what happens to the streams that are led here.
	Announce proto.LeadWatcher
	// DiskHealthy reports on all but the WAL. It must not block.
	DiskHealthy func() bool
	// OnSync, unless nil, is told how long each sync of the WAL took. It must not block.
	OnSync func(took time.Duration)
	// ShortOfDisk is whether the node starts so. From then on, the mesh says.
	ShortOfDisk bool
	// Quotas take effect through the mesh, which must report Overdrawn.
	Quotas proto.Quotas
	// ScrubRate is how many bytes a second are checked for damage. With zero, none are.
	ScrubRate int
	// CheckpointBytes is the least log that earns a checkpoint, and how much is
	// kept behind one for followers that lag. Zero gives 16 MiB.
	CheckpointBytes int64
	Logger          zerolog.Logger
}

// Host holds all of a node's replicas.
type Host struct {
	Config
	wal                *wal.WAL
	cache              *store.Cache
	supervisor         *election.Supervisor
	checkpoints        chan struct{}       // a semaphore
	sending, receiving *semaphore.Weighted // checkpoints
	shared             leader.Node
	quotaLog           zerolog.Logger // lets a line a minute through

	// amnesia is the mark of a WAL that replaced a damaged one, until every member that
	// the old one may have held is known.
	amnesia    atomic.Pointer[wal.Log]
	appraising sync.Mutex

	founding      sync.Mutex
	hasStreamsDir bool // and its name is durable

	ctx      context.Context
	cancel   context.CancelFunc
	done     sync.WaitGroup
	retiring atomic.Bool
	totals   totals

	mu       sync.RWMutex
	replicas map[proto.StreamID]*replica
	orphans  map[proto.StreamID]bool // stores that the WAL knows nothing of
}

// Open recovers every replica that the WAL knows, whatever the meta group says:
// streams work without it. It must be called before the mesh starts.
func Open(config Config) (*Host, error) {
	if config.CheckpointBytes == 0 {
		config.CheckpointBytes = defaultCheckpointBytes
	}
	if config.Announce == nil {
		config.Announce = func(*proto.Lead, *proto.Event) {}
	}
	h := &Host{
		Config: config, cache: store.NewCache(storeCacheBytes),
		checkpoints: make(chan struct{}, concurrentCheckpoints),
		sending:     semaphore.NewWeighted(concurrentTransfers), receiving: semaphore.NewWeighted(concurrentTransfers),
		shared:   leader.Node{Mesh: config.Mesh},
		quotaLog: config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		replicas: map[proto.StreamID]*replica{}, orphans: map[proto.StreamID]bool{},
	}
	if err := checkKeys(config); err != nil {
		return nil, err
	}
	if err := h.openWAL(); err != nil {
		return nil, fmt.Errorf("open the write-ahead log: %w", err)
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.supervisor = election.NewSupervisor(h.Mesh, h.Healthy)
	if err := h.recover(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	h.Mesh.Handle(wire.Requests, h.receive)
	h.Mesh.HandleConn(installService, h.receiveCheckpoint)
	h.Mesh.HandleConn(repairService, h.answerPlea)
	h.Mesh.Handle(wire.Census, h.answerCensus)
	h.offerBackups()
	return h, nil
}

// Start lets the replicas hold elections, and begins the work in the background.
func (h *Host) Start() {
	h.done.Go(func() { h.supervisor.Run(h.ctx) })
	h.done.Go(h.economise)
	if h.Keys != nil {
		h.done.Go(h.watchKeys)
	}
	if h.ScrubRate > 0 {
		h.done.Go(h.scrub)
	}
}

func (h *Host) start(l label, log *wal.Log, a *proto.Assignment) {
	r := newReplica(h, l.Address, log)
	r.assignment.Store(a)
	if l.Lost {
		r.quarantine(errLost)
	}
	r.reload(nil, nil)
	h.mu.Lock()
	h.replicas[l.Group.Stream] = r
	delete(h.orphans, l.Group.Stream)
	h.mu.Unlock()
	h.supervisor.Add(r)
}

// Close stops every replica, and then the WAL.
func (h *Host) Close() error {
	h.cancel()
	h.done.Wait()
	h.mu.Lock()
	replicas := h.replicas
	h.replicas = map[proto.StreamID]*replica{}
	h.mu.Unlock()
	var errs []error
	for _, r := range replicas {
		errs = append(errs, r.close(context.Canceled))
	}
	return errors.Join(append(errs, h.wal.Close())...)
}

// Healthy reports whether the disk is taking writes.
func (h *Host) Healthy() bool { return h.wal.Healthy() && h.DiskHealthy() }

// Held returns the streams that have files here, working or not.
func (h *Host) Held() []proto.StreamID {
	h.mu.RLock()
	defer h.mu.RUnlock()
	held := slices.AppendSeq(slices.Collect(maps.Keys(h.replicas)), maps.Keys(h.orphans))
	slices.Sort(held)
	return held
}

// Cluster returns the cluster that the replicas belong to, if there are any.
func (h *Host) Cluster() proto.ClusterID {
	if all := h.all(); len(all) > 0 {
		return all[0].address.Cluster
	}
	return ""
}

func (h *Host) all() []*replica {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Values(h.replicas))
}

func (h *Host) replica(id proto.StreamID) *replica {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.replicas[id]
}

func (h *Host) storeOptions(address raftnet.Address) store.Options {
	name := strconv.FormatUint(uint64(address.Group.Stream), 10)
	return store.Options{FS: h.FS, Dir: filepath.Join(h.StreamsDir, name), Keys: h.Keys, Cache: h.cache, Owner: string(address.Cluster) + "/" + name}
}

// streamOfDir undoes the naming of a store's directory.
func streamOfDir(name string) (_ proto.StreamID, ours bool) {
	number, err := strconv.ParseUint(name, 10, 64)
	return proto.StreamID(number), err == nil
}

// owner returns the replica that a log belongs to, or nil.
func (h *Host) owner(log *wal.Log) *replica {
	l, err := decodeLabel(log.Label())
	if r := h.replica(l.Group.Stream); err == nil && r != nil && r.log == log {
		return r
	}
	return nil
}

// unpin answers the WAL's plea for the oldest segment that a log holds.
func (h *Host) unpin(log *wal.Log) {
	if r := h.owner(log); r != nil {
		r.checkpointer.request(true)
	}
}
