package doctor

import (
	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

const (
	lowDiskBytes  = 1 << 30
	fullDiskBytes = 64 << 20
)

func (e *exam) meta() {
	voters := topology.Where(e.Nodes, func(n topology.Node) bool { return n.Voter })
	var missing []proto.NodeID
	for _, n := range voters {
		if !n.Up {
			missing = append(missing, n.ID)
		}
	}
	switch {
	case len(voters) == 0:
		e.alarm(kindNoQuorum, "start the other founders, and check join, expect and the cluster key: flotilla config check",
			"this node has not joined a cluster yet")
	case 2*len(missing) >= len(voters):
		e.alarm(kindNoQuorum, e.revive(missing),
			"the meta group has no quorum: of its %d voters, this node cannot reach %s", len(voters), e.Names(missing))
	case e.Leader == "":
		e.alarm(kindNoLeader, "an election takes seconds; if this lasts, read the voters' logs: flotilla cluster status",
			"the meta group has no leader")
	}
}

func (e *exam) revive(nodes []proto.NodeID) string {
	return "bring back " + e.Names(nodes) + ", with the same data directory and settings, --join among them: flotilla serve"
}

func (e *exam) node(n topology.Node) {
	drain := command("node drain", n.Name)
	switch {
	case !n.Up:
		e.warn(kindNodeOffline, "start it, or if it is gone for good: "+command("node rm", n.Name),
			"node %s is offline, with %d replicas", n.Name, len(e.StreamsOn(n.ID)))
	case n.FreeBytes < fullDiskBytes:
		e.alarm(kindDiskFull, "free some space, or: "+drain, "the disk of node %s is full: %d MiB are free", n.Name, n.FreeBytes>>20)
	case !n.Online:
		e.alarm(kindDiskFailed, "mend the disk and restart the node, or: "+drain, "the disk of node %s has failed or stalled", n.Name)
	case n.FreeBytes < lowDiskBytes:
		e.warn(kindDiskFull, "free some space, or: "+drain, "the disk of node %s is nearly full: %d MiB are free", n.Name, n.FreeBytes>>20)
	case n.Reports == nil:
		e.warn(kindNodeSilent, "read its log, and try again: "+command("node info", n.Name), "node %s did not report its replicas in time", n.Name)
	}
	if !n.Draining {
		return
	}
	if stuck := e.Stuck(n.ID); len(stuck) > 0 {
		e.warn(kindDrainStuck, "add a node that fits, or give up: "+command("node undrain", n.Name),
			"node %s is draining, but not all of its replicas can leave: %s", n.Name, stuck[0])
	}
}

// leaders reports a skew that step-downs can mend, and that is large enough to
// matter: a step-down or two by an operator is no fault.
func (e *exam) leaders() {
	before, after := e.Leaders(), e.Leaders()
	for _, m := range e.BalanceLeaders(topology.AnyStream) {
		after[m.From]--
		after[m.To]++
	}
	for _, n := range e.Nodes {
		if excess := before[n.ID] - after[n.ID]; excess >= 2 && 4*excess >= after[n.ID] && !n.Draining {
			e.warn(kindLeadersSkewed, command("cluster rebalance"), "node %s leads %d streams, and its share is %d", n.Name, before[n.ID], after[n.ID])
		}
	}
}
