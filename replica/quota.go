package replica

import "github.com/flotillamq/flotilla/proto"

// Overdrawn returns the quotas that the replicas here exceed together. It is for the
// mesh to call before each round of pings, and waits for no replica and no disk.
//
// Unlike other shortages, this one ends without a margin: streams that their own
// limits hold just under a quota would never get below one.
func (h *Host) Overdrawn() (over proto.Shortage) {
	if len(h.Quotas) == 0 {
		return 0
	}
	used := map[proto.Quota]uint64{}
	for _, r := range h.all() {
		used[r.quota()] += r.contents.Load().Bytes
	}
	for quota, bytes := range used {
		// Zero admits nothing, but is no trouble on a node without such streams.
		if limit, set := h.Quotas[quota]; set && (bytes > limit || limit == 0) {
			over |= quota.Shortage
			h.quotaLog.Warn().Str("setting", quota.Setting).Uint64("quota", limit).Uint64("bytes", bytes).
				Msgf("this node is over its quota, and its %s streams refuse publishes", quota.Storage)
		}
	}
	return over
}

// quota is the one that the stream counts against. A new replica has only its
// assignment to tell, and one that runs without the meta group only its state.
func (r *replica) quota() proto.Quota {
	memory := r.contents.Load().Memory
	if a := r.assignment.Load(); a != nil {
		memory = a.Config.Memory
	}
	if memory {
		return proto.MemoryQuota
	}
	return proto.FileQuota
}
