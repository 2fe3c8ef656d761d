package conformance

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	batchSize = 4
	// batchPause leaves the nodes some of the machine.
	batchPause = 20 * time.Millisecond
)

// workload is a producer and consumers of one exactlyOnce queue. Any error fails the test.
type workload struct {
	session
	queue string

	stopProducer func()
	producer     sync.WaitGroup

	mu        sync.Mutex
	confirmed int
	readers   []*reader
}

// reader is what one group, or one ungrouped consumer, has seen.
type reader struct {
	name string
	// done has the bodies that were acknowledged.
	done map[string]bool
	// next is set for a stream, and has the offset after the highest seen, by partition.
	next map[int]uint64
	// mayRepeat is for a stream's group, which goes back to its last commit.
	mayRepeat bool
}

// startWorkloads starts one on a classic queue with two competing consumers, and one on a
// stream with a group of two and a consumer on its own.
func startWorkloads(s session, name string) []*workload {
	classic := &workload{session: s, queue: s.declare(name+"-queue", settings{ExactlyOnce: true})}
	classic.read(&reader{name: "the workers"}, 2, command{Op: "consume", Prefetch: 10})

	stream := &workload{session: s, queue: s.declare(name+"-stream", settings{ExactlyOnce: true, Partitions: 4})}
	stream.read(&reader{name: "the group", next: map[int]uint64{}, mayRepeat: true}, 2, command{Op: "follow", Group: "readers"})
	stream.read(&reader{name: "the lone consumer", next: map[int]uint64{}}, 1, command{Op: "follow", Prefetch: 10})

	workloads := []*workload{classic, stream}
	for _, w := range workloads {
		ctx, cancel := context.WithCancel(s.t.Context())
		w.stopProducer = cancel
		w.producer.Go(func() { w.produce(ctx) })
		s.t.Cleanup(w.producer.Wait)
	}
	return workloads
}

func (w *workload) read(r *reader, members int, subscribe command) {
	r.done, subscribe.Queue = map[string]bool{}, w.queue
	w.readers = append(w.readers, r)
	for range members {
		consumer := w.must(subscribe).Consumer
		var running sync.WaitGroup
		running.Go(func() { w.consume(r, consumer) })
		w.t.Cleanup(func() {
			w.do(command{Op: "unsubscribe", Consumer: consumer})
			running.Wait()
		})
	}
}

func (w *workload) succeeds(c command) (r reply, ok bool) {
	if r = w.do(c); r.Failure != nil {
		w.t.Errorf("%s: %s failed: %+v", w.queue, c.Op, *r.Failure)
	}
	return r, r.Failure == nil
}

func (w *workload) produce(ctx context.Context) {
	for sent := 0; ctx.Err() == nil; sent += batchSize {
		if _, ok := w.succeeds(command{Op: "publish", Messages: to(w.queue, numbers(sent, batchSize)...)}); !ok {
			return
		}
		w.mu.Lock()
		w.confirmed += batchSize
		w.mu.Unlock()
		time.Sleep(batchPause)
	}
}

// consume acknowledges without waiting, so that faults find acks under way.
func (w *workload) consume(r *reader, consumer int) {
	var acks sync.WaitGroup
	defer acks.Wait()
	for {
		got, ok := w.succeeds(command{Op: "next", Consumer: consumer})
		if !ok || got.Ended {
			return
		}
		acks.Go(func() {
			if _, ok := w.succeeds(command{Op: "ack", Delivery: got.Delivery.Handle}); ok {
				w.mu.Lock()
				defer w.mu.Unlock()
				r.done[string(got.Delivery.Body)] = true
			}
		})
		w.checkOffset(r, got.Delivery)
	}
}

func (w *workload) checkOffset(r *reader, d delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.next == nil {
		return
	}
	if next := r.next[d.Partition]; d.Offset > next || d.Offset < next && !r.mayRepeat {
		w.t.Errorf("%s: %s got offset %d of partition %d, where %d was due", w.queue, r.name, d.Offset, d.Partition, next)
	}
	r.next[d.Partition] = max(r.next[d.Partition], d.Offset+1)
}

func (w *workload) confirmedSoFar() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.confirmed
}

// awaitProgress waits until some more batches have gone all the way.
func (w *workload) awaitProgress() { w.awaitDone(w.confirmedSoFar() + 3*batchSize) }

// awaitDone waits until every reader has acknowledged the first count messages.
func (w *workload) awaitDone(count int) {
	harness.Await(w.t, "the consumers of "+w.queue, func() error {
		if w.t.Failed() {
			w.t.FailNow()
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, r := range w.readers {
			for _, body := range numbers(0, count) {
				if !r.done[body] {
					return fmt.Errorf("message %s has not reached %s, and %d are confirmed", body, r.name, w.confirmed)
				}
			}
		}
		return nil
	})
}

// finish stops the producer, waits until nothing is missing, and returns how many messages were confirmed.
func (w *workload) finish() int {
	w.stopProducer()
	w.producer.Wait()
	w.awaitDone(w.confirmedSoFar())
	return w.confirmedSoFar()
}
