package store

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/store/vfs"
)

// urgent is what Reclaimable reports while erased or damaged bytes are on disk.
// It is beyond any threshold, but leaves room to add up a node's streams.
const urgent = 1 << 48

// A Checkpoint makes the store durable as it was at one moment, while the store
// goes on changing. Call Write, and then Finish.
type Checkpoint struct {
	store *Store

	// Fixed by BeginCheckpoint, and then Write's alone.
	manifest manifest
	state    state
	unsynced map[uint64]int64 // by segment id, about where the changes start
	rewrites []*rewrite
	held     []uint64
	// What the store's counters were, and so what this checkpoint settles.
	retiredBytes  int64
	erasures      int
	dropsIncoming bool

	err     error
	written bool
	cost    int64
}

// BeginCheckpoint captures the store, with the owner's position. It syncs nothing.
// The previous checkpoint must have finished.
func (s *Store) BeginCheckpoint(at Position) *Checkpoint {
	if s.checkpointing {
		panic("store: a checkpoint began before the previous one finished")
	}
	s.checkpointing = true
	for _, seg := range s.damagedSegments() {
		seg.flawed = true
	}
	if seg := s.active; s.err == nil && seg != nil && (seg.Live == 0 || seg.needsRewrite() || s.needsRecoding(seg)) {
		s.seal()
	}
	if s.Flush(); s.err != nil {
		return &Checkpoint{store: s, err: s.err}
	}

	s.saveIndex()

	at.Config = bytes.Clone(at.Config)
	c := &Checkpoint{
		store:         s,
		manifest:      manifest{Position: at, Totals: s.totals, Active: s.active != nil, Fill: s.fill, Owner: s.owner},
		state:         state{removed: s.removed.Clone(), subjects: s.subjects.freeze()},
		unsynced:      make(map[uint64]int64),
		rewrites:      s.planRewrites(),
		retiredBytes:  s.retiredBytes,
		erasures:      s.erasures,
		dropsIncoming: s.incoming != 0 && (at.Index >= s.incoming || s.rekeying && s.incomingOutdated()),
	}
	s.rekeying = false
	c.manifest.State.ID = s.newID()
	c.manifest.Segments = make([]segmentInfo, len(s.segments))
	c.held = make([]uint64, len(s.segments))
	for i, seg := range s.segments {
		c.manifest.Segments[i], c.held[i] = seg.segmentInfo, seg.ID
		if seg.synced < seg.Length {
			c.unsynced[seg.ID] = seg.synced
		}
	}
	s.keeper.hold(c.held...)
	return c
}

// Write makes the checkpoint durable, and deletes the files that only the
// previous one needed. ownerState is as of BeginCheckpoint. Call it once, without
// the owner's lock. After ErrPostponed the store goes on. After any other failure
// it stops at Finish, and Open yields either checkpoint.
func (c *Checkpoint) Write(ownerState []byte) error {
	if c.err == nil {
		c.state.owner = ownerState
		c.err = c.write(c.store.dir, c.store.keeper)
		c.written = c.err == nil
		if isHarmless(c.err) {
			c.err = c.postpone(c.store.dir, c.err)
		}
	}
	return c.err
}

// postpone removes the files that the checkpoint made.
func (c *Checkpoint) postpone(dir directory, cause error) error {
	err := errors.Join(dir.fs.RemoveAll(dir.join(draftName)), dir.remove(c.manifest.State.ID))
	for _, r := range c.rewrites {
		err = errors.Join(err, dir.remove(r.id))
	}
	if err != nil {
		return errors.Join(cause, err)
	}
	return fmt.Errorf("%w: %w", ErrPostponed, cause)
}

func (c *Checkpoint) write(dir directory, keeper *keeper) (err error) {
	if err := c.runRewrites(dir); err != nil {
		return err
	}
	m := c.manifest // a copy, so that the keeper does not keep all of c alive
	for _, info := range m.Segments {
		if from, changed := c.unsynced[info.ID]; changed {
			sync := func(file vfs.File) error { return syncGently(file, from, info.fileLength()) }
			if err := dir.use(dir.file(info.ID, segmentSuffix), sync); err != nil {
				return harmlessIfUnopened(keeper.blame(info, err))
			}
		}
	}
	c.state.removed.RemoveRange(0, m.Totals.FirstSeq)
	if m.State, err = dir.writeState(m.State.ID, c.state); err != nil {
		return err
	}
	manifestBytes, err := dir.commit(&m)
	if err != nil {
		return err
	}
	c.cost = manifestBytes + m.State.Length
	if err := keeper.replaceDurable(&m); err != nil || !c.dropsIncoming {
		return err
	}
	return dir.fs.RemoveAll(dir.incoming().path)
}

// syncGently syncs a file that has changed between two offsets, and lets the WAL's syncs in between.
func syncGently(file vfs.File, from, to int64) error {
	if err := file.Drain(from, to-from); err != nil {
		return err
	}
	return file.Sync()
}

// Finish ends the checkpoint, under the owner's lock, whatever Write returned,
// or in place of Write to give it up.
// It switches to the rewritten segments and frees those that they replace.
func (c *Checkpoint) Finish() {
	s := c.store
	s.checkpointing = false
	s.subjects.thaw()
	c.state = state{}
	if !errors.Is(c.err, ErrPostponed) {
		s.fail(c.err)
	}
	// After a failure every hold stays, since either manifest may be durable.
	if s.err != nil {
		return
	}
	if !c.written {
		c.cancel()
		return
	}
	// Rewrites that found no room are worth another try only if some was made.
	s.cramped = c.retiredBytes == 0 && len(c.rewrites) > 0
	for _, r := range c.rewrites {
		s.cramped = s.cramped && r.tables == nil && r.damaged == nil
		s.adopt(r)
	}
	for _, info := range c.manifest.Segments {
		if _, changed := c.unsynced[info.ID]; changed {
			s.markSynced(info)
		}
	}
	_, err := s.keeper.release(c.held...)
	s.fail(err)
	s.retiredBytes -= c.retiredBytes
	s.erasures -= c.erasures
	if c.dropsIncoming {
		s.incoming, s.incomingKeys = 0, nil
	}
}

func (s *Store) markSynced(info segmentInfo) {
	if seg := s.segmentOf(info); seg != nil {
		seg.synced = info.Length
	}
}

// cancel hands the work of a checkpoint that was never written to the next.
func (c *Checkpoint) cancel() {
	for _, r := range c.rewrites {
		for _, source := range r.sources {
			source.erased = source.erased || r.required
		}
	}
	_, err := c.store.keeper.release(c.held...)
	c.store.fail(err)
}

// Cost returns the bytes of manifest and state that Write wrote.
func (c *Checkpoint) Cost() int64 { return c.cost }

// Reclaimable returns about how many bytes of disk checkpoints would free, in
// constant time. One checkpoint rewrites only so much, so it may take several.
// It omits damaged segments, and sparse ones while the last checkpoint had no
// room to rewrite any; every checkpoint tries those again.
// After Erase it is very large, until a checkpoint has destroyed the bytes,
// and so it is while a checkpoint might mend a damaged segment.
func (s *Store) Reclaimable() int64 {
	switch {
	case s.err != nil:
		return 0
	case s.erasures > 0:
		return urgent
	case s.cramped:
		return s.retiredBytes
	case s.hasMendable():
		return urgent
	}
	return s.retiredBytes + s.sparseBytes
}
