package httpguard

import "sync"

// Pool is a budget that no tenant can use up: each may hold seven eighths of what the others
// leave. So one that is alone gets nearly all, and greedy ones come to hold equal parts.
type Pool struct {
	size int64

	mu   sync.Mutex
	held map[string]int64 // by tenant
	// taken is their sum, in which a tenant's overdraft does not count.
	taken int64
}

// NewPool returns one with nothing taken.
func NewPool(size int64) *Pool { return &Pool{size: size, held: map[string]int64{}} }

// Share returns a tenant's way into the pool.
func (p *Pool) Share(tenant string) Share { return Share{p, tenant} }

// Share is one tenant's part of a Pool.
type Share struct {
	pool   *Pool
	tenant string
}

// Add gives some back, or takes some if delta is negative. It returns what is left to the
// tenant, which is negative if it has taken too much.
func (s Share) Add(delta int64) int64 {
	_, left := s.change(delta)
	return left
}

// Crowded reports whether the tenant holds more than half of what it may.
func (s Share) Crowded() bool {
	held, left := s.change(0)
	return held > left
}

func (s Share) change(delta int64) (held, left int64) {
	p, most := s.pool, portion(s.pool.size)
	p.mu.Lock()
	defer p.mu.Unlock()
	held = p.held[s.tenant]
	others := p.taken - min(held, most)
	if held -= delta; held == 0 {
		delete(p.held, s.tenant)
	} else {
		p.held[s.tenant] = held
	}
	p.taken = others + min(held, most)
	return held, portion(p.size-others) - held
}

func portion(free int64) int64 { return free - free/8 }
