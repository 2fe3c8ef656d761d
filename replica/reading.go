package replica

import (
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// answerReading needs no leader, so that a stream without one can still be billed.
func (r *replica) answerReading(call wire.Call) {
	if !r.tasks.start(func() { call.Answer(&wire.Answer{Reading: r.reading()}) }) {
		call.Answer(&wire.Answer{})
	}
}

// reading returns nil if the replica has stopped.
func (r *replica) reading() *proto.Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.quarantined() || r.machine == nil {
		return nil
	}
	return r.machine.Reading()
}
