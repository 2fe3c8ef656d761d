package admin

import (
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// live consults nothing: restarting a node does not bring back a lost quorum.
func live(*call, none) (*schema.Probe, error) { return &schema.Probe{Status: "live"}, nil }

func ready(c *call, _ none) (*schema.Probe, error) {
	if err := c.Node.Ready(); err != nil {
		return nil, proto.Errorf(schema.CodeNotReady, "%v", err)
	}
	return &schema.Probe{Status: "ready"}, nil
}

func getCluster(c *call, _ none) (*proto.ClusterInfo, error) {
	return new(describeCluster(c.session.Cluster())), nil
}

func describeCluster(info proto.ClusterInfo) proto.ClusterInfo {
	info.Nodes = orEmpty(slices.Clone(info.Nodes))
	for i := range info.Nodes {
		fillLists(&info.Nodes[i])
	}
	return info
}

func getStats(c *call, _ none) (*proto.ClusterStats, error) {
	stats, err := c.session.Stats(c.ctx())
	if err != nil {
		return nil, err
	}
	stats.Nodes = orEmpty(stats.Nodes)
	for i := range stats.Nodes {
		fillLists(&stats.Nodes[i].NodeInfo)
	}
	return stats, nil
}

func getFindings(c *call, _ none) (*schema.Findings, error) {
	findings, err := c.session.Diagnose(c.ctx())
	return &schema.Findings{Findings: orEmpty(findings)}, err
}

func stepDownMeta(c *call, in schema.StepDown) (*schema.Leader, error) {
	leader, err := c.session.StepDownMeta(c.ctx(), in.To)
	return &schema.Leader{Leader: leader}, err
}

func recoverCluster(c *call, in schema.RecoverCluster) (*schema.Leader, error) {
	if in.Survivor == "" {
		return nil, badRequest(`field "survivor" must name the node to recover from`)
	}
	return &schema.Leader{Leader: in.Survivor}, c.session.RecoverCluster(c.ctx(), in.Survivor)
}

func upgrade(c *call, _ none) (*schema.Version, error) {
	version, err := c.session.Upgrade(c.ctx())
	return &schema.Version{Version: version}, err
}

func rebalance(c *call, in schema.Rebalance) (*schema.Moves, error) {
	moves, err := c.session.Rebalance(c.ctx(), in.DryRun)
	return &schema.Moves{Moves: orEmpty(moves)}, err
}

// planPlacement answers 200 with a refusal too: the plan is what was asked for.
func planPlacement(c *call, in schema.StreamConfig) (*proto.PlacementPlan, error) {
	if in.Name == "" {
		in.Name = "unnamed"
	}
	config, err := newStreamConfig(in, c.session.Cluster())
	if err != nil {
		return nil, err
	}
	plan, err := c.session.PlanPlacement(c.ctx(), config)
	if err != nil {
		return nil, err
	}
	plan.Nodes, plan.Verdicts = orEmpty(plan.Nodes), orEmpty(plan.Verdicts)
	return plan, nil
}

func getNode(c *call, _ none) (*proto.NodeStatus, error) {
	return describeNode(c.session.Node(c.ctx(), c.r.PathValue("node")))
}

func drain(c *call, _ none) (*proto.NodeStatus, error) {
	status, err := describeNode(c.session.Drain(c.ctx(), c.r.PathValue("node")))
	if err == nil && status.Replicas > 0 {
		c.status = http.StatusAccepted
	}
	return status, err
}

func undrain(c *call, _ none) (*proto.NodeStatus, error) {
	return describeNode(c.session.Undrain(c.ctx(), c.r.PathValue("node")))
}

func removeNode(c *call, _ none) (*none, error) {
	return &none{}, c.session.RemoveNode(c.ctx(), c.r.PathValue("node"))
}

func describeNode(status *proto.NodeStatus, err error) (*proto.NodeStatus, error) {
	if err != nil {
		return nil, err
	}
	fillLists(&status.NodeInfo)
	return status, nil
}

func fillLists(n *proto.NodeInfo) { n.Tags, n.Shortages = orEmpty(n.Tags), orEmpty(n.Shortages) }
