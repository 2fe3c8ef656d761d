package api

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// StepDownMeta hands the meta group to the named node, or to any, and returns the
// new leader's name.
func (s *Service) StepDownMeta(ctx context.Context, to string) (leader string, err error) {
	id, err := s.successor(ctx, to)
	if err != nil {
		return "", err
	}
	if id, err = s.meta.StepDown(ctx, id); err != nil {
		return "", err
	}
	return s.nodeName(id), nil
}

// successor finds the node that is to take a leadership. No name gives no id.
func (s *Service) successor(ctx context.Context, name string) (proto.NodeID, error) {
	if name == "" {
		return "", nil
	}
	node, err := s.findNode(ctx, name)
	if node.Draining {
		return "", proto.Errorf(proto.CodeConflict, "node %s is draining, and would hand the lead on at once: undrain it first", name)
	}
	return node.ID, err
}

// findNode says that a node does not exist only when that is certain.
func (s *Service) findNode(ctx context.Context, name string) (proto.NodeInfo, error) {
	for caughtUp := false; ; caughtUp = true {
		for _, node := range s.Cluster().Nodes {
			if node.Name == name {
				return node, nil
			}
		}
		if caughtUp {
			return proto.NodeInfo{}, proto.Errorf(proto.CodeNodeNotFound, "node %q not found", name)
		}
		if err := s.meta.CatchUp(ctx); err != nil {
			return proto.NodeInfo{}, err
		}
	}
}

// Node describes a node and what it holds. It needs no quorum.
func (s *Service) Node(ctx context.Context, name string) (*proto.NodeStatus, error) {
	node, err := s.findNode(ctx, name)
	if err != nil {
		return nil, err
	}
	status := []proto.NodeStatus{s.survey(ctx).Status(node)}
	s.askEncryption(ctx, status)
	return &status[0], nil
}

// Census returns a node's own account of its replicas, but for those of the cluster's own streams.
func (s *Service) Census(ctx context.Context, name string) ([]proto.ReplicaReport, error) {
	node, err := s.findNode(ctx, name)
	if err != nil {
		return nil, err
	}
	reports, err := s.streams.Census(ctx, node.ID)
	return slices.DeleteFunc(reports, func(r proto.ReplicaReport) bool {
		a := s.meta.StreamByID(r.Stream)
		return a != nil && a.Internal()
	}), err
}

// Drain has the autopilot empty a node, and returns at once. The node is empty when
// its Replicas is zero.
func (s *Service) Drain(ctx context.Context, name string) (*proto.NodeStatus, error) {
	return s.setDraining(ctx, name, true)
}

// Undrain lets a node take replicas and leaderships again. Replicas that have left
// come back only by Rebalance.
func (s *Service) Undrain(ctx context.Context, name string) (*proto.NodeStatus, error) {
	return s.setDraining(ctx, name, false)
}

func (s *Service) setDraining(ctx context.Context, name string, draining bool) (*proto.NodeStatus, error) {
	node, err := s.findNode(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.meta.SetDraining(ctx, node.ID, draining); err != nil {
		return nil, err
	}
	return s.Node(ctx, name)
}

// RemoveNode drains a node, waits until it is empty, and takes it out of the
// cluster. If it gives up midway the node stays draining, and it may be called again.
func (s *Service) RemoveNode(ctx context.Context, name string) error {
	if err := s.meta.CatchUp(ctx); err != nil {
		return err
	}
	node, err := s.findNode(ctx, name)
	if err != nil {
		return err
	}
	if _, err := onceOpen(ctx, s.survey).PlanRemoval(node.ID); err != nil {
		return err
	}
	if err := s.meta.SetDraining(ctx, node.ID, true); err != nil {
		return err
	}
	empty := func() (bool, error) {
		now, err := s.findNode(ctx, name)
		if err == nil && !now.Draining {
			err = proto.Errorf(proto.CodeConflict, "node %s was undrained while it was being removed", name)
		}
		// The count is read in two parts, and may miss a replica that has just begun to leave.
		held := func(a *proto.Assignment) bool { _, on := a.MemberOn(node.ID); return on }
		return now.Replicas == 0 && !slices.ContainsFunc(s.meta.AllStreams(), held), err
	}
	// Taken now: a node that was online then is not given up on for a restart.
	mayShrink := !node.Healthy
	if err := s.await(ctx, "node "+name+" is still draining", 0, empty, func() error { return s.helpRemoval(ctx, node.ID, mayShrink) }); err != nil {
		return err
	}
	return s.removePeer(ctx, node.ID, "an operator removed it")
}

func (s *Service) removePeer(ctx context.Context, node proto.NodeID, why string) error {
	name := s.nodeName(node)
	if err := s.meta.RemovePeer(ctx, node); err != nil {
		return err
	}
	s.log.Info().Str("peer", name).Str("reason", why).Msg("removed a node from the cluster")
	return nil
}

// helpRemoval drops the replicas that the autopilot has nowhere to rebuild, and
// says what holds the removal up.
func (s *Service) helpRemoval(ctx context.Context, node proto.NodeID, mayShrink bool) error {
	c := s.survey(ctx)
	shrink, err := c.PlanRemoval(node)
	if len(shrink) > 0 && !mayShrink {
		return proto.Errorf(proto.CodeUnsafe, "it has gone offline, and no other node can take its replicas")
	}
	for _, change := range shrink {
		if err := s.reassign(ctx, change, "a replica's node is offline and being removed, and there is no spare"); err != nil {
			return err
		}
	}
	return err
}

// Upgrade raises the cluster's semantics version to that of this build, for good. It
// is refused unless every node is online and supports it.
func (s *Service) Upgrade(ctx context.Context) (version uint32, err error) {
	return s.meta.Upgrade(ctx)
}
