package replica

import (
	"errors"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/wal"
)

// loseWAL restarts a node with a flipped bit in its WAL.
func (c *cluster) loseWAL(id proto.NodeID, text string) {
	c.t.Helper()
	c.powerOff(id)
	c.start(id) // which confirms the last batch, so that the damage is no torn write
	c.must(c.nodes[id].mesh.Close())
	c.must(c.nodes[id].host.Close())
	c.nodes[id].host = nil
	c.flip(id, "/wal", text)
	c.start(id)
}

func (c *cluster) setAside(id proto.NodeID) []string {
	dirs, err := c.nodes[id].host.setAside()
	c.must(err)
	return dirs
}

// grantRenewal waits for a lost member's request, and acts as the meta group would.
func (c *cluster) grantRenewal(id proto.NodeID) {
	c.t.Helper()
	old, _ := c.assignment.Load().MemberOn(id)
	c.await("the request", func() bool { _, asked := c.renewals.Load(old); return asked })
	c.reassign(func(a *proto.Assignment) {
		successor := proto.NewMemberID(id)
		a.Members = append(without(a.Members, []proto.MemberID{old}), successor)
		a.Joining, a.Lost, a.Layout = []proto.MemberID{successor}, []proto.MemberID{old}, a.Revision
	})
	c.settle()
}

func (c *cluster) recoverOn(id proto.NodeID) {
	c.t.Helper()
	c.await("a survivor", func() bool { _, _, usable := c.replica(id).worth(); return usable })
	c.reassign(func(a *proto.Assignment) {
		a.Epoch++
		a.Founders = []proto.MemberID{proto.NewMemberID(id)}
		a.Members, a.Leaving, a.Layout = a.Founders, nil, a.Revision
	})
}

func TestAMemberThatLostItsLogIsRebuiltAsANewOne(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.publish("precious")
	c.wantIdentical("a", "b", "c")
	c.loseWAL("c", "precious")
	if len(c.setAside("c")) != 1 {
		t.Error("the damaged WAL was not kept")
	}
	c.grantRenewal("c")
	c.powerOff("a")
	c.wantIdentical("b", "c")
	if got, aside := c.body(seq), c.setAside("c"); got != "precious" || len(aside) > 0 {
		t.Errorf("got %q, and %v remain", got, aside)
	}
}

// Only a and b have the write. Were b to vote with an empty log, c would win without it.
func TestAMemberThatLostItsLogNeverHelpsAStaleOneToWin(t *testing.T) {
	for name, spoil := range map[string]func(*cluster){
		"a flipped bit": func(c *cluster) { c.loseWAL("b", "FLOTWAL") },
		"no WAL and no store": func(c *cluster) {
			c.powerOff("b")
			c.must(errors.Join(c.nodes["b"].fs.RemoveAll("/wal"), c.nodes["b"].fs.RemoveAll("/streams")))
			c.start("b")
		},
		"a log that ends before the checkpoint": func(c *cluster) {
			c.await("the write", func() bool { return c.replica("b").contents.Load().Messages > 0 })
			c.checkpoint("b")
			c.powerOff("b")
			c.editLog("b", func(log *wal.Log) { c.must(log.TruncateFrom(2)) })
			c.start("b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			c.wantIdentical("a", "b", "c")
			c.powerOff("c")
			seq := c.bury("precious", "a", "b")
			c.powerOff("a")
			spoil(c)
			c.powerOff("b") // nor does a restart make it forget
			c.start("b")
			c.start("c")
			if receipt := receive(t, c.startPublish("gateway", "usurper")); receipt.Err == nil || !c.replica("b").isLost() {
				t.Fatalf("without the only intact copy, a write gave %+v", receipt)
			}
			c.start("a")
			c.grantRenewal("b")
			c.wantIdentical("a", "b", "c")
			if got := c.body(seq); got != "precious" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAPowerCutWhileAWALIsReplacedNeverRevivesItsMember(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	c.powerOff("c")
	c.flip("c", "/wal", "FLOTWAL")
	images := c.imagesUntil("c", func() {})
	if len(images) < 5 {
		t.Fatalf("only %d cuts", len(images))
	}
	for i, image := range images {
		c.nodes["c"].fs = image
		if c.start("c"); !c.replica("c").isLost() {
			t.Fatalf("after cut %d of %d, the member takes part", i, len(images))
		}
		c.powerOff("c")
	}
}

func TestAStoreThatTheLogDoesNotKnowIsKept(t *testing.T) {
	c := newCluster(t, "a")
	seq := c.bury("precious", "a")
	c.powerOff("a")
	c.editLog("a", func(log *wal.Log) { c.must(log.Remove()) })
	if c.start("a"); !c.replica("a").isLost() {
		t.Fatal("the member was made anew")
	}
	c.recoverOn("a")
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
}

func TestAStreamIsRecoveredFromOneReplicaAndGrowsAgain(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	buried := c.bury("buried", "a", "b", "c")
	recent := c.publish("recent")
	c.wantIdentical("a", "b", "c")
	c.powerOff("a", "b", "c")
	c.start("c")
	c.recoverOn("c")
	c.powerOff("c")
	c.start("c")
	if got := c.body(buried) + " " + c.body(recent); got != "buried recent" || c.publish("new") != recent+1 {
		t.Errorf("got %q", got)
	}
	// The old members return, and are replaced.
	c.start("a")
	c.start("b")
	c.retarget("c", "a", "b")
	c.settle()
	c.powerOff("c")
	c.wantIdentical("a", "b")
	if got := c.body(recent + 1); got != "new" {
		t.Errorf("got %q", got)
	}
}

func TestALoneReplicaIsRecoveredUpToTheDamageInItsWAL(t *testing.T) {
	c := newCluster(t, "a")
	kept := c.publish("kept")
	c.publish("spoilt")
	c.publish("beyond")
	c.loseWAL("a", "spoilt")
	c.recoverOn("a")
	if got, last := c.body(kept), c.info().State.LastSeq; got != "kept" || last != kept {
		t.Errorf("got %q, and %d messages", got, last)
	}
}

func TestTheOtherCopiesOutlastASurvivorThatFails(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	seq := c.publish("precious")
	c.wantIdentical("a", "b", "c")
	c.powerOff("a", "b")
	c.reassign(func(a *proto.Assignment) {
		a.Epoch, a.Leaving = 1, a.Members[1:]
		a.Founders = []proto.MemberID{proto.NewMemberID("a")}
		a.Members = a.Founders
	})
	c.recoverOn("c")
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
}

// The map that a node restarts with may name a member that has since been replaced.
func TestTheMemberOfANewerMapIsLostToo(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.powerOff("c")
	c.must(c.nodes["c"].fs.RemoveAll("/wal"))
	c.must(c.open("c"))
	host, a := c.nodes["c"].host, c.assignment.Load()
	c.must(host.Ensure("cluster", a, proto.NewMemberID("c"), false))
	c.must(host.Ensure("cluster", a, a.Members[2], true))
	if r := c.replica("c"); r.address.Member != a.Members[2] || !r.isLost() {
		t.Errorf("member %s has the fault %v", r.address.Member, r.fault.Load())
	}
}

func TestAnOldMapReplacesNoMember(t *testing.T) {
	c := newCluster(t, "a")
	seq := c.publish("precious")
	old := *c.assignment.Load()
	old.Members = []proto.MemberID{proto.NewMemberID("a")}
	c.must(c.nodes["a"].host.Ensure("cluster", &old, old.Members[0], false))
	if got := c.body(seq); got != "precious" {
		t.Errorf("got %q", got)
	}
}
