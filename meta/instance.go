package meta

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/meta/disk"
)

const (
	// electionTimeout is the silence after which a leader is given up. The library
	// sends a heartbeat every tenth to fifth of it.
	electionTimeout = 500 * time.Millisecond
	// commitTimeout is only a backstop: a barrier follows each write, and tells
	// the followers of its commit.
	commitTimeout = 500 * time.Millisecond
	// defaultTrailingEntries is well over one AppendEntries, so that a follower
	// whose reply was lost can still match the leader's next request.
	defaultTrailingEntries = 256
	snapshotRetry          = 250 * time.Millisecond
)

// instance is one life of the Raft library. Group.runInstances alone opens and
// closes them.
type instance struct {
	group     *Group
	raft      *raft.Raft
	transport *raftnet.Transport
	stable    *raftnet.StableStore

	ctx    context.Context
	cancel context.CancelFunc // has the instance replaced
	tasks  sync.WaitGroup
	// replaced is closed once the next instance is open, or there will be none.
	replaced chan struct{}
}

// runInstances keeps an instance running until the member stops.
func (g *Group) runInstances() {
	replaced := make(chan struct{})
	defer func() { close(replaced) }()
	for g.ctx.Err() == nil {
		in, err := g.openInstance()
		close(replaced)
		replaced = in.replaced
		if err != nil {
			g.fail(fmt.Errorf("start Raft: %w", err))
		} else {
			in.tasks.Go(in.compact)
			in.supervise()
		}
		in.close()
	}
}

// openInstance returns an instance that needs closing even after an error.
func (g *Group) openInstance() (_ *instance, err error) {
	in := &instance{group: g, replaced: make(chan struct{})}
	in.ctx, in.cancel = context.WithCancel(g.ctx)
	in.stable = raftnet.NewStableStore(raftnet.Vote(g.store.Vote()), g.saveVote)
	in.transport = g.config.Network.Transport(raftnet.Options{
		Cluster: g.cluster, Member: g.self.Member, Intercept: in.intercept, Term: in.stable.Term,
	})
	g.machine.rewind()
	if in.raft, err = raft.NewRaft(g.raftConfig(), g.machine, g.store, in.stable, g.store, in.transport); err == nil {
		g.raft.Store(in.raft)
	}
	return in, err
}

func (in *instance) close() {
	in.cancel()
	_ = in.transport.Close() // first, to release the calls parked in it; it cannot fail
	if in.raft != nil {
		_ = in.raft.Shutdown().Error() // only waits
	}
	in.tasks.Wait()
}

func (g *Group) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(g.self.Member)
	c.Logger = telemetry.HCLog(libraryLogger(g.log))
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	c.CommitTimeout = commitTimeout
	c.TrailingLogs = cmp.Or(g.config.TrailingEntries, defaultTrailingEntries)
	c.SnapshotThreshold = math.MaxUint64 // it counts entries; compact goes by bytes
	c.NoSnapshotRestoreOnStart = true    // the machine is already at least that far
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	return c
}

// libraryLogger keeps the library's chatter for debugging. Otherwise it passes
// only errors, less those that merely follow from a peer being down or behind.
func libraryLogger(log zerolog.Logger) zerolog.Logger {
	if log.GetLevel() <= zerolog.DebugLevel && zerolog.GlobalLevel() <= zerolog.DebugLevel {
		return log
	}
	return log.Level(max(log.GetLevel(), zerolog.ErrorLevel)).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, message string) {
		switch message {
		case "failed to make requestVote RPC", "failed to heartbeat to", "failed to appendEntries to", "failed to get log":
			e.Discard()
		}
	}))
}

// saveVote runs on the library's main goroutine, which panics if a term cannot
// be stored. By then the store has stopped the member and logged why, so ending
// that goroutine spares the rest of the node.
func (g *Group) saveVote(v raftnet.Vote) error {
	if g.store.SetVote(disk.Vote(v)) != nil {
		runtime.Goexit()
	}
	return nil
}

// intercept guards the installation of snapshots. The transport calls it for one
// RPC at a time, so no append can come between the check and the install.
func (in *instance) intercept(rpc raft.RPC, pass func(raft.RPC) (any, error)) (any, error) {
	request, isSnapshot := rpc.Command.(*raft.InstallSnapshotRequest)
	if !isSnapshot || request.Term < in.stable.Term() {
		return pass(rpc)
	}
	// Installing would clear the log, and with it acknowledged entries that lie
	// beyond the snapshot.
	if in.group.store.Covers(request.LastLogIndex, request.LastLogTerm) {
		return &raft.InstallSnapshotResponse{Term: request.Term, Success: true}, nil
	}
	response, err := pass(rpc)
	if err == nil {
		in.group.log.Info().Uint64("index", request.LastLogIndex).Msg("installed the meta leader's snapshot")
	}
	// The instance still believes in the last index of the log that it cleared,
	// and would refuse what follows the snapshot.
	in.cancel()
	<-in.replaced
	return response, err
}

// compact takes a snapshot whenever the log has grown enough. The library then
// drops the entries that it covers.
func (in *instance) compact() {
	m := in.group.machine
	for pause(in.ctx, m.snapshotDue, nil, nil) {
		backlog := m.backlog.Load()
		if backlog < m.snapshotBytes {
			continue
		}
		if err := in.raft.Snapshot().Error(); err == nil {
			m.backlog.Add(-backlog)
		} else {
			// The cause passes (a replay, a change of voters, a full disk), and the next
			// entry asks again. A worse one has stopped the member already.
			in.group.log.Debug().Err(err).Msg("the meta snapshot is put off")
			pause(in.ctx, nil, nil, time.After(snapshotRetry))
		}
	}
}
