package store

import (
	"errors"
	"sync"
)

// A keeper deletes each file when its last holder lets go. The holders are the
// store, the checkpoint under way, the durable manifest and the open exports.
// It is safe for concurrent use.
type keeper struct {
	dir directory

	mu      sync.Mutex
	holds   map[uint64]int         // by file id
	durable *manifest              // never modified
	damaged map[uint64]segmentInfo // by id; only segments that are held

	// Deleting happens outside mu, because it is slow. It stops at close,
	// after which the ids may belong to the directory's next store.
	deleting sync.RWMutex
	closed   bool
}

func newKeeper(dir directory, durable *manifest) *keeper {
	k := &keeper{dir: dir, holds: make(map[uint64]int), durable: durable, damaged: make(map[uint64]segmentInfo)}
	k.hold(durable.fileIDs()...)
	return k
}

func (k *keeper) hold(ids ...uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holdLocked(ids)
}

func (k *keeper) holdLocked(ids []uint64) {
	for _, id := range ids {
		k.holds[id]++
	}
}

func (k *keeper) lastDurable() *manifest {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.durable
}

// holdDurable holds the files of the durable manifest, and returns it.
func (k *keeper) holdDurable() *manifest {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holdLocked(k.durable.fileIDs())
	return k.durable
}

// replaceDurable records that m has replaced the manifest on disk.
func (k *keeper) replaceDurable(m *manifest) error {
	k.mu.Lock()
	previous := k.durable
	k.durable = m
	k.holdLocked(m.fileIDs())
	k.mu.Unlock()
	_, err := k.release(previous.fileIDs()...)
	return err
}

// release undoes a hold, and returns how many ids have no holder left.
func (k *keeper) release(ids ...uint64) (freed int, err error) {
	var unheld []uint64
	k.mu.Lock()
	for _, id := range ids {
		if k.holds[id]--; k.holds[id] == 0 {
			delete(k.holds, id)
			delete(k.damaged, id)
			unheld = append(unheld, id)
		}
	}
	k.mu.Unlock()

	for _, id := range unheld {
		err = errors.Join(err, k.delete(id))
	}
	return len(unheld), err
}

func (k *keeper) delete(id uint64) error {
	k.deleting.RLock()
	defer k.deleting.RUnlock()
	if k.closed {
		return nil
	}
	return k.dir.remove(id)
}

// replaceIndex writes the index of a sealed segment that the caller holds.
func (k *keeper) replaceIndex(seg segmentFile, tables listing) {
	k.deleting.RLock()
	defer k.deleting.RUnlock()
	if !k.closed {
		k.dir.writeIndex(seg, tables)
	}
}

func (k *keeper) isClosed() bool {
	k.deleting.RLock()
	defer k.deleting.RUnlock()
	return k.closed
}

func (k *keeper) close() {
	k.deleting.Lock()
	defer k.deleting.Unlock()
	k.closed = true
}
