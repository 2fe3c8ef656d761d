// Package autopilot decides what the cluster does unasked: it empties draining
// nodes, rebuilds the replicas of dead ones, tops up short streams, removes
// superseded nodes once they are empty, and evens out the leaders when a node arrives.
//
// Invariants:
//   - It does no I/O and reads no clock: the same snapshots at the same times give
//     the same plans.
//   - Work comes from the snapshot. A Pilot remembers only since when things have
//     been so, and every node keeps one, so a new meta leader carries on.
//   - It never lowers the number of a stream's members, but for the cluster's own.
//
// It is not for import outside Flotilla, and may change in any release.
package autopilot

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// MaxMoving is how many streams may be copying replicas at once.
	MaxMoving = 4
	// maxTurn is how long one move may keep others waiting.
	maxTurn = 5 * time.Minute

	// settleIn is how long a node must stay before it is given leaderships.
	settleIn = 3 * time.Second
	// maxCatchUp is how long the leaders wait for the replicas of a node that arrived.
	maxCatchUp = 10 * time.Minute
	// followerMemory is how long a follower remembers an arrival, in case the meta
	// leader fails first. Any longer, and it would undo later step-downs.
	followerMemory = 10 * time.Second
)

// Pilot is one node's memory between snapshots. It is for one goroutine.
type Pilot struct {
	leaderless   time.Time // since when the meta group has had no leader
	self         proto.NodeID
	rebuildAfter time.Duration

	nodes map[proto.NodeID]history
	turns map[turn]time.Time // when each move was first seen
}

type history struct {
	link    uint64    // zero while the node is not available
	arrived time.Time // zero once the leaders have been evened out for it
	offline time.Time // zero while it is online
}

type turn struct {
	stream proto.StreamID
	layout uint64
}

// Plan is what to do now.
type Plan struct {
	// MetaLeader, if set, is to take over the meta group.
	MetaLeader proto.NodeID
	StepDowns  []StepDown
	Changes    []Change
	// Removals are the nodes to take out of the cluster.
	Removals []proto.NodeID
}

// StepDown is a move of leadership, and the reason for it.
type StepDown struct {
	topology.Move
	Why string
}

// Change is a new target, and the reason for it.
type Change struct {
	topology.Change
	Why string
}

// New returns the pilot of a node. With a rebuildAfter of zero it never rebuilds.
func New(self proto.NodeID, rebuildAfter time.Duration) *Pilot {
	return &Pilot{self: self, rebuildAfter: rebuildAfter}
}

// longestElection tells an outage from a change of the meta leader.
const longestElection = 10 * time.Second

// Observe notes which nodes have come and gone. It needs no streams and no reports.
func (p *Pilot) Observe(c *topology.Cluster, now time.Time) {
	memory := maxCatchUp
	if c.Leader != "" && c.Leader != p.self {
		memory = followerMemory
	}
	// Nodes return from a general outage one by one, and each deserves its full time.
	afterOutage := c.Leader != "" && !p.leaderless.IsZero() && now.Sub(p.leaderless) > longestElection
	if c.Leader != "" {
		p.leaderless = time.Time{}
	} else if p.leaderless.IsZero() {
		p.leaderless = now
	}
	nodes := make(map[proto.NodeID]history, len(c.Nodes))
	for _, n := range c.Nodes {
		h := p.nodes[n.ID]
		switch {
		case !n.Available():
			h.link, h.arrived = 0, time.Time{}
		case n.Link != h.link:
			h.link, h.arrived = n.Link, now
		case now.Sub(h.arrived) >= memory:
			h.arrived = time.Time{}
		}
		if n.Online {
			h.offline = time.Time{}
		} else if h.offline.IsZero() || afterOutage {
			h.offline = now
		}
		nodes[n.ID] = h
	}
	p.nodes = nodes
}

// Alarm returns when time alone next calls for a look. It is zero if it never does.
func (p *Pilot) Alarm(now time.Time) (next time.Time) {
	consider := func(since time.Time, wait time.Duration) {
		if at := since.Add(wait); at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	for _, h := range p.nodes {
		consider(h.arrived, settleIn)
		consider(h.arrived, followerMemory)
		consider(h.offline, p.rebuildAfter)
	}
	return next
}

// HasWork reports whether anything is amiss, and so whether it is worth asking the
// nodes for the reports that Decide needs.
func (p *Pilot) HasWork(c *topology.Cluster, now time.Time) bool {
	if c.Leader != p.self {
		return false
	}
	unwanted := p.unwanted(c, now)
	return len(p.arrivals(now)) > 0 || p.metaSuccessor(c) != "" || len(p.removals(c)) > 0 || slices.ContainsFunc(c.Streams, func(a *proto.Assignment) bool {
		return len(a.Members) < c.Wanted(a) ||
			slices.ContainsFunc(a.Holders(), func(m proto.MemberID) bool { return unwanted[m.Node()] })
	})
}

// Decide plans the next steps. What fails, or is left for later, is planned again
// from the next snapshot.
func (p *Pilot) Decide(c *topology.Cluster, now time.Time) Plan {
	if c.Leader != p.self {
		return Plan{}
	}
	plan := Plan{MetaLeader: p.metaSuccessor(c), StepDowns: drainLeaders(c), Removals: p.removals(c)}
	if len(plan.StepDowns) == 0 {
		plan.StepDowns = p.evenLeaders(c, now)
	}
	plan.Changes = p.changes(c, now)
	return plan
}
