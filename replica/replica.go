package replica

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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

	mu       sync.Mutex
	store    *store.Store // nil while it is being replaced
	machine  *state.Machine
	applied  store.Position
	flushDue bool
	suspects []uint64 // segments that were damaged when the store was closed

	checkpointer checkpointer
	healer       healer
	digests      digests
	dropping     sync.Map // the ids of idle durable consumers on their way out

	assignment   atomic.Pointer[proto.Assignment] // nil until the meta group has spoken
	reassigned   chan struct{}                    // wakes the steward
	closedWith   atomic.Pointer[roster]           // the last instance's
	contents     atomic.Pointer[proto.ReplicaReport]
	handed       atomic.Pointer[handed]
	handing      atomic.Bool                   // a step-down is under way
	instance     atomic.Pointer[instance]      // nil while closed
	leader       atomic.Pointer[leader.Leader] // nil unless leading
	following    atomic.Pointer[following]
	progress     progress
	appliedIndex atomic.Uint64 // for those who cannot wait for mu
	committed    atomic.Uint64 // as far as a leader has told this instance

	fault        atomic.Pointer[error]     // why it is quarantined
	damage       atomic.Pointer[error]     // in a store that works otherwise
	steppedAside atomic.Int64              // when it last did so over a damaged message
	leaderless   atomic.Pointer[time.Time] // since when it has been
	remains      atomic.Pointer[remains]   // of a lost member, once they have been looked at
}

func newReplica(h *Host, address raftnet.Address, log *wal.Log) *replica {
	r := &replica{host: h, address: address, log: log, reassigned: make(chan struct{}, 1)}
	r.logger = h.Logger.With().Uint64("stream_id", uint64(address.Group.Stream)).Logger()
	r.ctx, r.cancel = context.WithCancelCause(h.ctx)
	r.checkpointer.replica, r.healer.replica = r, r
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
// starts again from whichever checkpoint is then there. It ends the quarantine
// for the given fault, and does nothing under any other.
func (r *replica) reload(fault *error, replaceFiles func()) {
	r.life.Lock()
	defer r.life.Unlock()
	r.closeInstance()
	r.files.Lock()
	defer r.files.Unlock()
	if r.ctx.Err() != nil || r.fault.Load() != fault {
		return
	}
	_ = r.closeStore() // nothing is kept but its checkpoint, which is durable
	if replaceFiles != nil {
		replaceFiles()
	}
	if err := r.loadCheckpoint(); err != nil {
		r.changeFault(fault, err)
	} else {
		r.fault.CompareAndSwap(fault, nil)
	}
	// It has to ask for its leader again, which then tells it what is committed.
	r.following.Store(nil)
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
	r.appliedIndex.Store(at.Index)
	r.digests.changed.Fire()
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
	case first > max(at.Index, 1):
		return vfs.Damaged(r.host.storeOptions(r.address).Dir, "its checkpoint is at entry %d, and the log starts at %d", at.Index, first)
	case term != at.Term && !received:
		return lost(vfs.Damaged(r.host.WALDir, "it holds entries %d to %d, which do not continue the stream's checkpoint at entry %d", first, last, at.Index))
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
	r.suspects = append(r.suspects, messages.Damaged()...)
	slices.Sort(r.suspects)
	r.suspects = slices.Compact(r.suspects)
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

// run is start, and waits for f.
func (t *tasks) run(f func() error) error {
	result := make(chan error, 1)
	if !t.start(func() { result <- f() }) {
		return errNotWorking
	}
	return <-result
}

func (t *tasks) stop() {
	t.mu.Lock()
	t.stopped = true
	t.mu.Unlock()
	t.running.Wait()
}
