package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

const (
	maxStuck   = 100 // reasons in a node's status
	maxRefused = 5   // reasons in an error
)

// Change is a new target for a stream.
type Change struct {
	Stream *proto.Assignment
	Nodes  []proto.NodeID
}

// Stuck says, for each replica that cannot leave the node, why not.
func (c *Cluster) Stuck(node proto.NodeID) (reasons []string) {
	for _, a := range c.StreamsOn(node) {
		if err := c.obstacle(a, node); err != nil {
			reasons = append(reasons, err.Error())
		}
	}
	return abridge(reasons, maxStuck)
}

// obstacle is nil if the node's replica is leaving, or will in its turn.
func (c *Cluster) obstacle(a *proto.Assignment, node proto.NodeID) error {
	leaving := c.leaving(a, node)
	if !a.Settled() && len(c.Down(a, leaving)) == 0 {
		return c.Blocked(a)
	}
	_, err := c.Evict(a, leaving)
	return err
}

// leaving returns the members that are on the node, or on any that is draining.
func (c *Cluster) leaving(a *proto.Assignment, node proto.NodeID) []proto.NodeID {
	return Where(NodesOf(a.Members), func(n proto.NodeID) bool { return n == node || c.Node(n).Draining })
}

// PlanRemoval refuses to remove a node that a drain would not empty. The exception
// is an offline node for whose replicas there is no spare: they are of no use as
// they are, so it returns the changes that do without them.
func (c *Cluster) PlanRemoval(node proto.NodeID) (shrink []Change, err error) {
	var reasons []string
	if reason := c.neededByMeta(node); reason != "" {
		reasons = append(reasons, reason)
	}
	for _, a := range c.StreamsOn(node) {
		err := c.obstacle(a, node)
		if proto.CodeOf(err) == proto.CodeNoPlacement && !c.Node(node).Online {
			var target []proto.NodeID
			if target, err = c.shrink(a, node); err == nil {
				shrink = append(shrink, Change{a, target})
			}
		}
		if err != nil {
			reasons = append(reasons, err.Error())
		}
	}
	if len(reasons) > 0 {
		return nil, unsafe("node %s cannot be removed: %s", c.Node(node).Name, strings.Join(abridge(reasons, maxRefused), ". Also, "))
	}
	return shrink, nil
}

func (c *Cluster) shrink(a *proto.Assignment, node proto.NodeID) ([]proto.NodeID, error) {
	target := Without(NodesOf(a.Members), c.Down(a, c.leaving(a, node)))
	if len(target) == 0 { // the node was joining, so the move turns back
		target = Without(votersOf(a), c.Down(a, votersOf(a)))
		target = target[:min(len(target), a.Config.Replicas)]
	}
	if down := c.Down(a, target); len(down) > 0 {
		return nil, unsafe("stream %q also has a replica down on %s: bring that back, or drain it too", a.Config.Name, c.Names(down))
	}
	return target, c.checkReachable(a, target)
}

// neededByMeta says why the meta group cannot do without the node, if it cannot.
func (c *Cluster) neededByMeta(node proto.NodeID) string {
	others := Where(c.Nodes, func(n Node) bool { return n.ID != node })
	if !slices.ContainsFunc(others, func(n Node) bool { return n.Online }) {
		return "no other node is online"
	}
	voters := Where(others, func(n Node) bool { return n.Voter })
	online := Where(voters, func(n Node) bool { return n.Online })
	if len(voters) > 0 && 2*len(online) <= len(voters) {
		return fmt.Sprintf("the meta group would lose its quorum: %d of the %d other voters are online", len(online), len(voters))
	}
	return ""
}

func abridge(reasons []string, limit int) []string {
	if len(reasons) <= limit {
		return reasons
	}
	return append(reasons[:limit], fmt.Sprintf("%d more streams are held up", len(reasons)-limit))
}
