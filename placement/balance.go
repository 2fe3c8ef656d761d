package placement

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Stream is where a stream is now.
type Stream struct {
	ID      proto.StreamID
	Request Request
	Nodes   []proto.NodeID
	Leader  proto.NodeID // empty if it has none
}

// Move takes a stream's leadership, or one of its replicas, to another node.
type Move struct {
	Stream   proto.StreamID
	From, To proto.NodeID
}

// BalanceLeaders returns moves that even out the leaderships, and take them off
// draining nodes. It counts the streams given, not the nodes' Load, and moves
// each at most once, to an online member that is not draining.
func BalanceLeaders(streams []Stream, nodes []Node) []Move {
	b := newBalancer(nodes, evenScale)
	for _, stream := range byID(streams) {
		b.load[stream.Leader]++
		for _, to := range stream.Nodes {
			b.offer(Move{stream.ID, stream.Leader, to})
		}
	}
	return b.run()
}

// BalanceReplicas returns moves that bring the nodes' replicas into proportion
// with their free space, and take them off draining nodes. It counts the streams
// given, not the nodes' Load, and moves at most one replica of each, within its
// rules. A stream with a member offline stays: its group would take no step.
func BalanceReplicas(streams []Stream, nodes []Node) []Move {
	b := newBalancer(nodes, scaleOf(nodes))
	var ofLeaders []Move // offered last, since they cost an election too
	for _, stream := range byID(streams) {
		for _, id := range stream.Nodes {
			b.load[id]++
		}
		for _, move := range stream.replicaMoves(nodes) {
			if move.From == stream.Leader {
				ofLeaders = append(ofLeaders, move)
			} else {
				b.offer(move)
			}
		}
	}
	for _, move := range ofLeaders {
		b.offer(move)
	}
	return b.run()
}

// replicaMoves returns every move of one replica that the stream allows.
func (stream Stream) replicaMoves(nodes []Node) (moves []Move) {
	var members []Node
	for _, id := range stream.Nodes {
		n, _ := find(nodes, id)
		if !n.Online {
			return nil
		}
		members = append(members, n)
	}
	for i, from := range members {
		rest := selection{Request: stream.Request, chosen: slices.Concat(members[:i], members[i+1:])}
		for _, to := range nodes {
			roomy := from.Draining || handicap(to) <= handicap(from)
			if roomy && !slices.Contains(stream.Nodes, to.ID) && rest.obstacle(to) == "" {
				moves = append(moves, Move{stream.ID, from.ID, to.ID})
			}
		}
	}
	return moves
}

func byID(streams []Stream) []Stream {
	return slices.SortedFunc(slices.Values(streams), func(a, b Stream) int { return cmp.Compare(a.ID, b.ID) })
}

// balancer picks among the moves on offer, always from the fullest node that has
// a useful one to the emptiest that can take it.
type balancer struct {
	nodes  []Node // the online ones
	scale  scale
	load   map[proto.NodeID]int
	offers map[route][]proto.StreamID // in order of preference
	moved  map[proto.StreamID]bool
}

type route struct{ from, to proto.NodeID }

func newBalancer(nodes []Node, s scale) *balancer {
	return &balancer{
		nodes:  slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !n.Online }),
		scale:  s,
		load:   map[proto.NodeID]int{},
		offers: map[route][]proto.StreamID{},
		moved:  map[proto.StreamID]bool{},
	}
}

func (b *balancer) offer(m Move) {
	r := route{m.From, m.To}
	b.offers[r] = append(b.offers[r], m.Stream)
}

func (b *balancer) run() (moves []Move) {
	for {
		move, found := b.next()
		if !found {
			return moves
		}
		moves = append(moves, move)
		b.moved[move.Stream] = true
		b.load[move.From]--
		b.load[move.To]++
	}
}

func (b *balancer) next() (Move, bool) {
	slices.SortFunc(b.nodes, b.emptier)
	for _, from := range slices.Backward(b.nodes) {
		for _, to := range b.nodes {
			if !b.helps(from, to) {
				continue
			}
			if stream, found := b.pop(route{from.ID, to.ID}); found {
				return Move{stream, from.ID, to.ID}, true
			}
		}
	}
	return Move{}, false
}

// emptier puts draining nodes last, so that they are relieved first.
func (b *balancer) emptier(x, y Node) int {
	switch {
	case x.Draining && !y.Draining:
		return +1
	case y.Draining && !x.Draining:
		return -1
	}
	return cmp.Or(b.scale.lighter(x, b.load[x.ID], y, b.load[y.ID]), cmp.Compare(x.Name, y.Name))
}

// helps reports whether a move lowers the sum of load²/weight over the nodes. As
// that sum only falls, no later round undoes a move. Between equal weights it
// means a difference of two or more.
func (b *balancer) helps(from, to Node) bool {
	if from.Draining || to.Draining {
		return !to.Draining
	}
	return (2*b.load[to.ID]+1)*b.scale.weight(from) < (2*b.load[from.ID]-1)*b.scale.weight(to)
}

// pop returns the first stream on offer for r that has not moved yet.
func (b *balancer) pop(r route) (proto.StreamID, bool) {
	for len(b.offers[r]) > 0 {
		stream := b.offers[r][0]
		b.offers[r] = b.offers[r][1:]
		if !b.moved[stream] {
			return stream, true
		}
	}
	return 0, false
}
