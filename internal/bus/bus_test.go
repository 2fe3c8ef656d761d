package bus

import (
	"fmt"
	"reflect"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestAMessageCrossesEachLinkOnceAndOnlyTowardsInterest(t *testing.T) {
	_, a, b, c := startCluster(t)
	atA, atB, atC := a.countArrivals(), b.countArrivals(), c.countArrivals()
	local := a.count("orders.new", "")
	exact, wild, worker := b.count("orders.new", ""), b.count("orders.>", ""), b.count("*.new", "workers")
	elsewhere := c.count("orders.old", "")
	c.Subscribe("other tenant", proto.Subscription{Pattern: ">"}, func(*proto.CoreMessage) bool {
		elsewhere.Add(1)
		return true
	})
	drain(t, a, b, c)

	if !a.say("orders.new") || a.say("nobody.listens") {
		t.Fatal("Publish misreported whether anybody listens")
	}
	wantCounts(t, "[1]", local)
	drain(t, a, b, c)
	wantCounts(t, "[1 1 1 1 0]", local, exact, wild, worker, elsewhere)
	wantCounts(t, "[0 1 0]", atA, atB, atC)
}

func TestFieldsSurviveAHopButOriginDoesNot(t *testing.T) {
	_, a, b, _ := startCluster(t)
	sent := proto.CoreMessage{Subject: "inbox", Shown: "orders.new", Reply: "ack", Header: []byte("head"), Body: []byte("body"), Origin: 7}
	want := sent
	want.Origin = 0
	var here, there atomic.Int64
	skipping := proto.Subscription{Pattern: "inbox", SkipOrigin: 7}
	a.Subscribe(tenant, skipping, func(*proto.CoreMessage) bool { return here.Add(1) > 0 })
	b.Subscribe(tenant, skipping, func(m *proto.CoreMessage) bool {
		if !reflect.DeepEqual(*m, want) {
			t.Errorf("got %+v, want %+v", *m, want)
		}
		return there.Add(1) > 0
	})
	drain(t, a, b)

	reused := sent
	reused.Body = []byte("body")
	a.Publish(tenant, &reused)
	copy(reused.Body, "XXXX")
	drain(t, a, b)
	wantCounts(t, "[0 1]", &here, &there)

	sent.Origin = 8
	a.Publish(tenant, &sent)
	drain(t, a, b)
	wantCounts(t, "[1 2]", &here, &there)
}

func TestQueueGroupsShareMessagesByMemberAcrossNodesAndPatterns(t *testing.T) {
	_, a, b, c := startCluster(t)
	members := []*atomic.Int64{
		a.count("jobs.print", "workers"),
		b.count("jobs.print", "workers"), b.count("jobs.print", "workers"), b.count("jobs.print", "workers"),
		b.count("jobs.*", "workers"), c.count(">", "workers"),
	}
	auditor, watcher := c.count("jobs.*", "audit"), b.count("jobs.*", "")
	drain(t, a, b, c)
	const each = 1000
	for range each * len(members) {
		a.say("jobs.print")
	}
	drain(t, a, b, c)

	var total atomic.Int64
	for i, m := range members {
		total.Add(m.Load())
		if got := m.Load(); got < each*3/4 || got > each*5/4 { // over eight standard deviations
			t.Errorf("member %d got %d messages, where its share is %d", i, got, each)
		}
	}
	wantCounts(t, "[6000 6000 6000]", &total, auditor, watcher)
}

func TestAQueueGroupPassesOverMembersThatCannotTakeAMessage(t *testing.T) {
	_, a, b, _ := startCluster(t)
	member := proto.Subscription{Pattern: "jobs", Queue: "workers"}
	decline := func(*proto.CoreMessage) bool { return false }
	a.Subscribe(tenant, member, decline)
	if a.say("jobs") {
		t.Fatal("a message that nobody took counts as matched")
	}
	b.Subscribe(tenant, member, decline)
	member.SkipOrigin = 7
	a.Subscribe(tenant, member, func(*proto.CoreMessage) bool { return true })
	willing := b.count("jobs", "workers")
	drain(t, a, b)
	for range 100 {
		a.Publish(tenant, &proto.CoreMessage{Subject: "jobs", Origin: 7})
	}
	drain(t, a, b)
	wantCounts(t, "[100]", willing)
}

func TestAnAnswerAlwaysFindsTheInboxOfItsRequest(t *testing.T) {
	_, a, b, _ := startCluster(t)
	b.listen("service", func(m *proto.CoreMessage) { b.say(m.Reply) })
	drain(t, a, b)
	var answers atomic.Int64
	for i := range 500 {
		inbox := fmt.Sprint("inbox.", i)
		cancel := make(chan func(), 1)
		cancel <- a.listen(inbox, func(*proto.CoreMessage) {
			answers.Add(1)
			(<-cancel)()
		})
		a.Publish(tenant, &proto.CoreMessage{Subject: "service", Reply: inbox})
	}
	drain(t, a, b)
	drain(t, a, b)
	wantCounts(t, "[500]", &answers)
	if b.HasInterest(tenant, "inbox.499") {
		t.Fatal("a cancelled inbox still has interest")
	}
}

func TestOnePublishersMessagesStayInOrder(t *testing.T) {
	_, a, b, _ := startCluster(t)
	var next atomic.Int64
	b.listen("n.*", func(m *proto.CoreMessage) {
		if want := fmt.Sprint("n.", next.Add(1)); m.Subject != want {
			t.Errorf("got %s, want %s", m.Subject, want)
		}
	})
	drain(t, a, b)
	body := make([]byte, 3000)
	for i := 1; i <= 3000; i++ {
		a.Publish(tenant, &proto.CoreMessage{Subject: "n." + strconv.Itoa(i), Body: body[:i], Origin: 1})
	}
	drain(t, a, b)
	wantCounts(t, "[3000]", &next)
}

func TestLocalPublishingDoesNotAllocate(t *testing.T) {
	_, a, _, _ := startCluster(t)
	a.count("plain.*", "")
	a.count("queued", "workers")
	for _, subject := range []string{"nobody.listens", "plain.one", "queued"} {
		m := &proto.CoreMessage{Subject: subject}
		if n := testing.AllocsPerRun(1000, func() { a.Publish(tenant, m); a.HasInterest(tenant, subject) }); n != 0 {
			t.Errorf("publishing to %s takes %v allocations", subject, n)
		}
	}
}

func BenchmarkLocalPublish(b *testing.B) {
	_, a, _, _ := startCluster(b)
	a.count("_INBOX.4Bs9xQ.*", "")
	m := &proto.CoreMessage{Subject: "_INBOX.4Bs9xQ.1"}
	b.ReportAllocs()
	for b.Loop() {
		a.Publish(tenant, m)
	}
}
