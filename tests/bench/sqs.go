package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
)

const sqsClients = 64

var (
	sqsSendShare   = metric{label: "SQS send by tens ÷ 64 waiting publishers", unit: ratio}
	sqsSendMetrics = []metric{
		{label: "SQS send, singly", unit: perSecond},
		{label: "SQS send, by tens", unit: perSecond},
		{label: "64 waiting publishers, beside SQS", unit: perSecond},
		sqsSendShare,
	}
	sqsReceiveMetrics = []metric{
		{label: "SQS receive and delete, singly", unit: perSecond},
		{label: "SQS receive and delete, by tens", unit: perSecond},
	}
)

// sender is one way for 64 clients to send, each awaiting its reply.
type sender struct {
	send       func(d time.Duration) (messages int)
	wantStored func(messages int)

	stored, timed int
	took          time.Duration
}

// run also lets the followers catch up, so that the next sender does not pay for this one.
func (s *sender) run(d time.Duration) (messages int, took time.Duration) {
	began := time.Now()
	messages = s.send(d)
	took = time.Since(began)
	s.stored += messages
	s.wantStored(s.stored)
	return messages, took
}

func (s *sender) rate() float64 { return float64(s.timed) / s.took.Seconds() }

// sqsSend compares the SQS port with the NATS port, on one cluster. The order of the turns
// is symmetric, so that drift falls on all.
func sqsSend(t *trial) []float64 {
	c := t.newSQSClient()
	singly, byTens, nats := sqsSender(t, c, 1), sqsSender(t, c, sqsBatch), natsSender(t)
	for _, s := range []*sender{singly, byTens, nats} {
		s.run(t.warmUp)
	}
	for _, s := range []*sender{singly, nats, byTens, byTens, nats, singly} {
		messages, took := s.run(t.duration / 2)
		s.timed += messages
		s.took += took
	}
	return []float64{singly.rate(), byTens.rate(), nats.rate(), byTens.rate() / nats.rate()}
}

func natsSender(t *trial) *sender {
	entrance := t.entrance(t.createStream(streamName))
	waiters := make([]*waiter, sqsClients)
	for i := range waiters {
		waiters[i] = newWaiter(entrance, streamName)
	}
	return &sender{
		send: func(d time.Duration) int { return int(runTogether(t, waiters, d)) },
		wantStored: func(messages int) {
			t.cluster.AwaitCurrent(streamName)
			t.wantStored(waiters[0].js, streamName, messages, messages)
		},
	}
}

func sqsSender(t *trial, c *sqsClient, batch int) *sender {
	q := c.createQueue(t, fmt.Sprintf("send-%d", batch))
	return &sender{
		send:       func(d time.Duration) int { return q.fill(t, batch, during(d)) },
		wantStored: func(messages int) { q.wantStored(t, messages, messages) },
	}
}

// sqsReceive times the clients through a backlog, until every delete is confirmed.
func sqsReceive(t *trial) (rates []float64) {
	c := t.newSQSClient()
	for _, batch := range []int{1, sqsBatch} {
		q := c.createQueue(t, fmt.Sprintf("receive-%d", batch))
		stored := 0
		pass := func(d time.Duration) float64 {
			// Either size of batch takes the same number of requests.
			wanted := max(1, backlog(d)*batch/sqsBatch)
			messages := q.fill(t, sqsBatch, func(sent int) bool { return sent < wanted })
			stored += messages
			q.wantStored(t, stored, messages)
			began := time.Now()
			deleted := q.drain(t, batch)
			took := time.Since(began)
			if deleted != messages {
				t.Fatalf("%d messages were received and deleted, of %d", deleted, messages)
			}
			q.wantStored(t, stored, 0)
			return float64(deleted) / took.Seconds()
		}
		pass(t.warmUp)
		rates = append(rates, pass(t.duration))
	}
	return rates
}

// fill sends while more says so, and returns how many messages were confirmed.
func (q *sqsQueue) fill(t *trial, batch int, more func(sent int) bool) int {
	send := q.sending(batch)
	return repeatInClients(t, func(ctx context.Context, sent int) (int, error) {
		if !more(sent) {
			return 0, nil
		}
		_, err := q.call(ctx, q.entrance, send)
		return batch, err
	})
}

// drain receives and deletes until nothing is visible, and returns how many deletes were confirmed.
func (q *sqsQueue) drain(t *trial, batch int) int {
	receive := q.receiving(batch, 0)
	return repeatInClients(t, func(ctx context.Context, _ int) (int, error) {
		received, err := q.call(ctx, q.entrance, receive)
		if err == nil && len(received.Messages) > 0 {
			_, err = q.call(ctx, q.entrance, q.deleting(received))
		}
		return len(received.Messages), err
	})
}

// repeatInClients has every client repeat step until it handles no message. A step is told
// how many all have handled so far, and the final sum is returned.
func repeatInClients(t *trial, step func(ctx context.Context, soFar int) (messages int, err error)) int {
	ctx, cancel := context.WithTimeout(t.ctx, t.warmUp+t.duration+harness.Patience)
	defer cancel()
	var total atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range sqsClients {
		group.Go(func() error {
			for {
				messages, err := step(ctx, int(total.Load()))
				if err != nil || messages == 0 {
					return err
				}
				total.Add(int64(messages))
			}
		})
	}
	t.must(group.Wait(), "call SQS")
	return int(total.Load())
}
