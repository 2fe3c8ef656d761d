package autopilot

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

// metaSuccessor returns a voter to take over from this node, if it is draining.
func (p *Pilot) metaSuccessor(c *topology.Cluster) proto.NodeID {
	if c.Node(p.self).Draining {
		for _, n := range c.Nodes {
			if n.Voter && n.Available() {
				return n.ID
			}
		}
	}
	return ""
}

// drainLeaders hands each leadership of a draining node to the member that has the fewest.
func drainLeaders(c *topology.Cluster) (steps []StepDown) {
	leads := c.Leaders()
	for _, a := range c.Streams {
		from := c.LeaderOf(a)
		if !c.Node(from).Draining || !c.HasQuorum(a) {
			continue
		}
		if successors := c.Successors(a); len(successors) > 0 {
			to := slices.MinFunc(successors, func(x, y proto.NodeID) int { return cmp.Compare(leads[x], leads[y]) })
			leads[to]++
			steps = append(steps, StepDown{topology.Move{Kind: proto.MoveLeader, Stream: a, From: from, To: to}, "its leader's node is draining"})
		}
	}
	return steps
}

// arrivals returns the nodes that have stayed long enough to be given leaderships.
func (p *Pilot) arrivals(now time.Time) (nodes []proto.NodeID) {
	for id, h := range p.nodes {
		if !h.arrived.IsZero() && now.Sub(h.arrived) >= settleIn {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

// evenLeaders balances the streams that are older than an arrival, and forgets the
// arrival once they are even. Newer streams were placed with the node in view,
// and so was a leadership that has been handed over since.
func (p *Pilot) evenLeaders(c *topology.Cluster, now time.Time) (steps []StepDown) {
	arrivals := p.arrivals(now)
	if len(arrivals) == 0 {
		return nil
	}
	var latest int64
	for _, id := range arrivals {
		latest = max(latest, p.nodes[id].arrived.UnixNano())
	}
	movable := func(a *proto.Assignment) bool {
		handedAgo := c.Node(c.LeaderOf(a)).Reports[a.ID].HandedAgo
		return a.Created < latest && (handedAgo == 0 || now.Add(-handedAgo).UnixNano() < latest)
	}
	for _, m := range c.BalanceLeaders(movable) {
		steps = append(steps, StepDown{m, "leaders are uneven since a node arrived"})
	}
	for _, id := range arrivals {
		if len(steps) == 0 && !starting(c, id, latest) {
			h := p.nodes[id]
			h.arrived = time.Time{}
			p.nodes[id] = h
		}
	}
	return steps
}

// starting reports whether any of the node's streams from before a time is yet to open or to
// elect. Later ones would keep an arrival alive for as long as streams are being created.
func starting(c *topology.Cluster, node proto.NodeID, before int64) bool {
	reports := c.Node(node).Reports
	return slices.ContainsFunc(c.StreamsOn(node), func(a *proto.Assignment) bool {
		_, open := reports[a.ID]
		return a.Created < before && a.Settled() && (!open || c.LeaderOf(a) == "" && c.HasQuorum(a))
	})
}
