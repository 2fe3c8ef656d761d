package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Plan says how much load a run makes. It ends at the first limit that it reaches.
type Plan struct {
	Duration time.Duration // zero for no limit
	Messages int           // zero for no limit; rounded up to a whole batch
	// Rate is the messages a second of all clients together, or zero for as many as are taken.
	Rate int
	// Patience is how long the server may go without confirming anything.
	Patience time.Duration
}

// dueAfter returns the time that the plan's rate gives to so many messages.
func (p Plan) dueAfter(messages int) time.Duration {
	if p.Rate == 0 {
		return 0
	}
	return time.Duration(float64(messages) * float64(time.Second) / float64(p.Rate))
}

// errComplete stops a run that has not failed.
var errComplete = errors.New("the run is complete")

// run is what the clients of one run share.
type run struct {
	Plan
	began time.Time
	// starting ends when nothing new may start. The first cause given to stop is the run's outcome.
	starting context.Context
	stop     context.CancelCauseFunc
	claimed  atomic.Int64 // messages that a client has taken on

	mu     sync.Mutex
	result Result
}

// drive runs each client on a goroutine. Their context outlasts ctx, and ends only if the server falls silent.
func drive(ctx context.Context, plan Plan, clients int, client func(ctx context.Context, r *run, index int) error) (Result, error) {
	r := &run{Plan: plan, result: Result{byClient: make([]int, clients), latencies: newHistogram()}}
	r.starting, r.stop = context.WithCancelCause(ctx)
	defer r.stop(errComplete)
	// Without some deadline, nats.go would set a timer for each request.
	waiting, giveUp := context.WithTimeout(context.WithoutCancel(ctx), math.MaxInt64)
	defer giveUp()

	noise() // made now, and not on the clock
	r.began = time.Now()
	var watcher, running sync.WaitGroup
	var silence error
	watcher.Go(func() {
		if silence = r.watch(waiting); silence != nil {
			r.stop(silence)
			giveUp()
		}
	})
	failures := make([]error, clients)
	for i := range clients {
		running.Go(func() {
			if failures[i] = client(waiting, r, i); failures[i] != nil {
				r.stop(failures[i])
			}
		})
	}
	running.Wait()
	elapsed := time.Since(r.began)
	giveUp()
	watcher.Wait()

	// A client can still fail after the run is complete, while it awaits a confirmation.
	for _, err := range append([]error{context.Cause(r.starting), silence}, failures...) {
		if err != nil && !errors.Is(err, errComplete) {
			return Result{}, err
		}
	}
	// The last message of a schedule is due one interval before its end.
	r.result.Elapsed = max(elapsed, plan.dueAfter(r.result.Messages))
	return r.result, nil
}

// watch returns an error once the server has been silent for too long, or nil when ctx ends.
func (r *run) watch(ctx context.Context) error {
	const looks = 10 // in the time allowed
	allowed := r.Patience + r.dueAfter(MaxBatch)
	ticker := time.NewTicker(max(allowed/looks, time.Millisecond))
	defer ticker.Stop()
	for seen, silent := 0, 0; silent < looks; silent++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if now := r.confirmed(); now != seen {
			seen, silent = now, -1
		}
	}
	return fmt.Errorf("the server confirmed nothing for %v, after %d messages", r.Patience, r.confirmed())
}

func (r *run) confirmed() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result.Messages
}

// published counts a confirmed publish, which was due at that time.
func (r *run) published(client, messages int, due time.Time) {
	took := min(time.Since(due), longestLatency)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Messages += messages
	r.result.byClient[client] += messages
	_ = r.result.latencies.RecordValue(int64(took)) // it fails only out of range
}

// consumed counts messages, and reports whether they were the last.
func (r *run) consumed(client, messages int) (complete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Messages += messages
	r.result.byClient[client] += messages
	if complete = r.result.Messages >= r.Messages; complete {
		r.stop(errComplete)
	}
	return complete
}
