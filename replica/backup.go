package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

const (
	// concurrentBackups bounds a node's memory: each holds a segment or two.
	concurrentBackups = 8
	// maxApplyWait is how long a replica is given to apply the entry asked for.
	maxApplyWait = 5 * time.Second
	// maxBackupStall keeps a reader that has stopped from pinning files for ever.
	maxBackupStall = 2 * time.Minute
)

var errNotWorking = proto.Errorf(proto.CodeUnavailable, "the node has no working replica of the stream")

// offerBackups registers the host's side of a backup.
func (h *Host) offerBackups() {
	slots := make(chan struct{}, concurrentBackups)
	h.Mesh.HandleConn(archive.TransferService, func(_ proto.NodeID, conn net.Conn) {
		_ = conn.SetReadDeadline(time.Now().Add(maxBackupStall)) // if it is closed, the read says so
		request, err := archive.Receive[archive.Request](conn)
		if err != nil {
			return
		}
		select {
		case slots <- struct{}{}:
			err = h.serveBackup(request, conn)
			<-slots
		default:
			err = proto.Errorf(proto.CodeBusy, "the node is already serving %d backups", concurrentBackups)
		}
		// Without this last word, the other end knows that the backup has failed.
		_ = reply(conn, archive.Reply{Err: proto.AsError(err), Done: err == nil})
	})
}

func reply(conn net.Conn, r archive.Reply) error {
	if err := conn.SetWriteDeadline(time.Now().Add(maxBackupStall)); err != nil {
		return err
	}
	return archive.Send(conn, r)
}

// serveBackup works as one of the replica's tasks, so that closing it waits.
func (h *Host) serveBackup(request archive.Request, conn net.Conn) error {
	r := h.replica(request.Stream)
	if r == nil {
		return errNotWorking
	}
	err := r.tasks.run(func() error { return r.sendBackup(request.Index, conn) })
	if errors.Is(err, vfs.ErrDamaged) {
		r.noteUnreadable(err)
		return proto.Errorf(proto.CodeDamaged, "the replica's files are damaged, or were replaced meanwhile; its node's log says more")
	}
	return err
}

func (r *replica) sendBackup(index uint64, conn net.Conn) error {
	defer context.AfterFunc(r.ctx, func() { _ = conn.Close() })()
	if err := r.awaitApplied(index); err != nil {
		return err
	}
	files, err := r.exportSince(index)
	if err != nil {
		return err
	}
	defer files.Close()
	image, err := state.ReadImage(files)
	if err != nil {
		return err
	}
	if err := reply(conn, archive.Reply{Config: new(image.Config())}); err != nil {
		return err
	}
	return image.Parts(func(p *proto.Part) error { return reply(conn, archive.Reply{Part: p}) })
}

// awaitApplied polls, since a leader never has to wait, and applying is too hot a
// path to signal from.
func (r *replica) awaitApplied(index uint64) error {
	const pause = 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(r.ctx, maxApplyWait)
	defer cancel()
	for r.position().Index < index && !r.quarantined() {
		if !wake.Sleep(ctx, pause) {
			return proto.Errorf(proto.CodeUnavailable, "the replica has not applied log entry %d", index)
		}
	}
	return nil
}

// exportSince pins a checkpoint that covers an applied entry, taking one if need be.
func (r *replica) exportSince(index uint64) (*store.Export, error) {
	c := &r.checkpointer
	switch err := c.save(func() bool { return c.index < index }); {
	case errors.Is(err, store.ErrPostponed), errors.Is(err, wal.ErrNoSpace):
		return nil, proto.Errorf(proto.CodeUnavailable, "the replica cannot write a checkpoint; its disk may be full")
	case err != nil:
		r.quarantine(fmt.Errorf("write a checkpoint: %w", err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.quarantined() || r.store == nil || c.index < index {
		return nil, errNotWorking
	}
	return r.store.Export(), nil
}
