package admin

import (
	"context"
	"io"
	"time"

	"github.com/flotillamq/flotilla/proto/schema"
)

// recoveryWait outlasts the server's own patience, so that its verdict is heard.
const recoveryWait = 2 * time.Minute

type (
	// StepDownOptions can name the node, To, that should lead.
	StepDownOptions = schema.StepDown
	// RebalanceOptions can ask for a DryRun, which lists the moves and makes none.
	RebalanceOptions = schema.Rebalance
	// RecoverClusterOptions name the Survivor, whose map of the cluster is kept.
	RecoverClusterOptions = schema.RecoverCluster
)

// Cluster is the cluster as one node sees it.
type Cluster struct {
	ID     string `json:"id"`     // empty until the node has joined
	Leader string `json:"leader"` // the meta leader; empty when there is none
	Nodes  []Node `json:"nodes"`  // by name
	// Version is the semantics version that the cluster runs at.
	Version uint32 `json:"version"`
}

// Stats counts each stream once, and each node's share.
type Stats struct {
	Streams   int          `json:"streams"`
	Consumers int          `json:"consumers"`
	Messages  uint64       `json:"messages"`
	Bytes     uint64       `json:"bytes"`
	Nodes     []NodeStatus `json:"nodes"`
}

// Finding is something wrong with the cluster.
type Finding struct {
	Kind     string `json:"kind"`     // such as "no_quorum"
	Critical bool   `json:"critical"` // data is unavailable, or about to be
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"` // a command, or else what to do
}

// Move takes a stream's leadership, or one replica, to another node.
type Move struct {
	Kind   string `json:"kind"` // "leader" or "replica"
	Tenant string `json:"tenant"`
	Stream string `json:"stream"`
	From   string `json:"from"` // empty for a replica that was missing
	To     string `json:"to"`
}

// PlacementPlan is where a new stream would go.
type PlacementPlan struct {
	Nodes    []string      `json:"nodes"`             // the leader first; empty if refused
	Refusal  string        `json:"refusal,omitempty"` // why there is no placement
	Verdicts []NodeVerdict `json:"verdicts"`          // for every node, by name
}

// NodeVerdict is why a node was chosen or passed over.
type NodeVerdict struct {
	Node   string `json:"node"`
	Chosen bool   `json:"chosen"`
	Reason string `json:"reason"`
}

// Ready returns nil if one of the servers is ready for clients, and otherwise says why
// not. It needs no credentials.
func (c *Client) Ready(ctx context.Context) error {
	r := get("readyz")
	r.probe = true
	return c.do(ctx, r)
}

// Cluster returns the meta leader and the nodes. It works without a quorum.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	return call[Cluster](ctx, c, get("cluster"))
}

// Stats counts the streams and messages of all tenants.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return call[Stats](ctx, c, get("cluster", "stats"))
}

// Findings returns all that is wrong with the cluster. It works without a quorum.
func (c *Client) Findings(ctx context.Context) ([]Finding, error) {
	reply, err := call[struct{ Findings []Finding }](ctx, c, get("cluster", "findings"))
	return reply.Findings, err
}

// StepDownCluster hands the meta leadership to another node.
func (c *Client) StepDownCluster(ctx context.Context, options StepDownOptions) (leader string, err error) {
	return c.stepDown(ctx, options, "cluster", "stepdown")
}

func (c *Client) stepDown(ctx context.Context, options StepDownOptions, route ...string) (leader string, err error) {
	effect := actsEachTime
	if options.To != "" {
		effect = actsOnce // it succeeds at once if that node leads
	}
	reply, err := call[schema.Leader](ctx, c, post(effect, options, route...))
	return reply.Leader, err
}

// Rebalance evens out leaders and replicas over the nodes, and lasts as long as that takes.
func (c *Client) Rebalance(ctx context.Context, options RebalanceOptions) ([]Move, error) {
	r := post(onlyReads, options, "cluster", "rebalance")
	if !options.DryRun {
		r.effect, r.unbounded = actsOnce, true
	}
	reply, err := call[struct{ Moves []Move }](ctx, c, r)
	return reply.Moves, err
}

// RecoverCluster restarts the meta group from one node, when most of its voters are gone
// for good. Changes that only they had are lost.
func (c *Client) RecoverCluster(ctx context.Context, options RecoverClusterOptions) (leader string, err error) {
	r := post(actsEachTime, options, "cluster", "recover")
	r.wait = recoveryWait
	reply, err := call[schema.Leader](ctx, c, r)
	return reply.Leader, err
}

// Upgrade raises the cluster's version to the one that all its nodes support. After that,
// no node can be rolled back.
func (c *Client) Upgrade(ctx context.Context) (version uint32, err error) {
	reply, err := call[schema.Version](ctx, c, post(actsOnce, nil, "cluster", "upgrade"))
	return reply.Version, err
}

// PlanPlacement says where a new stream would go, and creates nothing. That it could go
// nowhere is no error: the plan then has a Refusal.
func (c *Client) PlanPlacement(ctx context.Context, config StreamConfig) (PlacementPlan, error) {
	return call[PlacementPlan](ctx, c, post(onlyReads, config, "placement", "plan"))
}

// OpenAPI returns the server's description of the API, in YAML. The caller must close it.
func (c *Client) OpenAPI(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, get("openapi.yaml"))
}
