package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/wake"
)

// Workload is what the clients of a Benchmark do.
type Workload string

// The workloads. Their names are part of the output of "flotilla bench".
const (
	Pipelined Workload = "pipelined"
	Waiting   Workload = "waiting"
	Consuming Workload = "consume"
)

const (
	// chores is how many streams are made, counted or removed at once.
	chores = 8
	// recount is the time between two looks at a count that may lag.
	recount = 20 * time.Millisecond
)

// Benchmark is one measurement, on streams or queues of its own.
type Benchmark struct {
	// Plan's Messages is the backlog, for Consuming. Its Patience also bounds each step around the run.
	Plan
	Workload Workload
	// Clients are dealt out to the Streams, and must be at least as many.
	Clients, Streams int
	Replicas         int
	Size             int
	Batch            int // for SQS
	// Note is told what is happening.
	Note func(format string, args ...any)
}

// Service is a cluster, as one protocol sees it. Only create, held and remove are called concurrently.
type Service interface {
	create(ctx context.Context, b *Benchmark, name string) error
	publisher(ctx context.Context, b *Benchmark, name string, client int) (Publisher, error)
	consumer(ctx context.Context, b *Benchmark, name string, client int) (Consumer, error)
	// held counts the messages that are stored, and not yet acknowledged by a consumer.
	held(ctx context.Context, name string) (int, error)
	// dismiss hangs up the publishers and the consumers.
	dismiss(ctx context.Context)
	// remove succeeds if there is no such stream.
	remove(ctx context.Context, name string) error
	// Close hangs up.
	Close()
}

// trial is a Benchmark under way.
type trial struct {
	*Benchmark
	service Service
	names   []string
	made    []bool // or perhaps made: the answer may have been lost
	acked   []int
}

// Run measures, and checks that the streams hold what was confirmed. Whatever happens, and
// even when ctx has ended, it then tries to remove them.
func (b *Benchmark) Run(ctx context.Context, service Service) (Result, error) {
	t := &trial{Benchmark: b, service: service, made: make([]bool, b.Streams), acked: make([]int, b.Streams)}
	prefix := "bench-" + strings.ToLower(rand.Text()[:12]) // 60 random bits, so that no name is anyone else's
	for i := range b.Streams {
		t.names = append(t.names, fmt.Sprintf("%s-%d", prefix, i))
	}
	b.Note("Creating %s-*", prefix)
	result, err := t.measure(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if left := t.clearUp(context.WithoutCancel(ctx)); left != nil {
		err = errors.Join(err, fmt.Errorf("%s-* may be left behind: %w", prefix, left))
	}
	return result, err
}

// refusedError is a failure to create after which there is nothing to remove.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

func (t *trial) measure(ctx context.Context) (Result, error) {
	if err := t.forEachStream(ctx, "create", t.create); err != nil {
		return Result{}, err
	}
	publishers, err := connect(ctx, t, t.service.publisher)
	if err != nil {
		return Result{}, err
	}
	if t.Workload == Consuming {
		return t.consume(ctx, publishers)
	}
	if err := t.warmUp(ctx, publishers); err != nil {
		return Result{}, err
	}
	t.Note("Publishing for %v", t.Duration)
	return t.publish(ctx, publishers)
}

// create is not interrupted: a request that was given up could take effect after the removal.
func (t *trial) create(ctx context.Context, stream int) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Patience)
	defer cancel()
	err := t.service.create(ctx, t.Benchmark, t.names[stream])
	t.made[stream] = !errors.As(err, new(refusedError))
	return err
}

func connect[C any](ctx context.Context, t *trial, open func(context.Context, *Benchmark, string, int) (C, error)) ([]C, error) {
	clients := make([]C, t.Clients)
	for i := range clients {
		err := ctx.Err()
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, t.Patience)
			clients[i], err = open(ctx, t.Benchmark, t.names[i%t.Streams], i)
			cancel()
		}
		if err != nil {
			return nil, fmt.Errorf("connect client %d: %w", i+1, err)
		}
	}
	return clients, nil
}

// warmUp has each client publish once, so that no login or first election is timed.
func (t *trial) warmUp(ctx context.Context, publishers []Publisher) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Patience)
	defer cancel()
	var group errgroup.Group
	for i, p := range publishers {
		t.acked[i%t.Streams] += p.batch()
		group.Go(func() error { return p.publish(ctx) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	return nil
}

func (t *trial) publish(ctx context.Context, publishers []Publisher) (Result, error) {
	publish := Pipeline
	if t.Workload == Waiting {
		publish = Wait
	}
	result, err := publish(ctx, t.Plan, publishers...)
	if err != nil {
		return Result{}, fmt.Errorf("publish: %w", err)
	}
	for i := range publishers {
		t.acked[i%t.Streams] += result.Of(i)
	}
	return result, t.wantHeld(ctx, t.acked)
}

func (t *trial) consume(ctx context.Context, publishers []Publisher) (Result, error) {
	t.Note("Storing a backlog")
	backlog, err := t.publish(ctx, publishers)
	if err != nil {
		return Result{}, err
	}
	consumers, err := connect(ctx, t, t.service.consumer)
	if err != nil {
		return Result{}, err
	}
	t.Note("Consuming it")
	result, err := Consume(ctx, backlog.Messages, t.Patience, consumers...)
	if err != nil {
		return Result{}, fmt.Errorf("consume: %w", err)
	}
	return result, t.wantHeld(ctx, make([]int, t.Streams))
}

// wantHeld waits until each stream holds exactly so many messages.
func (t *trial) wantHeld(ctx context.Context, counts []int) error {
	return t.forEachStream(ctx, "check", func(ctx context.Context, stream int) error {
		var mismatch error
		for {
			held, err := t.service.held(ctx, t.names[stream])
			switch {
			case err != nil && (mismatch == nil || ctx.Err() == nil):
				return err
			case err == nil && held == counts[stream]:
				return nil
			case err == nil:
				mismatch = fmt.Errorf("it holds %d messages, but by the server's confirmations should hold %d", held, counts[stream])
			}
			if !wake.Sleep(ctx, recount) {
				return mismatch
			}
		}
	})
}

func (t *trial) clearUp(ctx context.Context) error {
	dismissing, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	t.service.dismiss(dismissing)
	return t.forEachStream(ctx, "remove", func(ctx context.Context, stream int) error {
		if !t.made[stream] {
			return nil
		}
		return t.service.remove(ctx, t.names[stream])
	})
}

// forEachStream starts no more steps after one has failed.
func (t *trial) forEachStream(ctx context.Context, verb string, step func(ctx context.Context, stream int) error) error {
	group, starting := errgroup.WithContext(ctx)
	group.SetLimit(chores)
	for i, name := range t.names {
		group.Go(func() error {
			if err := starting.Err(); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, t.Patience)
			defer cancel()
			if err := step(ctx, i); err != nil {
				return fmt.Errorf("%s %s: %w", verb, name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
