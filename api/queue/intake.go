package queue

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	// These bound one connection's requests, from their arrival until their replies are
	// written. A frame of any size may be alone.
	maxPipeline      = 4096
	maxPipelineBytes = 8 << 20
	// ownBytes of them are beside the node's bounds. Publishes that wait for room in a
	// queue can thus never keep out the acknowledgements that would make it.
	ownBytes = 64 << 10
	// frameOverhead is what a frame costs in memory beyond its bytes.
	frameOverhead = 512
	// maxPoolBytes is the size of each of intake's pools. A small memory budget lowers it.
	maxPoolBytes = 64 << 20
)

// intake bounds the requests of all connections together.
type intake struct {
	// ahead is for deep pipelines, which can do without. first is for a large frame
	// that is its connection's only one, and waits its turn.
	ahead, first reservoir

	mu     sync.Mutex
	shares map[string]*share // by tenant, while it has connections
}

// reservoir is all tenants' room for one purpose. One that is held up, by its rates or by a full
// queue, keeps what it has drawn for any time, so it may draw only so much.
type reservoir struct {
	room      *semaphore.Weighted
	perTenant int64
}

func (in *intake) init(maxMemory, maxFrame int) {
	bytes, frame := int64(min(maxPoolBytes, maxMemory/16)), int64(maxFrame+frameOverhead)
	in.ahead = reservoir{semaphore.NewWeighted(bytes), bytes * 3 / 4}
	first := max(bytes*3/4, 2*frame)
	in.first = reservoir{semaphore.NewWeighted(max(bytes, first+frame)), first}
	in.shares = map[string]*share{}
}

// share is one tenant's part of the intake.
type share struct {
	tenant       string
	ahead, first pool
	connections  int // guarded by intake.mu
}

func (in *intake) join(tenant string) *share {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.shares[tenant]
	if s == nil {
		s = &share{tenant: tenant, ahead: in.ahead.newPool(), first: in.first.newPool()}
		in.shares[tenant] = s
	}
	s.connections++
	return s
}

func (in *intake) leave(s *share) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s.connections--; s.connections == 0 {
		delete(in.shares, s.tenant)
	}
}

// pool is a tenant's way to a reservoir.
type pool struct{ tenant, node *semaphore.Weighted }

func (r reservoir) newPool() pool { return pool{semaphore.NewWeighted(r.perTenant), r.room} }

func (p *pool) tryAcquire(bytes int64) bool {
	if !p.tenant.TryAcquire(bytes) {
		return false
	}
	acquired := p.node.TryAcquire(bytes)
	if !acquired {
		p.tenant.Release(bytes)
	}
	return acquired
}

func (p *pool) acquire(ctx context.Context, bytes int64) error {
	if err := p.tenant.Acquire(ctx, bytes); err != nil {
		return err
	}
	err := p.node.Acquire(ctx, bytes)
	if err != nil {
		p.tenant.Release(bytes)
	}
	return err
}

func (p *pool) release(bytes int) {
	p.node.Release(int64(bytes))
	p.tenant.Release(int64(bytes))
}

// charge is the room that one request takes.
type charge struct {
	bytes int
	pool  *pool // nil for the connection's own
}

// allowance is one connection's part of the intake.
type allowance struct {
	share atomic.Pointer[share] // nil without a login, so that strangers cannot use any up
	freed chan struct{}

	mu           sync.Mutex
	count, bytes int
	drawn        map[*pool]int // by charge.pool
}

func newAllowance() *allowance {
	return &allowance{freed: make(chan struct{}, 1), drawn: make(map[*pool]int)}
}

// take returns the zero charge if the frame must wait for earlier ones. With none of those,
// it has acquire wait for other connections'. Only the reader calls it.
func (a *allowance) take(frameBytes int, acquire func(*pool, int64) error) (charge, error) {
	c, share := charge{bytes: frameBytes + frameOverhead}, a.share.Load()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.count == maxPipeline || a.count > 0 && a.bytes+c.bytes > maxPipelineBytes:
		return charge{}, nil
	case a.drawn[nil]+c.bytes <= ownBytes:
	case share == nil: // a stranger's frames are small, so one always fits
		return charge{}, nil
	case share.ahead.tryAcquire(int64(c.bytes)):
		c.pool = &share.ahead
	case a.count > 0:
		return charge{}, nil
	default: // with no request out, nobody else wants the lock
		c.pool = &share.first
		if err := acquire(c.pool, int64(c.bytes)); err != nil {
			return charge{}, err
		}
	}
	a.count++
	a.bytes += c.bytes
	a.drawn[c.pool] += c.bytes
	return c, nil
}

func (a *allowance) release(c charge) {
	a.mu.Lock()
	a.count--
	a.bytes -= c.bytes
	a.drawn[c.pool] -= c.bytes
	a.mu.Unlock()
	if c.pool != nil {
		c.pool.release(c.bytes)
	}
	wake.Poke(a.freed)
}

// close gives back the room of requests that were never answered. The reader and the writer have ended.
func (a *allowance) close() {
	for pool, bytes := range a.drawn {
		if pool != nil {
			pool.release(bytes)
		}
	}
}
