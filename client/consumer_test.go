package client

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// consume subscribes to "q" at node a. With starts, that is a stream queue.
func (f *fake) consume(c *Client, options ConsumeOptions, starts ...int64) (consumer *Consumer, subscribe request) {
	f.t.Helper()
	subscribed := later(func() (err error) {
		consumer, err = c.Consume(f.t.Context(), "q", options)
		return err
	})
	subscribe = f.accept("a", starts...)
	must(f.t, <-subscribed)
	return consumer, subscribe
}

func (f *fake) accept(node string, starts ...int64) request {
	f.t.Helper()
	r, reply := f.expect(queuewire.TypeSubscribe, node), &queuewire.Subscribed{Queue: "q", Positions: starts}
	if len(starts) > 0 {
		reply.Mode = queuewire.ModeStream
	}
	r.reply(reply)
	synctest.Wait()
	return r
}

// lead tells a subscriber of a new leader, and confirms it when asked.
func (f *fake) lead(subscriber request, pushed, confirmed string) {
	f.t.Helper()
	subscriber.push(queuewire.TypeLeader, &queuewire.Leader{Queue: "q", Leader: pushed})
	f.expect(queuewire.TypeLocate, "").reply(&queuewire.Located{Leader: confirmed})
}

// deliver uses each body as the receipt too.
func (c *fakeConn) deliver(bodies ...string) {
	for _, body := range bodies {
		c.push(queuewire.TypeDeliver, &queuewire.Deliver{Queue: "q", Body: []byte(body), Receipt: body})
	}
	synctest.Wait()
}

func (c *fakeConn) deliverEntry(partition int32, offset int64, receipt string) {
	c.push(queuewire.TypeDeliver, &queuewire.Deliver{
		Queue: "q", Body: fmt.Appendf(nil, "%d/%d", partition, offset), Receipt: receipt,
		Partition: queuewire.Some(partition), PartitionOffset: queuewire.Some(offset),
	})
	synctest.Wait()
}

func (f *fake) expectVerdict(t queuewire.Type, receipt, node string) request {
	f.t.Helper()
	r := f.expect(t, node)
	nack := payload[queuewire.Nack](f.t, r)
	equal(f.t, "the receipt", nack.Receipt, receipt)
	return r
}

func (f *fake) expectUnread(node string, receipts ...string) {
	f.t.Helper()
	f.expect(queuewire.TypeUnsubscribe, node).reply(nil)
	for _, receipt := range receipts {
		r := f.expect(queuewire.TypeNack, node)
		equal(f.t, "the NACK", payload[queuewire.Nack](f.t, r), queuewire.Nack{Ack: queuewire.Ack{Receipt: receipt}, Requeue: true, Unread: true})
		r.settle(true)
	}
}

func (r request) settle(applied bool) {
	r.reply(&queuewire.Settled{Success: true, Applied: queuewire.Some(applied)})
}

func next(t *testing.T, c *Consumer, body string) *Delivery {
	t.Helper()
	d, err := c.Next(within(t, patience))
	must(t, err)
	equal(t, "the delivery", string(d.Body), body)
	return d
}

func TestConsumeFollowsARedirect(t *testing.T) {
	for _, reachable := range []bool{true, false} {
		scenario(t, func(t *testing.T, f *fake) {
			c, want := f.connect(Options{}), "b"
			if !reachable {
				f.kill("b")
				want = "a"
			}
			subscribed := later(func() error {
				_, err := c.Consume(t.Context(), "q", ConsumeOptions{})
				return err
			})
			first := f.expect(queuewire.TypeSubscribe, "a")
			equal(t, "asking for a redirect", payload[queuewire.Subscribe](t, first).Redirect, true)
			first.fail(queuewire.CodeRedirect, queuewire.Error{Leader: "b", Address: "b:5672"})
			equal(t, "asking again", payload[queuewire.Subscribe](t, f.accept(want)).Redirect, false)
			must(t, <-subscribed)
			equal(t, "the first connection being open", first.open(), !reachable)
		})
	}
}

func TestConsumeFails(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		consume := func() error {
			_, err := c.Consume(t.Context(), "q", ConsumeOptions{})
			return err
		}
		result := later(consume)
		r := f.expect(queuewire.TypeSubscribe, "a")
		r.refuse(proto.CodeQueueNotFound)
		failsAs(t, <-result, ErrRefused, "queue_not_found")
		equal(t, "the connection being open", r.open(), false)
		f.kill("a", "b", "c")
		failsAs(t, consume(), ErrUnavailable, "unavailable")
	})
}

func TestAMoveReturnsTheUnreadAndKeepsTheHeld(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, old := f.consume(f.connect(Options{}), ConsumeOptions{})
		old.deliver("1", "2", "3")
		held := next(t, consumer, "1")

		f.lead(old, "c", "a") // it has come back meanwhile
		f.expectNothing(patience)
		f.lead(old, "b", "b")
		f.expectUnread("a", "2", "3")
		f.accept("b").deliver("2 again")
		next(t, consumer, "2 again")
		equal(t, "the node", consumer.Node(), "b")

		f.expectNothing(time.Minute)
		must(t, held.AckAsync(t.Context()))
		ack := f.expectVerdict(queuewire.TypeAck, "1", "a")
		equal(t, "the acknowledging connection", ack.fakeConn, old.fakeConn)
		equal(t, "its being open", old.open(), true)
		ack.settle(true)
		equal(t, "its being open", old.open(), false)
	})
}

func TestAnAckOutlivesItsConnection(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, old := f.consume(f.connect(Options{}), ConsumeOptions{})
		old.deliver("1", "never seen")
		held := next(t, consumer, "1")
		f.kill("a")
		f.accept("").deliver("2")
		next(t, consumer, "2")
		acked := later(func() error { return held.Ack(t.Context()) })
		f.expectVerdict(queuewire.TypeAck, "1", "").refuse(proto.CodeOutcomeUnknown)
		f.expectVerdict(queuewire.TypeAck, "1", "").settle(false)
		must(t, <-acked)
	})
}

func TestAnAckThatItsNodeFailsTakesAnotherWay(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, own := f.consume(f.connect(Options{}), ConsumeOptions{})
		own.deliver("1")
		must(t, next(t, consumer, "1").AckAsync(t.Context()))
		f.expectVerdict(queuewire.TypeAck, "1", "a").refuse(proto.CodeUnavailable)
		again := f.expectVerdict(queuewire.TypeAck, "1", "")
		equal(t, "using the same connection", again.fakeConn == own.fakeConn, false)
		again.settle(true)
		must(t, consumer.Flush(t.Context()))
	})
}

func TestAConsumerLeavesANodeThatIsLeavingOrCutOff(t *testing.T) {
	for _, trouble := range []func(*fake){
		func(f *fake) { f.leave("a") },
		func(f *fake) { f.announce("a", func(n *queuewire.Node) { n.Online = n.Name == "a" }) },
	} {
		scenario(t, func(t *testing.T, f *fake) {
			consumer, old := f.consume(f.connect(Options{}), ConsumeOptions{})
			old.deliver("1")
			trouble(f)
			f.expectUnread("a", "1")
			f.accept("")
			equal(t, "staying", consumer.Node() == "a" || old.open(), false)
			f.expectNothing(patience)
		})
	}
}

func TestAStreamResumesAfterWhatWasHandedOn(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, old := f.consume(f.connect(Options{}), ConsumeOptions{From: FromPositions(map[int]uint64{1: 20})}, 10, 20)
		equal(t, "the request", string(old.Payload), `{"queue":"q","offset":0,"positions":[null,20],"window":100,"redirect":true}`)
		old.deliverEntry(0, 10, "")
		old.deliverEntry(0, 11, "")
		entry := next(t, consumer, "0/10")
		must(t, entry.Ack(t.Context()))
		failsAs(t, entry.Nack(t.Context()), ErrRefused, "bad_request")
		old.hangUp()

		again := f.accept("", 11, 20)
		equal(t, "the positions", fmt.Sprint(payload[queuewire.Subscribe](t, again).Positions), "[{11 true} {20 true}]")
		again.deliverEntry(0, 10, "")
		again.deliverEntry(0, 11, "")
		next(t, consumer, "0/11")
	})
}

func TestAGroupGetsRepeatsAndCreditFollowsReading(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, r := f.consume(f.connect(Options{}), ConsumeOptions{Group: "g", Prefetch: 4}, 0)
		r.deliverEntry(0, 0, "first")
		r.deliverEntry(0, 0, "second")
		next(t, consumer, "0/0")
		f.expectNothing(time.Second)
		entry := next(t, consumer, "0/0")
		equal(t, "the credit", payload[queuewire.Credit](t, f.expect(queuewire.TypeCredit, "a")), queuewire.Credit{Queue: "q", Count: 2})

		must(t, entry.AckAsync(t.Context()))
		closed := later(func() error { return consumer.Close(t.Context()) })
		commit := f.expectVerdict(queuewire.TypeAck, "second", "a")
		equal(t, "staying in the group until the commit is in", r.open(), true)
		commit.settle(true)
		must(t, <-closed)
	})
}

func TestCloseReturnsTheUnreadAndReportsAFailedAck(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, r := f.consume(f.connect(Options{}), ConsumeOptions{})
		r.deliver("1", "unsettled", "3")
		must(t, next(t, consumer, "1").AckAsync(t.Context()))
		next(t, consumer, "unsettled")
		ack := f.expectVerdict(queuewire.TypeAck, "1", "a")
		closed := later(func() error { return consumer.Close(t.Context()) })
		f.expectUnread("a", "3")
		equal(t, "the connection being open", r.open(), true)
		ack.refuse(proto.CodeNoRoom)
		failsAs(t, <-closed, ErrRefused, "no_room")
		equal(t, "the connection being open", r.open(), false)
		_, err := consumer.Next(t.Context())
		causedBy(t, err, ErrClosed)
		for _, err := range consumer.All(t.Context()) {
			t.Fatalf("a closed consumer yields, with %v", err)
		}
	})
}

func TestOnlyARefusalEndsAConsumer(t *testing.T) {
	for _, end := range []func(*fake, request){
		func(_ *fake, r request) {
			r.push(queuewire.TypeCancelled, &queuewire.Cancelled{Queue: "q", Code: proto.CodeQueueNotFound})
		},
		func(f *fake, r request) {
			r.hangUp()
			for _, code := range []proto.Code{proto.CodeUnavailable, proto.CodeInternal, proto.CodeQueueNotFound} {
				f.expect(queuewire.TypeSubscribe, "").refuse(code)
			}
		},
	} {
		scenario(t, func(t *testing.T, f *fake) {
			consumer, r := f.consume(f.connect(Options{}), ConsumeOptions{})
			_, err := consumer.Next(within(t, time.Second))
			causedBy(t, err, context.DeadlineExceeded)
			r.push("NEWER", nil)
			end(f, r)
			var errs []error
			for _, err := range consumer.All(within(t, patience)) {
				errs = append(errs, err)
			}
			equal(t, "the number of errors", len(errs), 1)
			failsAs(t, errs[0], ErrRefused, "queue_not_found")
		})
	}
}

func TestEveryWaitingWorkerGetsADelivery(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, r := f.consume(f.connect(Options{}), ConsumeOptions{})
		r.hangUp()
		var workers []<-chan error
		for range 3 {
			workers = append(workers, later(func() error {
				_, err := consumer.Next(within(t, patience))
				return err
			}))
		}
		// These arrive while no subscription is in force, so they ring for nobody.
		r = f.expect(queuewire.TypeSubscribe, "")
		r.deliver("1", "2", "3")
		r.reply(&queuewire.Subscribed{})
		for _, worker := range workers {
			must(t, <-worker)
		}
	})
}

func TestUnreadDeliveriesAreBounded(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		_, r := f.consume(f.connect(Options{}), ConsumeOptions{Prefetch: 1})
		for range 200 {
			r.deliver("timed out")
		}
		equal(t, "the connection being open", r.open(), false)
		f.accept("")
	})
}

func TestVerdicts(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		consumer, r := f.consume(f.connect(Options{}), ConsumeOptions{})
		r.deliver("1")
		d, ctx := next(t, consumer, "1"), t.Context()
		for requeue, nack := range map[bool]func(context.Context) error{true: d.Nack, false: d.Reject} {
			result := later(func() error { return nack(ctx) })
			r := f.expect(queuewire.TypeNack, "a")
			equal(t, "the NACK", payload[queuewire.Nack](t, r), queuewire.Nack{Ack: queuewire.Ack{Receipt: "1"}, Requeue: requeue})
			r.settle(true)
			must(t, <-result)
		}
		touched := later(func() error { return d.Touch(ctx) })
		f.expectVerdict(queuewire.TypeTouch, "1", "a").settle(false)
		failsAs(t, <-touched, ErrRefused, "stale")

		for _, want := range []bool{true, false} {
			var applied bool
			result := later(func() (err error) {
				applied, err = d.AckAndPublish(ctx, message("x"), message("y"))
				return err
			})
			r := f.expectVerdict(queuewire.TypeAckPublish, "1", "a")
			equal(t, "the number of messages", len(payload[queuewire.AckPublish](t, r).Messages), 2)
			r.settle(want)
			must(t, <-result)
			equal(t, "applied", applied, want)
		}
	})
}
