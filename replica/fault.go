package replica

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// maxLeaderless is far longer than an election takes.
const maxLeaderless = 5 * time.Second

// errLost marks the fault of a member that may have forgotten a vote or an entry
// that it acknowledged. Were it ever to vote again, a write could be lost.
var errLost = errors.New("the replica has lost its log")

func lost(cause error) error { return fmt.Errorf("%w: %w", errLost, cause) }

// quarantine takes the replica out of its group, and leaves its files as they are
// until the healer has a cure. Any goroutine may call it, holding any lock.
func (r *replica) quarantine(err error) {
	if !errors.Is(err, errLost) {
		r.changeFault(nil, err)
		return
	}
	for !r.isLost() {
		r.changeFault(r.fault.Load(), err)
	}
}

// changeFault does nothing unless the present fault is old.
func (r *replica) changeFault(old *error, err error) {
	if old != nil && errors.Is(*old, errLost) || !r.fault.CompareAndSwap(old, &err) {
		return
	}
	if old == nil || (*old).Error() != err.Error() {
		r.named(r.logger.Error()).Err(err).Msg(prognosis(err))
	}
	r.host.supervisor.Review(r)
	r.tasks.start(func() {
		r.life.Lock()
		defer r.life.Unlock()
		if r.quarantined() {
			r.closeInstance()
		}
	})
	r.healer.wake()
}

func prognosis(err error) string {
	switch {
	case errors.Is(err, errLost):
		return "a replica has lost its log, and takes no part in its stream until it is rebuilt"
	case errors.Is(err, vfs.ErrDamaged):
		return "a replica is damaged, and takes no part in its stream until it is repaired"
	case outOfSpace(err):
		return "a replica cannot write, and takes no part in its stream until there is room"
	}
	return "the replica has stopped, and takes no part in its stream until the node restarts"
}

func outOfSpace(err error) bool { return vfs.Exhausted(err) || errors.Is(err, wal.ErrNoSpace) }

func (r *replica) quarantined() bool { return r.fault.Load() != nil }

func (r *replica) isLost() bool {
	fault := r.fault.Load()
	return fault != nil && errors.Is(*fault, errLost)
}

// noteDamage has a store repaired that works but for some of its messages. The
// replica goes on voting meanwhile, and leads only as a last resort.
func (r *replica) noteDamage(err error) {
	if r.damage.CompareAndSwap(nil, &err) {
		r.named(r.logger.Error()).Err(err).Msg("a replica is damaged, and will be repaired if an intact copy can be found")
		r.healer.wake()
	}
}

// Trouble says why one of the replicas cannot do its part, or returns nil. It
// names no file, and never blocks.
func (h *Host) Trouble() error {
	var troubles []string
	for _, r := range h.all() {
		if a := r.assignment.Load(); a != nil && a.Internal() {
			continue // clients are served without it
		}
		if why := r.trouble(); why != "" {
			troubles = append(troubles, fmt.Sprintf("stream %s %s", r.streamName(), why))
		}
	}
	switch len(troubles) {
	case 0:
		return nil
	case 1:
		return errors.New(troubles[0])
	}
	return fmt.Errorf("%s, and %d more streams are in trouble", slices.Min(troubles), len(troubles)-1)
}

func (r *replica) trouble() string {
	if r.quarantined() {
		return "has a replica here that has stopped"
	}
	if err := r.readiness(); err != nil {
		return "has no quorum: " + err.Error()
	}
	if since := r.leaderless.Load(); since != nil && time.Since(*since) > maxLeaderless && !r.hasLeader() {
		return "has no leader"
	}
	return ""
}

func (r *replica) streamName() string {
	if a := r.assignment.Load(); a != nil {
		return strconv.Quote(a.Config.Name)
	}
	return fmt.Sprint(r.address.Group.Stream)
}
