package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/wal"
)

var errStreamDeleted = errors.New("the stream was deleted")

// Ensure makes the member if it is new, and passes the assignment on to it. It
// replaces another member only on the word of a current assignment. It must not run
// beside Close, or another Ensure or a Remove for the same stream.
func (h *Host) Ensure(cluster proto.ClusterID, a *proto.Assignment, member proto.MemberID, current bool) error {
	address := raftnet.Address{Cluster: cluster, Group: raftnet.Group{Stream: a.ID, Epoch: a.Epoch}, Member: member}
	r := h.replica(a.ID)
	switch {
	case r != nil && r.address == address:
		r.reassign(a)
		return nil
	case r != nil && (r.address.Cluster != cluster || current && r.address.Group.Epoch > a.Epoch):
		return fmt.Errorf("stream %q is assigned here as %+v, but the disk holds %+v", a.Config.Name, address, r.address)
	case r != nil && !current:
		return nil
	case r != nil && slices.Contains(a.Leaving, r.address.Member):
		return nil // of an earlier epoch, and kept until the survivor has proved to work
	case h.mayHaveForgotten(a.ID, r):
		return h.recordLost(r, address, a)
	case r == nil:
		return h.create(address, a)
	case slices.Contains(a.Founders, member): // which must never start empty in place of a replica
		return h.refound(r, address, a)
	}
	// A node has one member of a group at a time, so the old one's end has committed.
	if err := h.Remove(a.ID); err != nil {
		return err
	}
	return h.create(address, a)
}

func (r *replica) reassign(a *proto.Assignment) {
	r.assignment.Store(a)
	r.wakeSteward()
	if l := r.leader.Load(); l != nil {
		l.AssignmentChanged()
	}
}

// mayHaveForgotten reports whether this node may have run a member of the stream that
// its WAL does not know. r is the one that it does know, or nil.
func (h *Host) mayHaveForgotten(id proto.StreamID, r *replica) bool {
	if r == nil {
		return h.amnesia.Load() != nil || h.isOrphan(id)
	}
	return h.amnesia.Load() != nil && r.isLost()
}

func (h *Host) isOrphan(id proto.StreamID) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.orphans[id]
}

// create writes the store first: a member exists from its record in the WAL on,
// and from then a missing store is damage.
func (h *Host) create(address raftnet.Address, a *proto.Assignment) error {
	if err := h.createStore(address); err != nil {
		return err
	}
	return h.succeed(nil, label{Address: address}, a, foundingEntries(a, address.Member)...)
}

// makeStreamsDir has the first stores wait for one another. Or one could find the
// directory that another has yet to sync, and lose its files with it in a power cut.
func (h *Host) makeStreamsDir() (err error) {
	h.founding.Lock()
	defer h.founding.Unlock()
	if !h.hasStreamsDir {
		err = h.FS.MkdirAll(h.StreamsDir)
		h.hasStreamsDir = err == nil
	}
	return err
}

func (h *Host) createStore(address raftnet.Address) error {
	if err := h.makeStreamsDir(); err != nil {
		return fmt.Errorf("create the store: %w", err)
	}
	messages, err := store.Create(h.storeOptions(address))
	if err != nil {
		return fmt.Errorf("create the store: %w", err)
	}
	return messages.Close()
}

// recordLost keeps the member's store, in case the stream has to be recovered from it.
func (h *Host) recordLost(old *replica, address raftnet.Address, a *proto.Assignment) error {
	if old != nil {
		h.supervisor.Remove(old)
		_ = old.close(context.Canceled) // it has no store open
	} else if !h.isOrphan(a.ID) {
		if err := h.createStore(address); err != nil {
			return err
		}
	}
	return h.succeed(old, label{Address: address, Lost: true}, a)
}

// succeed starts a member with a new log, in place of a closed one if old is set.
func (h *Host) succeed(old *replica, l label, a *proto.Assignment, entries ...wal.Entry) error {
	log, err := h.wal.Create(proto.Encode(l), entries...)
	if err != nil {
		return fmt.Errorf("create the log of stream %q: %w", a.Config.Name, err)
	}
	if old != nil {
		err = old.log.Remove() // else the next start does
	}
	h.start(l, log, a)
	return err
}

// Remove deletes a replica. Its record in the WAL goes last, so that after a
// crash it is still held, and is removed again.
func (h *Host) Remove(id proto.StreamID) error {
	r := h.replica(id)
	if r != nil {
		h.supervisor.Remove(r)
		if err := r.close(errStreamDeleted); err != nil {
			r.logger.Warn().Err(err).Msg("could not close the store of a deleted stream")
		}
	} else if !h.isOrphan(id) {
		return nil
	}
	if err := h.FS.RemoveAll(h.storeOptions(raftnet.Address{Group: raftnet.Group{Stream: id}}).Dir); err != nil {
		return err
	}
	if err := h.FS.SyncDir(h.StreamsDir); err != nil {
		return err
	}
	if r != nil {
		if err := r.log.Remove(); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.replicas, id)
	delete(h.orphans, id)
	return nil
}
