package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
)

var errStreamDeleted = errors.New("the stream was deleted")

// Ensure makes the member if it is new, and passes the assignment on to it.
// It must not run beside another Ensure, a Remove or Close.
func (h *Host) Ensure(cluster proto.ClusterID, a *proto.Assignment, member proto.MemberID, current bool) error {
	address := raftnet.Address{Cluster: cluster, Group: raftnet.Group{Stream: a.ID, Epoch: a.Epoch}, Member: member}
	r := h.replica(a.ID)
	switch {
	case r == nil:
		return h.create(address, a)
	case r.address.Cluster != cluster || r.address.Group != address.Group:
		return fmt.Errorf("stream %q is assigned here as %+v, but the disk holds %+v", a.Config.Name, address, r.address)
	case r.address.Member != member && !current:
		return nil
	case r.address.Member != member:
		// A node has one member of a group at a time, so the old one's removal has committed.
		if err := h.Remove(a.ID); err != nil {
			return err
		}
		return h.create(address, a)
	}
	r.assignment.Store(a)
	r.wakeSteward()
	if l := r.leader.Load(); l != nil {
		l.AssignmentChanged()
	}
	return nil
}

// create writes the store first: a member exists from its record in the WAL on,
// and from then a missing store is damage.
func (h *Host) create(address raftnet.Address, a *proto.Assignment) error {
	options := h.storeOptions(address)
	if used, err := store.HasMessages(options); err != nil {
		return err
	} else if used {
		return vfs.Damaged(h.WALDir, "it has no record of stream %q, whose messages are in %s", a.Config.Name, options.Dir)
	}
	messages, err := store.Create(options)
	if err == nil {
		err = messages.Close()
	}
	if err != nil {
		return fmt.Errorf("create the store of stream %q: %w", a.Config.Name, err)
	}
	log, err := h.wal.Create(proto.Encode(address), foundingEntries(a, address.Member)...)
	if err != nil {
		return fmt.Errorf("create the log of stream %q: %w", a.Config.Name, err)
	}
	h.start(address, log, a)
	return nil
}

// Remove deletes a replica. Its record in the WAL goes last, so that after a
// crash it is still held, and is removed again.
func (h *Host) Remove(id proto.StreamID) error {
	r := h.replica(id)
	if r == nil {
		return nil
	}
	h.supervisor.Remove(r)
	if err := r.close(errStreamDeleted); err != nil {
		r.logger.Warn().Err(err).Msg("could not close the store of a deleted stream")
	}
	if err := h.FS.RemoveAll(h.storeOptions(r.address).Dir); err != nil {
		return err
	}
	if err := h.FS.SyncDir(h.StreamsDir); err != nil {
		return err
	}
	if err := r.log.Remove(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.replicas, id)
	return nil
}

// sweepUnborn removes the empty stores of members whose creation never reached the WAL.
func (h *Host) sweepUnborn() error {
	names, err := h.FS.List(h.StreamsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		id, notOurs := strconv.ParseUint(name, 10, 64)
		if notOurs != nil || h.replica(proto.StreamID(id)) != nil {
			continue
		}
		options := h.storeOptions(raftnet.Address{Group: raftnet.Group{Stream: proto.StreamID(id)}})
		if used, unreadable := store.HasMessages(options); unreadable == nil && !used {
			err = errors.Join(err, h.FS.RemoveAll(options.Dir))
		}
	}
	return err
}

// Reconciled says that every assignment has been passed on.
func (h *Host) Reconciled() error { return nil }
