package meta

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func (n *node) awaitRemoval() {
	n.cluster.t.Helper()
	eventually(n.cluster.t, string(n.id)+" knows that it was removed", func() bool { return errors.Is(n.Err(), ErrRemoved) })
}

func (n *node) awaitVoterNames(names ...string) {
	n.cluster.t.Helper()
	slices.Sort(names)
	eventually(n.cluster.t, fmt.Sprint("the voters are ", names), func() bool { return slices.Equal(n.voterNames(), names) })
}

func (n *node) awaitOffline(other *node) {
	n.cluster.t.Helper()
	eventually(n.cluster.t, string(other.id)+" is offline", func() bool { return !n.links.Healthy(other.id) })
}

func TestStepDown(t *testing.T) {
	c, ctx := newCluster(t).found("a", "b", "c"), t.Context()
	spare := c.add("d", 0).start()
	c.awaitSynced(c.nodes...)
	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; !closed(done); i++ {
			if _, err := spare.CreateStream(ctx, tenant, streamConfig(fmt.Sprint("s", i), 1)); err != nil {
				t.Errorf("a write beside the step-downs failed: %v", err)
				return
			}
		}
	})
	stopWriter := sync.OnceFunc(func() { close(done); writer.Wait() })
	defer stopWriter()

	for i, to := range []proto.NodeID{"a", "a", "b", "c"} { // from each node, and once to the leader itself
		got, err := c.nodes[i].StepDown(ctx, to)
		check(t, err)
		if known, _ := c.nodes[i].Leader(); got != to || known != to {
			t.Fatalf("asked for %s, got %s, and the caller knows %s", to, got, known)
		}
	}
	next, err := spare.StepDown(ctx, "")
	if check(t, err); next != "a" && next != "b" {
		t.Fatalf("c stepped down to %q", next)
	}
	stopWriter()

	_, err = spare.StepDown(ctx, "d")
	wantError(t, err, proto.CodeBadRequest, "has no vote")
	_, err = spare.StepDown(ctx, "z")
	wantError(t, err, proto.CodeNodeNotFound, "z is not in the cluster")

	old, _ := c.roles(c.nodes...)
	old.HandOver(ctx)
	if leader, _ := old.Leader(); leader == old.id {
		t.Error("the leader kept its lead")
	}
	old.stop()
	leader, _ := c.roles(slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == old })...)
	leader.awaitOffline(old)
	_, err = spare.StepDown(ctx, old.id)
	wantError(t, err, proto.CodeUnsafe, "is offline")
}

func TestOnlyVoterCanLeaveButNotStepDown(t *testing.T) {
	c, ctx := newCluster(t).found("a"), t.Context()
	a := c.nodes[0]
	wantError(t, a.RemovePeer(ctx, "a"), proto.CodeUnsafe, "the last in the cluster")
	wantError(t, a.RemovePeer(ctx, "z"), proto.CodeNodeNotFound, "not in the cluster")
	b := c.add("b", 0).start()
	c.awaitSynced(a, b)
	_, err := b.StepDown(ctx, "")
	wantError(t, err, proto.CodeUnsafe, "no other working voter")

	check(t, a.RemovePeer(ctx, "a"))
	a.awaitRemoval()
	a.stop()
	b.create("s", 1)
}

func TestAllFoundersAreReplaced(t *testing.T) {
	c, ctx := newCluster(t).found("a", "b", "c"), t.Context()
	c.adjust = compactOften
	founders := slices.Clone(c.nodes)
	s := founders[0].create("s", 3)
	for _, id := range []proto.NodeID{"d", "e", "f"} {
		c.add(id, 0).start()
	}
	c.awaitSynced(c.nodes...)
	heirs, d := c.nodes[3:], c.nodes[3]
	c.awaitVoters(d, 5)
	s, err := d.Reassign(ctx, s.ID, 0, []proto.NodeID{"d", "e", "f"})
	check(t, err)
	check(t, d.Settle(ctx, s.ID, s.Layout))

	for _, founder := range founders {
		// Each that still votes goes as the leader, which is the hardest way.
		if _, err := d.StepDown(ctx, founder.id); proto.CodeOf(err) != proto.CodeBadRequest {
			check(t, err)
		}
		check(t, d.RemovePeer(ctx, founder.id))
		founder.awaitRemoval()
		founder.stop()
	}
	d.awaitVoterNames("d", "e", "f")
	for _, n := range heirs {
		n.stop()
	}
	c.awaitSynced(heirs[1].start(), heirs[2].start())
	if heirs[1].create("after", 1); heirs[2].StreamByID(s.ID) == nil {
		t.Error("the founders' stream is gone")
	}
}

func TestVotersAdjustDown(t *testing.T) {
	c, ctx := newCluster(t).found("a", "b", "c", "d", "e"), t.Context()
	leader, rest := c.roles(c.nodes...)
	rest[0].stop()
	rest[1].stop()
	leader.awaitOffline(rest[0])
	leader.awaitOffline(rest[1])
	wantError(t, leader.RemovePeer(ctx, rest[2].id), proto.CodeUnsafe, "would need 3 voters online, and have 2")

	check(t, leader.RemovePeer(ctx, rest[0].id))
	leader.awaitVoterNames(leader.name, rest[2].name, rest[3].name)
	check(t, leader.RemovePeer(ctx, rest[1].id))
	check(t, rest[2].RemovePeer(ctx, rest[2].id))
	c.awaitVoters(leader, 1)
	rest[0].start().awaitRemoval() // it was away, and its own map still names it
	leader.create("s", 2)
}

func TestVoterThatLostItsFilesDoesNotCountForARemoval(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	leader, rest := c.roles(c.nodes...)
	leader.succeeded.Store(rest[0].self.Member, true) // as a survey would, before its successor is admitted
	wantError(t, leader.RemovePeer(t.Context(), rest[1].id), proto.CodeUnsafe, "would need 2 voters online, and have 1")
}

func TestVotesLeaveNodesThatDrainOrStayDown(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.adjust = func(config *Config) { config.VoterGrace = time.Millisecond }
	c.found("a", "b", "c")
	spare := c.add("d", 0).start()
	c.awaitSynced(c.nodes...)
	leader, rest := c.roles(c.nodes...)

	check(t, spare.SetDraining(ctx, leader.id, true))
	spare.awaitVoterNames(rest[0].name, rest[1].name, rest[2].name)
	rest[0].stop()
	spare.awaitVoterNames(leader.name, rest[1].name, rest[2].name)
	spare.create("s", 1)
}
