package wal

import (
	"errors"
	"slices"
	"time"
)

const (
	// gracePeriod is how long owners have to compact before their entries are copied.
	gracePeriod = time.Second

	// A segment of which no more than one part in sparseRatio is live is copied
	// whatever the budget. Otherwise one label would make every WAL grow to it.
	sparseRatio = 64
)

// cleaner decides when old segments must go. It asks the owners of the logs that
// pin them to compact, and copies forward whatever is still live after that.
type cleaner struct {
	wal    *WAL
	warned uint64 // owners have been told about the generations before this
}

func (c *cleaner) run() {
	w := c.wal
	for {
		// Want of space is no failure: the next compaction or segment brings another try.
		if err := c.clean(); err != nil && !errors.Is(err, ErrNoSpace) && !w.stopped.Load() {
			w.fail(err)
		}
		select {
		case <-w.wakeCleaner:
		case <-w.stop:
			return
		}
	}
}

func (c *cleaner) clean() error {
	c.wal.sealCondemned()
	horizon := c.setHorizon()
	if horizon > c.warned {
		c.warned = horizon
		if c.warn(horizon) {
			c.awaitOwners(horizon)
		}
	}
	for {
		victim, cl, ok := c.chooseVictim(horizon)
		if !ok {
			return nil
		}
		if err := c.wal.copyForward(victim, cl); err != nil {
			return err
		}
	}
}

// setHorizon returns the generation before which segments should go: those beyond
// the budget, or all that are sealed if the disk is short. It is zero if none should.
func (c *cleaner) setHorizon() (horizon uint64) {
	w := c.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	used := w.usedBytes()
	for _, s := range w.sealedSegments() {
		if used <= w.options.BudgetBytes && !w.starved.Load() && !w.frugal {
			break
		}
		used, horizon = used-s.size, s.generation+1
	}
	w.horizon = horizon
	return horizon
}

// warn calls OnPinned for the logs with entries before the horizon, and reports
// whether it did. Labels and votes are left out: no owner can help with those.
func (c *cleaner) warn(horizon uint64) (warned bool) {
	w := c.wal
	if w.options.OnPinned == nil {
		return false
	}
	for _, l := range w.Logs() {
		w.mu.Lock()
		l.lastPinned = l.index.lastOlder(horizon, l.index.last())
		pins := l.lastPinned != 0
		w.mu.Unlock()
		if pins {
			w.options.OnPinned(l)
			warned = true
		}
	}
	return warned
}

// awaitOwners waits out the grace period, unless it is needless or too costly.
func (c *cleaner) awaitOwners(horizon uint64) {
	w := c.wal
	grace := time.NewTimer(gracePeriod)
	defer grace.Stop()
	defer w.wakeCleaner.raise() // the horizon may have moved meanwhile
	for {
		w.mu.Lock()
		over := w.oldest >= horizon || w.oldest <= w.condemned || w.usedBytes() > w.ceiling() || w.starved.Load()
		w.mu.Unlock()
		if over {
			return
		}
		select {
		case <-w.wakeCleaner:
		case <-grace.C:
			return
		case <-w.stop:
			return
		}
	}
}

// chooseVictim returns the oldest generation with live records, if it is worth
// copying, and the class to copy it in.
func (c *cleaner) chooseVictim(horizon uint64) (generation uint64, cl class, ok bool) {
	w := c.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	sealed := w.sealedSegments()
	i := slices.IndexFunc(sealed, func(s *segment) bool { return s.live > 0 })
	if i < 0 || w.stopped.Load() {
		return 0, bulk, false
	}
	victim := sealed[i]
	if w.starved.Load() {
		// Recycling is the only source of space now. It is worth half of what is
		// left, but only if no dead segment is on its way already.
		room := w.current().limit() - w.current().end
		return victim.generation, urgent, i == 0 && wholeBlocks(batchHeaderSize+victim.live) <= room/2
	}
	sparse := victim.live <= victim.filled/sparseRatio
	condemned := victim.generation <= w.condemned
	return victim.generation, bulk, sparse || condemned || victim.generation < horizon && mostlyGarbage(sealed[i:])
}

// mostlyGarbage is what bounds copying. A pass over the segments then frees more
// than it writes, and leaves too little garbage to call for another. So live data
// beyond the budget stays where it is, in about twice its size at most.
func mostlyGarbage(segments []*segment) bool {
	var filled, live int64
	for _, s := range segments {
		filled, live = filled+s.filled, live+s.live
	}
	return filled > 2*live
}

// sealedSegments returns the segments in use whose batches are all synced.
func (w *WAL) sealedSegments() []*segment {
	unsealed := w.current()
	if len(w.queue.batches) > 0 {
		unsealed = w.queue.batches[0].segment
	}
	return w.segments[:unsealed.generation-w.segments[0].generation]
}
