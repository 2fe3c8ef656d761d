package placement

import (
	"cmp"

	"github.com/cespare/xxhash/v2"
)

const (
	// lowFreeBytes is the space below which a node is chosen only for want of another.
	lowFreeBytes = 1 << 30
	// maxWeight is the weight of the node with the most free space. The steps are
	// coarse so that like disks weigh the same, and few because a replica costs
	// more than space: a huge disk must not draw every stream.
	maxWeight = 4
)

// scale weighs nodes by their free space. It is the most that any candidate has.
type scale uint64

// evenScale gives every node the same weight.
const evenScale scale = 0

func scaleOf(nodes []Node) (s scale) {
	for _, n := range nodes {
		if n.Online && !n.Draining {
			s = max(s, scale(n.FreeBytes))
		}
	}
	return s
}

// weight is between 1 and maxWeight. A node's fair load is in proportion to it.
func (s scale) weight(n Node) int {
	step := uint64(s) / maxWeight
	if step == 0 || !n.Online {
		return maxWeight
	}
	return int(min(n.FreeBytes/step, maxWeight-1)) + 1
}

// lighter orders two nodes by the load per weight that one more would give them.
func (s scale) lighter(a Node, aLoad int, b Node, bLoad int) int {
	return cmp.Compare((aLoad+1)*s.weight(b), (bLoad+1)*s.weight(a))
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

func (s scale) betterLeader(a, b Node) int {
	return cmp.Or(cmp.Compare(handicap(a), handicap(b)), s.lighter(a, a.Leaderships, b, b.Leaderships))
}

func (s scale) betterHolder(a, b Node) int {
	return cmp.Or(
		cmp.Compare(handicap(a), handicap(b)),
		s.lighter(a, a.Replicas, b, b.Replicas),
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
