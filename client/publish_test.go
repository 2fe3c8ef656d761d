package client

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

func message(body string) Message { return Message{Queue: "q", Body: []byte(body)} }

func publishAll(t *testing.T, c *Client, bodies ...string) (pending []*Pending) {
	t.Helper()
	for _, body := range bodies {
		p, err := c.PublishAsync(t.Context(), message(body))
		must(t, err)
		pending = append(pending, p)
	}
	return pending
}

func publishLater(ctx context.Context, c *Client, m Message) <-chan error {
	return later(func() error {
		_, err := c.Publish(ctx, m)
		return err
	})
}

func (f *fake) expectPublish(body, node string) request {
	f.t.Helper()
	r := f.expect(queuewire.TypePublish, node)
	equal(f.t, "the body", string(payload[queuewire.Publish](f.t, r).Body), body)
	return r
}

func (r request) confirm(leader string) {
	r.reply(&queuewire.Published{Routed: 1, Leader: leader})
	synctest.Wait()
}

func TestPublisherDrainsBeforeItMovesToTheLeader(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		publishAll(t, c, "1", "2")
		first, second := f.expectPublish("1", "a"), f.expectPublish("2", "a")
		first.confirm("b")
		publishAll(t, c, "3") // forwarded, while b is dialled
		third := f.expectPublish("3", "a")
		synctest.Wait()
		last := publishAll(t, c, "4")[0]
		second.confirm("b")
		f.expectNothing(time.Second)
		third.confirm("b")
		r := f.expectPublish("4", "b")
		r.confirm("")
		got, err := last.Wait(t.Context())
		must(t, err)
		equal(t, "the confirmation", got, Confirmation{ID: payload[queuewire.Publish](t, r).MessageID, Routed: 1, Node: "b"})
	})
}

func TestALeaderOutOfReachHoldsNothingUp(t *testing.T) {
	for name, prepare := range map[string]func(*fakeNode, *Options){
		"frozen":     func(n *fakeNode, _ *Options) { n.frozen = true },
		"a stranger": func(n *fakeNode, _ *Options) { n.name = "x" },
		"no seed":    func(_ *fakeNode, o *Options) { o.SeedsOnly = true },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, f *fake) {
				var options Options
				prepare(f.nodes["b"], &options)
				c, start := f.connect(options), time.Now()
				for range 5 {
					publishAll(t, c, "1")
					f.expectPublish("1", "a").confirm("b")
				}
				equal(t, "the time taken", time.Since(start), 0)
				equal(t, "dialling the leader", f.node("b").dials > 0, !options.SeedsOnly)
				for _, conn := range f.connsTo("b") {
					equal(t, "keeping a stranger's connection", name == "a stranger" && conn.open(), false)
				}
			})
		})
	}
}

func TestLostPublishesAreResentInOrderWithTheirIDs(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		bodies := []string{"1", "2", "3", "4", "5", "6", "7", "8"}
		publishAll(t, c, bodies...)
		ids := map[string]string{}
		for _, body := range bodies {
			ids[body] = payload[queuewire.Publish](t, f.expectPublish(body, "a")).MessageID
		}
		f.kill("a")
		for _, body := range bodies {
			r := f.expectPublish(body, "")
			equal(t, "the id", payload[queuewire.Publish](t, r).MessageID, ids[body])
			r.confirm("")
		}
		must(t, c.Flush(t.Context()))
	})
}

func TestAThrottleStopsThePipelineAndKeepsItsOrder(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{MaxPending: 3})
		publishAll(t, c, "1", "2")
		first, second := f.expectPublish("1", "a"), f.expectPublish("2", "a")
		first.fail(proto.CodeThrottled, queuewire.Error{RetryAfterMs: 3000})
		synctest.Wait()
		publishAll(t, c, "3")
		second.fail(proto.CodeThrottled, queuewire.Error{RetryAfterMs: 3000})

		_, err := c.PublishAsync(within(t, time.Second), message("no room"))
		failsAs(t, err, ErrUnavailable, "unavailable")
		elsewhere := publishLater(t.Context(), c, Message{Queue: "other", Body: []byte("x")})
		f.expectPublish("x", "a").confirm("")
		must(t, <-elsewhere)
		f.expectNothing(1900 * time.Millisecond)

		first = f.expectPublish("1", "a")
		f.expectNothing(time.Second)
		first.confirm("")
		f.expectPublish("2", "a").confirm("")
		f.expectPublish("3", "a").confirm("")
		must(t, c.Flush(t.Context()))
	})
}

func TestPendingBytesAreBounded(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{MaxPendingBytes: 1})
		publishAll(t, c, "1")
		second := publishLater(t.Context(), c, message("2"))
		first := f.expectPublish("1", "a")
		f.expectNothing(time.Second)
		first.confirm("")
		f.expectPublish("2", "a").confirm("")
		must(t, <-second)
	})
}

func TestAFailureTellsWhetherAnyTryMayHaveWorked(t *testing.T) {
	const lost, unanswered = proto.Code("lost"), proto.Code("unanswered")
	for name, test := range map[string]struct {
		atMostOnce bool
		tries      []proto.Code
		outcome    error
		code       string
	}{
		"refused":                  {false, []proto.Code{proto.CodeUnavailable, proto.CodeBusy, proto.CodeNoRoom}, ErrRefused, "no_room"},
		"refused after a lost try": {false, []proto.Code{lost, proto.CodeNoRoom}, ErrOutcomeUnknown, "outcome_unknown"},
		"given up in flight":       {false, []proto.Code{unanswered}, ErrOutcomeUnknown, "outcome_unknown"},
		"given up while throttled": {false, []proto.Code{proto.CodeThrottled}, ErrUnavailable, "throttled"},
		"at most once, lost":       {true, []proto.Code{proto.CodeUnavailable, lost}, ErrOutcomeUnknown, "outcome_unknown"},
		"at most once, in doubt":   {true, []proto.Code{proto.CodeOutcomeUnknown}, ErrOutcomeUnknown, "outcome_unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, f *fake) {
				m := message("1")
				m.AtMostOnce = test.atMostOnce
				result := publishLater(within(t, 5*time.Second), f.connect(Options{}), m)
				for _, code := range test.tries {
					switch r := f.expectPublish("1", ""); code {
					case unanswered:
					case lost:
						r.hangUp()
					case proto.CodeThrottled:
						r.fail(code, queuewire.Error{RetryAfterMs: 9000})
					default:
						r.refuse(code)
					}
				}
				failsAs(t, <-result, test.outcome, test.code)
				f.expectNothing(patience)
			})
		})
	}
}

func TestWhatWasNeverWrittenIsNotInDoubt(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		conn := f.connsTo("a")[0]
		conn.stall.Store(true)
		for _, body := range []string{"read", "being written", "waiting"} {
			_, err := c.PublishAsync(t.Context(), Message{Queue: "q", Body: []byte(body), AtMostOnce: true})
			must(t, err)
			synctest.Wait()
		}
		f.expectPublish("read", "a")
		conn.hangUp()
		f.expectPublish("waiting", "").confirm("")
		f.expectNothing(patience)
		failsAs(t, c.Flush(t.Context()), ErrOutcomeUnknown, "outcome_unknown")
	})
}

func TestAPublishOutlastsAnOutageButNotRetryFor(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{RetryFor: time.Minute})
		f.kill("a", "b", "c")
		synctest.Wait()
		publishAll(t, c, "too early")
		time.Sleep(50 * time.Second)
		saved := publishLater(t.Context(), c, message("2"))
		failsAs(t, c.Flush(t.Context()), ErrUnavailable, "unavailable")
		if dials := f.node("c").dials; dials > 100 {
			t.Fatalf("dialled a node %d times in a minute", dials)
		}
		f.change("c", func(n *fakeNode) { n.down = false })
		f.expectPublish("2", "c").confirm("")
		must(t, <-saved)
		must(t, c.Flush(t.Context()))
	})
}

func TestANodeThatCannotServeIsPassedOver(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		publishAll(t, c, "1")
		r := f.expectPublish("1", "a")
		for tries := 0; r.node == "a"; r = f.expectPublish("1", "") {
			if tries++; tries > 3 {
				t.Fatal("it tries no other node")
			}
			r.refuse(proto.CodeUnavailable)
		}
	})
}

func TestAFrozenNodeIsGivenUpButASlowOneIsNot(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		publishAll(t, c, "slow")
		r := f.expectPublish("slow", "a")
		r.mute.Store(true)
		f.expectNothing(25 * time.Second)
		r.confirm("")

		publishAll(t, c, "forgotten")
		f.expectPublish("forgotten", "a")
		f.expectNothing(25 * time.Second)
		r = f.expectPublish("forgotten", "")
		r.confirm("")

		f.change(r.node, func(n *fakeNode) { n.frozen = true })
		start := time.Now()
		publishAll(t, c, "frozen")
		f.expectPublish("frozen", "")
		if took := time.Since(start); took > 7*time.Second {
			t.Fatalf("it took %v to give a frozen node up", took)
		}
	})
}

func TestALeavingNodeIsDrainedAndLeft(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		publishAll(t, c, "1")
		r := f.expectPublish("1", "a")
		f.leave("a")
		publishAll(t, c, "2")
		f.expectNothing(time.Second)
		r.confirm("")
		equal(t, "the old connection being open", r.open(), false)
		f.expectPublish("2", "").confirm("")
		must(t, c.Flush(t.Context()))
	})
}

func TestBadMessagesAreNotSent(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		for _, m := range []Message{{}, {Queue: "q", Exchange: "e"}, {Queue: "q", ID: "7"}, {Queue: "q", TTL: -1}, {Queue: "q", Partition: new(-1)}} {
			_, err := c.Publish(t.Context(), m)
			failsAs(t, err, ErrRefused, "bad_request")
		}
		_, err := c.Publish(t.Context(), Message{Queue: "q", Body: make([]byte, 20*fakeMaxMessage)})
		failsAs(t, err, ErrRefused, "message_too_large")
		f.expectNothing(time.Second)
	})
}

// Stored ids depend on it, so it can never change.
func TestDeriveID(t *testing.T) {
	equal(t, "the id", DeriveID("abc"), "ba7816bf-8f01-8fea-8141-40de5dae2223")
}

func TestEveryWaitingFlushHearsOfAFailure(t *testing.T) {
	for _, failsFirst := range []bool{false, true} {
		scenario(t, func(t *testing.T, f *fake) {
			c := f.connect(Options{})
			publishAll(t, c, "refused", "stored")
			refused, stored := f.expectPublish("refused", "a"), f.expectPublish("stored", "a")
			if failsFirst {
				refused.refuse(proto.CodeNoRoom)
				synctest.Wait()
			}
			flush := func() error { return c.Flush(t.Context()) }
			first, second := later(flush), later(flush)
			synctest.Wait()
			if !failsFirst {
				refused.refuse(proto.CodeNoRoom)
			}
			stored.confirm("")
			failsAs(t, <-first, ErrRefused, "no_room")
			failsAs(t, <-second, ErrRefused, "no_room")
			must(t, flush())
		})
	}
}
