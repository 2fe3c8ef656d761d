package replica

import (
	"fmt"
	"time"
)

// flushDelay is how long the store may keep a short tail of messages in memory, so that
// small entries share a write. The log holds them until a checkpoint, whatever happens to it.
const flushDelay = 100 * time.Millisecond

// flushSoon needs r.mu.
func (r *replica) flushSoon() {
	if r.flushDue || !r.store.Unflushed() {
		return
	}
	r.flushDue = true
	time.AfterFunc(flushDelay, func() { r.tasks.start(r.flush) })
}

func (r *replica) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flushDue = false; r.store == nil || r.quarantined() {
		return
	}
	if r.store.Flush(); r.store.Err() != nil {
		r.quarantine(fmt.Errorf("write messages: %w", r.store.Err()))
	}
}
