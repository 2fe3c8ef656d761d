package topology

import (
	"slices"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// maxRounds bounds a plan. A round moves at most one replica of each stream.
const maxRounds = 5

// Move takes a stream's leadership, or one replica, to another node.
type Move struct {
	Kind     proto.MoveKind
	Stream   *proto.Assignment
	From, To proto.NodeID
}

// Describe names the parts of a move.
func (c *Cluster) Describe(m Move) proto.Move {
	return proto.Move{Kind: m.Kind, Tenant: m.Stream.Tenant, Stream: m.Stream.Config.Name, From: c.Node(m.From).Name, To: c.Node(m.To).Name}
}

// Successors returns the members that could take a stream's lead and keep it.
func (c *Cluster) Successors(a *proto.Assignment) []proto.NodeID {
	return Where(Without(NodesOf(a.Members), NodesOf(a.Joining)), func(n proto.NodeID) bool {
		return c.Node(n).Available() && c.Working(a, n)
	})
}

// BalanceLeaders returns the step-downs that even out the leaders. Streams that are
// not movable count, but stay as they are.
func (c *Cluster) BalanceLeaders(movable func(*proto.Assignment) bool) []Move {
	var streams []placement.Stream
	for _, a := range c.Streams {
		leader := c.LeaderOf(a)
		if leader == "" || a.Internal() {
			continue
		}
		s := placement.Stream{ID: a.ID, Request: request(a, len(a.Members)), Nodes: []proto.NodeID{leader}, Leader: leader}
		if movable(a) && a.Settled() && c.HasQuorum(a) {
			s.Nodes = append(s.Nodes, Without(c.Successors(a), s.Nodes)...)
		}
		streams = append(streams, s)
	}
	return c.moves(proto.MoveLeader, placement.BalanceLeaders(streams, c.candidates(nil)))
}

// PlanRebalance returns the moves that even out the replicas, and then the
// step-downs that are likely to be needed after them.
func (c *Cluster) PlanRebalance() (replicas, leaders []Move) {
	counted := withoutInternal(c.Streams)
	streams := make([]placement.Stream, len(counted))
	index := make(map[proto.StreamID]int, len(streams))
	for i, a := range counted {
		streams[i] = placement.Stream{ID: a.ID, Request: request(a, len(a.Members)), Nodes: NodesOf(a.Members), Leader: c.LeaderOf(a)}
		index[a.ID] = i
	}
	nodes := c.candidates(nil)
	for range maxRounds {
		round := Where(c.moves(proto.MoveReplica, placement.BalanceReplicas(streams, nodes)), func(m Move) bool {
			return m.Stream.Settled() && c.Blocked(m.Stream) == nil
		})
		if len(round) == 0 {
			break
		}
		for _, m := range round {
			s := &streams[index[m.Stream.ID]]
			s.Nodes[slices.Index(s.Nodes, m.From)] = m.To
			if s.Leader == m.From {
				s.Leader = s.Nodes[0]
			}
		}
		replicas = append(replicas, round...)
	}
	if len(replicas) == 0 {
		return nil, c.BalanceLeaders(AnyStream)
	}
	led := Where(streams, func(s placement.Stream) bool { return s.Leader != "" })
	return replicas, c.moves(proto.MoveLeader, placement.BalanceLeaders(led, nodes))
}

// AnyStream lets BalanceLeaders move every stream's leader.
func AnyStream(*proto.Assignment) bool { return true }

func (c *Cluster) moves(kind proto.MoveKind, planned []placement.Move) (moves []Move) {
	if len(planned) == 0 {
		return nil
	}
	streams := make(map[proto.StreamID]*proto.Assignment, len(c.Streams))
	for _, a := range c.Streams {
		streams[a.ID] = a
	}
	for _, m := range planned {
		moves = append(moves, Move{kind, streams[m.Stream], m.From, m.To})
	}
	return moves
}
