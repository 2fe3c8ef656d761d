package topology

import (
	"maps"

	"github.com/flotillamq/flotilla/proto"
)

// withoutInternal leaves out the cluster's own streams.
func withoutInternal(streams []*proto.Assignment) []*proto.Assignment {
	return Where(streams, func(a *proto.Assignment) bool { return !a.Internal() })
}

// Leaders counts the streams that each node leads.
func (c *Cluster) Leaders() map[proto.NodeID]int {
	leaders := map[proto.NodeID]int{}
	for _, a := range withoutInternal(c.Streams) {
		if leader := c.LeaderOf(a); leader != "" {
			leaders[leader]++
		}
	}
	return leaders
}

// Status adds to a node's description what it holds.
func (c *Cluster) Status(info proto.NodeInfo) proto.NodeStatus {
	status := proto.NodeStatus{NodeInfo: info}
	held, reports := c.StreamsOn(info.ID), maps.Clone(c.Node(info.ID).Reports)
	for _, a := range held {
		if a.Internal() {
			delete(reports, a.ID)
		}
	}
	for _, report := range reports {
		status.Bytes += report.Bytes
		if report.Leading {
			status.Leaders++
		}
	}
	if status.Replicas = len(withoutInternal(held)); info.Draining {
		status.Stuck = c.Stuck(info.ID)
		if status.Replicas == 0 {
			status.Replicas = len(held) // it is not empty until the cluster's own have gone too
		}
	}
	return status
}

// Totals counts each stream once: as its leader has it, or else its fullest replica.
func (c *Cluster) Totals() proto.ClusterStats {
	counted := withoutInternal(c.Streams)
	stats := proto.ClusterStats{Streams: len(counted)}
	for _, a := range counted {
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
