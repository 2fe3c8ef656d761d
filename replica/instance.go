package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/leader"
)

// instance is one life of the Raft library. Only its replica opens and closes it.
type instance struct {
	replica   *replica
	raft      *raft.Raft
	transport *raftnet.Transport
	cancel    context.CancelFunc
	watcher   sync.WaitGroup
	standing  atomic.Bool // a nomination is on its way
}

func raftConfig(member raft.ServerID, logger zerolog.Logger) *raft.Config {
	// The supervisor holds the elections, and barriers carry the commit index. At
	// the library's usual timers, a few hundred idle groups fill a core.
	const timer = time.Hour
	// What the library calls errors is routine here, such as a peer that is down.
	if logger.GetLevel() > zerolog.DebugLevel || zerolog.GlobalLevel() > zerolog.DebugLevel {
		logger = zerolog.Nop()
	}
	return &raft.Config{
		ProtocolVersion: raft.ProtocolVersionMax, LocalID: member, Logger: telemetry.HCLog(logger),
		HeartbeatTimeout: timer, ElectionTimeout: timer, LeaderLeaseTimeout: timer, CommitTimeout: timer,
		MaxAppendEntries: 16,
		BatchApplyCh:     true, // so that a proposal never blocks
		// Checkpoints and compaction are ours.
		SnapshotInterval: 24 * timer, SnapshotThreshold: math.MaxUint64, NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry: true,
	}
}

// openInstance needs r.life.
func (r *replica) openInstance() {
	defer r.host.supervisor.Review(r)
	if r.ctx.Err() != nil || r.quarantined() {
		return
	}
	r.committed.Store(0)
	in := &instance{replica: r}
	ctx, cancel := context.WithCancel(r.ctx)
	in.cancel = cancel
	in.transport = r.host.Network.Transport(raftnet.Options{
		Cluster: r.address.Cluster, Group: r.address.Group, Member: r.address.Member,
		Intercept: r.intercept, Term: r.stable.Term, Removed: r.removed,
	})
	snapshots := &snapshots{replica: r, opening: r.position()}
	// On a goroutine of its own, because a failing log ends its caller's.
	var opening sync.WaitGroup
	opening.Go(func() {
		var err error
		config := raftConfig(raft.ServerID(r.address.Member), r.logger)
		in.raft, err = raft.NewRaft(config, fsm{r}, logStore{r}, stableStore{r.stable, r}, snapshots, &transport{in.transport, r, ctx})
		if err != nil {
			r.quarantine(fmt.Errorf("start Raft: %w", err))
		}
	})
	opening.Wait()
	if in.raft == nil {
		cancel()
		_ = in.transport.Close() // never fails
		return
	}
	r.instance.Store(in)
	in.watcher.Go(func() { in.watch(ctx) })
}

// closeInstance needs r.life. Calls are answered before the wait for the
// library, which lasts as long as a stalled disk does.
func (r *replica) closeInstance() {
	in := r.instance.Swap(nil)
	if in == nil {
		return
	}
	r.closedWith.Store(new(rosterOf(in.raft.GetConfiguration().Configuration())))
	in.cancel()
	_ = in.transport.Close() // never fails
	in.watcher.Wait()
	r.host.supervisor.Review(r)
	_ = in.raft.Shutdown().Error() // nor does this
}

// reopen replaces the instance with a follower, unless it has been replaced already.
func (r *replica) reopen(in *instance) {
	r.tasks.start(func() {
		r.life.Lock()
		defer r.life.Unlock()
		if in != nil && r.instance.Load() == in {
			r.closeInstance()
			r.openInstance()
		}
	})
}

// role returns the library's state and the term that it belongs to.
func (in *instance) role() (raft.RaftState, uint64) {
	for {
		term := in.raft.CurrentTerm()
		if role := in.raft.State(); in.raft.CurrentTerm() == term {
			return role, term
		}
	}
}

// watch runs one Leader for each term that the instance wins.
func (in *instance) watch(ctx context.Context) {
	var led uint64
	for ctx.Err() == nil {
		if role, term := in.role(); role == raft.Leader && term > led {
			led = term
			in.lead(ctx, term)
			continue
		}
		select {
		case <-in.raft.LeaderCh():
			in.replica.host.supervisor.Review(in.replica)
		case <-ctx.Done():
		}
	}
}

func (in *instance) lead(ctx context.Context, term uint64) {
	r := in.replica
	steering, stopSteering := context.WithCancel(ctx)
	l := leader.New(term, leadership{r, in.raft, &proto.Lead{Context: steering, Stream: r.address.Group.Stream}}, &r.host.shared)
	r.progress.reset()
	r.progress.track(r.host.Mesh, r.roster())
	r.leader.Store(l)
	r.host.supervisor.Review(r)
	if term > firstElectedTerm {
		r.host.totals.elections.Add(1)
	}
	r.named(r.logger.Info()).Uint64("term", term).Msg("leading the stream")

	var running sync.WaitGroup
	running.Go(l.Run)
	running.Go(func() { (&steward{instance: in, leader: l}).run(steering) })
	in.awaitEndOfTerm(ctx, term)
	stopSteering()
	r.leader.Store(nil)
	if errors.Is(context.Cause(ctx), errStreamDeleted) {
		l.Resign(proto.EndConsumerDeleted)
	} else {
		l.Resign(proto.EndLeaderChanged)
	}
	r.host.supervisor.Review(r)
	running.Wait()
}

func (in *instance) awaitEndOfTerm(ctx context.Context, term uint64) {
	for {
		select {
		case <-in.raft.LeaderCh():
			if role, now := in.role(); role != raft.Leader || now != term {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
