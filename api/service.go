// Package api is the gateway: the one protocol-neutral service behind every
// front door. It runs on every node, and routes each request to the meta leader,
// a stream's leader, or both.
//
// Invariants:
//   - A write returns once it is on the disks of a majority.
//   - Reads are linearizable. "Not found" is said only after catching up with
//     the meta leader.
//   - A change of configuration returns once its stream has applied it too.
//   - Every error is a *proto.Error, and every call that blocks gives up by itself,
//     except that one that waits for replicas to move waits as long as they can.
//   - An operation that would cost a quorum, or the only copy, is refused.
//
// It is not for import outside Flotilla, and may change in any release.
package api

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/relay"
	"github.com/flotillamq/flotilla/api/tracing"
	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/internal/bus"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
)

// Service is one node's gateway.
type Service struct {
	mesh    *mesh.Mesh
	meta    *meta.Group
	bus     *bus.Bus
	streams *remote.Client
	relay   *relay.Relay
	log     zerolog.Logger

	spoolDir    string
	storage     storage
	watchers    []proto.LeadWatcher
	observers   []StreamObserver
	captures    captures
	replicas    Replicas
	led         ledCache
	traffic     traffic.Meters
	tracer      *tracing.Tracer
	retired     atomic.Bool
	rebalancing sync.Mutex
	mappings    mappings
	queues      queues
	keeper      doorkeeper
	audit       auditLog
	meter       meter
	chores      sync.WaitGroup // they end with serving

	// serving ends with Close, and recovering is held while this node recovers the meta group.
	serving     context.Context
	stopServing context.CancelFunc
	recovering  sync.Mutex
}

// New must be called before the mesh starts.
func New(m *mesh.Mesh, group *meta.Group, replicas Replicas, logger zerolog.Logger) *Service {
	s := &Service{
		mesh: m, meta: group, replicas: replicas, bus: bus.New(m, logger), streams: remote.NewClient(m, group.StreamByID), log: logger,
	}
	s.serving, s.stopServing = context.WithCancel(context.Background())
	s.startDoorkeeper()
	s.startAudit()
	s.startMeter()
	s.startRelay()
	s.SetQueuePolicy(proto.QueuePolicy{})
	s.WatchLeads(s.queues.watchLead)
	m.Handle(recoverService, s.serveRecover)
	m.Handle(straysService, s.serveStrays)
	m.Handle(encryptionService, s.serveEncryption)
	m.Handle(pulseService, s.servePulse)
	return s
}

// SetTracer turns spans on. It must be called before the mesh starts.
func (s *Service) SetTracer(t *tracing.Tracer) { s.tracer = t }

// Close stops the exchange of core messages, the relay, and the work that other nodes asked for.
func (s *Service) Close() {
	s.stopServing()
	s.chores.Wait()
	s.relay.Close()
	s.queues.workers.disband()
	s.recovering.Lock() // waits for a recovery to end
	defer s.recovering.Unlock()
	s.captures.close()
	s.bus.Close()
}

// Self describes this node, even before it has joined a cluster.
func (s *Service) Self() proto.NodeInfo {
	self, _ := s.mesh.Peer(s.mesh.Self())
	info := proto.NodeInfo{ID: self.ID, Name: self.Name, Online: true, Tags: self.Tags, Addresses: self.Addresses, Healthy: self.Healthy, FreeBytes: self.FreeBytes}
	n := s.surveyNodes().Node(self.ID)
	info.Voter, info.Draining, info.Replicas = n.Voter, n.Draining, n.Replicas+s.leavers()[n.ID]
	info.Shortages, info.Superseded, info.Version = self.Shortage.Names(), n.Superseded, proto.SemanticsVersion
	return info
}

// Cluster returns this node's view of the cluster, without asking another.
func (s *Service) Cluster() proto.ClusterInfo {
	c, leavers := s.surveyNodes(), s.leavers()
	info := proto.ClusterInfo{ID: s.meta.Cluster(), Version: s.meta.Version()}
	for _, n := range c.Nodes {
		link, _ := s.mesh.Peer(n.ID)
		info.Nodes = append(info.Nodes, proto.NodeInfo{
			ID: n.ID, Name: n.Name, Online: n.Up, Tags: n.Tags, Addresses: link.Addresses,
			Voter: n.Voter, Draining: n.Draining, Healthy: n.Online, FreeBytes: n.FreeBytes, Replicas: n.Replicas + leavers[n.ID],
			Shortages: n.Shortage.Names(), Superseded: n.Superseded, Version: n.Version,
		})
		if n.ID == c.Leader {
			info.Leader = n.Name
		}
	}
	return info
}

// leavers counts the replicas that are leaving each node, which its load does not.
func (s *Service) leavers() map[proto.NodeID]int {
	byNode := map[proto.NodeID]int{}
	for _, p := range s.meta.Peers() {
		byNode[p.ID] = p.Leavers
	}
	return byNode
}

// WatchNodes blocks until ctx ends, and calls changed when the cluster's nodes may have.
func (s *Service) WatchNodes(ctx context.Context, changed func()) {
	for {
		links, assignments := s.mesh.Changed(), s.meta.Changed()
		changed()
		select {
		case <-links:
		case <-assignments:
		case <-ctx.Done():
			return
		}
	}
}

func unavailable(format string, args ...any) error {
	return proto.Errorf(proto.CodeUnavailable, format, args...)
}

// nodeName falls back on the id of a node that is not a peer.
func (s *Service) nodeName(id proto.NodeID) string {
	peers := s.meta.Peers()
	if i := slices.IndexFunc(peers, func(p meta.Peer) bool { return p.ID == id }); i >= 0 {
		return peers[i].Name
	}
	return string(id)
}

// nameReplicas names the nodes that the leader has not met since it started.
func (s *Service) nameReplicas(group *proto.GroupInfo) {
	for i, r := range group.Replicas {
		if r.Name == string(r.Node) {
			group.Replicas[i].Name = s.nodeName(r.Node)
		}
	}
}
