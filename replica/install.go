package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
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
	// maxTransferStall keeps a peer whose disk has hung from holding up this end.
	maxTransferStall = time.Minute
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

func (h *Host) receiveCheckpoint(from proto.NodeID, conn net.Conn) {
	var o offer
	if err := readMessage(conn, &o); err != nil || o.From.Node() != from {
		return
	}
	r := h.replica(o.To.Group.Stream)
	if r == nil || r.address != o.To {
		return
	}
	defer closeWith(r.ctx, conn)()
	v, err := r.consider(o, conn)
	if err == nil {
		err = writeMessage(conn, &v)
	}
	if err != nil && r.ctx.Err() == nil && !r.quarantined() {
		r.named(r.logger.Warn()).Err(err).Msg("could not receive a checkpoint")
	}
}

// consider installs a checkpoint only if it goes beyond what this member has.
// A leader that missed a reply offers older ones, and installing such a one would
// wipe out entries that the member has acknowledged.
func (r *replica) consider(o offer, conn net.Conn) (verdict, error) {
	r.rpcs.Lock()
	defer r.rpcs.Unlock()
	if term := r.stable.Term(); term > o.Term || r.quarantined() {
		return verdict{Term: term}, nil
	}
	var err error
	if !r.covers(o) {
		if !r.host.receiving.TryAcquire(1) {
			return verdict{Busy: true}, nil
		}
		defer r.host.receiving.Release(1)
		// The instance is reopened before the reply, or it would go on with the
		// last index that it had before.
		r.reload(nil, func() { err = r.install(o, conn) })
	}
	covered := err == nil && !r.quarantined() && r.covers(o)
	if covered {
		err = r.log.WaitDurable(o.LastIndex)
	}
	return verdict{Term: r.stable.Term(), Covered: covered}, err
}

func (r *replica) covers(o offer) bool {
	term, _ := r.log.Term(o.LastIndex)
	return term == o.LastTerm || o.LastIndex <= r.position().Index
}

// install runs with the instance and the store closed.
func (r *replica) install(o offer, conn net.Conn) error {
	// An append that the library had already taken may have landed meanwhile.
	if r.covers(o) || r.stable.Term() > o.Term {
		return nil
	}
	err := r.receiveFiles(o, conn)
	if err == nil {
		r.forgetDamage()
		r.named(r.logger.Info()).Uint64("index", o.LastIndex).Str("from", r.host.nodeName(o.From.Node())).Msg("installed a checkpoint")
	}
	return err
}

// receiveFiles takes up an offer. It runs with the instance and the store closed.
func (r *replica) receiveFiles(o offer, conn net.Conn) error {
	// First the term: an older leader must not be told that its entries match.
	if err := r.stable.SetTerm(max(o.Term, r.stable.Term())); err != nil {
		return err
	}
	if err := writeMessage(conn, &verdict{Term: o.Term, SendFiles: true}); err != nil {
		return err
	}
	r.mu.Lock()
	suspects := r.suspects
	r.mu.Unlock()
	_, err := store.Receive(r.host.storeOptions(r.address), patient{conn}, suspects...)
	return err
}

// patient is a connection that fails once it has made no progress for long.
type patient struct{ net.Conn }

func (c patient) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(maxTransferStall)) // if it is closed, the read says so
	return c.Conn.Read(p)
}

func (c patient) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(maxTransferStall))
	return c.Conn.Write(p)
}

// closeWith closes conn when ctx ends, or when the result is called.
func closeWith(ctx context.Context, conn net.Conn) func() {
	closeConn := func() { _ = conn.Close() } // the exchange has its own acknowledgement
	stop := context.AfterFunc(ctx, closeConn)
	return func() {
		stop()
		closeConn()
	}
}

func writeMessage(conn io.Writer, message any) error {
	encoded := proto.Encode(message)
	_, err := conn.Write(append(binary.LittleEndian.AppendUint16(nil, uint16(len(encoded))), encoded...))
	return err
}

func readMessage(conn io.Reader, message any) error {
	var length uint16
	if err := binary.Read(conn, binary.LittleEndian, &length); err != nil {
		return fmt.Errorf("read from the other replica: %w", err)
	}
	encoded := make([]byte, length)
	if _, err := io.ReadFull(conn, encoded); err != nil {
		return fmt.Errorf("read from the other replica: %w", err)
	}
	return proto.DecodeTransient(encoded, message)
}
