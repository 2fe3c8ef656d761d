package replica

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

const (
	// leastPassBytes makes a node with little data rest between passes.
	leastPassBytes = 4 << 30
	// scrubTurn bounds the time for which the scrub keeps one checkpoint's files on disk.
	scrubTurn = 5 * time.Second
)

var errTurnOver = errors.New("the scrub's turn is over")

// scrub reads all that the node has stored, over and over, so that damage is found
// while the other replicas are still intact.
func (h *Host) scrub() {
	limiter := rate.NewLimiter(rate.Limit(h.ScrubRate), h.ScrubRate)
	pace := func(bytes int) error {
		for ; bytes > h.ScrubRate; bytes -= h.ScrubRate {
			if err := limiter.WaitN(h.ctx, h.ScrubRate); err != nil {
				return err
			}
		}
		return limiter.WaitN(h.ctx, bytes)
	}
	for {
		rested := time.After(time.Duration(leastPassBytes / float64(h.ScrubRate) * float64(time.Second)))
		for _, r := range h.all() {
			_ = r.tasks.run(func() error { return r.scrub(pace) }) // it fails only as the replica closes
		}
		if err := h.wal.Scrub(pace); errors.Is(err, vfs.ErrDamaged) {
			h.Logger.Error().Err(err).Msg("the scrub found damage in the write-ahead log, whose sound records are being moved")
		}
		select {
		case <-rested:
		case <-h.ctx.Done():
			return
		}
	}
}

func (r *replica) scrub(pace func(bytes int) error) error {
	sound := true
	for from, turn := uint64(0), scrubTurn; ; {
		r.mu.Lock()
		messages := r.store
		if messages == nil || r.quarantined() {
			r.mu.Unlock()
			return nil
		}
		files := messages.Export()
		r.mu.Unlock()

		began := time.Now()
		next, err := files.Scrub(from, func(bytes int) error {
			if time.Since(began) > turn {
				return errTurnOver
			}
			return cmp.Or(r.ctx.Err(), pace(bytes))
		})
		files.Close()
		if errors.Is(err, vfs.ErrDamaged) {
			sound = false
			r.noteUnreadable(err)
		}
		if err == nil && sound {
			r.mu.Lock()
			r.suspects = nil
			r.mu.Unlock()
		}
		if !errors.Is(err, errTurnOver) {
			return r.ctx.Err()
		}
		if next <= from {
			turn *= 2 // one file takes longer than that
		}
		from = next
	}
}

// noteUnreadable acts on damage that an export has met. If no segment of the present
// store is to blame, a new checkpoint replaces whatever is.
func (r *replica) noteUnreadable(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.store == nil:
		return
	case len(r.store.Damaged()) > 0 && !errors.Is(err, store.ErrStaleCheckpoint):
		r.noteDamage(err)
	default:
		r.named(r.logger.Warn()).Err(err).Msg("a checkpoint could not be read, and is written again")
	}
	r.checkpointer.stale = true
	r.checkpointer.request(false)
}

func (h *Host) noteDamagedEntry(log *wal.Log, index uint64, err error) {
	if r := h.owner(log); r != nil {
		r.noteDamagedEntry(index, err)
	}
}

// noteDamagedEntry gives the member up only if it still needs the entry.
func (r *replica) noteDamagedEntry(index uint64, err error) {
	if index >= r.appliedIndex.Load() {
		r.quarantine(lost(err))
	} else if c := &r.checkpointer; c.spoilt.Load() <= index {
		r.named(r.logger.Error()).Err(err).Msg("a log entry is damaged; it has been applied, so a checkpoint replaces it")
		c.spoilt.Store(index + 1)
		c.request(false)
	}
}
