// Package placement chooses the nodes that hold a stream, and the moves that
// even out a cluster.
//
// Invariants:
//   - Its functions are pure: the same streams and nodes, in any order, give
//     the same answer.
//   - A majority of the chosen nodes is online, and so is a new stream's first.
//   - No replica is sent to a node that is draining or out of space, or that the
//     stream's rules exclude.
//
// It is not for import outside Flotilla, and may change in any release.
package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Node is a candidate for a replica.
type Node struct {
	ID   proto.NodeID
	Name string // unique
	Tags []string
	// Online means reachable, with a working disk.
	Online   bool
	Draining bool
	// FreeBytes counts only while the node is online.
	FreeBytes uint64
	Load
}

// Request is what a stream needs.
type Request struct {
	Stream       string
	Replicas     int      // at least 1
	Tags         []string // each chosen node has all of them
	ExcludedTags []string // and none of these
	// SpreadBy is a key, such as "az". Each chosen node has a tag az:<value>, and no
	// two have the same value.
	SpreadBy string
	Cluster  string // each chosen node has the tag cluster:<it>
}

// RequestFor returns what a stream with that configuration needs.
func RequestFor(c *proto.StreamConfig) Request {
	return Request{
		Stream: c.Name, Replicas: c.Replicas,
		Tags: c.Tags, ExcludedTags: c.ExcludedTags, SpreadBy: c.SpreadBy, Cluster: c.Cluster,
	}
}

// Choose returns the nodes for a new stream, in order of preference for
// leadership. It refuses with proto.CodeNoPlacement, saying why node by node.
func Choose(r Request, nodes []Node) ([]proto.NodeID, error) {
	return choose(r, nodes).result()
}

func choose(r Request, nodes []Node) *selection {
	s := &selection{Request: r, nodes: nodes, takesOffline: true}
	scale := s.scale()
	// The leader comes first. Picking it among the nodes with the fewest replicas
	// would let some nodes never lead.
	leaderScale := evenScale
	if r.Replicas == 1 {
		leaderScale = scale // there is no other choice in which space could count
	}
	s.fill(1, func(a, b Node) int { return cmp.Or(leaderScale.betterLeader(a, b), scale.betterHolder(a, b)) })
	s.fill(r.Replicas, scale.betterHolder)
	if len(s.chosen) > 0 {
		slices.SortFunc(s.chosen[1:], r.betterSuccessor)
	}
	return s
}

// Explain returns what Choose would answer, with the reason for every node.
func Explain(r Request, nodes []Node) *proto.PlacementPlan {
	s := choose(r, nodes)
	plan := &proto.PlacementPlan{Nodes: []string{}, Verdicts: []proto.NodeVerdict{}}
	plan.Refusal = s.shortfall()
	placed := plan.Refusal == ""
	if placed {
		for _, n := range s.chosen {
			plan.Nodes = append(plan.Nodes, n.Name)
		}
	} else {
		plan.Refusal = fmt.Sprintf("stream %q %s", r.Stream, plan.Refusal)
	}
	for _, n := range byName(nodes) {
		verdict := proto.NodeVerdict{Node: n.Name, Chosen: placed && s.has(n.ID), Reason: s.verdict(n)}
		if placed && n.Online && (verdict.Chosen || s.obstacle(n) == "") {
			if !verdict.Chosen {
				verdict.Reason += ", but others are less loaded"
			}
			verdict.Reason += fmt.Sprintf(" (holds %d, leads %d, %d MiB free)", n.Replicas, n.Leaderships, n.FreeBytes>>20)
		}
		plan.Verdicts = append(plan.Verdicts, verdict)
	}
	return plan
}

// Adjust returns the target for a stream that is on the nodes current. It keeps,
// in their order, as many of them as the rules allow, and the online ones if it
// must choose. It keeps none that is in avoid or draining, and adds only nodes
// that are online. It refuses as Choose does.
func Adjust(r Request, current, avoid []proto.NodeID, nodes []Node) ([]proto.NodeID, error) {
	s := &selection{Request: r, nodes: nodes, holders: current, avoid: avoid}
	for _, online := range []bool{true, false} {
		for _, id := range current {
			if n, known := find(nodes, id); known && n.Online == online && len(s.chosen) < r.Replicas {
				s.take(n)
			}
		}
	}
	slices.SortFunc(s.chosen, func(a, b Node) int {
		return cmp.Compare(slices.Index(current, a.ID), slices.Index(current, b.ID))
	})
	s.fill(r.Replicas, s.scale().betterHolder)
	return s.result()
}

// Check holds an operator's own choice against the rules. It takes every node for
// a new one, which needs free space and must not be draining.
// A choice that is malformed is proto.CodeBadRequest or proto.CodeNodeNotFound,
// and one that breaks a rule is proto.CodeNoPlacement.
func Check(r Request, chosen []proto.NodeID, nodes []Node) error {
	if len(chosen) != r.Replicas {
		return proto.Errorf(proto.CodeBadRequest, "stream %q needs %d nodes, not %d", r.Stream, r.Replicas, len(chosen))
	}
	s := &selection{Request: r, takesOffline: true}
	for i, id := range chosen {
		n, known := find(nodes, id)
		if !known {
			return proto.Errorf(proto.CodeNodeNotFound, "node %s is not in the cluster", id)
		}
		if slices.Contains(chosen[:i], id) {
			return proto.Errorf(proto.CodeBadRequest, "node %s is named twice", n.Name)
		}
		s.nodes = append(s.nodes, n)
		s.take(n)
	}
	_, err := s.result()
	return err
}

func find(nodes []Node, id proto.NodeID) (Node, bool) {
	if i := slices.IndexFunc(nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return nodes[i], true
	}
	return Node{}, false
}

func byName(nodes []Node) []Node {
	return slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
}
