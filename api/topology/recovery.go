package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// CheckRecovery judges a request to found a stream again on one node's replica. It
// needs the reports of all nodes: a map that was itself recovered may not name every
// holder. With force, the survivor need not have the best log.
func (c *Cluster) CheckRecovery(a *proto.Assignment, survivor proto.NodeID, force bool) error {
	name, best := a.Config.Name, c.BestSurvivor(a)
	chosen := c.Node(survivor)
	silent := Where(NodesOf(a.Holders()), func(id proto.NodeID) bool { n := c.Node(id); return n.Up && n.Reports == nil })
	switch {
	case c.HasQuorum(a) || c.LeaderOf(a) != "":
		return NeedsNoRecovery(a)
	case c.CanRegainQuorum(a):
		return unsafe("stream %q can regain its quorum with nothing lost, once its replicas work again: %s. Stop the node of any that never will", name, c.account(a))
	case best == "":
		return unsafe("stream %q has no reachable replica to recover from: %s", name, c.account(a))
	case survivor == "":
		return proto.Errorf(proto.CodeBadRequest, "stream %q needs a survivor to recover from, and the best is %s: %s", name, c.Node(best).Name, c.account(a))
	case !chosen.Reports[a.ID].Recoverable:
		return unsafe("stream %q cannot be recovered from %s, but can from %s: %s", name, chosen.Name, c.Node(best).Name, c.account(a))
	case force:
		return nil
	case len(silent) > 0:
		return unsafe("stream %q may have a better log on %s: %s. Try again, or force the recovery", name, c.Names(silent), c.account(a))
	case compareLogs(c.Node(best).Reports[a.ID], chosen.Reports[a.ID]) > 0:
		return unsafe("stream %q has a better log on %s than on %s: %s. Recover from that one, or force the recovery", name, c.Node(best).Name, chosen.Name, c.account(a))
	}
	return nil
}

// NeedsNoRecovery is the refusal to recover a stream that works.
func NeedsNoRecovery(a *proto.Assignment) error {
	return unsafe("stream %q has a quorum, and needs no recovery", a.Config.Name)
}

// CanRegainQuorum reports whether a majority of the stream's voters is within reach
// and has its log, so that what stops them may pass.
func (c *Cluster) CanRegainQuorum(a *proto.Assignment) bool {
	holders := NodesOf(a.Holders())
	hasSource := len(c.Down(a, holders)) < len(holders)
	gone, voters := votersWhere(a, func(id proto.NodeID) bool {
		n := c.Node(id)
		report, held := n.Reports[a.ID]
		beyondRepair := report.Fault != "" && report.Damage != "" && !hasSource
		return !n.Up || n.Reports != nil && (!held || report.Lost || beyondRepair)
	})
	return 2*len(gone) < voters
}

// BestSurvivor returns the node from whose replica a recovery would lose the least,
// if there is any to recover from.
func (c *Cluster) BestSurvivor(a *proto.Assignment) (best proto.NodeID) {
	var most proto.ReplicaReport
	for _, n := range c.Nodes {
		r := n.Reports[a.ID]
		order := compareLogs(r, most)
		if r.Recoverable && (best == "" || order > 0 || order == 0 && r.Damage == "" && most.Damage != "") {
			best, most = n.ID, r
		}
	}
	return best
}

// compareLogs orders logs as an election does.
func compareLogs(x, y proto.ReplicaReport) int {
	return cmp.Or(cmp.Compare(x.LastTerm, y.LastTerm), cmp.Compare(x.LastIndex, y.LastIndex))
}

// account gives the state of each replica that is assigned or reported.
func (c *Cluster) account(a *proto.Assignment) string {
	var states []string
	for _, n := range c.Nodes {
		if _, held := n.Reports[a.ID]; held || slices.Contains(NodesOf(a.Holders()), n.ID) {
			states = append(states, n.Name+" "+replicaState(n, a.ID))
		}
	}
	return strings.Join(states, "; ")
}

func replicaState(n Node, stream proto.StreamID) string {
	r, held := n.Reports[stream]
	switch {
	case !n.Up && n.Superseded:
		return "was wiped or replaced"
	case !n.Up:
		return "is offline"
	case n.Reports == nil:
		return "did not answer"
	case !held:
		return "has no replica"
	}
	state := fmt.Sprintf("reaches entry %d of term %d", r.LastIndex, r.LastTerm)
	if !r.Recoverable {
		state = "has nothing to recover from"
	} else if r.LastIndex == 0 {
		state = "would give an empty stream"
	}
	switch {
	case r.Lost:
		state += ", and has lost its log"
	case r.Fault != "":
		state += ", and has stopped (" + r.Fault + ")"
	case !n.Online:
		state += ", and has no working disk"
	case r.Damage != "":
		state += ", and is damaged (" + r.Damage + ")"
	}
	return state
}
