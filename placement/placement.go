// Package placement chooses the nodes that hold a stream.
//
// Invariants:
//   - Its functions are pure: the same request and nodes, in any order, give
//     the same answer.
//   - A majority of the chosen nodes is online, and so is the first of them.
//
// It is not for import outside Flotilla, and may change in any release.
package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// minFreeBytes is the space below which a node takes no new replica.
	minFreeBytes = 64 << 20
	// lowFreeBytes is the space below which a node is chosen only for want of another.
	lowFreeBytes = 1 << 30
)

// Node is a candidate for a replica.
type Node struct {
	ID   proto.NodeID
	Name string // unique
	Tags []string
	// Online means reachable, with a working disk.
	Online bool
	// FreeBytes counts only while the node is online.
	FreeBytes uint64
	Load
}

// Request is what a stream needs.
type Request struct {
	Stream   string
	Replicas int      // at least 1
	Tags     []string // each chosen node has all of them
}

// Choose returns the nodes for a new stream, in order of preference for
// leadership. It refuses with proto.CodeNoPlacement, saying why node by node.
func Choose(r Request, nodes []Node) ([]proto.NodeID, error) {
	var fit []Node
	online := 0
	for _, n := range nodes {
		if r.obstacle(n) == "" {
			fit = append(fit, n)
			if n.Online {
				online++
			}
		}
	}
	if len(fit) < r.Replicas {
		return nil, r.refuse(nodes, fmt.Sprintf("needs %d suitable nodes and there are %d", r.Replicas, len(fit)))
	}
	if majority := r.Replicas/2 + 1; online < majority {
		return nil, r.refuse(nodes, fmt.Sprintf("needs %d of its nodes online and %d are", majority, online))
	}

	// The leader comes first. Picking it among the nodes with the fewest replicas
	// would let some nodes never lead.
	slices.SortFunc(fit, betterLeader)
	slices.SortFunc(fit[1:], betterHolder)
	slices.SortFunc(fit[1:r.Replicas], r.betterSuccessor)

	chosen := make([]proto.NodeID, r.Replicas)
	for i := range chosen {
		chosen[i] = fit[i].ID
	}
	return chosen, nil
}

// obstacle says why n cannot hold a replica. It is empty if n can.
func (r Request) obstacle(n Node) string {
	for _, tag := range r.Tags {
		if !slices.Contains(n.Tags, tag) {
			return fmt.Sprintf("lacks tag %q", tag)
		}
	}
	if n.Online && n.FreeBytes < minFreeBytes {
		return fmt.Sprintf("has %d MiB free of the %d needed", n.FreeBytes>>20, minFreeBytes>>20)
	}
	return ""
}

func (r Request) refuse(nodes []Node, summary string) error {
	verdicts := make([]string, len(nodes))
	for i, n := range nodes {
		verdict := "is offline"
		if n.Online {
			verdict = "is suitable"
		}
		verdicts[i] = n.Name + " " + cmp.Or(r.obstacle(n), verdict)
	}
	slices.Sort(verdicts)
	return proto.Errorf(proto.CodeNoPlacement, "stream %q %s: %s", r.Stream, summary, strings.Join(verdicts, "; "))
}

// handicap ranks the conditions that outweigh any difference in load.
func handicap(n Node) int {
	switch {
	case !n.Online:
		return 2
	case n.FreeBytes < lowFreeBytes:
		return 1
	}
	return 0
}

func betterLeader(a, b Node) int {
	return cmp.Or(
		cmp.Compare(handicap(a), handicap(b)),
		cmp.Compare(a.Leaderships, b.Leaderships),
		betterHolder(a, b))
}

func betterHolder(a, b Node) int {
	return cmp.Or(
		cmp.Compare(handicap(a), handicap(b)),
		cmp.Compare(a.Replicas, b.Replicas),
		cmp.Compare(b.FreeBytes, a.FreeBytes),
		cmp.Compare(a.Name, b.Name))
}

// betterSuccessor orders followers differently for each stream, so that a
// failed node's leaderships scatter instead of all falling to one neighbour.
func (r Request) betterSuccessor(a, b Node) int {
	return cmp.Or(
		cmp.Compare(handicap(a), handicap(b)),
		cmp.Compare(xxhash.Sum64String(r.Stream+"/"+a.Name), xxhash.Sum64String(r.Stream+"/"+b.Name)))
}
