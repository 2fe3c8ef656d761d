package replica

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/election"
	"github.com/flotillamq/flotilla/replica/wire"
)

// retarget changes the members as the meta group would, starting nodes that are new.
func (c *cluster) retarget(ids ...proto.NodeID) {
	for _, id := range ids {
		if c.nodes[id] == nil {
			c.start(id)
		}
	}
	c.reassign(func(a *proto.Assignment) {
		old := *a
		a.Members, a.Layout = nil, a.Revision
		for _, id := range ids {
			member, held := old.MemberOn(id)
			if !held {
				member = proto.NewMemberID(id)
			}
			a.Members = append(a.Members, member)
		}
		a.Joining, a.Leaving = without(a.Members, without(old.Members, old.Joining)), without(old.Holders(), a.Members)
	})
}

// settle waits for the leader's report, and then deletes the leavers' files.
func (c *cluster) settle() {
	c.t.Helper()
	a := c.assignment.Load()
	c.await("the members to settle", func() bool { return c.settled.Load() == a.Layout })
	c.reassign(func(a *proto.Assignment) { a.Joining, a.Leaving, a.Lost = nil, nil, nil })
	for _, m := range a.Leaving {
		if host := c.nodes[m.Node()].host; host != nil {
			c.must(host.Remove(streamID))
		}
	}
}

func (c *cluster) wantEveryWrite(p *pipeline, ids ...proto.NodeID) {
	c.t.Helper()
	c.awaitWrites(p)
	p.finish()
	c.wantIdentical(ids...)
	checkHistory(c.t, p.receipts, c.stored(ids[0]))
	if i := slices.IndexFunc(p.receipts, func(r *proto.Receipt) bool { return r.Err != nil }); i >= 0 {
		c.t.Errorf("write %d failed: %v", i, p.receipts[i].Err)
	}
}

func TestAStreamScalesAndMovesUnderLoad(t *testing.T) {
	c := newCluster(t, "a")
	c.publishPast("a", 1) // so that newcomers need a checkpoint
	p := startPipeline(t, c.via("gateway"))
	for _, target := range [][]proto.NodeID{{"a", "b", "c"}, {"d", "e", "f"}, {"a"}} {
		c.retarget(target...)
		c.settle()
		c.awaitWrites(p)
	}
	c.wantEveryWrite(p, "a")
}

func TestAMoveSurvivesTheLossOfItsLeaderAndOfItsNewcomer(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	p := startPipeline(t, c.via("gateway"))
	c.start("d")
	c.Isolate("d")
	c.retarget("b", "c", "d")
	c.await("the learner", func() bool { return len(c.replica("b").roster().learners) == 1 })
	leader, _ := c.leader()
	c.powerOff(leader, "d")
	c.awaitWrites(p)
	c.start(leader)
	c.start("d")
	c.HealAll()
	c.settle()
	c.wantEveryWrite(p, "b", "c", "d")
}

func TestADeadReplicaIsReplacedAndItsNodeCanReturn(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.publish("one")
	c.powerOff("c")
	c.retarget("a", "b", "d")
	c.settle()
	c.retarget("a", "b", "c") // a new member, on a disk that still holds the old one
	c.start("c")
	c.settle()
	c.wantIdentical("a", "b", "c")
}

func TestALeaderWhoseMapLagsChangesNothing(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	old := c.assignment.Load()
	c.retarget("a", "b")
	c.settle()
	leader, _ := c.leader()
	r := c.replica(leader)
	s := steward{instance: r.instance.Load(), leader: r.leader.Load()}
	if s.advance(t.Context(), old) {
		t.Error("it took a step back towards the old members")
	}
}

func TestAStepDownFailsNoWrite(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	p := startPipeline(t, c.via("gateway"))
	for _, to := range []proto.NodeID{"b", "b", "c", "", "a"} {
		c.awaitWrites(p)
		old, _ := c.leader()
		next, err := c.via("gateway").StepDown(t.Context(), to)
		c.must(err)
		if now, _ := c.leader(); now != next || to != "" && now != to || to == "" && now == old {
			t.Fatalf("from %s to %q: it said %s, and %s leads", old, to, next, now)
		}
	}
	c.wantEveryWrite(p, "a", "b", "c")
}

func TestAStepDownThatCannotWorkIsRefusedAndWritesGoOn(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	_, followers := c.leader()
	c.Isolate(followers[0])
	c.nodes[followers[1]].host.Retire(t.Context())
	for to, want := range map[proto.NodeID]proto.Code{
		"gateway": proto.CodeBadRequest, followers[0]: proto.CodeUnsafe, followers[1]: proto.CodeUnavailable,
	} {
		if _, err := c.via("gateway").StepDown(t.Context(), to); proto.CodeOf(err) != want {
			t.Errorf("to %s: got %v; want %s", to, err, want)
		}
		c.publish("still")
	}
}

func TestARetiringNodeHandsOverAndACensusShowsIt(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.publish("one")
	old, _ := c.leader()
	c.nodes[old].host.Retire(t.Context())
	now := proto.NodeID(c.query(wire.Query{Info: &proto.InfoOptions{}}).Stream.Group.Leader)
	reports, err := c.nodes["gateway"].client.Census(t.Context(), now)
	c.must(err)
	if now == old || len(reports) != 1 || !reports[0].Leading || reports[0].HandedAgo == 0 || reports[0].Messages != 1 {
		t.Errorf("%s leads after %s, and reports %+v", now, old, reports)
	}
}

func TestANomineeThatLostCanBeHandedTheLeadAtOnce(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	_, followers := c.leader()
	loser := c.replica(followers[0])
	c.nodes[followers[0]].host.supervisor.Remove(loser) // which would end the candidacy, but late
	c.Isolate(followers[0])
	c.must(loser.instance.Load().transport.Nominate())
	c.makeLeader(followers[1]) // in the term that the other stands for
	c.HealAll()
	c.await("the end of the candidacy", func() bool { return loser.Status().Role == election.Follower })
}
