package topology

import (
	"math"
	"slices"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

func unsafe(format string, args ...any) error { return proto.Errorf(proto.CodeUnsafe, format, args...) }

// Blocked says why a stream cannot reach the members that it is assigned, or
// returns nil.
func (c *Cluster) Blocked(a *proto.Assignment) error {
	if err := c.checkQuorum(a); err != nil {
		return err
	}
	// A joiner has no replica to report at first.
	joiners := NodesOf(a.Joining)
	down := Where(c.Down(a, NodesOf(a.Members)), func(id proto.NodeID) bool {
		n := c.Node(id)
		return !slices.Contains(joiners, id) || !n.Online || stopped(n.Reports[a.ID])
	})
	if len(down) > 0 {
		return unsafe("stream %q is waiting for its replica on %s, which is down", a.Config.Name, c.Names(down))
	}
	return nil
}

func (c *Cluster) checkQuorum(a *proto.Assignment) error {
	down, voters := c.Lacking(a)
	switch {
	case c.HasQuorum(a):
		return nil
	case voters == 1:
		return unsafe("the only copy of stream %q is on %s, and is down", a.Config.Name, c.Names(down))
	}
	return unsafe("stream %q has no quorum: of its %d replicas, it lacks %s", a.Config.Name, voters, c.Names(down))
}

// checkReachable refuses a target that the group would never get to, and one that
// would interrupt a sound move to go somewhere new.
func (c *Cluster) checkReachable(a *proto.Assignment, target []proto.NodeID) error {
	if err := c.checkQuorum(a); err != nil {
		return err
	}
	added := Without(target, NodesOf(a.Holders()))
	if down := c.Down(a, Without(target, added)); len(down) > 0 {
		return unsafe("stream %q cannot change its replicas while it keeps the one on %s, which is down: bring that back, or move it too",
			a.Config.Name, c.Names(down))
	}
	dropped := Without(NodesOf(a.Members), target)
	turnsBack := len(Without(target, votersOf(a))) == 0 && len(Without(dropped, NodesOf(a.Joining))) == 0
	dropsOnlyDead := len(dropped) > 0 && len(c.Down(a, dropped)) == len(dropped)
	if !a.Settled() && !turnsBack && !dropsOnlyDead {
		return proto.Errorf(proto.CodeConflict, "stream %q is already moving to %s: wait for that, or move it back", a.Config.Name, c.Names(NodesOf(a.Members)))
	}
	return nil
}

// CheckMove judges an operator's own choice of nodes.
func (c *Cluster) CheckMove(a *proto.Assignment, target []proto.NodeID) error {
	return c.checkChoice(a, target, a.Config.Replicas)
}

func (c *Cluster) checkChoice(a *proto.Assignment, target []proto.NodeID, replicas int) error {
	if len(target) != replicas || len(slices.Compact(slices.Sorted(slices.Values(target)))) != replicas {
		return proto.Errorf(proto.CodeBadRequest, "stream %q needs %d different nodes, and was given [%s]", a.Config.Name, replicas, c.Names(target))
	}
	if err := c.checkReachable(a, target); err != nil {
		return err
	}
	if offline := Where(target, func(n proto.NodeID) bool { return !c.Node(n).Online }); len(offline) > 0 {
		return proto.Errorf(proto.CodeNoPlacement, "stream %q cannot move to %s: offline, or without a working disk", a.Config.Name, c.Names(offline))
	}
	return placement.Check(request(a, replicas), target, c.candidates(NodesOf(a.Holders())))
}

// Replace returns the stream's members with one exchanged for another, which is
// chosen if with is empty.
func (c *Cluster) Replace(a *proto.Assignment, node, with proto.NodeID) ([]proto.NodeID, error) {
	target := NodesOf(a.Members)
	at := slices.Index(target, node)
	switch {
	case at < 0:
		return nil, proto.Errorf(proto.CodeBadRequest, "stream %q has no replica to replace on %s: its members are %s", a.Config.Name, c.Node(node).Name, c.Names(target))
	case slices.Contains(target, with):
		return nil, proto.Errorf(proto.CodeBadRequest, "stream %q already has a replica on %s", a.Config.Name, c.Node(with).Name)
	case with == "":
		return c.adjust(a, []proto.NodeID{node}, len(target))
	}
	target[at] = with
	return target, c.checkChoice(a, target, len(target))
}

// Evict returns a target that is off as many of these members as there are spare
// nodes for, or why none can leave. Those that are down go first, and together.
func (c *Cluster) Evict(a *proto.Assignment, nodes []proto.NodeID) ([]proto.NodeID, error) {
	target, err := c.adjust(a, nodes, len(a.Members))
	if proto.CodeOf(err) == proto.CodeNoPlacement && c.Wanted(a) < len(a.Members) {
		return c.adjust(a, Where(nodes, func(n proto.NodeID) bool { return c.Node(n).Draining }), c.Wanted(a))
	}
	if err == nil || len(nodes) == 1 {
		return target, err
	}
	if down := c.Down(a, nodes); len(down) > 0 {
		return c.adjust(a, down, len(a.Members))
	}
	for i := range nodes {
		if target, partial := c.adjust(a, nodes[i:i+1], len(a.Members)); partial == nil {
			return target, nil
		}
	}
	return nil, err
}

// Wanted is how many members a stream should have.
func (c *Cluster) Wanted(a *proto.Assignment) int {
	if !a.Internal() {
		return a.Config.Replicas
	}
	return min(a.Config.Replicas, max(len(Where(c.Nodes, func(n Node) bool { return !n.Draining })), 1))
}

// TopUp returns a target with as many of the stream's missing replicas as there are
// nodes for. It is nil if none can be added.
func (c *Cluster) TopUp(a *proto.Assignment) []proto.NodeID {
	for size := a.Config.Replicas; size > len(a.Members); size-- {
		if target, err := c.adjust(a, nil, size); err == nil {
			return target
		}
	}
	return nil
}

func (c *Cluster) adjust(a *proto.Assignment, avoid []proto.NodeID, size int) ([]proto.NodeID, error) {
	if err := c.checkQuorum(a); err != nil {
		return nil, err
	}
	members := NodesOf(a.Members)
	avoid = slices.Concat(avoid, c.Down(a, NodesOf(a.Leaving)))
	target, err := placement.Adjust(request(a, size), members, avoid, c.candidates(Without(members, avoid)))
	if err != nil {
		return nil, err
	}
	return target, c.checkReachable(a, target)
}

func request(a *proto.Assignment, replicas int) placement.Request {
	r := placement.RequestFor(&a.Config)
	r.Replicas = replicas
	return r
}

// candidates describes the nodes for placement. A drain or a want of space bars
// only a new replica, so neither counts against the nodes that keep theirs.
func (c *Cluster) candidates(keeping []proto.NodeID) []placement.Node {
	nodes := make([]placement.Node, len(c.Nodes))
	for i, n := range c.Nodes {
		nodes[i] = n.Node
		if slices.Contains(keeping, n.ID) {
			nodes[i].Draining, nodes[i].FreeBytes = false, math.MaxInt64
		}
	}
	return nodes
}
