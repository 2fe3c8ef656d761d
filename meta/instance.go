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
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/meta/disk"
	"github.com/flotillamq/flotilla/proto"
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
	// resumeInterval paces the attempts on a full disk, and lets the others elect a leader.
	resumeInterval = 2 * electionTimeout
	// pauseReportInterval is how long a member must work for its next pause to be news.
	pauseReportInterval = time.Minute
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

// runInstances keeps an instance running until the member stops, except while its disk is full.
func (g *Group) runInstances() {
	replaced := make(chan struct{})
	defer func() { close(replaced) }()
	var lastPause time.Time
	for g.ctx.Err() == nil {
		in, err := g.openInstance()
		close(replaced)
		replaced = in.replaced
		var work func()
		var full error
		if err != nil {
			g.fail(fmt.Errorf("start Raft: %w", err))
		} else {
			in.tasks.Go(in.compact)
			work, full = in.supervise()
		}
		in.close()
		if work != nil {
			work()
		}
		if full != nil {
			if time.Since(lastPause) > pauseReportInterval {
				g.log.Warn().Err(full).Msg("this node's member of the meta group sits out until its disk has room")
			}
			g.awaitRoom()
			lastPause = time.Now()
		}
	}
}

// awaitRoom returns once the store may be tried again, or the member has stopped.
func (g *Group) awaitRoom() {
	for pause(g.ctx, nil, nil, time.After(resumeInterval)) {
		if g.store.Resume() == nil {
			return
		}
		select {
		case cause := <-g.diskFull: // taken, or it would cause a second pause
			g.log.Debug().Err(cause).Msg("the meta group's disk still has no room")
		default:
		}
	}
}

// betweenInstances runs work while no instance uses the store.
func (g *Group) betweenInstances(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	select {
	case g.interludes <- func() { done <- work(); g.announce(true) }:
		return <-done
	case <-ctx.Done():
		return proto.Errorf(proto.CodeUnavailable, "the meta member of node %s is not running: %v", g.self.Name, ctx.Err())
	case <-g.ctx.Done():
		return g.explainStop()
	}
}

// followSnapshot brings the map up to a snapshot that was stored behind the library's back.
func (g *Group) followSnapshot() error {
	list, err := g.store.List()
	if err != nil || len(list) == 0 || list[0].Index <= g.machine.applied() {
		return err
	}
	_, source, err := g.store.Open(list[0].ID)
	if err != nil {
		return err
	}
	return g.machine.Restore(source)
}

// openInstance returns an instance that needs closing even after an error.
func (g *Group) openInstance() (_ *instance, err error) {
	in := &instance{group: g, replaced: make(chan struct{})}
	in.ctx, in.cancel = context.WithCancel(g.ctx)
	in.stable = raftnet.NewStableStore(raftnet.Vote(g.store.Vote()), g.saveVote)
	in.transport = g.config.Network.Transport(raftnet.Options{
		Cluster: g.cluster, Group: raftnet.Group{Epoch: g.store.Epoch()}, Member: g.self.Member,
		Intercept: in.intercept, Term: in.stable.Term,
	})
	if err := g.followSnapshot(); err != nil {
		return in, err
	}
	g.machine.rewind()
	if in.raft, err = raft.NewRaft(g.raftConfig(), g.machine, g.store, in.stable, g.store, pacedTransport{in.transport}); err == nil {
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
// be stored. By then the store has stopped or paused the member, so ending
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
			wake.Sleep(in.ctx, snapshotRetry)
		}
	}
}
