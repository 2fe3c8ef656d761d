package workload

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	prefetch         = 16
	resubscribeEvery = 20 // steps
)

// subscriber consumes from a queue, anew on each connection.
type subscriber struct {
	queue    string
	options  sdk.ConsumeOptions
	consumer handle[*sdk.Consumer]
	// since is a time before which none of the deliveries to come were sent.
	since time.Duration
}

// take hands on up to a prefetch of deliveries, and waits for the verdicts that they get.
// A verdict may be nil.
func (s *subscriber) take(c *client, judge func(*sdk.Delivery, history.Request) (verdict func())) {
	consumer, ok := s.consumer.get(c, func(ctx context.Context) (*sdk.Consumer, error) {
		s.since = c.load.now()
		return c.sdk.Consume(ctx, s.queue, s.options)
	})
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(c.load.ctx, fetchWait)
	defer cancel()
	var verdicts sync.WaitGroup
	defer verdicts.Wait()
	for range prefetch {
		r := c.begin()
		d, err := consumer.Next(ctx)
		if err != nil {
			if ctx.Err() == nil {
				c.end(r, err)
				c.leaving.Store(true)
			}
			break
		}
		r.Call = s.since
		if verdict := judge(d, c.end(r, nil)); verdict != nil {
			verdicts.Go(verdict)
		}
	}
	// A step is long, so the usual roaming would hardly ever end a subscription. And a
	// pinned client's node may be gone for good.
	if c.random.IntN(resubscribeEvery) == 0 || c.via.pinned && consumer.Node() == "" && c.random.IntN(2) == 0 {
		c.leaving.Store(true)
	}
}

// taker works on tasks. It acknowledges half of them along with a result.
type taker struct {
	subscriber
	tasks   *history.Classic
	results int
}

func newTaker(c *history.Classic) *taker {
	return &taker{subscriber: subscriber{queue: tasks, options: sdk.ConsumeOptions{Prefetch: prefetch}}, tasks: c}
}

func (t *taker) step(c *client) {
	t.take(c, func(d *sdk.Delivery, r history.Request) func() {
		content, written := parseQueueBody(d.ID, d.Body)
		record(c.load, &t.tasks.Handouts, history.Handout{Request: r, Content: content, Count: uint64(d.Count)})
		if c.via.pinned {
			// Through one node, deliveries come in the order of their sending.
			t.since = max(t.since, written)
		}
		switch luck := c.random.IntN(dropEvery); {
		case luck == 0 && !c.load.finishing.Load():
			return nil
		case luck == 1:
			return func() { c.do(d.Nack) } // if it is lost, the delivery times out
		case content.Sum%2 == 0:
			return func() { t.settled(c, history.Settlement{ID: content.ID, Request: c.do(d.Ack)}) }
		}
		return t.ackAndPublish(c, d, content.ID)
	})
}

// ackAndPublish gives each attempt a result of its own, so that a stored one names its sender.
func (t *taker) ackAndPublish(c *client, d *sdk.Delivery, task string) (verdict func()) {
	t.results++
	m := sdk.Message{Queue: results, ID: sdk.DeriveID(fmt.Sprint(c.name, " result ", t.results)), Body: c.queueBody(task, t.results)}
	result, _ := parseQueueBody(m.ID, m.Body)
	return func() {
		s := history.Settlement{ID: task, Result: &result}
		s.Request = c.do(func(ctx context.Context) (err error) {
			s.Sent, err = d.AckAndPublish(ctx, m)
			return err
		})
		t.settled(c, s)
	}
}

func (t *taker) settled(c *client, s history.Settlement) {
	record(c.load, &t.tasks.Settlements, s)
	if s.Outcome == history.Done {
		c.progress.Add(1)
	}
}

// member reads events for the group, and commits each, in no particular order.
type member struct {
	subscriber
	group *history.Group
}

func newMember(g *history.Group) *member {
	options := sdk.ConsumeOptions{Group: group, Prefetch: prefetch, From: sdk.FromOffset(0)}
	return &member{subscriber: subscriber{queue: events, options: options}, group: g}
}

func (m *member) step(c *client) {
	var first *sdk.Delivery
	m.take(c, func(d *sdk.Delivery, r history.Request) func() {
		record(c.load, &m.group.Reads, history.GroupRead{Request: r, Entry: entryOf(d)})
		first = cmp.Or(first, d)
		return func() { m.commit(c, d) }
	})
	if first != nil && !c.leaving.Load() {
		m.commit(c, first) // by now behind the others, whose commits it must not undo
	}
}

func (m *member) commit(c *client, d *sdk.Delivery) {
	commit := history.Commit{Place: entryOf(d).Place, Request: c.do(d.Ack)}
	record(c.load, &m.group.Commits, commit)
	if commit.Outcome == history.Done {
		c.progress.Add(1)
	} else {
		c.leaving.Store(true) // only a new subscription gets the entry again
	}
}
