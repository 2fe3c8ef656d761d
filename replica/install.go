package replica

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
)

// A checkpoint travels on a connection of its own. The leader sends an offer. The
// follower sends a verdict; if that asks for the files, they follow, and then
// another verdict.
const installService = "stream.install"

const (
	// installPause separates the attempts to catch one follower up.
	installPause = 250 * time.Millisecond
	// concurrentTransfers bounds a node's memory in each direction: a transfer holds
	// one segment, or one state file.
	concurrentTransfers = 4
)

type offer struct {
	To        raftnet.Address `cbor:"1,keyasint"`
	From      proto.MemberID  `cbor:"2,keyasint"`
	Term      uint64          `cbor:"3,keyasint"`
	LastIndex uint64          `cbor:"4,keyasint"`
	LastTerm  uint64          `cbor:"5,keyasint"`
}

type verdict struct {
	Term      uint64 `cbor:"1,keyasint,omitempty"`
	Covered   bool   `cbor:"2,keyasint,omitempty"` // it holds all that the checkpoint does
	SendFiles bool   `cbor:"3,keyasint,omitempty"`
	Busy      bool   `cbor:"4,keyasint,omitempty"` // its node is receiving too many
}

// InstallSnapshot catches a follower up. The library answers each failure with a
// longer back-off, and tries again only with the next entry. So a failure returns
// once another attempt is worth making, and has an entry proposed.
func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	r, files := t.replica, data.(*export)
	o := offer{To: r.address, From: r.address.Member, Term: request.Term, LastIndex: request.LastLogIndex, LastTerm: request.LastLogTerm}
	o.To.Member = proto.MemberID(id)
	v, err := t.sendCheckpoint(o, files)
	for err == nil && v.Busy {
		t.awaitReceiver(o)
		v, err = t.sendCheckpoint(o, files)
	}
	*response = raft.InstallSnapshotResponse{Term: v.Term, Success: v.Covered}
	switch {
	case err == nil && v.Covered:
		r.progress.reached(o.To.Member, o.LastIndex)
		return nil
	case err == nil && v.Term > o.Term:
		return nil
	case err == nil:
		err = errors.New("the follower did not take the checkpoint")
	}
	files.release()
	if t.ctx.Err() == nil && r.canReceive(o.To.Member) {
		r.named(r.logger.Warn()).Err(err).Str("to", r.host.nodeName(o.To.Member.Node())).Msg("could not send a checkpoint")
	}
	t.awaitReceiver(o)
	r.nudge()
	return err
}

func (r *replica) canReceive(m proto.MemberID) bool { return r.working(m) && !r.spared(m) }

// awaitReceiver also returns when the member, the offer's term or the instance has gone.
func (t *transport) awaitReceiver(o offer) {
	for wake.Sleep(t.ctx, installPause) {
		if r := t.replica; r.canReceive(o.To.Member) || r.removed(o.To.Member) || r.stable.Term() != o.Term {
			return
		}
	}
}

func (t *transport) sendCheckpoint(o offer, e *export) (v verdict, err error) {
	if t.replica.stable.Term() != o.Term {
		return v, raft.ErrLeadershipLost
	}
	r := t.replica
	if !r.canReceive(o.To.Member) {
		return v, errors.New("the follower cannot take a checkpoint now")
	}
	r.progress.await(o.To.Member, time.Now())
	if err := r.host.sending.Acquire(t.ctx, 1); err != nil {
		return v, err
	}
	defer r.host.sending.Release(1)
	conn, err := r.host.Mesh.Dial(t.ctx, o.To.Member.Node(), installService)
	if err != nil {
		return v, err
	}
	defer closeWith(t.ctx, conn)()
	if v, err = r.offerFiles(o, e.Export, conn); err != nil || !v.SendFiles {
		return v, err
	}
	var final verdict
	err = readMessage(conn, &final)
	return final, err
}

// offerFiles returns the first verdict, having sent the files if that asked for them.
func (r *replica) offerFiles(o offer, files *store.Export, conn net.Conn) (v verdict, err error) {
	if err := writeMessage(conn, &o); err != nil {
		return v, err
	}
	if err := readMessage(conn, &v); err != nil || !v.SendFiles {
		return v, err
	}
	if err = files.Send(patient{conn}); errors.Is(err, vfs.ErrDamaged) {
		r.noteUnreadable(err)
	}
	return v, err
}
