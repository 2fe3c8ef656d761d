package load

import (
	"context"
	"sync"
	"time"
)

// The clients of a pipeline together keep this much in flight. The count is the default of nats.go.
const (
	WindowMessages = 4000
	WindowBytes    = 16 << 20
	// windowCalls is for protocols in which each call in flight takes a connection.
	windowCalls = 64
)

func windowFor(size int) int { return min(WindowMessages, WindowBytes/size) }

// Publisher is one client's way to publish. It is in one run at a time.
type Publisher interface {
	// batch is the messages in one publish.
	batch() int
	// window is how many publishes a pipeline keeps in flight.
	window() int
	// publish returns once the server has confirmed it.
	publish(ctx context.Context) error
	// pipe opens a way to have a publish in flight in each of so many slots. It calls done,
	// on any goroutine, once for each that was started.
	pipe(ctx context.Context, slots int, done func(slot int, err error)) (pipe, error)
}

type pipe struct {
	start func(slot int) error
	close func()
}

// Wait has each publisher await the confirmation of one publish before it makes the next.
func Wait(ctx context.Context, plan Plan, publishers ...Publisher) (Result, error) {
	return drive(ctx, plan, len(publishers), func(ctx context.Context, r *run, client int) error {
		p := publishers[client]
		t := turns{run: r, batch: p.batch()}
		defer t.alarm.close()
		for due, ok := t.next(); ok; due, ok = t.next() {
			if err := p.publish(ctx); err != nil {
				return err
			}
			r.published(client, t.batch, due)
		}
		return nil
	})
}

// Pipeline has each publisher go on without waiting, while its share of the window has room.
func Pipeline(ctx context.Context, plan Plan, publishers ...Publisher) (Result, error) {
	return drive(ctx, plan, len(publishers), func(ctx context.Context, r *run, client int) error {
		p := publishers[client]
		return r.pipeline(ctx, client, p, max(1, p.window()/len(publishers)))
	})
}

func (r *run) pipeline(ctx context.Context, client int, p Publisher, slots int) error {
	t := turns{run: r, batch: p.batch()}
	defer t.alarm.close()
	due, free := make([]time.Time, slots), make(chan int, slots)
	for slot := range slots {
		free <- slot
	}
	open, err := p.pipe(ctx, slots, func(slot int, err error) {
		if err != nil {
			r.stop(err)
		} else {
			r.published(client, t.batch, due[slot])
		}
		free <- slot
	})
	if err != nil {
		return err
	}
	defer open.close()

	// Once there is nothing more to start, each slot is retired as it comes free.
	for retired, more := 0, true; retired < slots; {
		var slot int
		select {
		case slot = <-free:
		case <-ctx.Done():
			return ctx.Err()
		}
		if more {
			due[slot], more = t.next()
		}
		if more {
			if err := open.start(slot); err != nil {
				r.stop(err)
				more = false
			}
		}
		if !more {
			retired++
		}
	}
	return nil
}

// Calls is a Publisher that repeats any request. A pipeline makes several at once.
type Calls struct {
	Do func(context.Context) error
	// Messages is what one call counts as, up to MaxBatch. Zero is one.
	Messages int
}

func (c Calls) batch() int                        { return max(1, c.Messages) }
func (c Calls) window() int                       { return windowCalls }
func (c Calls) publish(ctx context.Context) error { return c.Do(ctx) }

func (c Calls) pipe(ctx context.Context, _ int, done func(int, error)) (pipe, error) {
	var calls sync.WaitGroup
	start := func(slot int) error {
		calls.Go(func() { done(slot, c.Do(ctx)) })
		return nil
	}
	return pipe{start: start, close: calls.Wait}, nil
}
