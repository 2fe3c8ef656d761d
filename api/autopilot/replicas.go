package autopilot

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

// unwanted returns the nodes that are to lose their replicas.
func (p *Pilot) unwanted(c *topology.Cluster, now time.Time) map[proto.NodeID]bool {
	nodes := map[proto.NodeID]bool{}
	for _, n := range c.Nodes {
		since := p.nodes[n.ID].offline
		if n.Draining || p.rebuildAfter > 0 && !since.IsZero() && now.Sub(since) >= p.rebuildAfter {
			nodes[n.ID] = true
		}
	}
	return nodes
}

// changes plans as many moves as there is room for. Streams that are short of
// working copies go before those that are only on a draining node.
func (p *Pilot) changes(c *topology.Cluster, now time.Time) (changes []Change) {
	room := MaxMoving - p.moving(c, now)
	unwanted := p.unwanted(c, now)
	// Each choice adds to its node's load, or all would fall on the emptiest.
	planned := &topology.Cluster{Nodes: slices.Clone(c.Nodes)}
	for _, urgent := range []bool{true, false} {
		for _, a := range c.Streams {
			if len(changes) >= room {
				return changes
			}
			members := topology.NodesOf(a.Members)
			if short := len(members)-len(c.Down(a, members)) < a.Config.Replicas; short != urgent {
				continue
			}
			target, why := retarget(planned, a, topology.Where(members, func(n proto.NodeID) bool { return unwanted[n] }))
			if target == nil {
				continue
			}
			changes = append(changes, Change{topology.Change{Stream: a, Nodes: target}, why})
			for i, n := range planned.Nodes {
				if slices.Contains(target, n.ID) && !slices.Contains(members, n.ID) {
					planned.Nodes[i].Replicas++
				}
			}
		}
	}
	return changes
}

// retarget returns nil if the stream is as it should be, or cannot be helped yet.
func retarget(c *topology.Cluster, a *proto.Assignment, unwanted []proto.NodeID) (target []proto.NodeID, why string) {
	// A move under way is changed only to get round a replica that is down.
	if len(unwanted) > 0 && (a.Settled() || len(c.Down(a, unwanted)) > 0) {
		if target, err := c.Evict(a, unwanted); err == nil {
			return target, whyUnwanted(c.Node(unwanted[0]))
		}
	}
	if a.Settled() {
		return c.TopUp(a), "it has too few replicas"
	}
	return nil, ""
}

func whyUnwanted(n topology.Node) string {
	switch {
	case n.Superseded:
		return "a replica's node was superseded"
	case n.Draining:
		return "a replica's node is draining"
	}
	return "a replica's node has been offline for too long"
}

// removals returns the superseded nodes that hold nothing. One that leads the meta
// group hands that over first.
func (p *Pilot) removals(c *topology.Cluster) (nodes []proto.NodeID) {
	for _, n := range c.Nodes {
		if n.Superseded && n.ID != p.self && len(c.StreamsOn(n.ID)) == 0 {
			nodes = append(nodes, n.ID)
		}
	}
	return nodes
}

// moving counts the moves that hold a turn: those that can progress, and have not
// had too long.
func (p *Pilot) moving(c *topology.Cluster, now time.Time) (count int) {
	turns := map[turn]time.Time{}
	for _, a := range c.Streams {
		if a.Settled() {
			continue
		}
		t := turn{a.ID, a.Layout}
		began, seen := p.turns[t]
		if !seen {
			began = now
		}
		turns[t] = began
		if now.Sub(began) < maxTurn && c.Blocked(a) == nil {
			count++
		}
	}
	p.turns = turns
	return count
}
