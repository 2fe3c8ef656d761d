package replica

import (
	"net"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
)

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
