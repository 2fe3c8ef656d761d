package replica

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/wal"
)

const (
	// entryOverhead is about what the WAL adds to an entry.
	entryOverhead = 64
	// holdGrace is the time that a follower gets, after a checkpoint has been sent
	// to it, to fetch the log that follows.
	holdGrace = 10 * time.Second
	// postponement separates the attempts to write a checkpoint on a full disk.
	postponement = time.Second
	// maxHeldBytes keeps a slow follower from filling the leader's disk with log.
	maxHeldBytes = 1 << 30
	// worthFreeingWhenShort lets a purge, or acks, end a shortage of disk at once.
	worthFreeingWhenShort = 256 << 10
)

// checkpointer writes a replica's checkpoints, and compacts its log behind them.
type checkpointer struct {
	replica *replica

	// These need replica.mu.
	index   uint64 // of the last durable checkpoint
	cost    int64  // of writing it, in bytes
	unsaved int64  // log applied since
	stale   bool   // its manifest or state file is damaged

	spoilt atomic.Uint64 // the index after a damaged entry, which the log must let go of

	mu       sync.Mutex
	running  bool
	wanted   bool
	pressure bool // the WAL is over its budget
	holds    map[*hold]struct{}
}

// hold keeps the log after a checkpoint that a follower is being sent.
type hold struct {
	index uint64
	until time.Time // zero while the transfer lasts
}

// reset needs replica.mu.
func (c *checkpointer) reset(index uint64, cost, unsaved int64) {
	c.index, c.cost, c.unsaved, c.stale = index, cost, unsaved, false
}

// noteApplied needs replica.mu.
func (c *checkpointer) noteApplied(size int) {
	c.unsaved += int64(size) + entryOverhead
	if c.earned() {
		c.request(false)
	}
}

// earned needs replica.mu. A checkpoint must save more than it costs.
func (c *checkpointer) earned() bool {
	least := max(c.replica.host.CheckpointBytes, 2*c.cost)
	worthFreeing := 2 * least
	if h := c.replica.host; h.shortOfDisk(h.Mesh.Self()) {
		worthFreeing = max(worthFreeingWhenShort, 2*c.cost)
	}
	return c.unsaved > least || c.replica.store.Reclaimable() > worthFreeing
}

// request never blocks.
func (c *checkpointer) request(pressure bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted, c.pressure = true, c.pressure || pressure
	if !c.running {
		c.running = c.replica.tasks.start(c.run)
	}
}

func (c *checkpointer) run() {
	r, postponed := c.replica, false
	for {
		c.mu.Lock()
		wanted, pressure := c.wanted && r.ctx.Err() == nil, c.pressure
		c.running, c.wanted, c.pressure = wanted, false, false
		c.mu.Unlock()
		if !wanted {
			return
		}
		err := c.write(pressure)
		if !errors.Is(err, store.ErrPostponed) && !errors.Is(err, wal.ErrNoSpace) {
			if postponed = false; err != nil {
				r.quarantine(fmt.Errorf("write a checkpoint: %w", err))
			}
			continue
		}
		// The last checkpoint and the log are intact, so the replica goes on.
		if !postponed {
			r.named(r.logger.Warn()).Err(err).Msg("a checkpoint has to wait")
		}
		postponed = true
		if wake.Sleep(r.ctx, postponement) {
			c.request(pressure)
		}
	}
}

// write takes a checkpoint if one is earned, or if the WAL needs entries gone that
// the last one does not cover. Then it compacts the log.
func (c *checkpointer) write(pressure bool) error {
	r := c.replica
	var unpinned uint64
	if pressure {
		unpinned = r.log.FirstUnpinned()
	}
	needed := func() bool {
		return c.stale || c.earned() || c.index < min(max(unpinned, c.spoilt.Load()), r.applied.Index)
	}
	if err := c.save(needed); err != nil {
		return err
	}
	// A repair may put an older checkpoint in place, but not while the files are held.
	r.files.Lock()
	defer r.files.Unlock()
	r.mu.Lock()
	index := c.index
	r.mu.Unlock()
	if index == 0 || r.quarantined() {
		return nil
	}
	return r.log.Compact(c.firstToKeep(index, unpinned))
}

// save writes a checkpoint if needed says so.
func (c *checkpointer) save(needed func() bool) error {
	r := c.replica
	r.files.Lock()
	defer r.files.Unlock()
	r.host.checkpoints <- struct{}{}
	defer func() { <-r.host.checkpoints }()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.quarantined() || r.store == nil || !needed() {
		return nil
	}
	at, covered := r.applied, c.unsaved
	checkpoint, saved := r.store.BeginCheckpoint(at), r.machine.Save()

	r.mu.Unlock()
	err := checkpoint.Write(saved.Encode())
	r.mu.Lock()

	if checkpoint.Finish(); err != nil {
		return err
	}
	c.reset(at.Index, checkpoint.Cost(), c.unsaved-covered)
	if c.earned() {
		c.request(false)
	}
	return nil
}

// firstToKeep never passes the checkpoint's own entry, which the library needs
// to match the next against. The trail behind it gives way to the WAL's need, but
// for what a working follower has yet to be sent.
func (c *checkpointer) firstToKeep(checkpoint, unpinned uint64) uint64 {
	r, log := c.replica, c.replica.log
	trail := log.IndexKeeping(log.BytesAfter(checkpoint) + r.host.CheckpointBytes)
	if r.leader.Load() != nil {
		unpinned = min(unpinned, r.progress.slowest(func(m proto.MemberID) bool { return m != r.address.Member && r.canReceive(m) }))
	}
	first := min(checkpoint, max(trail, unpinned))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLapsedHolds()
	for h := range c.holds {
		if log.BytesAfter(h.index) < maxHeldBytes {
			first = min(first, h.index)
		}
	}
	return max(first, min(c.spoilt.Load(), checkpoint))
}

func (c *checkpointer) dropLapsedHolds() {
	for h := range c.holds {
		if !h.until.IsZero() && time.Now().After(h.until) {
			delete(c.holds, h)
		}
	}
}

// hold keeps the log from index on, until a while after release is called.
func (c *checkpointer) hold(index uint64) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds == nil {
		c.holds = map[*hold]struct{}{}
	}
	c.dropLapsedHolds()
	h := &hold{index: index}
	c.holds[h] = struct{}{}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		h.until = time.Now().Add(holdGrace)
	}
}
