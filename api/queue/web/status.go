package web

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flotillamq/flotilla/internal/httpguard"
)

// health answers from the node's own state, and never waits for another.
func (c *call) health() (any, error) {
	status, listener := "healthy", "listening"
	if c.config.Node.Ready() != nil {
		status = "degraded"
	}
	if c.config.Node.Self().Addresses.Queue == "" || c.leaving.Err() != nil {
		listener = "not listening"
	}
	return map[string]any{
		"status": status, "tcpServer": listener, "connections": c.metrics.Connections(),
		"cluster": c.clusterStatus(), "timestamp": time.Now().UTC(),
	}, nil
}

func (c *call) stats() (any, error) {
	queues, err := c.session.QueueInfos(c.r.Context())
	list := listOf(queues)
	return map[string]any{
		"queues": list, "totalQueues": len(list), "connections": c.metrics.Connections(), "metrics": c.metrics.Summary(queues),
		"cluster": c.clusterStatus(), "uptime": timeSpan(time.Since(c.started)), "timestamp": time.Now().UTC(),
	}, err
}

// timeSpan writes a duration as .NET does.
func timeSpan(d time.Duration) string {
	const day, tick = 24 * time.Hour, 100 * time.Nanosecond
	text := fmt.Sprintf("%02d:%02d:%02d.%07d", d%day/time.Hour, d%time.Hour/time.Minute, d%time.Minute/time.Second, d%time.Second/tick)
	if d >= day {
		return fmt.Sprintf("%d.%s", d/day, text)
	}
	return text
}

func (c *call) scrape() (any, error) {
	httpguard.LimitStall(c.w, maxStall)
	reading := c.config.ReadMetrics(c.r.Context(), c.session)
	promhttp.HandlerFor(reading, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(c.w, c.r)
	return nil, nil
}

// clusterStatus has the meta group's leader as the cluster's. Each queue has its own.
type clusterStatus struct {
	Enabled        bool         `json:"enabled"`
	NodeID         string       `json:"nodeId"`
	NodeAddress    string       `json:"nodeAddress"`
	IsLeader       bool         `json:"isLeader"`
	Leader         *string      `json:"leaderNodeId"`
	HasWriteQuorum bool         `json:"hasWriteQuorum"`
	Consistency    string       `json:"consistency"`
	Active         int          `json:"activeNodes"`
	Expected       int          `json:"expectedNodes"`
	Nodes          []activeNode `json:"nodes"`
}

type activeNode struct {
	NodeID      string `json:"nodeId"`
	NodeAddress string `json:"nodeAddress"`
	LastSeen    int64  `json:"lastSeenUnixMs"`
}

func (c *call) cluster() (any, error) { return c.clusterStatus(), nil }

func (c *call) clusterStatus() clusterStatus {
	self, cluster := c.config.Node.Self(), c.session.Cluster()
	status := clusterStatus{
		Enabled: c.config.Clustered || len(cluster.Nodes) > 1, NodeID: self.Name, NodeAddress: c.urlOf(self.Addresses.HTTP),
		HasWriteQuorum: true, Consistency: "quorum", Expected: max(len(cluster.Nodes), 1), Nodes: []activeNode{},
	}
	if !status.Enabled {
		return status
	}
	voters, votes := 0, 0
	for _, n := range cluster.Nodes {
		if n.Online {
			status.Nodes = append(status.Nodes, activeNode{n.Name, c.urlOf(n.Addresses.HTTP), time.Now().UnixMilli()})
		}
		if n.Voter {
			voters++
		}
		if n.Voter && n.Online {
			votes++
		}
	}
	if cluster.Leader != "" {
		status.Leader, status.IsLeader = &cluster.Leader, cluster.Leader == self.Name
	}
	status.Active, status.HasWriteQuorum = len(status.Nodes), cluster.Leader != "" && 2*votes > voters
	return status
}

// urlOf takes it that the other nodes have TLS if this one has.
func (c *call) urlOf(address string) string {
	switch {
	case address == "":
		return ""
	case c.r.TLS != nil:
		return "https://" + address
	}
	return "http://" + address
}
