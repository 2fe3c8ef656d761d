package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api/doctor"
	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// maxCensusWait keeps a frozen node from holding up a survey.
	maxCensusWait = 2 * time.Second
	maxOpenWait   = 2 * time.Second
	openPoll      = 50 * time.Millisecond
	consumersPage = 256
)

// surveyNodes is a snapshot without streams or reports. It asks no other node.
func (s *Service) surveyNodes() *topology.Cluster {
	c := &topology.Cluster{}
	if leader, known := s.meta.Leader(); known && s.mesh.Up(leader) {
		c.Leader = leader
	}
	peers := map[proto.NodeID]meta.Peer{}
	for _, p := range s.meta.Peers() {
		peers[p.ID] = p
	}
	for _, n := range s.meta.Nodes() {
		p := peers[n.ID]
		c.Nodes = append(c.Nodes, topology.Node{
			Node: n, Voter: p.Voter, Superseded: p.Superseded, Version: p.Version,
			Up: s.mesh.Up(n.ID), Link: s.mesh.Epoch(n.ID), Shortage: s.mesh.Shortage(n.ID),
		})
	}
	return c
}

// survey is a whole snapshot. It needs no quorum.
func (s *Service) survey(ctx context.Context) *topology.Cluster {
	c := s.surveyNodes()
	c.Streams = s.meta.AllStreams()
	s.takeCensus(ctx, c, nil)
	return c
}

// surveyStream is a snapshot with reports from one stream's nodes.
func (s *Service) surveyStream(ctx context.Context, a *proto.Assignment) *topology.Cluster {
	return onceOpen(ctx, func(ctx context.Context) *topology.Cluster {
		c := s.surveyNodes()
		c.Streams = []*proto.Assignment{a}
		s.takeCensus(ctx, c, topology.NodesOf(a.Holders()))
		return c
	})
}

// onceOpen gives replicas that were just assigned a moment to open, so that an
// operation on a new stream does not take them for lost.
func onceOpen(ctx context.Context, take func(context.Context) *topology.Cluster) *topology.Cluster {
	for began := time.Now(); ; {
		c := take(ctx)
		if !c.Opening() || time.Since(began) > maxOpenWait || !wake.Sleep(ctx, openPoll) {
			return c
		}
	}
}

// takeCensus fills in the reports of the given nodes, or with nil of all.
func (s *Service) takeCensus(ctx context.Context, c *topology.Cluster, only []proto.NodeID) {
	ctx, cancel := context.WithTimeout(ctx, maxCensusWait)
	defer cancel()
	var asking sync.WaitGroup
	for i := range c.Nodes {
		n := &c.Nodes[i]
		if !n.Up || only != nil && !slices.Contains(only, n.ID) {
			continue
		}
		asking.Go(func() {
			reports, err := s.streams.Census(ctx, n.ID)
			if err != nil {
				return // shows as nil Reports
			}
			n.Reports = make(map[proto.StreamID]proto.ReplicaReport, len(reports))
			for _, r := range reports {
				n.Reports[r.Stream] = r
			}
		})
	}
	asking.Wait()
}

// PlanPlacement says where a new stream would go, and creates nothing.
func (s *Service) PlanPlacement(ctx context.Context, config proto.StreamConfig) (*proto.PlacementPlan, error) {
	config.Name = cmp.Or(config.Name, "unnamed")
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if err := s.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return placement.Explain(placement.RequestFor(&config), s.meta.Nodes()), nil
}

// Stats sums what the reachable nodes report. It needs no quorum.
func (s *Service) Stats(ctx context.Context) (*proto.ClusterStats, error) {
	c := s.survey(ctx)
	stats := c.Totals()
	stats.Nodes = []proto.NodeStatus{}
	for _, node := range s.Cluster().Nodes {
		stats.Nodes = append(stats.Nodes, c.Status(node))
	}
	s.askEncryption(ctx, stats.Nodes)
	return &stats, nil
}

// Diagnose returns what is wrong with the cluster as this node sees it, the worst
// first. It needs no quorum, and takes at most a few seconds.
func (s *Service) Diagnose(ctx context.Context) ([]proto.Finding, error) {
	if errors.Is(s.meta.Err(), meta.ErrRemoved) {
		return nil, s.Ready() // its map is stale, and so would its advice be
	}
	e := doctor.Evidence{
		Cluster:   s.survey(ctx),
		Self:      s.mesh.Self(),
		Version:   s.meta.Version(),
		Groups:    map[proto.StreamID]proto.GroupInfo{},
		States:    map[proto.StreamID]*proto.StreamState{},
		Consumers: map[proto.StreamID][]*proto.ConsumerInfo{},
	}
	e.Strays = s.strays(ctx, e.Cluster)
	patience, cancel := context.WithTimeout(ctx, maxListWait)
	defer cancel()
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(concurrentInfos)
	for _, a := range topology.Where(e.Streams, e.HasQuorum) {
		asking.Go(func() error {
			answer, err := s.streams.Stream(a).Query(patience, wire.Query{Info: &proto.InfoOptions{}})
			if err != nil {
				return err
			}
			consumers := s.backlogged(patience, a, answer.Stream.State.Consumers)
			mu.Lock()
			defer mu.Unlock()
			e.Groups[a.ID], e.States[a.ID], e.Consumers[a.ID] = answer.Stream.Group, &answer.Stream.State, consumers
			return nil
		})
	}
	_ = asking.Wait() // each failure shows as a missing group
	if err := ctx.Err(); err != nil {
		return nil, unavailable("the diagnosis was cut short: %v", err)
	}
	e.Now = time.Now()
	return doctor.Examine(e), nil
}

// backlogged returns the consumers that have messages waiting, as far as the
// stream answers.
func (s *Service) backlogged(ctx context.Context, a *proto.Assignment, total int) (consumers []*proto.ConsumerInfo) {
	for offset := 0; offset < total; {
		answer, err := s.streams.Stream(a).Query(ctx, wire.Query{Consumers: &wire.Page{Offset: offset, Limit: consumersPage}})
		if err != nil || len(answer.Consumers) == 0 {
			break
		}
		offset += len(answer.Consumers)
		consumers = append(consumers, topology.Where(answer.Consumers, func(c *proto.ConsumerInfo) bool { return c.Pending > 0 })...)
	}
	return consumers
}
