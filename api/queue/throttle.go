package queue

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// These bound how long a throttled client is asked to wait. It soon tries again, however
	// deep its debt, since its rates may be raised.
	minRetryAfter, maxRetryAfter = 100 * time.Millisecond, 5 * time.Second
	// stragglerWindow is how much longer the rest of its pipeline may take to arrive.
	stragglerWindow = time.Second
)

var errHeldBack = proto.Errorf(proto.CodeThrottled, "an earlier message to this destination was throttled, and this one must not overtake it; nothing was done")

// retryAfter is zero unless the error is for a full queue or for the client's rates.
func retryAfter(err error) time.Duration {
	if code := proto.CodeOf(err); code != proto.CodeThrottled && code != proto.CodeRateLimited {
		return 0
	}
	return min(max(proto.AsError(err).RetryAfter, minRetryAfter), maxRetryAfter)
}

// waitsOut sleeps in the place of a client that cannot be told to, and reports whether it did.
func (c *conn) waitsOut(err error) bool {
	if proto.CodeOf(err) != proto.CodeRateLimited || c.extended.Load() {
		return false
	}
	return wake.Sleep(c.reading, retryAfter(err))
}

// throttle keeps a connection's publishes in order: once one is throttled, so are those
// behind it, even if the queue has room again by their turn.
type throttle struct {
	mu       sync.Mutex
	holdings map[destination]holding
}

type destination struct{ queue, exchange string }

func destinationOf(m *proto.QueueMessage) destination {
	return destination{m.Queue, strings.ToLower(m.Exchange)}
}

// holding ends for the message that began it at retry, and for the others when that one
// has come again, or else at end.
type holding struct {
	id         string
	retry, end time.Time
}

// begin follows the engine's refusal of m. Unless the client named m, its retry cannot be told from a straggler.
func (t *throttle) begin(m *proto.QueueMessage, named bool, retry time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holdings == nil {
		t.holdings = make(map[destination]holding)
	}
	now := time.Now()
	maps.DeleteFunc(t.holdings, func(_ destination, h holding) bool { return now.After(h.end) })
	if _, held := t.holdings[destinationOf(m)]; held {
		return
	}
	h := holding{id: m.ID, retry: retry, end: retry}
	if named {
		h.end = h.end.Add(stragglerWindow)
	}
	t.holdings[destinationOf(m)] = h
}

// holds reports whether a message that arrived at the given time is to be throttled.
func (t *throttle) holds(m *proto.QueueMessage, arrived time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.holdings) == 0 {
		return false
	}
	h, held := t.holdings[destinationOf(m)]
	// A client's timer may fire a little early.
	retried := m.ID == h.id && arrived.After(h.retry.Add(-minRetryAfter/10))
	if held && (retried || !arrived.Before(h.end)) {
		delete(t.holdings, destinationOf(m))
		return false
	}
	return held
}
