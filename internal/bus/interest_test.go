package bus

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

func ignore(*proto.CoreMessage) {}

func TestInterestLastsUntilTheLastSubscriptionEnds(t *testing.T) {
	_, a, b, _ := startCluster(t)
	first, second := b.listen("news", ignore), b.listen("news", ignore)
	first()
	first()
	drain(t, a, b)
	if !a.HasInterest(tenant, "news") {
		t.Fatal("interest ended while a subscription remains")
	}
	second()
	drain(t, a, b)
	for _, n := range []node{a, b} {
		n.mu.RLock()
		if len(n.tenants)+len(n.interest) != 0 {
			t.Errorf("node %s keeps %v and %v", n.mesh.Self(), n.tenants, n.interest)
		}
		n.mu.RUnlock()
	}
}

func TestInterestEndsWithALinkAndReturnsWhole(t *testing.T) {
	n, a, b, _ := startCluster(t)
	const many = 2000 // several messages' worth
	long := strings.Repeat("x", 100)
	for i := range many {
		b.listen(fmt.Sprint(long, i), ignore)
	}
	cancel := b.listen("old", ignore)
	drain(t, a, b)

	n.Cut("a", "b")
	if a.HasInterest(tenant, "old") || a.say("old") {
		t.Fatal("interest outlived its link")
	}
	cancel()
	fresh := b.count("new", "")
	n.Heal("a", "b")
	eventually(t, "the new interest arrives unprompted", func() bool { return a.HasInterest(tenant, "new") })
	drain(t, a, b)
	for i := range many {
		if !a.HasInterest(tenant, fmt.Sprint(long, i)) {
			t.Fatalf("subscription %d was lost", i)
		}
	}
	if a.say("old") || !a.say("new") {
		t.Fatal("changes made during the cut were lost")
	}
	drain(t, a, b)
	wantCounts(t, "[1]", fresh)
}

func TestARestartedNodeLearnsInterestAndLosesItsOwn(t *testing.T) {
	n, a, b, _ := startCluster(t)
	survivor := a.count("jobs", "workers")
	b.count("jobs", "workers")
	drain(t, a, b)
	b.Close()
	if err := b.mesh.Close(); err != nil {
		t.Fatal(err)
	}
	b = startNode(t, n, "b")
	n.AwaitLinks()
	drain(t, a, b)
	for range 50 {
		a.say("jobs")
		b.say("jobs")
	}
	drain(t, a, b)
	wantCounts(t, "[100]", survivor)
}

func TestAFullLaneDropsMessagesButNeverInterest(t *testing.T) {
	_, a, b, c := startCluster(t)
	flood, bystander := b.count("flood", ""), c.count("flood.beside", "")
	var orphans atomic.Int64
	b.listen("service", func(m *proto.CoreMessage) {
		if !b.say(m.Reply) {
			orphans.Add(1)
		}
	})
	cancelOld := a.listen("old", ignore)
	drain(t, a, b, c)

	release := stall(t, a, b)
	const sent = 64
	m := &proto.CoreMessage{Subject: "flood", Body: make([]byte, 1<<20)}
	for range sent {
		a.Publish(tenant, m)
	}
	// Interest that is too long for what room is left, and then a request that is not.
	inbox := strings.Repeat("x", 2<<20)
	eventually(t, "interest finds the lane full", func() bool {
		inbox += "x"
		a.listen(inbox, ignore)
		a.mu.RLock()
		defer a.mu.RUnlock()
		return a.peers["b"].behind.Load()
	})
	a.listen("inbox", ignore)
	a.Publish(tenant, &proto.CoreMessage{Subject: "service", Reply: "inbox"})
	cancelOld()
	for i := range 100 {
		a.listen(fmt.Sprint("fleeting.", i), ignore)()
	}
	a.mu.RLock()
	if owed := len(a.peers["b"].owed); owed > 3 {
		t.Errorf("the stalled peer is owed %d topics", owed)
	}
	a.mu.RUnlock()
	a.say("flood.beside")
	eventually(t, "another peer gets its message", func() bool { return bystander.Load() == 1 })

	release()
	eventually(t, "the interest arrives unprompted", func() bool {
		return b.HasInterest(tenant, inbox) && b.HasInterest(tenant, "inbox") && !b.HasInterest(tenant, "old")
	})
	drain(t, a, b)
	wantCounts(t, "[0]", &orphans)
	if got, lines := flood.Load(), a.logged.count("dropping core messages"); got == 0 || got == sent || lines == 0 || lines > 5 {
		t.Fatalf("%d of %d messages arrived, and the log has %d lines", got, sent, lines)
	}
}

func TestOnlyAClientsMessageWaitsForACrowdedLink(t *testing.T) {
	_, a, b, _ := startCluster(t)
	got := b.count("flood", "")
	drain(t, a, b)
	a.mu.RLock()
	p := a.peers["b"]
	a.mu.RUnlock()
	release := stall(t, a, b)

	const backlog = 28 // more than the sockets hold, and less than the lane
	m := &proto.CoreMessage{Subject: "flood", Body: make([]byte, 1<<20)}
	for range backlog {
		a.Publish(tenant, m)
	}
	if !p.link.Crowded(mesh.LaneCore) || p.stalled.Load() {
		t.Fatal("the link is not crowded, or a message without an origin waited for it")
	}
	m.Origin = 1
	began := time.Now()
	a.Publish(tenant, m)
	if waited := time.Since(began); waited < publisherPatience || !p.stalled.Load() {
		t.Fatalf("a client's message waited only %v", waited)
	}

	release()
	drain(t, a, b)
	a.Publish(tenant, m)
	drain(t, a, b)
	if got.Load() != backlog+2 || p.stalled.Load() {
		t.Fatalf("%d messages arrived; still stalled: %v", got.Load(), p.stalled.Load())
	}
}
