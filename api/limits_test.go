package api_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/proto"
)

// limited returns how an operator of a tenant with those limits logs in.
func (r *rig) limited(limits proto.TenantLimits) (root *api.Session, login proto.Login) {
	root = r.closed("acme")
	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{Limits: &limits}))
	return root, r.token(root, "acme", proto.RoleOperator)
}

var lastID atomic.Uint64

func send(r *rig, s *api.Session, queue string, size int) error {
	return sendBody(r, s, queue, make([]byte, size))
}

func sendBody(r *rig, s *api.Session, queue string, body []byte) error {
	answer := make(chan error, 1)
	m := &proto.QueueMessage{Queue: queue, ID: fmt.Sprintf("00000000-0000-0000-0000-%012d", lastID.Add(1)), Body: body, NoWait: true}
	s.Send(r.ctx, m, func(receipt proto.QueueReceipt) { answer <- receipt.Err.Err() })
	return <-answer
}

func TestQuotasRefuseOneTooManyUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, login := r.limited(proto.TenantLimits{Streams: 1, Consumers: 1, Exchanges: 1, Bindings: 1, Connections: 1})
	r.login(login).Close()
	s := r.login(login)
	r.wantLoginRefused(login, proto.CodeOverQuota)
	r.login(proto.Login{Door: proto.DoorAdmin, Token: login.Token})

	r.must(send(r, s, "first", 1))
	r.wantRefused(send(r, s, "second", 1), proto.CodeOverQuota)
	r.must(s.DeleteQueue(r.ctx, "first", ""))
	_, err := s.CreateStream(r.ctx, proto.StreamConfig{Name: "S", Subjects: []string{"s"}, Retention: proto.RetainLimits, Replicas: 1})
	r.must(err)
	put := func(name string, durable bool) error {
		_, err := s.PutConsumer(r.ctx, "S", proto.PutConsumer{Config: proto.ConsumerConfig{Name: name, Durable: durable, Start: proto.StartAll, Ack: proto.AckNone}})
		return err
	}
	r.must(put("a", false))
	r.must(put("a", false))
	r.wantRefused(put("b", false), proto.CodeOverQuota)
	r.wantRefused(put("b", true), proto.CodeOverQuota)

	r.must(s.DeclareExchange(r.ctx, "x", proto.Topic, false))
	r.wantRefused(s.DeclareExchange(r.ctx, "y", proto.Topic, false), proto.CodeOverQuota)
	r.must(s.Bind(r.ctx, "x", proto.Binding{Queue: "a", Key: "k"}))
	r.wantRefused(s.Bind(r.ctx, "x", proto.Binding{Queue: "b", Key: "k"}), proto.CodeOverQuota)
	r.declare(proto.QueueSpec{Name: "another-tenants"})
}

func TestAFullTenantCanStillMakeRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	go r.service.RunLimits(r.ctx)
	_, login := r.limited(proto.TenantLimits{StorageBytes: 1000})
	s := r.login(login)
	r.must(send(r, s, "jobs", 1000))
	r.await("the quota to bite", func() bool { return proto.CodeOf(send(r, s, "jobs", 1)) == proto.CodeOverQuota })
	if d, err := s.Receive(r.ctx, "jobs", "", time.Minute); d == nil {
		t.Fatalf("a full tenant cannot consume: %v", err)
	}
	r.must(s.DeleteQueue(r.ctx, "jobs", ""))
	r.await("room", func() bool { return send(r, s, "jobs", 1) == nil })
}

// One large message overdraws a rate for minutes, so these tests depend on no timing.
func TestRatesRefuseWithATimeToRetry(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root, login := r.limited(proto.TenantLimits{ConnectionRates: proto.Traffic{BytesIn: 10}, Rates: proto.Traffic{BytesOut: 10}})
	one, other := r.login(login), r.login(login)
	r.must(send(r, one, "jobs", 10_000))
	if refusal := proto.AsError(send(r, one, "jobs", 1)); refusal == nil || refusal.Code != proto.CodeRateLimited || refusal.RetryAfter < time.Minute {
		t.Errorf("got %+v", refusal)
	}
	r.must(send(r, other, "jobs", 1))

	_, err := one.Receive(r.ctx, "jobs", "", time.Minute)
	r.must(err)
	_, err = other.Receive(r.ctx, "jobs", "", time.Minute)
	r.wantRefused(err, proto.CodeRateLimited)

	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{Limits: &proto.TenantLimits{Rates: proto.Traffic{BytesIn: 10}}}))
	r.must(send(r, one, "jobs", 10_000))
	r.wantRefused(send(r, other, "jobs", 1), proto.CodeRateLimited)
}

type countingSink struct{ delivered atomic.Int64 }

func (c *countingSink) Deliver(deliveries []proto.QueueDelivery, consumed func()) {
	c.delivered.Add(int64(len(deliveries)))
	consumed()
}
func (c *countingSink) Led(string)       {}
func (c *countingSink) End(*proto.Error) {}

// joinBacklog subscribes to a queue that holds three large messages.
func (r *rig) joinBacklog(s *api.Session) (proto.QueueSubscription, *countingSink) {
	for range 3 {
		r.must(send(r, s, "jobs", 10_000))
	}
	sink := new(countingSink)
	sub, err := s.JoinQueue(r.ctx, "jobs", "", 10, sink)
	r.must(err)
	r.t.Cleanup(sub.Close)
	return sub, sink
}

func TestDeliveriesWaitForTheRate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root, login := r.limited(proto.TenantLimits{Rates: proto.Traffic{BytesOut: 10}})
	s := r.login(login)
	_, sink := r.joinBacklog(s)
	r.await("all to be sent out", func() bool {
		info, err := s.QueueInfo(r.ctx, "jobs")
		r.must(err)
		return info.State.Groups[0].InFlight == 3 && sink.delivered.Load() > 0
	})
	if got := sink.delivered.Load(); got != 1 {
		t.Errorf("%d were handed on, want the first alone", got)
	}
	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{Limits: &proto.TenantLimits{}}))
	r.await("the rest", func() bool { return sink.delivered.Load() == 3 })
}

func TestACapturedMessageReachesSubscribersOnlyWithinTheRate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, login := r.limited(proto.TenantLimits{Rates: proto.Traffic{BytesIn: 10}})
	s := r.login(login)
	_, err := s.CreateStream(r.ctx, proto.StreamConfig{Name: "S", Subjects: []string{"s"}, Retention: proto.RetainLimits, Replicas: 1})
	r.must(err)
	cancel, err := s.Subscribe(proto.Subscription{Pattern: "s"}, func(*proto.CoreMessage) bool { return true })
	r.must(err)
	defer cancel()
	m, stored := &proto.CoreMessage{Subject: "s", Body: make([]byte, 10_000)}, make(chan error)
	_, err = s.Post(r.ctx, m, true)
	r.must(err)
	go s.Publish(r.ctx, s.Route("s"), &proto.Publish{Message: proto.Message{Subject: "s", Body: m.Body}}, func(receipt proto.Receipt) { stored <- receipt.Err.Err() })
	r.must(<-stored)

	gone, giveUp := context.WithCancel(r.ctx)
	giveUp()
	if matched, err := s.Post(gone, m, true); matched || err == nil {
		t.Errorf("a second one did not wait: %v, %v", matched, err)
	}
}

func TestStoppingASubscriptionIsNoWayPastTheRate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, login := r.limited(proto.TenantLimits{Rates: proto.Traffic{BytesOut: 10}})
	s := r.login(login)
	sub, sink := r.joinBacklog(s)
	r.await("the first delivery", func() bool { return sink.delivered.Load() > 0 })
	sub.SetPrefetch(0)
	r.await("the others to be given back", func() bool {
		info, err := s.QueueInfo(r.ctx, "jobs")
		if r.must(err); sink.delivered.Load() > 1 {
			t.Fatal("they were handed on")
		}
		return info.State.Groups[0].InFlight == 1
	})
}

func TestWhatAStreamPassesOnToSubscribersCountsAsOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	early := r.service.TenantOf("acme") // as a stream's leader may be ahead of its node's map
	root, login := r.limited(proto.TenantLimits{Rates: proto.Traffic{BytesOut: 10}})
	var heard atomic.Int64
	cancel, err := r.login(login).Subscribe(proto.Subscription{Pattern: "s"}, func(*proto.CoreMessage) bool { return heard.Add(1) > 0 })
	r.must(err)
	defer cancel()
	for range 2 {
		early.Republish("S", &proto.CoreMessage{Subject: "s", Body: make([]byte, 10_000)})
	}
	report, err := root.Usage(r.ctx, proto.UsageQuery{Tenant: "acme"})
	if r.must(err); heard.Load() != 1 || report.Tenants[0].BytesOut != 10_000 {
		t.Errorf("%d republished messages were heard, and the usage is %+v", heard.Load(), report.Tenants[0].Usage)
	}

	gone, giveUp := context.WithCancel(r.ctx)
	giveUp()
	login.Lasting = false
	if matched, err := r.login(login).Post(gone, &proto.CoreMessage{Subject: "s"}, true); matched || err == nil {
		t.Errorf("a request's captured message did not wait: %v, %v", matched, err)
	}
}

func TestARestoreMustFitTheStorageQuota(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root, _ := r.limited(proto.TenantLimits{StorageBytes: 1000})
	admin := r.login(r.token(root, "acme", proto.RoleAdmin))
	for name, c := range map[string]struct {
		messages int
		code     proto.Code
	}{"small": {1, ""}, "large": {30, proto.CodeOverQuota}} {
		for range c.messages {
			body := make([]byte, 100*c.messages*c.messages)
			_, _ = rand.Read(body) // documented never to fail
			r.must(sendBody(r, root, name, body))
		}
		var archive bytes.Buffer
		r.must(root.Backup(r.ctx, name, &archive))
		_, err := admin.Restore(r.ctx, &archive, proto.RestoreOptions{})
		r.wantRefused(err, c.code)
	}
}
