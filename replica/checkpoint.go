package replica

import (
	"fmt"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store"
)

const (
	// entryOverhead is about what the WAL adds to an entry.
	entryOverhead = 64
	// holdGrace is the time that a follower gets, after a checkpoint has been sent
	// to it, to fetch the log that follows.
	holdGrace = 10 * time.Second
	// maxHeldBytes keeps a slow follower from filling the leader's disk with log.
	maxHeldBytes = 1 << 30
)

// checkpointer writes a replica's checkpoints, and compacts its log behind them.
type checkpointer struct {
	replica *replica

	// These need replica.mu.
	index   uint64 // of the last durable checkpoint
	cost    int64  // of writing it, in bytes
	unsaved int64  // log applied since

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
func (c *checkpointer) reset(index uint64, cost int64) { c.index, c.cost, c.unsaved = index, cost, 0 }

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
	return c.unsaved > least || c.replica.store.Reclaimable() > 2*least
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
	r := c.replica
	for {
		c.mu.Lock()
		wanted, pressure := c.wanted && r.ctx.Err() == nil, c.pressure
		c.running, c.wanted, c.pressure = wanted, false, false
		c.mu.Unlock()
		if !wanted {
			return
		}
		if err := c.write(pressure); err != nil {
			r.quarantine(fmt.Errorf("write a checkpoint: %w", err))
		}
	}
}

func (c *checkpointer) write(pressure bool) error {
	r := c.replica
	r.files.Lock()
	defer r.files.Unlock()
	r.host.checkpoints <- struct{}{}
	defer func() { <-r.host.checkpoints }()

	r.mu.Lock()
	at := r.applied
	if r.quarantined() || r.store == nil || !pressure && !c.earned() {
		r.mu.Unlock()
		return nil
	}
	var checkpoint *store.Checkpoint
	var saved *state.Saved
	if at.Index > c.index || !pressure {
		checkpoint, saved, c.unsaved = r.store.BeginCheckpoint(at), r.machine.Save(), 0
	}
	r.mu.Unlock()

	if checkpoint != nil {
		if err := c.finish(checkpoint, at.Index, checkpoint.Write(saved.Encode())); err != nil {
			return err
		}
	}
	return r.log.Compact(c.firstToKeep(at.Index, pressure))
}

func (c *checkpointer) finish(checkpoint *store.Checkpoint, index uint64, writeErr error) error {
	c.replica.mu.Lock()
	defer c.replica.mu.Unlock()
	checkpoint.Finish()
	if writeErr != nil {
		return writeErr
	}
	c.index, c.cost = index, checkpoint.Cost()
	if c.earned() {
		c.request(false)
	}
	return nil
}

// firstToKeep never passes the checkpoint's own entry, which the library needs
// to match the next against.
func (c *checkpointer) firstToKeep(checkpoint uint64, pressure bool) uint64 {
	log, first := c.replica.log, checkpoint
	if !pressure {
		first = min(first, log.IndexKeeping(log.BytesAfter(checkpoint)+c.replica.host.CheckpointBytes))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLapsedHolds()
	for h := range c.holds {
		if log.BytesAfter(h.index) < maxHeldBytes {
			first = min(first, h.index)
		}
	}
	return first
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
