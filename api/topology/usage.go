package topology

import "github.com/flotillamq/flotilla/proto"

// Leaders counts the streams that each node leads.
func (c *Cluster) Leaders() map[proto.NodeID]int {
	leaders := map[proto.NodeID]int{}
	for _, a := range c.Streams {
		if leader := c.LeaderOf(a); leader != "" {
			leaders[leader]++
		}
	}
	return leaders
}

// Status adds to a node's description what it holds.
func (c *Cluster) Status(info proto.NodeInfo) proto.NodeStatus {
	status := proto.NodeStatus{NodeInfo: info}
	status.Replicas = len(c.StreamsOn(info.ID))
	for _, report := range c.Node(info.ID).Reports {
		status.Bytes += report.Bytes
		if report.Leading {
			status.Leaders++
		}
	}
	if info.Draining {
		status.Stuck = c.Stuck(info.ID)
	}
	return status
}

// Totals counts each stream once: as its leader has it, or else its fullest replica.
func (c *Cluster) Totals() proto.ClusterStats {
	stats := proto.ClusterStats{Streams: len(c.Streams)}
	for _, a := range c.Streams {
		best := proto.ReplicaReport{Consumers: len(a.Consumers)}
		for _, m := range a.Holders() {
			if r := c.Node(m.Node()).Reports[a.ID]; r.Leading || !best.Leading && r.Messages > best.Messages {
				best = r
			}
		}
		stats.Messages += best.Messages
		stats.Bytes += best.Bytes
		stats.Consumers += best.Consumers
	}
	return stats
}
