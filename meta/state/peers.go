package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Peer is a node that belongs to the cluster.
type Peer struct {
	Member proto.MemberID `json:"member"` // in the meta group
	Name   string         `json:"name"`
	Tags   []string       `json:"tags,omitempty"`
	// Version is the newest semantics version that its build knows. Zero means 1.
	Version uint32 `json:"version,omitempty"`
	// Superseded says that a new node has taken the name that this one had.
	Superseded bool `json:"superseded,omitempty"`
}

// Voters is the meta group's last committed Raft configuration.
type Voters struct {
	Index     uint64           `json:"index"`
	Voting    []proto.MemberID `json:"voting,omitempty"`
	NonVoting []proto.MemberID `json:"non_voting,omitempty"`
}

// Configure applies the Raft configuration at v.Index, which must be beyond Applied.
func (s *State) Configure(v Voters) {
	s.applied, s.revision, s.voters = v.Index, v.Index, v
}

// Voters returns the last configuration. Its slices must not be modified.
func (s *State) Voters() Voters { return s.voters }

// Peers returns the peers by name.
func (s *State) Peers() []Peer {
	return slices.SortedFunc(maps.Values(s.peers), func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
}

func (op *RemovePeer) apply(s *State, at stamp) (*proto.Assignment, error) {
	peer, known := s.peers[op.Node]
	if !known {
		return nil, NodeNotFound(op.Node)
	}
	if len(s.peers) == 1 {
		return nil, proto.Errorf(proto.CodeUnsafe, "node %s is the last in the cluster", peer.Name)
	}
	var held []string
	for a := range s.All() {
		if _, holds := a.MemberOn(op.Node); holds {
			held = append(held, a.Config.Name)
		}
	}
	if len(held) > 0 {
		return nil, proto.Errorf(proto.CodeUnsafe, "node %s still holds replicas (%d, such as that of stream %q); drain it first",
			peer.Name, len(held), slices.Min(held))
	}
	delete(s.peers, op.Node)
	delete(s.draining, op.Node)
	delete(s.load, op.Node)
	s.removed = append(s.removed, op.Node)
	s.revision = at.index
	return nil, nil
}

// Replaced reports whether a member of the Raft configuration has a successor on its node.
func (s *State) Replaced(member proto.MemberID) bool {
	peer, known := s.peers[member.Node()]
	return known && peer.Member != member && (slices.Contains(s.voters.Voting, member) || slices.Contains(s.voters.NonVoting, member))
}

// Released reports whether a node was removed, and has left the Raft configuration too.
func (s *State) Released(node proto.NodeID) bool {
	onNode := func(m proto.MemberID) bool { return m.Node() == node }
	return slices.Contains(s.removed, node) &&
		!slices.ContainsFunc(s.voters.Voting, onNode) && !slices.ContainsFunc(s.voters.NonVoting, onNode)
}

// Draining reports whether a peer is marked as draining.
func (s *State) Draining(node proto.NodeID) bool { return s.draining[node] }

func (op *SetDraining) apply(s *State, at stamp) (*proto.Assignment, error) {
	peer, known := s.peers[op.Node]
	if !known {
		return nil, NodeNotFound(op.Node)
	}
	if peer.Superseded && !op.Draining {
		return nil, proto.Errorf(proto.CodeBadRequest, "node %s was superseded, so it drains until it is removed", peer.Name)
	}
	if s.draining[op.Node] == op.Draining {
		return nil, nil
	}
	if op.Draining {
		s.draining[op.Node] = true
	} else {
		delete(s.draining, op.Node)
	}
	s.revision = at.index
	return nil, nil
}

// NodeNotFound is the error for a node that is not a peer.
func NodeNotFound(node proto.NodeID) error {
	return proto.Errorf(proto.CodeNodeNotFound, "node %s is not in the cluster", node)
}
