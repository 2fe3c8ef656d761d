package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	// headStart lets a long poll reach the queue's leader and wait there before the send.
	headStart = 20 * time.Millisecond

	// longestWait is the most that SQS allows.
	longestWait = 20 * time.Second

	idlePolls      = 2000
	idlePollQueues = 20
)

var (
	sqsWakeMedian  = metric{label: "SQS long poll, from the send's reply, median", unit: lab.Milliseconds}
	sqsWakeMetrics = []metric{
		sqsWakeMedian,
		{label: "SQS long poll, from the send's reply, 99th percentile", unit: lab.Milliseconds},
		{label: "SQS long poll, from the send's start, median", unit: lab.Milliseconds},
	}
	sqsIdleCPU     = metric{label: "what 2,000 idle SQS long polls add to it", unit: lab.ShareOfCore}
	sqsIdleMetrics = []metric{{label: "CPU with 2,000 idle SQS long polls", unit: lab.ShareOfCore}, {label: "CPU of the same cluster with none", unit: lab.ShareOfCore}, sqsIdleCPU}
)

// sqsWake times a message's way to a long poll that waits at a follower's node, and not at the sender's.
func sqsWake(t *trial) []float64 {
	q := t.createSQSQueue(t.newSQSClient(), "wake")
	pollAt := t.Cluster.Live(q.wantStored(t, 0, 0), q.entrance)[0]
	sent := 0
	sample := func(d time.Duration) (fromReply, fromStart []float64) {
		for end := time.Now().Add(d); len(fromReply) == 0 || time.Now().Before(end); sent++ {
			began, confirmed, arrived := q.wake(t, pollAt)
			fromReply = append(fromReply, max(0, arrived.Sub(confirmed).Seconds())) // the message may overtake the reply
			fromStart = append(fromStart, arrived.Sub(began).Seconds())
		}
		return fromReply, fromStart
	}
	sample(t.WarmUp)
	fromReply, fromStart := sample(t.Duration)
	q.wantStored(t, sent, 0)
	return []float64{median(fromReply), percentile(fromReply, 99), median(fromStart)}
}

// wake passes one message to a waiting long poll, and deletes it.
func (q *sqsQueue) wake(t *trial, pollAt *harness.Node) (began, confirmed, arrived time.Time) {
	var poll sync.WaitGroup
	defer poll.Wait()
	ctx, cancel := context.WithTimeout(t.Ctx, longestWait+harness.Patience)
	defer cancel()
	poller := q.At(pollAt.SQSURL())
	var received []string
	var pollErr error
	poll.Go(func() {
		received, pollErr = poller.Receive(ctx, 1, longestWait)
		arrived = time.Now()
	})
	t.Pause(headStart)
	began = time.Now()
	err := q.Send(ctx, 1, messageSize)
	confirmed = time.Now()
	t.Must(err, "send")
	poll.Wait()
	t.Must(pollErr, "receive")
	if len(received) != 1 {
		t.Fatalf("a long poll got %d messages, want 1", len(received))
	}
	t.Must(poller.Delete(ctx, received), "delete")
	return began, confirmed, arrived
}

// sqsIdle measures what long polls cost while nothing is sent. They start evenly over one
// wait and are measured over the next, in which each ends and is renewed once.
func sqsIdle(t *trial) []float64 {
	c := t.newSQSClient()
	queues := make([]*sqsQueue, idlePollQueues)
	for i := range queues {
		queues[i] = t.createSQSQueue(c, fmt.Sprintf("idle-%d", i))
	}
	t.Pause(t.PollWait / 4)
	unpolled, _ := t.Watch(t.PollWait / 2)
	var pollers sync.WaitGroup
	defer pollers.Wait()
	ctx, stop := context.WithCancelCause(t.Ctx)
	defer stop(nil)
	var woken atomic.Int64
	start := time.Now()
	for i := range idlePolls {
		t.Pause(time.Until(start.Add(t.PollWait * time.Duration(i) / idlePolls)))
		pollers.Go(func() {
			if err := queues[i%len(queues)].awaitMessage(ctx, t.Cluster.Nodes[i%len(t.Cluster.Nodes)], t.PollWait); err != nil {
				stop(err)
				return
			}
			woken.Add(1)
		})
	}
	polled, _ := t.Watch(t.PollWait)
	t.Must(context.Cause(ctx), "poll")

	// Being cheap counts only if every poll was there, and still able to receive.
	for _, q := range queues {
		for range idlePolls / idlePollQueues / load.MaxBatch {
			err := q.Send(ctx, load.MaxBatch, messageSize)
			t.Must(errors.Join(context.Cause(ctx), err), "send")
		}
	}
	harness.Await(t, "every long poll to get a message", func() error {
		t.Must(context.Cause(ctx), "poll")
		if got := woken.Load(); got != idlePolls {
			return fmt.Errorf("%d of %d have one", got, idlePolls)
		}
		return nil
	})
	return []float64{polled, unpolled, polled - unpolled}
}

// awaitMessage renews a long poll until it brings a message.
func (q *sqsQueue) awaitMessage(ctx context.Context, n *harness.Node, wait time.Duration) error {
	for {
		began := time.Now()
		received, err := q.At(n.SQSURL()).Receive(ctx, 1, wait)
		if err != nil || len(received) > 0 {
			return err
		}
		if took := time.Since(began); took < wait*9/10 {
			return fmt.Errorf("a long poll of %v came back empty after %v", wait, took)
		}
	}
}
