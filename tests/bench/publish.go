package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
)

// A pipeline keeps this much in flight. The count is the default of nats.go.
const (
	windowMessages = 4000
	windowBytes    = 16 << 20
)

// pipeline publishes without waiting, for as long as its window has room.
type pipeline struct {
	js       jetstream.JetStream
	subjects []string // in turn
	header   nats.Header
	payload  []byte
	window   int
	outcomes chan error // one for each publish
}

func newPipeline(n *harness.Node, size int) *pipeline {
	window := min(windowMessages, windowBytes/size)
	p := &pipeline{subjects: []string{streamName}, payload: payload(size), window: window, outcomes: make(chan error, window)}
	p.js = n.JetStream(
		jetstream.WithPublishAsyncMaxPending(window+1), // so that only our own window ever holds a publish back
		jetstream.WithPublishAsyncAckHandler(func(jetstream.JetStream, *nats.Msg, *jetstream.PubAck) { p.outcomes <- nil }),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { p.outcomes <- err }),
	)
	return p
}

// run publishes while more says so, and returns once all are acknowledged.
func (p *pipeline) run(t *trial, more func(sent int) bool) (sent int) {
	// One timer for the run: a timeout for each publish would cost the client
	// more than the publish does.
	ctx, cancel := context.WithTimeout(t.ctx, t.warmUp+t.duration+harness.Patience)
	defer cancel()
	for acked := 0; ; acked++ {
		for ; sent-acked < p.window && more(sent); sent++ {
			_, err := p.js.PublishMsgAsync(&nats.Msg{Subject: p.subjects[sent%len(p.subjects)], Header: p.header, Data: p.payload})
			t.must(err, "publish")
		}
		if acked == sent {
			return sent
		}
		select {
		case err := <-p.outcomes:
			t.must(err, "publish")
		case <-ctx.Done():
			t.Fatalf("%d publishes were never answered: %v", sent-acked, ctx.Err())
		}
	}
}

// fill publishes that many messages, however long it takes.
func (p *pipeline) fill(t *trial, messages int) {
	const stretch = 100 * restartSubjects // short enough for one run's time limit
	for left := messages; left > 0; left -= stretch {
		p.run(t, func(sent int) bool { return sent < min(left, stretch) })
	}
}

func during(d time.Duration) func(int) bool {
	began := time.Now()
	return func(int) bool { return time.Since(began) < d }
}

func pipelined(size int) func(*trial) []float64 {
	return func(t *trial) []float64 {
		p := newPipeline(t.entrance(t.createStream(streamName)), size)
		warm := p.run(t, during(t.warmUp))
		began := time.Now()
		sent := p.run(t, during(t.duration))
		elapsed := time.Since(began)
		t.wantStored(p.js, streamName, warm+sent, warm+sent)
		return []float64{float64(sent) / elapsed.Seconds()}
	}
}

// waiter publishes one message at a time, on a connection of its own.
type waiter struct {
	js      jetstream.JetStream
	stream  string
	payload []byte
	acked   int
}

func newWaiter(n *harness.Node, stream string) *waiter {
	return &waiter{js: n.JetStream(), stream: stream, payload: payload(messageSize)}
}

// run publishes for d, and returns how many seconds each publish took.
func (w *waiter) run(ctx context.Context, d time.Duration) (latencies []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, d+harness.Patience)
	defer cancel()
	for began := time.Now(); len(latencies) == 0 || time.Since(began) < d; w.acked++ {
		sent := time.Now()
		if _, err := w.js.Publish(ctx, w.stream, w.payload); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(sent).Seconds())
	}
	return latencies, nil
}

// runTogether runs every waiter for d, and returns the sum of their publishes.
func runTogether(t *trial, waiters []*waiter, d time.Duration) int64 {
	var total atomic.Int64
	group, ctx := errgroup.WithContext(t.ctx)
	for _, w := range waiters {
		group.Go(func() error {
			latencies, err := w.run(ctx, d)
			total.Add(int64(len(latencies)))
			return err
		})
	}
	t.must(group.Wait(), "publish")
	return total.Load()
}

func waiting(publishers, streams int) func(*trial) []float64 {
	return func(t *trial) []float64 {
		names := make([]string, streams)
		for i := range names {
			names[i] = fmt.Sprintf("%s_%d", streamName, i)
		}
		leaders := t.createStreams(names...)
		waiters := make([]*waiter, publishers)
		for i := range waiters {
			waiters[i] = newWaiter(t.entrance(leaders[i%streams]), names[i%streams])
		}
		runTogether(t, waiters, t.warmUp)
		began := time.Now()
		sent := runTogether(t, waiters, t.duration)
		elapsed := time.Since(began)

		acked := map[string]int{}
		for _, w := range waiters {
			acked[w.stream] += w.acked
		}
		for name, count := range acked {
			t.wantStored(waiters[0].js, name, count, count)
		}
		return []float64{float64(sent) / elapsed.Seconds()}
	}
}

func latency(t *trial) []float64 {
	w := newWaiter(t.entrance(t.createStream(streamName)), streamName)
	_, err := w.run(t.ctx, t.warmUp)
	t.must(err, "publish")
	latencies, err := w.run(t.ctx, t.duration)
	t.must(err, "publish")
	t.wantStored(w.js, streamName, w.acked, w.acked)
	return []float64{median(latencies), percentile(latencies, 99)}
}
