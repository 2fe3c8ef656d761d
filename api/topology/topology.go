// Package topology is a snapshot of the cluster, and what may safely be done to it.
//
// Invariants:
//   - Its functions are pure, and do not modify the snapshot.
//   - A target that it returns is one that the stream's group can reach: the group
//     has a quorum, and every member that stays is working.
//   - A snapshot may be stale. That can stall a move but loses nothing, because a
//     leaver keeps its files until the group itself has let it go.
//
// It is not for import outside Flotilla, and may change in any release.
package topology

import (
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// Node is a peer. Its Online means that it is Up, with a working disk.
type Node struct {
	placement.Node
	Up    bool
	Voter bool
	// Superseded means that a node with other data has taken its name.
	Superseded bool
	Shortage   proto.Shortage
	// Version is the highest semantics version that its build supports.
	Version uint32
	// Link changes whenever the node is reached anew.
	Link uint64
	// Reports is nil if the node was not asked for its replicas, or did not answer.
	Reports map[proto.StreamID]proto.ReplicaReport
}

// Available reports whether the node may take replicas and leaderships.
func (n Node) Available() bool { return n.Online && !n.Draining }

// Cluster is the cluster as one node saw it at one moment.
type Cluster struct {
	Leader  proto.NodeID // of the meta group; empty when there is none
	Nodes   []Node       // by name
	Streams []*proto.Assignment
}

// Node returns a peer. One that is unknown is offline, and named by its id.
func (c *Cluster) Node(id proto.NodeID) Node {
	for _, n := range c.Nodes {
		if n.ID == id {
			return n
		}
	}
	return Node{Node: placement.Node{ID: id, Name: string(id)}}
}

// Names lists nodes for a message.
func (c *Cluster) Names(ids []proto.NodeID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = c.Node(id).Name
	}
	return strings.Join(names, ", ")
}

// StreamsOn returns the streams that have a member or a leaver on the node.
func (c *Cluster) StreamsOn(node proto.NodeID) []*proto.Assignment {
	return Where(c.Streams, func(a *proto.Assignment) bool { _, held := a.MemberOn(node); return held })
}

// Working reports whether the node's replica of a stream runs. Without a report
// from the node, its link decides.
func (c *Cluster) Working(a *proto.Assignment, node proto.NodeID) bool {
	n := c.Node(node)
	report, held := n.Reports[a.ID]
	return n.Online && (n.Reports == nil || held && !stopped(report))
}

func stopped(r proto.ReplicaReport) bool { return r.Fault != "" || r.Lost }

// Down returns those of the nodes whose replica is not working.
func (c *Cluster) Down(a *proto.Assignment, nodes []proto.NodeID) []proto.NodeID {
	return Where(nodes, func(n proto.NodeID) bool { return !c.Working(a, n) })
}

// Opening reports whether any member is missing from its node's report.
func (c *Cluster) Opening() bool {
	return slices.ContainsFunc(c.Streams, func(a *proto.Assignment) bool {
		return slices.ContainsFunc(a.Members, func(m proto.MemberID) bool {
			n := c.Node(m.Node())
			_, open := n.Reports[a.ID]
			return n.Online && n.Reports != nil && !open
		})
	})
}

// LeaderOf returns the node that says that it leads the stream, if any does.
func (c *Cluster) LeaderOf(a *proto.Assignment) proto.NodeID {
	for _, m := range a.Holders() {
		if c.Node(m.Node()).Reports[a.ID].Leading {
			return m.Node()
		}
	}
	return ""
}

// HasQuorum reports whether a majority of the stream's voters works. In the middle
// of a move only the group knows who votes, so a leader counts as proof too.
func (c *Cluster) HasQuorum(a *proto.Assignment) bool {
	down, voters := c.Lacking(a)
	return 2*len(down) < voters || !a.Settled() && c.LeaderOf(a) != ""
}

// Lacking returns the nodes whose vote the stream cannot have, and how many vote in all.
func (c *Cluster) Lacking(a *proto.Assignment) (down []proto.NodeID, voters int) {
	return votersWhere(a, func(n proto.NodeID) bool { return !c.Working(a, n) })
}

// votersWhere counts a lost member as a voter that is gone, however well its
// successor on the same node works: the group may not have exchanged them yet.
func votersWhere(a *proto.Assignment, isGone func(proto.NodeID) bool) (gone []proto.NodeID, voters int) {
	lost := slices.Compact(slices.Sorted(slices.Values(NodesOf(a.Lost))))
	others := Without(votersOf(a), lost)
	return append(Where(others, isGone), lost...), len(others) + len(lost)
}

// votersOf returns the nodes that voted when the stream last settled, and any joiner
// that has been dropped since.
func votersOf(a *proto.Assignment) []proto.NodeID {
	return Without(NodesOf(a.Holders()), NodesOf(a.Joining))
}

// CaughtUp reports whether a replica could take the lead without a pause. Under
// load, a sound one is nearly always a few entries behind.
func CaughtUp(r proto.ReplicaInfo) bool {
	const entriesInFlight = 256
	return r.Current || r.Online && r.Lag <= entriesInFlight
}

// NodesOf returns the nodes that host the members.
func NodesOf(members []proto.MemberID) []proto.NodeID {
	nodes := make([]proto.NodeID, len(members))
	for i, m := range members {
		nodes[i] = m.Node()
	}
	return nodes
}

// Where returns a new slice of the items that pass a test.
func Where[T any](items []T, test func(T) bool) (passed []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		}
	}
	return passed
}

// Without returns the nodes that are not among the others.
func Without(nodes, others []proto.NodeID) []proto.NodeID {
	return Where(nodes, func(n proto.NodeID) bool { return !slices.Contains(others, n) })
}
