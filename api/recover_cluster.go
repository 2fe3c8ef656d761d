package api

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/proto"
)

// The services between gateways. Their names and bodies are permanent.
var (
	// Empty, for the survivor. The reply is empty, and means that it leads the meta group.
	recoverService = mesh.Service{Name: "api.recover", Lane: mesh.LaneControl}
	// Empty, for any node. The reply lists the ids of its stray replicas.
	straysService = mesh.Service{Name: "api.strays", Lane: mesh.LaneControl}
)

// RecoverCluster founds a meta group that has lost its majority again, on the named
// node's member, and returns once that leads. What only the others had is lost.
func (s *Service) RecoverCluster(ctx context.Context, survivor string) error {
	node, err := s.findLinked(survivor)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maxRecovery)
	defer cancel()
	_, err = s.mesh.Call(ctx, node, recoverService)
	if _, answered := errors.AsType[*proto.Error](err); err != nil && !answered {
		return proto.Errorf(proto.CodeOutcomeUnknown, "node %s did not answer, and may or may not have recovered the cluster: %v", survivor, err)
	}
	return err
}

// findLinked is findNode without a quorum, on a node that may have no map. The map
// goes first, since a superseded node still calls itself by its former name.
func (s *Service) findLinked(name string) (proto.NodeID, error) {
	peers := s.meta.Peers()
	known := slices.IndexFunc(peers, func(p meta.Peer) bool { return p.Name == name })
	if known >= 0 && s.mesh.Up(peers[known].ID) {
		return peers[known].ID, nil
	}
	for _, p := range s.mesh.Peers() {
		if p.Name == name && p.Up {
			return p.ID, nil
		}
	}
	if known >= 0 {
		return "", unavailable("node %s is offline, or cannot be reached from this one", name)
	}
	return "", proto.Errorf(proto.CodeNodeNotFound, "this node knows of no node %q", name)
}

func (s *Service) serveRecover(request *mesh.Request) {
	if s.serving.Err() != nil || !s.recovering.TryLock() {
		request.Fail(proto.Errorf(proto.CodeConflict, "the survivor is already recovering the cluster, or is shutting down"))
		return
	}
	go func() {
		defer s.recovering.Unlock()
		ctx, cancel := context.WithTimeout(s.serving, maxRecovery)
		defer cancel()
		err := s.meta.Recover(ctx)
		if err == nil {
			s.recoverInternal(ctx)
		}
		request.Fail(err)
	}()
}

func (s *Service) serveStrays(request *mesh.Request) { request.Reply(proto.Encode(s.meta.Strays())) }

// strays asks the nodes that reported a replica of a stream which is not in the map.
// Only they can tell one that a recovery forgot from one that is being deleted.
func (s *Service) strays(ctx context.Context, c *topology.Cluster) map[proto.NodeID][]proto.StreamID {
	ctx, cancel := context.WithTimeout(ctx, maxCensusWait)
	defer cancel()
	unmapped := func(id proto.StreamID) bool { return s.meta.StreamByID(id) == nil }
	strays := map[proto.NodeID][]proto.StreamID{}
	for _, n := range c.Nodes {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(n.Reports)), unmapped) {
			continue
		}
		var ids []proto.StreamID
		if body, err := s.mesh.Call(ctx, n.ID, straysService); err == nil && proto.DecodeTransient(body, &ids) == nil {
			strays[n.ID] = ids
		}
	}
	return strays
}
