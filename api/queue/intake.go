package queue

import (
	"sync"

	"golang.org/x/sync/semaphore"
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
	ahead, first *semaphore.Weighted
}

func newIntake(maxMemory, maxFrame int) intake {
	bytes := min(maxPoolBytes, maxMemory/16)
	return intake{
		ahead: semaphore.NewWeighted(int64(bytes)),
		first: semaphore.NewWeighted(int64(max(bytes, 2*(maxFrame+frameOverhead)))),
	}
}

// charge is the room that one request takes.
type charge struct {
	bytes int
	pool  *semaphore.Weighted // nil for the connection's own
}

// allowance is one connection's share of the intake.
type allowance struct {
	intake *intake // the reader's alone; nil until a login, so that strangers cannot use it up
	freed  chan struct{}

	mu           sync.Mutex
	count, bytes int
	drawn        map[*semaphore.Weighted]int // by charge.pool
}

func newAllowance() *allowance {
	return &allowance{freed: make(chan struct{}, 1), drawn: make(map[*semaphore.Weighted]int)}
}

// take returns the zero charge if the frame must wait for earlier ones. With none of those,
// it has acquire wait for other connections'. Only the reader calls it.
func (a *allowance) take(frameBytes int, acquire func(*semaphore.Weighted, int64) error) (charge, error) {
	c := charge{bytes: frameBytes + frameOverhead}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.count == maxPipeline || a.count > 0 && a.bytes+c.bytes > maxPipelineBytes:
		return charge{}, nil
	case a.drawn[nil]+c.bytes <= ownBytes:
	case a.intake == nil: // a stranger's frames are small, so one always fits
		return charge{}, nil
	case a.intake.ahead.TryAcquire(int64(c.bytes)):
		c.pool = a.intake.ahead
	case a.count > 0:
		return charge{}, nil
	default: // with no request out, nobody else wants the lock
		c.pool = a.intake.first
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
		c.pool.Release(int64(c.bytes))
	}
	wake(a.freed)
}

// close gives back the room of requests that were never answered. The reader and the writer have ended.
func (a *allowance) close() {
	for pool, bytes := range a.drawn {
		if pool != nil {
			pool.Release(int64(bytes))
		}
	}
}
