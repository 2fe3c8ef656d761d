package replica

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
)

// maxBacklogBytes bounds the committed entries that a follower has yet to apply,
// which the library holds in memory.
const maxBacklogBytes = 32 << 20

// transport is what a stream's leader adds to the shared one.
type transport struct {
	*raftnet.Transport
	replica *replica
	ctx     context.Context // the instance's
}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	r, to := t.replica, proto.MemberID(id)
	t.awaitUnspared(to, request.Term)
	began := time.Now()
	r.progress.await(to, began)
	// The library's commit index may count a copy that is not yet on our disk.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, r.log.Durable())
	err := t.Transport.AppendEntries(id, target, request, response)
	if err != nil || !response.Success {
		return err
	}
	if !r.host.shortOfDisk(to.Node()) {
		r.progress.setBytes(to, r.contents.Load().Bytes)
	}
	if outrun := r.progress.reached(to, request.PrevLogEntry+uint64(len(request.Entries))); outrun {
		t.rest(request, time.Since(began))
	}
	return nil
}

// intercept stands between the network and a member's instance.
func (r *replica) intercept(rpc raft.RPC, pass func(raft.RPC) (any, error)) (any, error) {
	switch request := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		return r.receiveEntries(request, func() (any, error) { return pass(rpc) })
	case *raft.InstallSnapshotRequest:
		return nil, errOwnCheckpoints
	case *raft.TimeoutNowRequest:
		if r.host.retiring.Load() || !r.host.Healthy() {
			return nil, errors.New("the node is shutting down, or its disk is not well")
		}
		r.handed.Store(&handed{r.stable.Term() + 1, time.Now()})
		defer r.host.supervisor.Review(r) // in case it loses
	case *raft.RequestVoteRequest:
		// A vote may end the term of a leader that this member thought was working.
		defer r.host.supervisor.Review(r)
	}
	return pass(rpc)
}

func (r *replica) receiveEntries(request *raft.AppendEntriesRequest, pass func() (any, error)) (any, error) {
	// Refused here, the leader just tries again. A failed append would cost a reopening.
	if r.quarantined() || !r.host.Healthy() {
		return nil, errors.New("the member's disk is full, stalled or broken")
	}
	if r.log.BytesAfter(r.appliedIndex.Load())-r.log.BytesAfter(r.committed.Load()) > maxBacklogBytes {
		return nil, errors.New("the member has too many entries to apply")
	}
	if !r.rpcs.TryLock() {
		return nil, errors.New("the member is receiving a checkpoint")
	}
	defer r.rpcs.Unlock()
	last := request.PrevLogEntry + uint64(len(request.Entries))
	r.skipCompacted(request)
	reply, err := pass()
	if err != nil {
		return nil, err
	}
	response := reply.(*raft.AppendEntriesResponse)
	if response.Term == request.Term {
		sender := proto.MemberID(request.ID)
		r.Follow(sender, request.Term, r.host.Mesh.Epoch(sender.Node()))
		// The library leaves a nominee that has lost a candidate, which ignores the next nomination.
		defer r.Withdraw(request.Term)
	}
	if response.Success {
		r.committed.Store(min(request.LeaderCommitIndex, last))
		err = r.log.WaitDurable(last)
	}
	return response, err
}

// skipCompacted drops the part of a request that lies before this member's log.
// That part is committed, so every leader of the current term or a later one has
// the same; but the library, unable to compare it, would send the leader ever
// further back. It goes on to refuse a request of an older term.
func (r *replica) skipCompacted(request *raft.AppendEntriesRequest) {
	first, _ := r.log.Bounds()
	term, ok := r.log.Term(first)
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	if !ok || first <= 1 || request.PrevLogEntry >= first || heartbeat {
		return
	}
	request.Entries = request.Entries[min(first-request.PrevLogEntry, uint64(len(request.Entries))):]
	request.PrevLogEntry, request.PrevLogTerm = first, term
}
