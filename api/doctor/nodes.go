package doctor

import (
	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

const (
	lowDiskBytes  = 1 << 30
	fullDiskBytes = 64 << 20
)

func (e *exam) node(n topology.Node) {
	drain := command("node drain", n.Name)
	switch {
	case n.Superseded && n.Draining:
		e.superseded(n)
		return
	case !n.Up:
		e.warn(kindNodeOffline, "start it, or if it is gone for good: "+command("node rm", n.Name),
			"node %s is offline, with %s", n.Name, e.replicasOn(n))
	case n.FreeBytes < fullDiskBytes || n.Shortage.Has(proto.ShortOfDisk):
		e.alarm(kindDiskFull, "free some space, purge or delete a stream, or: "+drain, "the disk of node %s is full, with %d MiB free", n.Name, n.FreeBytes>>20)
	case !n.Online:
		e.alarm(kindDiskFailed, "mend the disk and restart the node, or: "+drain, "the disk of node %s has failed or stalled", n.Name)
	case n.FreeBytes < lowDiskBytes:
		e.warn(kindDiskFull, "free some space, or: "+drain, "the disk of node %s is nearly full, with %d MiB free", n.Name, n.FreeBytes>>20)
	case n.Reports == nil:
		e.warn(kindNodeSilent, "read its log, and try again: "+command("node info", n.Name), "node %s did not report its replicas in time", n.Name)
	}
	if n.Shortage.Has(proto.ShortOfMemory) {
		e.alarm(kindMemoryShort, "if it lasts, raise the node's max_memory, or: "+drain,
			"node %s is short of memory, and its streams refuse publishes", n.Name)
	}
	for _, quota := range n.Shortage.Overdrawn() {
		e.alarm(kindOverQuota, "purge or delete a "+quota.Storage+" stream, raise the node's "+quota.Setting+", or: "+drain,
			"node %s is over its %s, and its %s streams refuse publishes", n.Name, quota.Setting, quota.Storage)
	}
	if strays := e.Strays[n.ID]; len(strays) > 0 {
		e.warn(kindStrayReplicas, "restore those streams from a backup if they matter; then stop the node, and delete streams/ID in its data directory",
			"node %s keeps the files of streams that the recovered cluster does not know, with the ids %v", n.Name, strays)
	}
	if !n.Draining {
		return
	}
	if stuck := e.Stuck(n.ID); len(stuck) > 0 {
		e.warn(kindDrainStuck, "add a node that fits, or give up: "+command("node undrain", n.Name),
			"node %s is draining, but not all of its replicas can leave: %s", n.Name, stuck[0])
	}
}

func (e *exam) superseded(n topology.Node) {
	remedy := "wait: its replicas are rebuilt elsewhere, and it is then removed: " + command("node info", n.Name)
	if stuck := e.Stuck(n.ID); len(stuck) > 0 {
		remedy = "mend this, and the rest follows unasked: " + stuck[0]
	}
	e.warn(kindNodeSuperseded, remedy, "node %s has lost its name to a node with other data, and is still assigned %s", n.Name, e.replicasOn(n))
}

func (e *exam) replicasOn(n topology.Node) string {
	return counted(len(e.StreamsOn(n.ID)), "replica", "replicas")
}

// versions reports an upgrade that was begun and not finished.
func (e *exam) versions() {
	var newest uint32
	for _, n := range e.Nodes {
		newest = max(newest, n.Version)
	}
	var older []proto.NodeID
	for _, n := range e.Nodes {
		if n.Version < newest {
			older = append(older, n.ID)
		}
	}
	switch upgrade := command("cluster upgrade"); {
	case len(older) > 0:
		e.warn(kindMixedVersions, "roll the others back, or restart "+e.Names(older)+" with the newer build and then: "+upgrade,
			"some nodes support version %d, but not %s", newest, e.Names(older))
	case newest > e.Version:
		e.warn(kindUpgradePending, "once you will not roll back: "+upgrade, "every node supports version %d, and the cluster runs at %d", newest, e.Version)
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
