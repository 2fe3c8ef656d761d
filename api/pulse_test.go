package api_test

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/proto"
)

func TestAPulseIsOfOneTenant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root := r.closed("acme", "other")
	acme, other := r.login(r.token(root, "acme", proto.RoleApp)), r.login(r.token(root, "other", proto.RoleApp))
	for _, queue := range []string{"jobs", "jobs", "mail"} {
		r.must(send(r, acme, queue, 10))
	}
	r.must(send(r, other, "jobs", 500))

	await := func(s *api.Session, stream string, lag uint64) (pulse *proto.Pulse) {
		r.await("the lag", func() bool {
			var err error
			pulse, err = s.Pulse(r.ctx, stream)
			r.must(err)
			return pulse.Backlog.Lag == lag
		})
		return pulse
	}
	pulse := await(acme, "", 3)
	if got, want := pulse.Nodes["a"].Traffic, (proto.Traffic{MessagesIn: 3, BytesIn: 30}); got != want {
		t.Errorf("the traffic is %+v, want %+v", got, want)
	}
	if worst := pulse.Backlog.Worst; len(worst) != 2 || worst[0].Stream != "jobs" || worst[0].Lag != 2 {
		t.Errorf("the consumers are %+v", worst)
	}
	await(acme, "mail", 1)
	await(other, "", 1)
}

func TestMessagesThatGoWithAnAcknowledgementAreCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.enqueue(proto.QueueMessage{Queue: "jobs"}, "job")
	s, settled := r.login(r.token(r.closed(), proto.DefaultTenant, proto.RoleApp)), make(chan error, 1)
	then := []proto.QueueMessage{*withBody(proto.QueueMessage{Queue: "results"}, "a"), *withBody(proto.QueueMessage{Queue: "results"}, "bc")}
	s.Settle(r.ctx, proto.Settlement{Handle: r.next(r.join("jobs", "", 1)).Handle, Check: proto.IfCurrent, Then: then}, func(err error) { settled <- err })
	r.must(<-settled)

	r.await("the count", func() bool {
		pulse, err := s.Pulse(r.ctx, "")
		r.must(err)
		return pulse.Nodes["a"].Traffic == proto.Traffic{MessagesIn: 2, BytesIn: 3}
	})
}

func TestAGroupThatBeginsAtTheEndIsNotBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.declare(proto.QueueSpec{Name: "events", QueueConfig: proto.QueueConfig{Partitions: 1}})
	r.enqueue(proto.QueueMessage{Queue: "events"}, "old")
	for group, offset := range map[string]*uint64{"late": nil, "early": new(uint64(0))} {
		sub, _, err := r.FollowQueue(r.ctx, proto.Following{Queue: "events", Group: group, Offset: offset}, make(inbox, 10))
		r.must(err)
		defer sub.Close()
	}
	r.enqueue(proto.QueueMessage{Queue: "events"}, "new")

	want := []proto.ConsumerLag{{Stream: "events", Consumer: "early", Lag: 2}, {Stream: "events", Consumer: "late", Lag: 1}}
	r.await("the lags", func() bool {
		pulse, err := r.service.Observer(proto.DefaultTenant).Pulse(r.ctx, "")
		r.must(err)
		return slices.Equal(pulse.Backlog.Worst, want)
	})
}
