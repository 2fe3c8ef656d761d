package jetstream

import (
	"cmp"
	"context"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

type stepDownRequest struct {
	Placement placement `json:"placement"`
}

func (s *scope) stepDownStream(ctx context.Context, req request) (response, error) {
	var in stepDownRequest
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	info, err := s.tenant.StreamInfo(ctx, req.stream, proto.InfoOptions{})
	if err != nil {
		return nil, err
	}
	return s.stepDown(ctx, req.stream, &info.Group, &in.Placement)
}

// stepDownConsumer moves the whole stream's leadership, which its consumers share.
func (s *scope) stepDownConsumer(ctx context.Context, req request) (response, error) {
	var in stepDownRequest
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	info, err := s.tenant.ConsumerInfo(ctx, req.stream, req.consumer)
	if err != nil {
		return nil, err
	}
	return s.stepDown(ctx, req.stream, &info.Group, &in.Placement)
}

func (s *scope) stepDown(ctx context.Context, stream string, group *proto.GroupInfo, wish *placement) (response, error) {
	to, err := s.successor(group.Leader, wish, func(node *proto.NodeInfo) bool {
		return slices.ContainsFunc(group.Replicas, func(r proto.ReplicaInfo) bool {
			return r.Node == node.ID && !r.Joining && !r.Leaving
		})
	})
	if err == nil {
		_, err = s.tenant.StepDown(ctx, stream, to)
	}
	return &successResponse{Success: true}, err
}

func (s *scope) stepDownMeta(ctx context.Context, req request) (response, error) {
	var in stepDownRequest
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	to, err := s.successor(s.tenant.Cluster().Leader, &in.Placement, func(node *proto.NodeInfo) bool { return node.Voter })
	if err == nil {
		_, err = s.tenant.StepDownMeta(ctx, to)
	}
	return &successResponse{Success: true}, err
}

// successor names the node that a step-down asks for, or none if any will do.
func (s *scope) successor(leader string, wish *placement, votes func(*proto.NodeInfo) bool) (string, error) {
	switch {
	case wish.Preferred != "" && wish.Preferred == leader:
		// Clients wait for another leader after a success, some of them forever.
		return "", errNoPlacement.saying("the preferred node %q is the leader already", leader)
	case wish.Preferred != "" && !s.knowsNode(wish.Preferred):
		return "", errNoPlacement.saying("preferred server %q not known", wish.Preferred)
	case len(wish.Tags) == 0 && wish.engineCluster(s.clusterName) == "":
		return wish.Preferred, nil
	}
	for _, node := range s.tenant.Cluster().Nodes {
		if node.Name != leader && node.Online && votes(&node) && wish.admits(&node, s.clusterName) {
			return node.Name, nil
		}
	}
	return "", errNoPlacement.saying("no online voter but the leader matches the placement")
}

// removePeer answers once the replacement is recorded, before it has the data.
func (s *scope) removePeer(ctx context.Context, req request) (response, error) {
	var in struct {
		Peer string `json:"peer"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	if in.Peer == "" {
		return nil, errBadRequest.saying("peer is required")
	}
	err := s.tenant.ReplacePeer(ctx, req.stream, s.nodeName(in.Peer), "")
	switch proto.CodeOf(err) {
	case proto.CodeNoPlacement:
		err = errPeerRemap.saying("peer remap failed: %v", err)
	case proto.CodeNodeNotFound, proto.CodeBadRequest: // no such node, or no replica on it
		err = errPeerNotMember.saying("peer not a member: %v", err)
	default:
	}
	return &successResponse{Success: true}, err
}

// removeServer answers once the node is drained and gone, and goes on even if
// the client does not wait that long.
func (s *scope) removeServer(ctx context.Context, req request) (response, error) {
	var in struct {
		Name string `json:"peer"`
		ID   string `json:"peer_id"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	peer := cmp.Or(in.ID, in.Name)
	if peer == "" {
		return nil, errBadRequest.saying("peer or peer_id is required")
	}
	err := s.tenant.RemoveNode(ctx, s.nodeName(peer))
	if proto.CodeOf(err) == proto.CodeNodeNotFound {
		err = toAPIError(err).saying("server is not a member of the cluster")
	}
	return &successResponse{Success: true}, err
}

func (s *scope) knowsNode(name string) bool {
	return slices.ContainsFunc(s.tenant.Cluster().Nodes, func(node proto.NodeInfo) bool { return node.Name == name })
}

// nodeName turns a node's id into its name, and leaves anything else as it is.
func (s *scope) nodeName(peer string) string {
	for _, node := range s.tenant.Cluster().Nodes {
		if string(node.ID) == peer {
			return node.Name
		}
	}
	return peer
}
