package replica

import (
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// firstElectedTerm is that of a new stream's first leader: its founders begin in term 1.
const firstElectedTerm = 2

// totals outlast the replicas that they were counted on.
type totals struct{ elections, repairs, rebuilds, deadLetters atomic.Uint64 }

// Vitals waits for no replica and no disk.
func (h *Host) Vitals() proto.ReplicaVitals {
	v := proto.ReplicaVitals{
		Elections: h.totals.elections.Load(), Repairs: h.totals.repairs.Load(),
		Rebuilds: h.totals.rebuilds.Load(), DeadLetters: h.totals.deadLetters.Load(),
	}
	for _, r := range h.all() {
		if r.quarantined() || r.damage.Load() != nil {
			v.Damaged++
		}
		if a := r.assignment.Load(); a != nil && a.Internal() {
			continue
		}
		v.Held++
		if r.leader.Load() != nil {
			v.Leading++
		}
		// A leader without a majority leads nothing, and a stopped replica cannot know.
		if !r.quarantined() && (!r.hasLeader() || r.leader.Load() != nil && r.readiness() != nil) {
			v.Leaderless++
		}
	}
	return v
}

// Led reads the tenants' streams that are led here. It takes each one's lock, and so
// lasts as long as a stalled disk does.
func (h *Host) Led() (streams []proto.LedStream) {
	for _, r := range h.all() {
		a, l := r.assignment.Load(), leadership{replica: r}
		if a == nil || a.Internal() || r.leader.Load() == nil {
			continue
		}
		led := proto.LedStream{Tenant: a.Tenant, Name: a.Config.Name, Replicas: l.Describe(r.appliedIndex.Load()).Replicas}
		if r.glance(func(m *state.Machine) {
			contents := r.contents.Load()
			led.Messages, led.Bytes, led.DeadLetters, led.Consumers = contents.Messages, contents.Bytes, m.DeadLetters(), m.Lags()
		}) {
			streams = append(streams, led)
		}
	}
	return streams
}

// glance reports false while the replica has no state.
func (r *replica) glance(read func(*state.Machine)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.machine == nil || r.quarantined() {
		return false
	}
	read(r.machine)
	return true
}
