package bus

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

func TestWatchSubscribers(t *testing.T) {
	_, a, b, c := startCluster(t)
	var alerts atomic.Int64
	unwatch := a.WatchSubscribers(tenant, "x.y", "q", func() { alerts.Add(1) })
	want := func(subscribed bool, alerted int64) {
		t.Helper()
		if got := a.HasSubscriber(tenant, "x.y", "q"); got != subscribed || alerts.Load() != alerted {
			t.Fatalf("subscribed is %v after %d alerts, want %v after %d", got, alerts.Load(), subscribed, alerted)
		}
	}
	b.count("x.*", "q")
	b.count("x.y", "")
	a.count("x.y", "other")
	drain(t, a, b)
	want(false, 0)

	cancel := a.Subscribe(tenant, proto.Subscription{Pattern: "x.y", Queue: "q"}, nil)
	want(true, 1)
	cancel()
	want(false, 2)
	c.count("x.y", "q")
	drain(t, a, c)
	want(true, 3)
	_ = c.mesh.Close()
	eventually(t, "the interest ends with its link", func() bool { return alerts.Load() == 4 })
	want(false, 4)

	unwatch()
	a.count("x.y", "q")
	want(true, 4)
	if len(a.lookouts) > 0 {
		t.Error("the watch has left something behind")
	}
}

// congest subscribes a client that has no room until relieve is called.
func (n node) congest(pattern, queue string) (asked *atomic.Int64, relieve func()) {
	asked, room := new(atomic.Int64), make(chan struct{})
	n.Subscribe(tenant, proto.Subscription{Pattern: pattern, Queue: queue, Congested: func() <-chan struct{} {
		select {
		case <-room:
			return nil
		default:
			asked.Add(1)
			return room
		}
	}}, func(*proto.CoreMessage) bool { return true })
	return asked, sync.OnceFunc(func() { close(room) })
}

func TestAwaitRoom(t *testing.T) {
	_, a, b, _ := startCluster(t)
	b.congest(">", "") // onlookers
	b.congest("*", "q")
	for subject, n := range map[string]node{"here": a, "there": b} {
		t.Run(subject, func(t *testing.T) {
			t.Parallel()
			asked, relieve := n.congest(subject, "")
			drain(t, a, b)
			if a.AwaitRoom(t.Context(), tenant, subject, "") {
				t.Fatal("a congested subscriber has room")
			}
			before, answer := asked.Load(), make(chan bool, 1)
			go func() {
				for !a.AwaitRoom(t.Context(), tenant, subject, "") && t.Context().Err() == nil {
					continue
				}
				answer <- true
			}()
			eventually(t, "the subscriber is asked again", func() bool { return asked.Load() > before })
			relieve()
			eventually(t, "there is room", func() bool { return len(answer) > 0 })
		})
	}
}

func TestAQueueGroupGoesOnWithoutItsCongestedMembers(t *testing.T) {
	t.Parallel()
	_, a, b, c := startCluster(t)
	for subject, at := range map[string]struct{ stuck, healthy node }{
		"here": {a, a}, "there": {b, b}, "apart": {b, c}, "near": {b, a}, "far": {a, b},
	} {
		at.stuck.congest(subject, "q")
		at.stuck.congest(subject, "") // an onlooker
		got := at.healthy.count(subject, "q")
		drain(t, a, b, c)
		if !a.AwaitRoom(t.Context(), tenant, subject, "q") {
			t.Fatalf("%s: the group has no room", subject)
		}
		eventually(t, "the healthy member is known to have room", func() bool {
			local, remote := a.addressees(topic{tenant, subject, "q"})
			return slices.ContainsFunc(append(local, remote...), func(l *listener) bool { return l.congestion() == nil })
		})
		for range 50 {
			a.say(subject)
		}
		drain(t, a, b, c)
		wantCounts(t, "[50]", got)
	}
}

func TestAQueueGroupWaitsUntilAMemberHasRoom(t *testing.T) {
	t.Parallel()
	_, a, b, c := startCluster(t)
	a.congest("x", "q")
	c.congest("x", "q")
	_, relieve := b.congest("x", "q")
	drain(t, a, b, c)
	brief, cancel := context.WithTimeout(t.Context(), 2*probeGrace)
	defer cancel()
	if a.AwaitRoom(brief, tenant, "x", "q") {
		t.Fatal("a congested group has room")
	}
	if !a.say("x") {
		t.Error("no congested member took a message")
	}
	relieve()
	eventually(t, "there is room", func() bool { return a.AwaitRoom(t.Context(), tenant, "x", "q") })
}

func TestASilentNodeDoesNotHoldUpAQueueGroup(t *testing.T) {
	t.Parallel()
	_, a, b, _ := startCluster(t)
	b.count("x", "q")
	got := a.count("x", "q")
	drain(t, a, b)
	stall(t, a, b)
	for range 50 {
		if !a.AwaitRoom(t.Context(), tenant, "x", "q") || !a.say("x") {
			t.Fatal("the group has no room")
		}
	}
	wantCounts(t, "[50]", got)
}

func TestAPatientPublisherLosesNothingToAFullLink(t *testing.T) {
	const senders, each = 16, 2 // of 4 MiB: far more than a lane takes
	_, a, b, _ := startCluster(t)
	got := b.count("x", "")
	drain(t, a, b)
	release, body := stall(t, a, b), make([]byte, 4<<20)
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() {
			for range each {
				a.PublishPatiently(t.Context(), tenant, &proto.CoreMessage{Subject: "x", Body: body})
			}
		})
	}
	eventually(t, "the link is crowded", func() bool { return a.mesh.Link("b").Crowded(mesh.LaneCore) })

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	a.PublishPatiently(ended, tenant, &proto.CoreMessage{Subject: "x"}) // gives up
	release()
	sending.Wait()
	eventually(t, "all has been handed over", func() bool { return a.AwaitRoom(t.Context(), tenant, "x", "") })
	if got.Load() != senders*each {
		t.Fatalf("%d of %d messages arrived", got.Load(), senders*each)
	}
}
