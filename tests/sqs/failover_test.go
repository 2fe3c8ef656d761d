package sqs

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// persistent repeats what the SDK takes for a passing fault, for longer than it would by default.
func persistent(o *sqs.Options) {
	const pause = 100 * time.Millisecond
	o.Retryer = retry.NewStandard(func(s *retry.StandardOptions) {
		s.MaxAttempts, s.MaxBackoff, s.RateLimiter = int(harness.Patience/pause), pause, ratelimit.None
	})
}

func TestALeadersDeathChangesNothingThatClientsSee(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	doomed, survivors := c.Nodes[0], c.Nodes[1:]
	first := connect(t, doomed.SQSURL(), anyone)
	standard, ordered, busy, idle := first.create(), first.create(fifo), first.create(fifo), first.create()
	for _, q := range []queue{standard, ordered, busy, idle} {
		if c.AwaitCurrent(q.stream()) != doomed {
			drive.StepDown(c, q.stream(), doomed)
		}
	}
	held := map[queue]types.Message{}
	for _, q := range []queue{standard, ordered} {
		q.send("g", "deleted", "held", "next")
		got := q.expect("deleted", "held")
		q.delete(got[0])
		q.hide(0, got[1])
		held[q] = q.expect("held")[0]
	}

	// A long poll and a run of sends go through a survivor, and span the kill.
	survivor := connect(t, survivors[0].SQSURL(), anyone, persistent)
	sent, underWay := numbered("m", 60), make(chan struct{})
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() {
		out, err := survivor.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: idle.url, WaitTimeSeconds: 20})
		if err != nil || !slices.Equal(bodies(out.Messages), []string{"wake"}) {
			t.Errorf("the long poll got %v, %v", out, err)
		}
	})
	background.Go(func() {
		for i, body := range sent {
			if i == 10 {
				close(underWay)
			}
			equal(t, "sending "+body, try(t, survivor.SendMessage, sqs.SendMessageInput{QueueUrl: busy.url, MessageBody: &body, MessageGroupId: new("g")}), nil)
		}
	})
	<-underWay
	doomed.Kill()
	c.AwaitLeader(idle.stream())
	idle.via(survivor).send("", "wake")
	background.Wait()

	other := connect(t, survivors[1].SQSURL(), anyone, persistent)
	for some := range slices.Chunk(sent, 10) {
		busy.via(other).delete(busy.via(other).expect(some...)...)
	}
	busy.via(other).holds(0, 0, 0)

	standard.via(other).delete(standard.via(other).expect("next")...)
	ordered.via(other).send("g", "deleted") // a duplicate
	for q, m := range held {
		q = q.via(other)
		q.expectNothing()
		q.hide(0, m)
		again := q.expect("held")[0]
		receivedTimes(t, again, 3)
		q.delete(again)
	}
	ordered.via(other).delete(ordered.via(other).expect("next")...)
	standard.via(other).holds(0, 0, 0)
	ordered.via(other).holds(0, 0, 0)
}
