package herald

import (
	"sync"
	"sync/atomic"
)

// holdings counts the bytes of deliveries that are not sent yet.
type holdings struct {
	total atomic.Int64

	mu       sync.Mutex
	byTenant map[string]int64 // has no zeros
}

func (h *holdings) add(tenant string, bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byTenant == nil {
		h.byTenant = map[string]int64{}
	}
	h.total.Add(bytes)
	if h.byTenant[tenant] += bytes; h.byTenant[tenant] == 0 {
		delete(h.byTenant, tenant)
	}
}

// overdrawn reports whether the total is over the limit, and the tenant has at least the average
// part in that. Some tenant always does, and so one's slow clients cost no other's their patience.
func (h *holdings) overdrawn(tenant string, limit int64) bool {
	if h.total.Load() <= limit {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byTenant[tenant]*int64(len(h.byTenant)) >= h.total.Load()
}
