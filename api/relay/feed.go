package relay

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	heartbeat = 2 * time.Second
	// maxSilence ends a pull that would otherwise outlast its origin's outage unnoticed.
	maxSilence = 3 * heartbeat
	// deliveryOverhead makes a bound on bytes bound the number of deliveries too.
	deliveryOverhead = 256
)

// These end a feed through no fault of the origin, and call only for a new one.
var (
	errInterrupted = errors.New("the deliveries were interrupted")
	errNoRoom      = errors.New("the node holds too many deliveries")
)

// feed is the proto.PullSink of one positioning of a relay consumer. It yields an
// unbroken run of deliveries from that position, and ends at the first doubt.
type feed struct {
	budget  *semaphore.Weighted
	arrived chan struct{}

	mu      sync.Mutex
	last    uint64 // the consumer sequence of the last delivery
	waiting load
	err     error
}

// load is deliveries that the origin is waiting to hear of.
type load struct {
	deliveries []proto.Delivery
	bytes      int64 // of the budget
	consumed   []func()
}

func newFeed(budget *semaphore.Weighted, delivered uint64) *feed {
	return &feed{budget: budget, last: delivered, arrived: make(chan struct{}, 1)}
}

func (f *feed) Deliver(parcel *proto.Parcel, consumed func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = f.admit(parcel)
	}
	if f.err == nil && len(parcel.Deliveries) > 0 {
		f.waiting.consumed = append(f.waiting.consumed, consumed)
	} else {
		consumed()
	}
	wake.Poke(f.arrived)
}

func (f *feed) admit(parcel *proto.Parcel) error {
	if len(parcel.Deliveries) == 0 && parcel.LastConsumerSeq != f.last {
		return errInterrupted
	}
	var bytes int64
	for i := range parcel.Deliveries {
		d := &parcel.Deliveries[i]
		if f.last++; d.ConsumerSeq != f.last {
			return errInterrupted // some went to a pull of an earlier leader, or were lost
		}
		bytes += int64(d.Message.Size() + deliveryOverhead)
	}
	if bytes > 0 && !f.budget.TryAcquire(bytes) {
		return errNoRoom
	}
	f.waiting.deliveries = append(f.waiting.deliveries, parcel.Deliveries...)
	f.waiting.bytes += bytes
	return nil
}

func (f *feed) End(end proto.PullEnd) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.err != nil:
	case end.Err != nil && end.Err.Code != proto.CodeConsumerNotFound:
		f.err = end.Err
	default:
		f.err = errInterrupted
	}
	wake.Poke(f.arrived)
}

// next waits for deliveries or a heartbeat. Its load must be released, and is good
// even if it comes with the error that ends the feed.
func (f *feed) next(ctx context.Context) (load, error) {
	select {
	case <-f.arrived:
	case <-time.After(maxSilence):
		f.End(proto.PullEnd{})
	case <-ctx.Done():
		return load{}, ctx.Err()
	}
	return f.take()
}

func (f *feed) take() (load, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.waiting
	f.waiting = load{}
	return l, f.err
}

func (f *feed) release(l load) {
	f.budget.Release(l.bytes)
	for _, consumed := range l.consumed {
		consumed()
	}
}

func (f *feed) close() {
	f.End(proto.PullEnd{})
	left, _ := f.take()
	f.release(left)
}
