package meta

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

func TestWritesShowOnEveryNodeWhenTheyReturn(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	ctx := t.Context()
	everywhere := func(what string, holds func(*node) bool) {
		t.Helper()
		for _, n := range c.nodes {
			if !holds(n) {
				t.Fatalf("%s does not show on %s", what, n.id)
			}
		}
	}
	for _, writer := range c.nodes {
		changed := writer.Changed()
		created := writer.create("orders", 3)
		everywhere("the create", func(n *node) bool { a := n.Route(tenant, "orders.new"); return a != nil && a.ID == created.ID })
		eventually(t, "the change is announced", func() bool { return closed(changed) })

		config := created.Config
		config.Subjects = []string{"sales.*"}
		_, err := writer.UpdateStream(ctx, tenant, config)
		check(t, err)
		everywhere("the update", func(n *node) bool { return n.Route(tenant, "orders.new") == nil && n.Route(tenant, "sales.x") != nil })

		a, err := writer.PutConsumer(ctx, created.ID, durable("billing"))
		check(t, err)
		everywhere("the consumer", func(n *node) bool { return n.StreamByID(created.ID).Consumers["billing"] != nil })
		_, err = writer.DeleteConsumer(ctx, created.ID, "billing", a.Consumers["billing"].ID)
		check(t, err)
		everywhere("its deletion", func(n *node) bool { return len(n.Stream(tenant, "orders").Consumers) == 0 })

		check(t, writer.deleteByName(ctx, "orders"))
		everywhere("the delete", func(n *node) bool { return len(n.Streams(tenant)) == 0 })
		wantError(t, writer.deleteByName(ctx, "orders"), proto.CodeStreamNotFound, `"orders"`)
	}
}

func TestBadWritesAreRefused(t *testing.T) {
	a := newCluster(t).found("a").nodes[0]
	huge := streamConfig("huge", 1)
	huge.Description = strings.Repeat("x", maxEntryBytes)
	_, err := a.CreateStream(t.Context(), tenant, huge)
	wantError(t, err, proto.CodeBadRequest, "the limit is")
	_, err = a.CreateStream(t.Context(), tenant, streamConfig("none", 0))
	wantError(t, err, proto.CodeStreamConfig, "replicas must be")
	_, err = a.CreateStream(t.Context(), tenant, streamConfig("wide", 3))
	wantError(t, err, proto.CodeNoPlacement, "needs 3 suitable nodes and there are 1")

	_, err = a.links.Call(t.Context(), a.id, proposeService, proto.Encode(map[int]int{1: proto.SemanticsVersion + 1}))
	wantError(t, err, proto.CodeUnsupported, "newer release")
	a.create("fine", 1)
}

func TestRouteDoesNotAllocate(t *testing.T) {
	g := &Group{machine: newMachine(0, func(bool) {}, func(err error) { t.Error(err) })}
	feed(g.machine, 1, addPeer("a"), createOn("a", "orders"))
	allocations := testing.AllocsPerRun(100, func() {
		if g.Route(tenant, "orders.eu.new") == nil || g.Route(tenant, "other") != nil {
			t.Fatal("wrong route")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestConcurrentCreatesAgreeAndSpread(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	const streams = 30
	var results [3][streams]*proto.Assignment
	var creates sync.WaitGroup
	for i, n := range c.nodes {
		for s := range streams {
			creates.Go(func() {
				var err error
				if results[i][s], err = n.CreateStream(t.Context(), tenant, streamConfig(fmt.Sprint("s", s), 1)); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if creates.Wait(); t.Failed() {
		return
	}
	held := map[proto.NodeID]int{}
	for s, first := range results[0] {
		held[first.Members[0].Node()]++
		for _, other := range results[1:] {
			if other[s].ID != first.ID || !slices.Equal(other[s].Members, first.Members) {
				t.Errorf("one name gave %+v and %+v", first, other[s])
			}
		}
	}
	for _, n := range c.nodes {
		// A change of leader may forget some proposals in flight.
		if held[n.id] < streams/3-2 {
			t.Errorf("the streams lie unevenly: %v", held)
		}
	}
}

func TestStreamIsCreatedWithOneNodeDown(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	leader, followers := c.roles(c.nodes...)
	leader.stop()
	a := followers[0].create("orders", 3)
	if a.Members[2].Node() != leader.id {
		t.Errorf("%s is down, and the members are %v", leader.id, a.Members)
	}
	leader.start()
	eventually(t, "the third replica starts", func() bool { return leader.replicas.has(a) })
}

func TestNoQuorumIsNamedAndChangesNothing(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	leader, followers := c.roles(c.nodes...)
	leader.create("before", 3)
	c.Isolate(leader.id)

	// It may still believe that it leads, and must not act on that.
	var calls sync.WaitGroup
	var readErr, writeErr error
	calls.Go(func() { readErr = leader.CatchUp(t.Context()) })
	calls.Go(func() { _, writeErr = leader.CreateStream(t.Context(), tenant, streamConfig("never", 1)) })
	calls.Wait()
	missing := fmt.Sprintf("needs 2 of its 3 voters, and this node cannot reach %s, %s", followers[0].id, followers[1].id)
	wantError(t, readErr, proto.CodeUnavailable, missing)
	wantError(t, writeErr, proto.CodeUnavailable, missing)
	if leader.Route(tenant, "before.x") == nil {
		t.Error("routing needs a quorum")
	}

	followers[0].create("during", 1)
	c.HealAll()
	c.AwaitLinks()
	check(t, leader.CatchUp(t.Context()))
	if leader.Stream(tenant, "during") == nil || leader.Stream(tenant, "never") != nil {
		t.Errorf("after catching up, it has %v", leader.Streams(tenant))
	}
}

// The library's VerifyLeader would count the non-voter, and confirm this leader.
func TestLeaderWithOnlyANonVoterConfirmsNoRead(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	voters := c.nodes
	witness := c.add("d", 0).start()
	c.awaitSynced(c.nodes...)
	leader, followers := c.roles(voters...)
	for _, f := range followers {
		c.Cut(leader.id, f.id)
	}
	if _, err := witness.links.Call(t.Context(), leader.id, barrierService); err == nil {
		t.Error("a leader without a majority confirmed a read")
	}
}

func TestConcurrentCatchUpsShareBarriers(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	const callers = 300
	before := c.nodes[0].machine.applied()
	var calls sync.WaitGroup
	for i := range callers {
		calls.Go(func() {
			if err := c.nodes[i%3].CatchUp(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if entries := c.nodes[0].machine.applied() - before; entries > callers/2 {
		t.Errorf("%d calls took %d entries", callers, entries)
	}
}

// The leader commits a delete and then a create of the same name, and its reply
// to the delete is lost. The retry must report success, and spare the new stream.
func TestRetriedDeleteActsOnce(t *testing.T) {
	c := newCluster(t).found("a")
	leader, writer := c.nodes[0], c.add("b", 0).start() // a lone voter stays the leader
	c.awaitSynced(c.nodes...)
	leader.create("orders", 1)

	var copies atomic.Int32
	withheld := make(chan *mesh.Request, 1)
	propose := leader.asLeader((*leadership).servePropose)
	leader.links.Handle(proposeService, func(r *mesh.Request) {
		if r.From == writer.id && copies.Add(1) == 1 {
			withheld <- r
			return
		}
		leader.spawn(func() { _, err := propose(r.Body); r.Fail(err) })
	})
	deleted := make(chan error, 1)
	go func() { deleted <- writer.deleteByName(context.Background(), "orders") }()

	first := <-withheld
	_, err := propose(first.Body)
	check(t, err)
	recreated := leader.create("orders", 1)
	first.Fail(errDeposed)
	check(t, <-deleted)
	if a := leader.Stream(tenant, "orders"); copies.Load() < 2 || a == nil || a.ID != recreated.ID {
		t.Errorf("after %d copies of the delete, the stream is %+v", copies.Load(), a)
	}
}

func TestWritesRideOutLostLeaders(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	for round := range 2 {
		leader, followers := c.roles(c.nodes...)
		var cycles atomic.Int32
		var stop atomic.Bool
		var writers sync.WaitGroup
		for i := range 6 {
			writers.Go(func() {
				n, name := followers[i%2], fmt.Sprintf("s%d-%d", round, i)
				for !stop.Load() {
					_, err := n.CreateStream(t.Context(), tenant, streamConfig(name, 3))
					if err == nil {
						err = n.deleteByName(t.Context(), name)
					}
					if err != nil {
						t.Errorf("%s on %s: %v", name, n.id, err)
						return
					}
					cycles.Add(1)
				}
			})
		}
		progress := func() {
			from := cycles.Load()
			eventually(t, "writes go on", func() bool { return cycles.Load() > from+12 || t.Failed() })
		}
		progress()
		leader.stop()
		progress()
		stop.Store(true)
		writers.Wait()
		leader.start()
		c.awaitSynced(c.nodes...)
	}
	c.awaitSameMaps(c.nodes...)
	if left := c.nodes[0].Streams(tenant); len(left) > 0 {
		t.Errorf("%d streams outlived their deletion", len(left))
	}
}

func TestLeaderWithABadDiskWithdraws(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	leader, followers := c.roles(c.nodes...)
	leader.sick.Store(true)
	c.roles(followers...)
	if a := followers[0].create("orders", 2); slices.ContainsFunc(a.Members, func(m proto.MemberID) bool { return m.Node() == leader.id }) {
		t.Errorf("the sick node is among %v", a.Members)
	}
}
