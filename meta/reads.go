package meta

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// Peer is a node that belongs to the cluster. Tags must not be modified.
type Peer struct {
	ID       proto.NodeID
	Name     string
	Tags     []string
	Voter    bool
	Draining bool
	// Superseded says that a new node has taken its name. It drains until it is removed.
	Superseded bool
	// Version is the newest semantics version that its build supports, from 1.
	Version uint32
	// Leavers counts the replicas that are on their way off it.
	Leavers int
}

// Cluster returns the cluster's id, which is empty until the node has found one.
func (g *Group) Cluster() proto.ClusterID {
	if !closed(g.joined) {
		return ""
	}
	return g.cluster
}

// Leader returns the node that leads the meta group, as far as this one knows.
func (g *Group) Leader() (proto.NodeID, bool) {
	if leader := g.leader.Load(); leader != nil {
		return *leader, true
	}
	return "", false
}

// Synced reports whether the node is a peer, and has caught up with a leader
// since it started, and since the group was last recovered.
func (g *Group) Synced() bool {
	epoch := g.syncedIn.Load()
	return epoch != nil && *epoch == g.store.Epoch()
}

// Changed returns a channel that is closed at the next change of the map, the
// leader, Synced or Err. Take it before reading them.
func (g *Group) Changed() <-chan struct{} { return g.changed.Next() }

// Stream returns the tenant's stream of that name from the local map, or nil.
func (g *Group) Stream(tenant, name string) (a *proto.Assignment) {
	g.machine.read(func(s *state.State) { a = s.Stream(tenant, name) })
	return a
}

// StreamByID returns the stream with that id from the local map, or nil.
func (g *Group) StreamByID(id proto.StreamID) (a *proto.Assignment) {
	g.machine.read(func(s *state.State) { a = s.StreamByID(id) })
	return a
}

// Route returns the tenant's stream that captures the subject, or nil. It does
// not allocate, and never waits for the disk or the network.
func (g *Group) Route(tenant, subject string) (a *proto.Assignment) {
	g.machine.read(func(s *state.State) { a = s.Route(tenant, subject) })
	return a
}

// Streams returns the tenant's streams from the local map, by name.
func (g *Group) Streams(tenant string) (streams []*proto.Assignment) {
	g.machine.read(func(s *state.State) { streams = s.Streams(tenant) })
	return streams
}

// Mirrors names, from the local map, the tenant's streams that mirror the origin.
func (g *Group) Mirrors(tenant, origin string) (names []string) {
	g.machine.read(func(s *state.State) { names = s.Mirrors(tenant, origin) })
	return names
}

// AllStreams returns every tenant's streams from the local map, oldest first.
func (g *Group) AllStreams() (streams []*proto.Assignment) {
	g.machine.read(func(s *state.State) { streams = slices.Collect(s.All()) })
	slices.SortFunc(streams, func(a, b *proto.Assignment) int { return cmp.Compare(a.ID, b.ID) })
	return streams
}

// Nodes returns the peers by name, as placement needs them and this node sees
// them. Their loads count the streams' targets, and so no leavers.
func (g *Group) Nodes() []placement.Node { return g.candidates(nil) }

// Peers returns the cluster's nodes from the local map, by name.
func (g *Group) Peers() (peers []Peer) {
	g.machine.read(func(s *state.State) {
		for _, p := range s.Peers() {
			voter := slices.Contains(s.Voters().Voting, p.Member)
			id := p.Member.Node()
			peers = append(peers, Peer{
				ID: id, Name: p.Name, Tags: p.Tags, Voter: voter, Draining: s.Draining(id), Superseded: p.Superseded, Version: p.Supports(),
				Leavers: s.Leavers(id),
			})
		}
	})
	return peers
}
