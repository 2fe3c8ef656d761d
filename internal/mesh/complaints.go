package mesh

import (
	"maps"
	"sync"
	"time"
)

const (
	complaintInterval = 30 * time.Second
	maxComplaints     = 64 // in one interval
)

// complaints keeps a fault that recurs at every retry from flooding the log,
// without letting it hide a different one.
type complaints struct {
	mu   sync.Mutex
	made map[string]time.Time
}

// due reports whether the topic should be logged now.
func (c *complaints) due(topic string, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.made, func(_ string, at time.Time) bool { return now.Sub(at) >= complaintInterval })
	if _, recent := c.made[topic]; recent || len(c.made) == maxComplaints {
		return false
	}
	if c.made == nil {
		c.made = make(map[string]time.Time)
	}
	c.made[topic] = now
	return true
}

// complain logs a warning about the node at an address, unless it did so lately.
func (m *Mesh) complain(message, address string, cause error) {
	if m.ctx.Err() == nil && m.complaints.due(message+address+cause.Error(), time.Now()) {
		m.log.Warn().Str("address", address).Err(cause).Msg(message)
	}
}
