package api

import (
	"context"
	"io"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// operate is change for what concerns the cluster, and no tenant.
func operate[T any](s *Session, action proto.Action, target string, do func() (T, error)) (result T, err error) {
	err = s.changeOn("", action, target, func() (err error) {
		result, err = do()
		return err
	})
	return result, err
}

// Self is Service.Self, as in Cluster.
func (s *Session) Self() proto.NodeInfo { return s.discreet(s.service.Self()) }

// Cluster is Service.Cluster. Any client may find the nodes, but what they hold is for those
// who monitor the cluster.
func (s *Session) Cluster() proto.ClusterInfo {
	info := s.service.Cluster()
	for i, node := range info.Nodes {
		info.Nodes[i] = s.discreet(node)
	}
	return info
}

func (s *Session) discreet(node proto.NodeInfo) proto.NodeInfo {
	if !s.May(rules.Monitor) {
		node.Replicas, node.FreeBytes = 0, 0
	}
	return node
}

// Stats is Service.Stats.
func (s *Session) Stats(ctx context.Context) (*proto.ClusterStats, error) {
	return look(s, rules.Monitor, "", func() (*proto.ClusterStats, error) { return s.service.Stats(ctx) })
}

// Diagnose is Service.Diagnose.
func (s *Session) Diagnose(ctx context.Context) ([]proto.Finding, error) {
	return look(s, rules.Monitor, "", func() ([]proto.Finding, error) { return s.service.Diagnose(ctx) })
}

// PlanPlacement is Service.PlanPlacement.
func (s *Session) PlanPlacement(ctx context.Context, config proto.StreamConfig) (*proto.PlacementPlan, error) {
	return look(s, rules.Monitor, "", func() (*proto.PlacementPlan, error) { return s.service.PlanPlacement(ctx, config) })
}

// Node is Service.Node.
func (s *Session) Node(ctx context.Context, name string) (*proto.NodeStatus, error) {
	return look(s, rules.Monitor, name, func() (*proto.NodeStatus, error) { return s.service.Node(ctx, name) })
}

// Census is Service.Census.
func (s *Session) Census(ctx context.Context, node string) ([]proto.ReplicaReport, error) {
	return look(s, rules.Monitor, node, func() ([]proto.ReplicaReport, error) { return s.service.Census(ctx, node) })
}

// Profile runs take, with which a door profiles this node's process.
func (s *Session) Profile(ctx context.Context, name string, take func(context.Context) error) error {
	_, err := operate(s, rules.ProfileNode, name, func() (any, error) {
		return untilRevoked(ctx, s, func(ctx context.Context) (any, error) { return nil, take(ctx) })
	})
	return err
}

// StepDownMeta is Service.StepDownMeta.
func (s *Session) StepDownMeta(ctx context.Context, to string) (string, error) {
	return operate(s, rules.StepDownMeta, to, func() (string, error) { return s.service.StepDownMeta(ctx, to) })
}

// Rebalance is Service.Rebalance.
func (s *Session) Rebalance(ctx context.Context, dryRun bool) ([]proto.Move, error) {
	do := func() ([]proto.Move, error) { return s.service.Rebalance(ctx, dryRun) }
	if !dryRun {
		return operate(s, rules.Rebalance, "", do)
	}
	if err := s.Allow(rules.Rebalance); err != nil {
		return nil, err
	}
	return do()
}

// Drain is Service.Drain.
func (s *Session) Drain(ctx context.Context, name string) (*proto.NodeStatus, error) {
	return operate(s, rules.DrainNode, name, func() (*proto.NodeStatus, error) { return s.service.Drain(ctx, name) })
}

// Undrain is Service.Undrain.
func (s *Session) Undrain(ctx context.Context, name string) (*proto.NodeStatus, error) {
	return operate(s, rules.UndrainNode, name, func() (*proto.NodeStatus, error) { return s.service.Undrain(ctx, name) })
}

// RemoveNode is Service.RemoveNode.
func (s *Session) RemoveNode(ctx context.Context, name string) error {
	return s.changeOn("", rules.RemoveNode, name, func() error { return s.service.RemoveNode(ctx, name) })
}

// Upgrade is Service.Upgrade.
func (s *Session) Upgrade(ctx context.Context) (uint32, error) {
	return operate(s, rules.UpgradeCluster, "", func() (uint32, error) { return s.service.Upgrade(ctx) })
}

// RecoverCluster is Service.RecoverCluster.
func (s *Session) RecoverCluster(ctx context.Context, survivor string) error {
	return s.changeOn("", rules.RecoverCluster, survivor, func() error { return s.service.RecoverCluster(ctx, survivor) })
}

// BackUpCluster is Service.Backup.
func (s *Session) BackUpCluster(ctx context.Context, w io.Writer) error {
	return s.changeOn("", rules.BackUpCluster, "", func() error {
		_, err := untilRevoked(ctx, s, func(ctx context.Context) (any, error) { return nil, s.service.Backup(ctx, w) })
		return err
	})
}

// RestoreCluster is Service.Restore. It outlasts its session, which the archive's credentials may end.
func (s *Session) RestoreCluster(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error) {
	return operate(s, rules.RestoreCluster, "", func() (*proto.Restored, error) { return s.service.Restore(ctx, r, options) })
}
