package remote

import (
	"sync"
	"sync/atomic"
)

// Bounds on the writes that a node has taken, and that are not yet answered.
const (
	maxNodeBytes   = 64 << 20
	maxStreamBytes = 8 << 20
	// A stream stops at one part in freeShare of what is still free. So streams
	// that are stuck leave room for those that are not, until there are over a dozen.
	freeShare = 4
	// assuredBytes are each stream's even when nothing is free, so that acks and
	// commands go on.
	assuredBytes = 4 << 10
)

// budget shares maxNodeBytes among a node's streams. They exceed it by at most
// one write, and assuredBytes each. Their buffers take less than twice what is counted.
type budget struct {
	used  atomic.Int64
	waits atomic.Uint64 // of writes, for room

	mu    sync.Mutex
	freed chan struct{} // non-nil while someone waits
}

// take reports whether a stream that holds some bytes may add a write. The size
// of the write counts against it only afterwards, or small ones could starve it.
func (b *budget) take(held, size int) bool {
	for {
		used := b.used.Load()
		if held >= share(used) && held+size > assuredBytes {
			return false
		}
		if b.used.CompareAndSwap(used, used+int64(size)) {
			return true
		}
	}
}

func share(used int64) int { return int(min(maxStreamBytes, (maxNodeBytes-used)/freeShare)) }

func (b *budget) give(size int) {
	b.used.Add(-int64(size))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.announceRoom()
}

// room returns a channel that closes when a stream that holds nothing may have room.
func (b *budget) room() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	freed := b.freed
	b.announceRoom() // it may have come since take failed
	return freed
}

func (b *budget) announceRoom() {
	if b.freed != nil && share(b.used.Load()) > 0 {
		close(b.freed)
		b.freed = nil
	}
}

// HeldBack counts the times that a write has had to wait for room.
func (c *Client) HeldBack() uint64 { return c.budget.waits.Load() }
