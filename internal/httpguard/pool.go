package httpguard

import "sync"

// Portion is how much one tenant may hold of what the others leave, in eighths.
type Portion int64

// The portions.
const (
	Half Portion = 4
	Most Portion = 7
	all  Portion = 8
)

func (p Portion) of(free int64) int64 { return free * int64(p) / int64(all) }

// Pool is a budget that no tenant can use up. Greedy ones come to hold equal parts.
type Pool struct {
	size    int64
	portion Portion

	mu   sync.Mutex
	held map[string]int64 // by tenant
	// taken is their sum, in which a tenant's overdraft does not count.
	taken int64
}

// NewPool returns one with nothing taken.
func NewPool(size int64, portion Portion) *Pool {
	return &Pool{size: size, portion: portion, held: map[string]int64{}}
}

// Share returns a tenant's way into the pool.
func (p *Pool) Share(tenant string) Share { return Share{p, tenant, p.portion} }

// Whole is Share for clients that have nobody to leave room for.
func (p *Pool) Whole() Share { return Share{p, "", all} }

// Share is one tenant's part of a Pool.
type Share struct {
	pool    *Pool
	tenant  string
	portion Portion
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
	p, most := s.pool, s.portion.of(s.pool.size)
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
	return held, s.portion.of(p.size-others) - held
}
