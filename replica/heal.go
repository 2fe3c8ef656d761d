package replica

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/store/vfs"
)

// The pause between a replica's treatments doubles while they follow each other closely.
const (
	firstHealingPause = 20 * time.Millisecond
	lastHealingPause  = 2 * time.Second
	// lastRepairPause is for a replica that works, since each attempt interrupts it.
	lastRepairPause = 30 * time.Second
)

// healer treats a replica for as long as something is wrong that can be mended.
// It looks at state, not events.
type healer struct {
	replica *replica

	mu      sync.Mutex
	running bool

	// These belong to run.
	pause     time.Duration
	treated   time.Time
	complaint string
}

// wake never blocks.
func (h *healer) wake() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.running {
		h.running = h.replica.tasks.start(h.run)
	}
}

func (h *healer) run() {
	r := h.replica
	if time.Since(h.treated) > lastRepairPause {
		h.pause = firstHealingPause
	}
	for h.goOn() {
		longest := lastRepairPause
		if r.quarantined() {
			longest = lastHealingPause
		}
		h.pause = min(h.pause, longest)
		wake.Sleep(r.ctx, h.pause/2+rand.N(h.pause/2)) // or two would keep asking each other at once
		if treat := r.treatment(); treat != nil {
			h.report(treat())
		}
		h.pause, h.treated = 2*h.pause, time.Now()
	}
}

// goOn ends the run in the same step as it finds nothing to do, so no wake is missed.
func (h *healer) goOn() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running = h.replica.treatment() != nil
	return h.running
}

func (h *healer) report(err error) {
	r := h.replica
	if err == nil {
		h.complaint = ""
	} else if r.ctx.Err() == nil && err.Error() != h.complaint {
		h.complaint = err.Error()
		r.named(r.logger.Warn()).Err(err).Msg("a replica cannot be healed yet")
	}
}

// treatment returns nil if the replica is well, or beyond help.
func (r *replica) treatment() func() error {
	switch fault := r.fault.Load(); {
	case r.ctx.Err() != nil:
	case fault == nil && r.damage.Load() != nil:
		return func() error { return r.repair(nil) }
	case fault == nil:
	case errors.Is(*fault, errLost):
		return r.askForRenewal
	case errors.Is(*fault, vfs.ErrDamaged):
		return func() error { return r.repair(fault) }
	case outOfSpace(*fault):
		return func() error { return r.resume(fault) }
	}
	return nil
}

// resume replays what could not be written. If there is still no room, the replica stops again.
func (r *replica) resume(fault *error) error {
	if !r.host.Healthy() {
		return errors.New("the disk takes no writes")
	}
	if r.reload(fault, nil); !r.quarantined() {
		r.named(r.logger.Info()).Msg("a replica that could not write is trying again")
	}
	return nil
}
