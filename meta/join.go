package meta

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/meta/disk"
	"github.com/flotillamq/flotilla/meta/founding"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// joinInterval paces the attempts to found or to join, between changes in the mesh.
	joinInterval = 200 * time.Millisecond
	// joinTimeout bounds one attempt.
	joinTimeout = 3 * time.Second
)

// foundingNetwork is the mesh as package founding needs it.
type foundingNetwork struct{ mesh *mesh.Mesh }

func (n foundingNetwork) Reachable() (nodes []proto.NodeID) {
	for _, p := range n.mesh.Peers() {
		if p.Up && p.ID != n.mesh.Self() {
			nodes = append(nodes, p.ID)
		}
	}
	return nodes
}

func (n foundingNetwork) Call(ctx context.Context, to proto.NodeID, request []byte) ([]byte, error) {
	return n.mesh.Call(ctx, to, foundingService, request)
}

// found settles which cluster the node belongs to, and makes the member's files.
// It reports false if the member stops first.
func (g *Group) found() bool {
	if g.config.Expect == 1 && g.config.HasSeeds && !g.rebuilding.Load() && !g.awaitCompany() {
		return false
	}
	for {
		links := g.mesh.Changed()
		ctx, cancel := context.WithTimeout(g.ctx, joinTimeout)
		charter, obstacle := g.founder.Try(ctx)
		cancel()
		err := g.founder.Err()
		if err == nil && charter != nil {
			err = g.adopt(charter)
		}
		if vfs.Exhausted(err) {
			charter, obstacle, err = nil, err, nil
		}
		switch {
		case err != nil:
			g.fail(err)
			return false
		case charter != nil:
			return true
		case g.ctx.Err() == nil && g.noteObstacle(obstacle):
			g.log.Info().Str("reason", obstacle.Error()).Msg("waiting to found or join a cluster")
		}
		if !pause(g.ctx, links, nil, time.After(joinInterval)) {
			return false
		}
	}
}

// awaitCompany waits a while for the first link, so that a wiped node does not
// found a second cluster beside its old one. It reports false if the member stops.
func (g *Group) awaitCompany() bool {
	g.log.Info().Msg("looking for an existing cluster before founding one")
	ctx, cancel := context.WithTimeout(g.ctx, joinTimeout)
	defer cancel()
	for {
		links := g.mesh.Changed()
		if len(foundingNetwork{g.mesh}.Reachable()) > 0 || !pause(ctx, links, nil, nil) {
			return g.ctx.Err() == nil
		}
	}
}

// noteObstacle keeps err for the answers to clients, and reports whether it is news.
func (g *Group) noteObstacle(err error) bool {
	if g.rebuilding.Load() && !errors.Is(err, errRebuilding) {
		err = fmt.Errorf("%w (%w)", errRebuilding, err)
	}
	old := g.obstacle.Swap(new(err.Error()))
	return old == nil || *old != err.Error()
}

// adopt makes the database before the record names the cluster. After a crash
// between the two, the database has served nobody and is made again.
func (g *Group) adopt(charter *founding.Charter) error {
	g.creating.Lock()
	defer g.creating.Unlock()
	var first []*raft.Log
	founder := charter.Names(g.self.Member)
	if founder {
		first = foundingLog(charter)
	}
	store, err := disk.Create(g.diskOptions(), first)
	if err != nil {
		return fmt.Errorf("create the meta database: %w", err)
	}
	if err := g.founder.Commit(charter); err != nil {
		return errors.Join(err, store.Close())
	}
	if g.obstacle.Store(nil); g.rebuilding.Load() {
		g.noteObstacle(errRebuilding)
	}
	g.store = store
	g.enter(charter.Cluster)
	g.log.Info().Str("cluster", string(charter.Cluster)).Bool("founder", founder).Msg("this node belongs to a cluster")
	return nil
}

// foundingLog returns the entries that every founder starts with, and nobody
// else: the Raft configuration, and then the founders as peers. The first leader
// thus knows them all, and no latecomer can take one's name.
func foundingLog(charter *founding.Charter) []*raft.Log {
	var config raft.Configuration
	log := []*raft.Log{{Index: 1, Term: 1, Type: raft.LogConfiguration}}
	for i, f := range charter.Founders {
		server := serverOf(f.Member, raft.Voter)
		if i >= voterCount(len(charter.Founders)) {
			server.Suffrage = raft.Nonvoter
		}
		config.Servers = append(config.Servers, server)
		entry := state.Entry{AddPeer: &state.AddPeer{Member: f.Member, Name: f.Name, Tags: f.Tags}}
		log = append(log, &raft.Log{Index: uint64(len(log) + 1), Term: 1, Type: raft.LogCommand, Data: entry.Encode()})
	}
	log[0].Data = raft.EncodeConfiguration(config)
	return log
}

func serverOf(member proto.MemberID, suffrage raft.ServerSuffrage) raft.Server {
	return raft.Server{Suffrage: suffrage, ID: raft.ServerID(member), Address: raft.ServerAddress(member)}
}

// join makes the node a peer, as it now is, and then Synced. It does so again in each new epoch.
func (g *Group) join() {
	for {
		changed, links := g.changed.Next(), g.mesh.Changed()
		var retry <-chan time.Time
		if !g.Synced() && !g.tryToSync() {
			retry = time.After(joinInterval)
		}
		if !pause(g.ctx, changed, links, retry) {
			return
		}
	}
}

func (g *Group) tryToSync() bool {
	epoch := g.store.Epoch()
	_, hasLeader := g.Leader()
	if hasLeader && g.CatchUp(g.ctx) == nil && g.isPeer() {
		g.endRebuild()
		g.obstacle.Store(nil)
		g.syncedIn.Store(&epoch)
		g.announce(true)
		return true
	}
	// No leader calls on a node that it does not know, whatever that node's own map says.
	if !hasLeader || !g.isPeer() {
		if refusal := g.askToJoin(); refusal != nil && g.noteObstacle(refusal) {
			g.log.Error().Err(refusal).Msg("the cluster refuses this node")
		}
	}
	return false
}

func (g *Group) isPeer() (yes bool) {
	g.machine.read(func(s *state.State) { yes = s.Has(g.self.Request()) })
	return yes
}

// askToJoin tries the nodes in turn until it meets the leader. It returns only a
// refusal: whether the node was admitted shows in the map.
func (g *Group) askToJoin() error {
	request := proto.Encode(g.self.Request())
	for _, p := range g.mesh.Peers() {
		if !p.Up || p.Cluster != g.cluster {
			continue
		}
		ctx, cancel := context.WithTimeout(g.ctx, joinTimeout)
		_, err := g.mesh.Call(ctx, p.ID, joinService, request)
		cancel()
		if err == nil || proto.CodeOf(err) == proto.CodeBadRequest {
			return err
		}
	}
	return nil
}
