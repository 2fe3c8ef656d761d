package api_test

import (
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
