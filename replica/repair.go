package replica

import (
	"errors"
	"math/rand/v2"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
)

// A damaged store is replaced with a peer's checkpoint, of which only the files that
// differ travel. The log and the vote are elsewhere and intact, so the member forgets
// nothing that it has promised, and keeps its place in the group.
//
// The member sends a plea. The peer answers with an offer, or hangs up; the rest is
// as for a checkpoint from the leader.
const repairService = "stream.repair"

// maxPleaWait leaves a peer the time to reach an entry, and to write a checkpoint.
const maxPleaWait = maxApplyWait + 10*time.Second

type plea struct {
	To raftnet.Address `cbor:"1,keyasint"`
	// Index is the least that the checkpoint must cover.
	Index uint64 `cbor:"2,keyasint,omitempty"`
	// Desperate admits a peer that has damage of its own, which may lie elsewhere.
	Desperate bool `cbor:"3,keyasint,omitempty"`
}

var errNoDonor = errors.New("no other replica can supply an intact copy")

// repair ends the quarantine for fault, which is nil if the replica works.
func (r *replica) repair(fault *error) error {
	if fault == nil && !r.stillDamaged() {
		return nil
	}
	if !r.host.Healthy() {
		return errors.New("the disk takes no writes")
	}
	if r.logIsWhole() {
		return r.replaceStore(fault, "its own log", r.emptyStore)
	}
	err := errNoDonor
	for _, desperate := range []bool{false, true} {
		for _, donor := range r.donors() {
			if failure := r.repairFrom(donor, desperate, fault); failure == nil || r.fault.Load() != fault {
				return failure
			} else if !errors.Is(failure, errNoDonor) {
				err = failure
			}
		}
	}
	return err
}

// stillDamaged forgets damage that has gone with its messages.
func (r *replica) stillDamaged() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store != nil && len(r.store.Damaged())+len(r.suspects) == 0 {
		r.damage.Store(nil)
	}
	return r.damage.Load() != nil
}

// logIsWhole reports whether the store could be made again from the log alone.
func (r *replica) logIsWhole() bool {
	first, last := r.log.Bounds()
	if first > 1 {
		return false
	}
	for index := uint64(1); index <= last; index++ {
		// A first entry of another kind is a placeholder.
		if e, err := r.log.Entry(index); err != nil || index == 1 && raft.LogType(e.Kind) != raft.LogConfiguration {
			return false
		}
	}
	return true
}

// emptyStore runs with the store closed, and so with the log's start held still.
func (r *replica) emptyStore() error {
	if !r.logIsWhole() {
		return errors.New("the log was compacted meanwhile")
	}
	return r.host.createStore(r.address)
}

func (r *replica) donors() []proto.MemberID {
	members := r.roster().all()
	if a := r.assignment.Load(); a != nil {
		members = a.Holders()
	}
	members = without(members, []proto.MemberID{r.address.Member})
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

func (r *replica) repairFrom(donor proto.MemberID, desperate bool, fault *error) error {
	if !r.host.receiving.TryAcquire(1) {
		return errors.New("the node is receiving too many checkpoints")
	}
	defer r.host.receiving.Release(1)
	conn, err := r.host.Mesh.Dial(r.ctx, donor.Node(), repairService)
	if err != nil {
		return errNoDonor
	}
	defer closeWith(r.ctx, conn)()
	p := plea{To: r.address, Index: r.logStart(), Desperate: desperate}
	p.To.Member = donor
	var o offer
	if conn.SetReadDeadline(time.Now().Add(maxPleaWait)) != nil || writeMessage(conn, &p) != nil || readMessage(conn, &o) != nil {
		return errNoDonor
	}
	return r.replaceStore(fault, r.host.nodeName(donor.Node()), func() error {
		if o.LastIndex < r.logStart() {
			return errors.New("the log was compacted past the checkpoint on offer")
		}
		return r.receiveFiles(o, conn)
	})
}

// logStart is the least index from which the log could continue a checkpoint.
func (r *replica) logStart() uint64 {
	first, _ := r.log.Bounds()
	return max(first, 1)
}

func (r *replica) replaceStore(fault *error, source string, replaceFiles func() error) error {
	if l := r.leader.Load(); l != nil {
		_ = r.handOver(r.ctx, l, "") // else the reload costs an election
	}
	r.rpcs.Lock()
	defer r.rpcs.Unlock()
	err := errors.New("another fault got in between")
	r.reload(fault, func() {
		if err = replaceFiles(); err == nil {
			r.forgetDamage()
		}
	})
	if err == nil && !r.quarantined() {
		r.host.totals.repairs.Add(1)
		r.named(r.logger.Info()).Str("from", source).Msg("repaired a replica")
	}
	return err
}

func (r *replica) forgetDamage() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspects = nil
	r.damage.Store(nil)
	r.steppedAside.Store(0)
}

func (h *Host) answerPlea(_ proto.NodeID, conn net.Conn) {
	var p plea
	if readMessage(conn, &p) != nil || !h.sending.TryAcquire(1) {
		return
	}
	defer h.sending.Release(1)
	r := h.replica(p.To.Group.Stream)
	if r == nil || r.address != p.To || r.damage.Load() != nil && !p.Desperate {
		return
	}
	_ = r.tasks.run(func() error { return r.donate(p.Index, conn) }) // the other end reports it
}

func (r *replica) donate(index uint64, conn net.Conn) error {
	defer closeWith(r.ctx, conn)()
	if err := r.awaitApplied(index); err != nil {
		return err
	}
	// The latest, so that the other's log is not compacted past it meanwhile.
	files, err := r.exportSince(r.appliedIndex.Load())
	if err != nil {
		return err
	}
	defer files.Close()
	at := files.Position()
	_, err = r.offerFiles(offer{From: r.address.Member, Term: r.stable.Term(), LastIndex: at.Index, LastTerm: at.Term}, files, conn)
	return err
}
