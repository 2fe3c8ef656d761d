package placement

import "github.com/flotillamq/flotilla/proto"

// Load is what a node has been given so far.
type Load struct {
	Replicas    int
	Leaderships int // streams that prefer it as their leader
}

// Plus returns the sum of two loads.
func (l Load) Plus(other Load) Load {
	return Load{l.Replicas + other.Replicas, l.Leaderships + other.Leaderships}
}

// Loads tallies the load of each node.
type Loads map[proto.NodeID]Load

// Add counts a stream with these members, in order of preference for leadership.
func (ls Loads) Add(members []proto.MemberID) { ls.count(members, +1) }

// Remove undoes Add.
func (ls Loads) Remove(members []proto.MemberID) { ls.count(members, -1) }

func (ls Loads) count(members []proto.MemberID, sign int) {
	for i, member := range members {
		change := Load{Replicas: sign}
		if i == 0 {
			change.Leaderships = sign
		}
		ls[member.Node()] = ls[member.Node()].Plus(change)
	}
}
