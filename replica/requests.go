package replica

import (
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/leader"
	"github.com/flotillamq/flotilla/replica/wire"
)

// receive takes a gateway's request. It runs on the link's reader.
func (h *Host) receive(request *mesh.Request) {
	call, err := wire.Accept(request)
	if err != nil {
		call.Refuse(proto.Errorf(proto.CodeInternal, "a replica could not decode a request: %v", err))
		return
	}
	r := h.replica(call.Stream)
	switch {
	case r == nil:
		call.Refuse(wire.ErrNotLeader)
	case call.DigestAt != 0:
		r.answerDigest(call)
	case call.LastReading:
		r.answerReading(call)
	case call.StepDown != nil:
		r.answerStepDown(call)
	case call.Batch == nil && call.Query == nil && call.Pull == nil && call.Cancel == 0:
		call.Refuse(proto.Errorf(proto.CodeUnsupported, "the stream's replica runs a release that does not know this request"))
	default:
		l, err := r.workingTerm()
		if err == nil {
			err = l.Submit(call)
		}
		if err != nil {
			r.refuse(call, err)
		}
	}
}

// workingTerm refuses at once what could only wait in vain, whatever Raft's state.
func (r *replica) workingTerm() (*leader.Leader, error) {
	l := r.leader.Load()
	if l == nil && r.workingLeader() != "" {
		return nil, wire.ErrNotLeader
	}
	if err := r.readiness(); err != nil {
		return nil, err
	}
	if l == nil {
		return nil, wire.ErrNotLeader
	}
	return l, nil
}

func (r *replica) refuse(call wire.Call, err error) {
	call.Answer(&wire.Answer{Err: proto.AsError(err), Leader: r.workingLeader().Node()})
}
