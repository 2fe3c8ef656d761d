package workload

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

// watcherHeartbeat is shorter than the library's, so that it notices a silence within an act.
const watcherHeartbeat = 400 * time.Millisecond

// watcher follows a stream through an ordered push consumer, as a key-value watcher
// does. On a new connection it asks for what follows the last message that it saw.
type watcher struct {
	stream       string
	subscription handle[*nats.Subscription]
	reached      atomic.Uint64
	begun        bool // the subscription has got past reached

	// It keeps one of these. Others may read them once the load has stopped.
	messages  []history.Message
	sightings []history.Sighting
}

func newWatcher(stream string, base uint64) *watcher {
	w := &watcher{stream: stream}
	w.reached.Store(base)
	return w
}

func (w *watcher) step(c *client) {
	subscription, ok := w.subscription.get(c, func(context.Context) (*nats.Subscription, error) {
		js, err := c.js.Conn().JetStream(nats.MaxWait(attemptTimeout))
		if err != nil {
			return nil, err
		}
		w.begun = false
		return js.SubscribeSync("", nats.BindStream(w.stream), nats.OrderedConsumer(),
			nats.StartSequence(w.reached.Load()+1), nats.IdleHeartbeat(watcherHeartbeat))
	})
	for waiting := 1; ok && waiting > 0; waiting, _, _ = subscription.Pending() {
		ok = c.do(func(ctx context.Context) error { return w.take(ctx, subscription) }).Outcome == history.Done
		if !ok {
			return
		}
		c.progress.Add(1)
	}
}

func (w *watcher) take(ctx context.Context, subscription *nats.Subscription) error {
	msg, err := subscription.NextMsgWithContext(ctx)
	if err != nil {
		return err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	seq := meta.Sequence.Stream
	// Until its first message, nats.go has no position, and a reset starts the stream again.
	if w.begun = w.begun || seq > w.reached.Load(); !w.begun {
		return nil
	}
	if w.stream == Registers {
		w.sightings = append(w.sightings, history.Sighting{Key: msg.Subject, Value: string(msg.Data), Seq: seq})
	} else {
		w.messages = append(w.messages, history.Message{Seq: seq, Content: contentOf(msg.Subject, msg.Header, msg.Data)})
	}
	w.reached.Store(seq)
	return nil
}
