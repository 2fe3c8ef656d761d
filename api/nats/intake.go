package nats

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxIntakeBytes bounds the frames, over all connections, that are too large
	// for their readers' own buffers. A small memory budget lowers it.
	maxIntakeBytes = 128 << 20
	// framePatience is how long such a frame may take to arrive while others wait.
	framePatience      = 10 * time.Second
	classesPerDoubling = 4
)

// intake lends buffers for large frames, in order of asking. A connection that
// waits for one is not read, which slows its client. A frame keeps its buffer
// until it is handled, so also while its stream or its tenant's rates push back.
type intake struct {
	*room
	spare [bits.UintSize * classesPerDoubling]sync.Pool // of *[]byte, by size class
}

func newIntake(bytes int) *intake { return &intake{room: newRoom(bytes)} }

// room is the node's for such frames, or a tenant's part of that. A nil one has no bound.
type room struct {
	bytes   *semaphore.Weighted
	waiting atomic.Int64
}

func newRoom(bytes int) *room { return &room{bytes: semaphore.NewWeighted(int64(bytes))} }

func (r *room) reserve(ctx context.Context, size int) error {
	if r == nil || r.bytes.TryAcquire(int64(size)) {
		return nil
	}
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	return r.bytes.Acquire(ctx, int64(size))
}

func (r *room) release(size int) {
	if r != nil {
		r.bytes.Release(int64(size))
	}
}

func (r *room) awaited() bool { return r != nil && r.waiting.Load() > 0 }

// sizeClass rounds the size of a large frame up, by less than a quarter.
func sizeClass(size int) (class, capacity int) {
	doublings := bits.Len(uint(size-1)) - 1
	step := 1 << doublings / classesPerDoubling
	steps := (size - 1) / step
	return doublings*classesPerDoubling + steps%classesPerDoubling, (steps + 1) * step
}

func (in *intake) buffer(class, capacity int) []byte {
	if b, ok := in.spare[class].Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, capacity)
}

// borrower is one connection's natswire.Lender.
type borrower struct {
	ctx    context.Context
	intake *intake
	own    *room // the tenant's
	cutOff func()

	mu      sync.Mutex
	overdue *time.Timer // non-nil while a frame is arriving
}

// Borrow implements natswire.Lender.
func (b *borrower) Borrow(size int) ([]byte, error) {
	class, capacity := sizeClass(size)
	if err := b.own.reserve(b.ctx, capacity); err != nil {
		return nil, err
	}
	if err := b.intake.reserve(b.ctx, capacity); err != nil {
		b.own.release(capacity)
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.overdue = time.AfterFunc(framePatience, b.review)
	return b.intake.buffer(class, capacity)[:size], nil
}

// review lets a client take as long as it likes, unless it holds up others.
func (b *borrower) review() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.overdue == nil:
	case b.intake.awaited() || b.own.awaited():
		b.cutOff()
	default:
		b.overdue.Reset(time.Second)
	}
}

// Filled implements natswire.Lender. From here on, a delay is not the client's.
func (b *borrower) Filled() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.overdue != nil {
		b.overdue.Stop()
		b.overdue = nil
	}
}

// Return implements natswire.Lender.
func (b *borrower) Return(buffer []byte) {
	b.Filled()
	class, capacity := sizeClass(len(buffer))
	b.intake.spare[class].Put(&buffer)
	b.intake.release(capacity)
	b.own.release(capacity)
}
