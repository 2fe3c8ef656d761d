package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"time"

	"github.com/flotillamq/flotilla/internal/beat"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// keyPoll separates the looks at which key is current.
	keyPoll = 200 * time.Millisecond
	// rekeyPause separates passes while the key stays the same. They find what an
	// earlier one could not do, and the segments that a transfer has kept.
	rekeyPause = 15 * time.Second
	// rekeyRest is how many times as long as it has worked a pass leaves the disk alone.
	rekeyRest = 2
)

// checkKeys fails with seal.ErrKey if any file needs a key that is not among c.Keys.
// It uses only those, c.FS and the directories, and changes nothing. Open begins with
// it, since what cannot be decrypted must not be repaired or set aside.
func checkKeys(c Config) error {
	logs, err := c.setAside()
	if err != nil {
		return err
	}
	for _, dir := range append(logs, c.WALDir) {
		if err := vfs.CheckKeys(c.FS, dir, c.Keys); err != nil {
			return err
		}
	}
	stores, err := c.storesOnDisk()
	for _, o := range stores {
		if err := store.CheckKeys(o); err != nil {
			return err
		}
	}
	return err
}

func (c *Config) storesOnDisk() (stores []store.Options, err error) {
	names, err := c.FS.List(c.StreamsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if _, ours := streamOfDir(name); ours {
			stores = append(stores, store.Options{FS: c.FS, Dir: filepath.Join(c.StreamsDir, name), Keys: c.Keys})
		}
	}
	return stores, err
}

// KeysInUse counts the files of the stores, of the WAL and of those set aside, by the
// key that they are under, or zero for none. It reads the disk, a few files a stream.
// If it finds the current key alone, no power cut can bring back a file under another.
func (h *Host) KeysInUse() (map[seal.KeyID]int, error) {
	counts := map[seal.KeyID]int{}
	for _, key := range h.wal.Keys() {
		counts[key]++
	}
	logs, err := h.setAside()
	for _, dir := range logs {
		err = errors.Join(err, vfs.CountKeys(h.FS, dir, counts))
	}
	stores, unlisted := h.storesOnDisk()
	for _, o := range stores {
		err = errors.Join(err, store.CountKeys(o, counts))
	}
	if current := h.Keys.Current(); current != 0 && len(counts) == 1 && counts[current] > 0 {
		// A store deletes files without a sync. If it loses its manifest, it needs the key of each that returns.
		for _, o := range stores {
			if unsynced := h.FS.SyncDir(o.Dir); !errors.Is(unsynced, fs.ErrNotExist) {
				err = errors.Join(err, unsynced)
			}
		}
	}
	return counts, errors.Join(err, unlisted)
}

// watchKeys brings every file under the current key, or into plain form if there is
// none. The WAL does not wait for a pass over the stores, which may take hours.
func (h *Host) watchKeys() {
	h.done.Go(func() { h.pollKeys(h.wal.Rekey) })
	var key seal.KeyID
	var passed time.Time
	h.pollKeys(func() {
		if current := h.Keys.Current(); current != key || !h.Keys.Empty() && time.Since(passed) > rekeyPause {
			for _, r := range h.all() {
				_ = r.tasks.run(r.rekey) // it fails only as the replica closes
			}
			key, passed = current, time.Now()
		}
	})
}

func (h *Host) pollKeys(look func()) {
	look()
	beat.Every(h.ctx, keyPoll, look)
}

// rekey writes checkpoints for as long as each leaves fewer files under another key.
func (r *replica) rekey() error {
	for before := math.MaxInt; r.ctx.Err() == nil; {
		var began time.Time
		err := r.checkpointer.save(func() bool {
			outdated := r.store.Rekey()
			if outdated == 0 || outdated >= before {
				return false
			}
			before, began = outdated, time.Now()
			return true
		})
		switch {
		case errors.Is(err, store.ErrPostponed):
			r.named(r.logger.Warn()).Err(err).Msg("files under another encryption key have to wait")
			return nil
		case err != nil:
			r.quarantine(fmt.Errorf("write a checkpoint: %w", err))
			return nil
		case began.IsZero():
			return nil
		}
		wake.Sleep(r.ctx, rekeyRest*time.Since(began))
	}
	return r.ctx.Err()
}
