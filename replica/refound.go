package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// remains is how far a stream would reach if it were recovered from a lost member.
type remains struct {
	lastIndex, lastTerm uint64
	usable              bool
}

// worth says whether a stream could be recovered from this replica, and up to which entry.
func (r *replica) worth() (lastIndex, lastTerm uint64, usable bool) {
	fault := r.fault.Load()
	if fault == nil || outOfSpace(*fault) {
		lastIndex, lastTerm = r.lastEntry()
		return lastIndex, lastTerm, true
	}
	if left := r.remains.Load(); left != nil {
		return left.lastIndex, left.lastTerm, left.usable
	}
	return 0, 0, false
}

// appraise looks at what a lost member has left, for an operator to choose a survivor by.
// That may read a whole WAL, so one replica does it at a time, and the others try later.
func (r *replica) appraise() {
	if !r.host.appraising.TryLock() {
		return
	}
	defer r.host.appraising.Unlock()
	r.life.Lock()
	defer r.life.Unlock()
	r.closeInstance()
	r.files.Lock()
	defer r.files.Unlock()
	entries, err := r.legacy()
	if err != nil && !errors.Is(err, vfs.ErrDamaged) {
		return // the cause may pass
	}
	left := &remains{usable: err == nil}
	if len(entries) > 0 {
		left.lastIndex, left.lastTerm = entries[len(entries)-1].Index, entries[len(entries)-1].Term
	}
	r.remains.Store(left)
}

// legacy returns a log that continues the store's checkpoint as far as entries can be
// read, committed or not. It closes the store, which nothing else may be using.
func (r *replica) legacy() ([]wal.Entry, error) {
	_ = r.closeStore() // nothing is kept but its checkpoint, which is durable
	messages, at, _, err := store.Open(r.host.storeOptions(r.address))
	if err != nil {
		return nil, err
	}
	if err := messages.Close(); err != nil {
		return nil, err
	}
	readable, err := r.readableEntries(at.Index)
	if err != nil {
		return nil, err
	}
	var entries []wal.Entry
	if at.Index > 0 {
		entries = append(entries, placeholder(at))
	}
	next := at.Index + 1
	for _, e := range readable {
		if e.Index == at.Index && e.Term != at.Term {
			break // the rest was overruled by a checkpoint from the leader
		} else if e.Index == next {
			entries, next = append(entries, e), next+1
		}
	}
	return entries, nil
}

// readableEntries returns a run of entries that includes from, if it can. Only damage
// cuts the run short: to give up entries for any other error would lose them needlessly.
func (r *replica) readableEntries(from uint64) (entries []wal.Entry, err error) {
	first, last := r.log.Bounds()
	if last == 0 {
		return r.host.salvage(r.address, from)
	}
	for index := max(first, from); index <= last; index++ {
		switch e, err := r.log.Entry(index); {
		case err == nil:
			entries = append(entries, e)
		case !errors.Is(err, vfs.ErrDamaged):
			return nil, err
		case index > from:
			return entries, nil
		}
	}
	return entries, nil
}

// salvage returns what the newest damaged WAL that knows a member has of its log.
func (h *Host) salvage(address raftnet.Address, from uint64) ([]wal.Entry, error) {
	dirs, err := h.setAside()
	if err != nil {
		return nil, err
	}
	wanted := proto.Encode(label{Address: address})
	for _, dir := range slices.Backward(dirs) {
		entries, err := wal.Salvage(h.FS, h.Keys, dir, func(label []byte) bool { return bytes.Equal(label, wanted) }, from)
		if err != nil || len(entries) > 0 {
			return entries, err
		}
	}
	return nil, nil
}

// refound makes a replica's files those of the only founder of a new epoch. Its log
// is the old one, and then a configuration in which it votes alone.
func (h *Host) refound(r *replica, address raftnet.Address, a *proto.Assignment) error {
	if a.Epoch <= r.address.Group.Epoch {
		return fmt.Errorf("stream %q is assigned here as founder %s, but the disk holds its later member %s", a.Config.Name, address.Member, r.address.Member)
	}
	h.supervisor.Remove(r)
	_ = r.close(context.Canceled) // as in legacy
	h.appraising.Lock()
	entries, err := r.legacy()
	h.appraising.Unlock()
	if err != nil {
		return fmt.Errorf("recover stream %q: %w", a.Config.Name, err)
	}
	founding := foundingEntries(a, address.Member)[0]
	if len(entries) > 0 {
		last := entries[len(entries)-1]
		founding.Index, founding.Term = last.Index+1, last.Term+1
	}
	h.Logger.Warn().Str("tenant", a.Tenant).Str("stream", a.Config.Name).Uint64("last_index", founding.Index-1).
		Msg("recovering a stream from this node's replica alone, as an operator asked")
	return h.succeed(r, label{Address: address}, a, append(entries, founding)...)
}
