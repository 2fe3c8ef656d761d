// Package replica runs a node's members of the streams' Raft groups. It joins
// hashicorp/raft to the shared WAL, the message store and the state machine.
//
// Invariants:
//   - An entry is applied, and a follower acknowledges it, only once it is
//     durable on this node.
//   - The log always holds the entry at the last checkpoint, and all after it.
//   - A replica's files go only when Remove is called, on a committed decision.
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
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/election"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store"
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
	// Fresh allows a new WAL. On a node that has run before, a missing one is damage.
	Fresh   bool
	Mesh    *mesh.Mesh
	Network *raftnet.Network
	// DropDurable removes an idle consumer's assignment. It may block.
	DropDurable func(ctx context.Context, stream proto.StreamID, name string, id uint64) error
	// Settle reports that a stream's configuration has become its assignment's, at
	// that layout. It may block.
	Settle func(ctx context.Context, stream proto.StreamID, layout uint64) error
	// CheckpointBytes is the least log that earns a checkpoint, and how much is
	// kept behind one for followers that lag. Zero gives 16 MiB.
	CheckpointBytes int64
	Logger          zerolog.Logger
}

// Host holds all of a node's replicas.
type Host struct {
	Config
	wal         *wal.WAL
	cache       *store.Cache
	supervisor  *election.Supervisor
	checkpoints chan struct{} // a semaphore

	ctx      context.Context
	cancel   context.CancelFunc
	done     sync.WaitGroup
	retiring atomic.Bool

	mu       sync.RWMutex
	replicas map[proto.StreamID]*replica
}

// Open recovers every replica that the WAL knows, whatever the meta group says:
// streams work without it. It must be called before the mesh starts.
func Open(config Config) (*Host, error) {
	if config.CheckpointBytes == 0 {
		config.CheckpointBytes = defaultCheckpointBytes
	}
	h := &Host{
		Config: config, cache: store.NewCache(storeCacheBytes),
		checkpoints: make(chan struct{}, concurrentCheckpoints), replicas: map[proto.StreamID]*replica{},
	}
	var err error
	h.wal, err = wal.Open(wal.Options{FS: h.FS, Dir: h.WALDir, Create: h.Fresh, OnPinned: h.unpin, Logger: h.Logger})
	if err != nil {
		return nil, fmt.Errorf("open the write-ahead log: %w", err)
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.supervisor = election.NewSupervisor(h.Mesh, h.wal.Healthy)
	if err := h.recover(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	h.Mesh.Handle(wire.Requests, h.receive)
	h.Mesh.HandleConn(installService, h.receiveCheckpoint)
	h.Mesh.Handle(wire.Census, h.answerCensus)
	h.offerBackups()
	return h, nil
}

// Start lets the replicas hold elections.
func (h *Host) Start() { h.done.Go(func() { h.supervisor.Run(h.ctx) }) }

func (h *Host) recover() error {
	var opening errgroup.Group
	opening.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, log := range h.wal.Logs() {
		opening.Go(func() error {
			var address raftnet.Address
			if err := proto.Decode(log.Label(), &address); err != nil {
				return fmt.Errorf("read a member's address in the write-ahead log: %w", err)
			}
			if node := address.Member.Node(); node != h.Mesh.Self() {
				return vfs.Damaged(h.WALDir, "it belongs to node %s, and this is node %s", node, h.Mesh.Self())
			}
			h.start(address, log, nil)
			return nil
		})
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	return h.sweepUnborn()
}

func (h *Host) start(address raftnet.Address, log *wal.Log, a *proto.Assignment) {
	r := newReplica(h, address, log)
	r.assignment.Store(a)
	r.reload(nil)
	h.mu.Lock()
	h.replicas[address.Group.Stream] = r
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

// Healthy reports whether the WAL is taking writes.
func (h *Host) Healthy() bool { return h.wal.Healthy() }

// Held returns the streams that have a replica here, working or not.
func (h *Host) Held() []proto.StreamID {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Sorted(maps.Keys(h.replicas))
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
	return store.Options{FS: h.FS, Dir: filepath.Join(h.StreamsDir, name), Cache: h.cache, Owner: string(address.Cluster) + "/" + name}
}

// unpin answers the WAL's plea for the oldest segment that a log holds.
func (h *Host) unpin(log *wal.Log) {
	var address raftnet.Address
	if proto.Decode(log.Label(), &address) != nil {
		return
	}
	if r := h.replica(address.Group.Stream); r != nil {
		r.checkpointer.request(true)
	}
}
