package wal

import (
	"errors"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/store/seal"
)

const (
	// Segments double from this size, so that a new node starts at once and a
	// quiet one stays small.
	firstSegmentBytes = 1 << 20

	// retryDelay is the pause between tries to get a segment on a full disk.
	retryDelay = 250 * time.Millisecond
)

// keeper has a segment ready before it is needed, and releases dead ones.
// Once the WAL is open, it alone may create, rename or remove files.
type keeper struct {
	wal  *WAL
	free []freeFile
}

// freeFile is a released segment that awaits recycling.
type freeFile struct {
	path string
	size int64
	key  seal.KeyID
}

// order asks for a segment of a size, though any from the minimum up will do.
type order struct {
	generation    uint64
	size, minimum int64
	bulky         bool // large batches are likely to fill it
}

func (k *keeper) run() {
	w := k.wal
	for {
		if err := k.tend(); err != nil {
			w.fail(err)
			return
		}
		k.reportFree()
		var retry <-chan time.Time
		if w.starved.Load() {
			retry = time.After(retryDelay)
		}
		select {
		case <-w.wakeKeeper:
		case <-retry:
		case <-w.stop:
			return
		}
	}
}

// tend does all that can be done for now. Its errors are permanent.
func (k *keeper) tend() error {
	for !k.wal.stopped.Load() {
		if err := k.releaseDead(); err != nil {
			return err
		}
		if err := k.dropStaleFree(); err != nil {
			return err
		}
		o, ok := k.nextOrder()
		if !ok {
			return k.trimFree()
		}
		s, err := k.prepare(o)
		var short shortage
		switch {
		case err == nil:
			k.deliver(s)
		case !errors.As(err, &short):
			return err
		case k.refuse(short.error):
			return k.trimFree()
		}
	}
	return nil
}

func (k *keeper) nextOrder() (order, bool) {
	w := k.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.ready) == 0 {
		current := w.current()
		size := min(2*current.size, w.options.SegmentBytes)
		if w.frugal {
			size = min(size, firstSegmentBytes)
		}
		// A spare would take space that a store may need, to replay what it had before a restart.
		needed := w.supply.wanted > 0 || w.starved.Load() || w.oldest <= w.condemned
		return order{current.generation + 1, size, minSegmentBytes, w.queue.bulky && !w.frugal}, needed || !w.frugal
	}
	last, wanted := w.ready[len(w.ready)-1], w.supply.wanted
	return order{last.generation + 1, wanted, wanted, !w.frugal}, wanted > last.size
}

func (k *keeper) deliver(s *segment) {
	w := k.wal
	w.mu.Lock()
	w.ready = append(w.ready, s)
	w.supply.wanted = 0 // whoever needs more will ask again
	wasStarved := w.starved.Swap(false)
	if w.oldest <= w.condemned {
		w.wakeCleaner.raise()
	}
	w.progress.Broadcast()
	w.mu.Unlock()
	if wasStarved {
		w.options.Logger.Info().Msg("the write-ahead log has space again")
	}
}

// refuse fails those who wait for a segment, and reports that it has. It does
// not if a segment has died meanwhile, since that one can be recycled.
func (k *keeper) refuse(cause error) bool {
	w := k.wal
	w.mu.Lock()
	if w.segments[0].generation < w.oldest || w.stopped.Load() {
		w.mu.Unlock()
		return false
	}
	w.supply = supply{refusals: w.supply.refusals + 1, cause: cause}
	newlyStarved := len(w.ready) == 0 && !w.starved.Swap(true)
	w.progress.Broadcast()
	w.mu.Unlock()
	if newlyStarved {
		w.options.Logger.Warn().Err(cause).Msg("the write-ahead log cannot get a new segment; free some disk space")
		w.wakeCleaner.raise()
	}
	return true
}

// releaseDead syncs the directory after each dead segment, so that a crash can
// leave no gap among the rest.
func (k *keeper) releaseDead() error {
	for s, condemned := k.takeDead(); s != nil; s, condemned = k.takeDead() {
		if err := k.release(s, condemned); err != nil {
			return err
		}
		if err := k.syncDir(); err != nil {
			return err
		}
	}
	return nil
}

// release keeps a file for recycling, unless it may be short or have bad sectors.
func (k *keeper) release(s *segment, condemned bool) error {
	options := &k.wal.options
	if err := s.close(); err != nil {
		return err
	}
	path := filePath(options.Dir, s.generation, suffixFree)
	if condemned || options.FS.Rename(s.path, path) != nil { // a rename can need space
		return options.FS.RemoveAll(s.path)
	}
	k.free = append(k.free, freeFile{path, s.size, s.key})
	return nil
}

func (k *keeper) takeDead() (s *segment, condemned bool) {
	w := k.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	if s = w.segments[0]; s.generation >= w.oldest {
		return nil, false
	}
	w.segments, w.looseKeys = slices.Delete(w.segments, 0, 1), append(w.looseKeys, s.key)
	return s, s.generation <= w.condemned
}

// dropStaleFree removes, for good, the free files that are not under the current key.
func (k *keeper) dropStaleFree() error {
	options := &k.wal.options
	for i, f := range slices.Backward(k.free) {
		if f.key == options.Keys.Current() {
			continue
		}
		if err := errors.Join(options.FS.RemoveAll(f.path), k.syncDir()); err != nil {
			return err
		}
		k.free = slices.Delete(k.free, i, i+1)
	}
	return nil
}

// trimFree removes the free files that are not worth their space. It keeps many,
// because segments die in bursts, and recycling one saves writing it twice.
func (k *keeper) trimFree() error {
	w := k.wal
	w.mu.Lock()
	allowance := max(w.ceiling()-w.usedBytes(), w.options.SegmentBytes)
	if w.frugal {
		allowance = 0
	}
	w.mu.Unlock()
	kept := k.free[:0]
	for _, f := range k.free {
		if f.size == w.options.SegmentBytes && f.size <= allowance {
			kept, allowance = append(kept, f), allowance-f.size
		} else if err := w.options.FS.RemoveAll(f.path); err != nil {
			return err
		}
	}
	k.free = kept
	return nil
}

func (k *keeper) syncDir() error {
	w := k.wal
	return w.preparing.time(func() error { return w.options.FS.SyncDir(w.options.Dir) })
}
