package doctor

import (
	"slices"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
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
		e.alarm(kindNoQuorum, "start the other founders, and check join, expect and the cluster key: flotilla config check; "+
			"if most of a cluster's voters lost their data, run flotilla doctor against a node that did not",
			"this node has not joined a cluster yet")
	case 2*len(missing) >= len(voters):
		e.alarm(kindNoQuorum, e.revive(missing)+"; if their data is gone for good: "+e.recoverCluster(voters),
			"the meta group has no quorum: of its %s, this node cannot reach %s", counted(len(voters), "voter", "voters"), e.Names(missing))
	case e.Leader == "":
		e.alarm(kindNoLeader, "an election takes seconds; if this lasts, read the voters' logs, and if most of them lost their meta files: "+
			command("cluster recover --survivor", e.Node(e.Self).Name), "the meta group has no leader")
	}
}

// recoverCluster prefers a voter. The command itself refuses one that is behind.
func (e *exam) recoverCluster(voters []topology.Node) string {
	survivor := e.Node(e.Self)
	if i := slices.IndexFunc(voters, func(n topology.Node) bool { return n.Online }); i >= 0 && !survivor.Voter {
		survivor = voters[i]
	}
	return command("cluster recover --survivor", survivor.Name)
}

func (e *exam) revive(nodes []proto.NodeID) string {
	return "bring back " + e.Names(nodes) + ", with the same data directory and settings, --join among them: flotilla serve"
}

func (e *exam) noQuorum(a *proto.Assignment) {
	down, voters := e.Lacking(a)
	remedy := e.lastResort(a)
	if e.CanRegainQuorum(a) {
		remedy = "mend what the other findings say of " + e.Names(down) + "; nothing is lost"
	} else if offline := topology.Where(down, func(id proto.NodeID) bool { return !e.Node(id).Up }); len(offline) > 0 {
		remedy = e.revive(offline) + "; if that data is gone for good: " + remedy
	}
	e.alarm(kindNoQuorum, remedy, "stream %q has no quorum: of its %s, it lacks %s", a.Config.Name, counted(voters, "replica", "replicas"), e.Names(down))
}

// lastResort is for a stream whose majority will not return.
func (e *exam) lastResort(a *proto.Assignment) string {
	if best := e.BestSurvivor(a); best != "" {
		return e.command("stream recover", a.Config.Name, "--survivor", e.Node(best).Name)
	}
	return e.command("stream rm", a.Config.Name) + ", then flotilla backup restore FILE"
}
