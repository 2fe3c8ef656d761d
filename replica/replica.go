package replica

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/leader"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// replica is this node's member of one stream's group. Its log and state
// outlive any one instance of the Raft library.
//
// Locks are taken in the order rpcs, life, files, mu. A mesh handler takes none.
type replica struct {
	host    *Host
	address raftnet.Address
	log     *wal.Log
	stable  *raftnet.StableStore
	logger  zerolog.Logger
	// recovered is where the log ended when the node started. Nobody awaits a
	// digest from before then.
	recovered uint64

	ctx    context.Context
	cancel context.CancelCauseFunc
	tasks  tasks

	rpcs  sync.Mutex // held while an append or a checkpoint is being received
	life  sync.Mutex // held to open or close an instance
	files sync.Mutex // held to write a checkpoint, or to replace the store

	mu      sync.Mutex
	store   *store.Store // nil while it is being replaced
	machine *state.Machine
	applied store.Position

	checkpointer checkpointer
	digests      digests
	dropping     sync.Map // the ids of idle durable consumers on their way out

	assignment atomic.Pointer[proto.Assignment] // nil until the meta group has spoken
	reassigned chan struct{}                    // wakes the steward
	closedWith atomic.Pointer[roster]           // the last instance's
	contents   atomic.Pointer[proto.ReplicaReport]
	handed     atomic.Pointer[handed]
	handing    atomic.Bool                   // a step-down is under way
	instance   atomic.Pointer[instance]      // nil while closed
	leader     atomic.Pointer[leader.Leader] // nil unless leading
	following  atomic.Pointer[following]
	progress   progress
	fault      atomic.Pointer[error]
	damagedAt  atomic.Int64 // when it last stepped aside over a damaged message
}

func newReplica(h *Host, address raftnet.Address, log *wal.Log) *replica {
	r := &replica{host: h, address: address, log: log, reassigned: make(chan struct{}, 1)}
	r.logger = h.Logger.With().Uint64("stream_id", uint64(address.Group.Stream)).Logger()
	r.ctx, r.cancel = context.WithCancelCause(h.ctx)
	r.checkpointer.replica = r
	r.closedWith.Store(new(roster))
	r.contents.Store(new(proto.ReplicaReport))
	vote := log.Vote()
	// A founder's first entry is of a term that nobody voted in.
	lastIndex, lastTerm := r.lastEntry()
	r.recovered, vote.Term = lastIndex, max(vote.Term, lastTerm)
	r.stable = raftnet.NewStableStore(raftnet.Vote(vote), func(v raftnet.Vote) error { return log.SetVote(wal.Vote(v)) })
	return r
}

func (r *replica) lastEntry() (index, term uint64) {
	_, index = r.log.Bounds()
	term, _ = r.log.Term(index)
	return index, term
}

// reload shuts everything, lets replaceFiles work on the store's directory, and
// starts again from whichever checkpoint is then there.
func (r *replica) reload(replaceFiles func()) {
	r.life.Lock()
	defer r.life.Unlock()
	r.closeInstance()
	r.files.Lock()
	defer r.files.Unlock()
	if r.ctx.Err() != nil || r.quarantined() {
		return
	}
	err := r.closeStore()
	if err == nil && replaceFiles != nil {
		replaceFiles()
	}
	if err == nil {
		err = r.loadCheckpoint()
	}
	if err != nil {
		r.quarantine(err)
	}
	r.openInstance()
}

func (r *replica) loadCheckpoint() error {
	messages, at, saved, err := store.Open(r.host.storeOptions(r.address))
	if err != nil {
		return err
	}
	machine, err := state.Load(messages, saved)
	if err == nil {
		err = r.alignLog(at, messages.Received())
	}
	if err != nil {
		return errors.Join(err, messages.Close())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store, r.machine, r.applied = messages, machine, at
	r.checkpointer.reset(at.Index, int64(len(saved)), 0)
	r.digests.skipped()
	r.noteContents()
	return nil
}

// alignLog drops a log that does not continue a checkpoint from the leader, which
// covers all in it that was committed. A checkpoint of this member's own was of a
// durable entry: if that is gone, so may votes and acknowledged writes be.
func (r *replica) alignLog(at store.Position, received bool) error {
	first, last := r.log.Bounds()
	term, _ := r.log.Term(at.Index)
	switch {
	case first > max(at.Index, 1), term != at.Term && !received:
		return vfs.Damaged(r.host.WALDir, "it holds entries %d to %d, which do not continue the stream's checkpoint at entry %d", first, last, at.Index)
	case term != at.Term:
		return r.log.Reset(placeholder(at))
	}
	return nil
}

func (r *replica) closeStore() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	messages := r.store
	r.store, r.machine = nil, nil
	if messages == nil {
		return nil
	}
	return messages.Close()
}

// close stops the replica for good. It may be called again.
func (r *replica) close(cause error) error {
	r.cancel(cause)
	r.tasks.stop()
	r.life.Lock()
	defer r.life.Unlock()
	r.closeInstance()
	return r.closeStore()
}

// quarantine takes the replica out of its group, and leaves its files as they
// are. Any goroutine may call it, holding any lock.
func (r *replica) quarantine(err error) {
	if !r.fault.CompareAndSwap(nil, &err) {
		return
	}
	r.named(r.logger.Error()).Err(err).Msg("the replica has stopped, and takes no part in its stream until the node restarts")
	r.host.supervisor.Review(r)
	r.tasks.start(func() {
		r.life.Lock()
		defer r.life.Unlock()
		r.closeInstance()
	})
}

func (r *replica) quarantined() bool { return r.fault.Load() != nil }

// named adds the stream's name, which is not known until the meta group has spoken.
func (r *replica) named(event *zerolog.Event) *zerolog.Event {
	if a := r.assignment.Load(); a != nil {
		return event.Str("tenant", a.Tenant).Str("stream", a.Config.Name)
	}
	return event
}

// tasks are goroutines that any caller may start, until their owner stops.
type tasks struct {
	mu      sync.Mutex
	stopped bool
	running sync.WaitGroup
}

func (t *tasks) start(f func()) (started bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.stopped {
		t.running.Go(f)
	}
	return !t.stopped
}

func (t *tasks) stop() {
	t.mu.Lock()
	t.stopped = true
	t.mu.Unlock()
	t.running.Wait()
}
