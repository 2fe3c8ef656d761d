package cluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// message is a publish, and where a stream put it. No two publishes in a history
// have the same body.
type message struct {
	stream  string
	seq     uint64
	subject string
	body    string
}

type place struct {
	stream string
	seq    uint64
}

func (m message) place() place { return place{m.stream, m.seq} }

// subscriber is a durable consumer. Its filter is a subject, or ends in ">".
type subscriber struct {
	name, stream, filter string
}

func (s subscriber) wants(m message) bool {
	prefix, wild := strings.CutSuffix(s.filter, ">")
	return m.stream == s.stream && (m.subject == s.filter || wild && strings.HasPrefix(m.subject, prefix))
}

// A moment orders the events of one history.
type moment uint64

type delivery struct {
	to subscriber
	message
	count uint64 // 1 the first time
	// asked is when its pull was sent. Going by its arrival would blame the
	// server for a redelivery that was on the wire before the ack.
	asked moment
}

type receipt struct {
	by  subscriber
	seq uint64
}

// history is what clients did and were told. It is safe for concurrent use.
type history struct {
	mu         sync.Mutex
	clock      moment
	attempts   map[string]string // body to subject
	acked      []message
	deliveries []delivery
	confirmed  map[receipt]moment // the first confirmation
}

func newHistory() *history {
	return &history{attempts: map[string]string{}, confirmed: map[receipt]moment{}}
}

func (h *history) now() moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	return h.clock
}

func (h *history) attempt(subject, body string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempts[body] = subject
}

func (h *history) acknowledge(m message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.acked = append(h.acked, m)
}

func (h *history) deliver(d delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deliveries = append(h.deliveries, d)
}

func (h *history) confirm(r receipt) {
	at := h.now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, ok := h.confirmed[r]; !ok {
		h.confirmed[r] = at
	}
}

// The ways in which a history can be wrong.
var (
	errLost         = errors.New("an acknowledged message is not in its place")
	errDuplicated   = errors.New("a message is stored twice")
	errInvented     = errors.New("a stored message was never published")
	errGap          = errors.New("a stream's sequences are not consecutive")
	errMisdelivered = errors.New("a delivery is not a stored message that its consumer wants")
	errCameBack     = errors.New("a message was delivered after its ack was confirmed")
	errRecounted    = errors.New("a message's delivery count did not rise")
	errUnconsumed   = errors.New("a message was never consumed")
)

// verdict keeps a few examples of each kind of violation.
type verdict struct {
	counts   map[error]int
	examples []error
}

func (v *verdict) add(kind error, format string, args ...any) {
	if v.counts[kind]++; v.counts[kind] <= 5 {
		v.examples = append(v.examples, fmt.Errorf("%w: "+format, append([]any{kind}, args...)...))
	}
}

// check compares a finished history with what the streams hold, each in order.
// It assumes that no limit has removed a message.
func (h *history) check(stored []message, subscribers []subscriber) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := &verdict{counts: map[error]int{}}
	byPlace := make(map[place]message, len(stored))
	for _, m := range stored {
		byPlace[m.place()] = m
	}
	h.checkStored(v, stored)
	h.checkAcked(v, byPlace)
	h.checkDeliveries(v, byPlace)
	h.checkConsumed(v, stored, subscribers)
	return errors.Join(v.examples...)
}

func (h *history) checkStored(v *verdict, stored []message) {
	seen, last := map[string]place{}, map[string]uint64{}
	for _, m := range stored {
		if subject, ok := h.attempts[m.body]; !ok || subject != m.subject {
			v.add(errInvented, "%+v", m)
		}
		if first, ok := seen[m.body]; ok {
			v.add(errDuplicated, "%+v is also at %v", m, first)
		}
		if m.seq != last[m.stream]+1 {
			v.add(errGap, "%v follows %d", m.place(), last[m.stream])
		}
		seen[m.body], last[m.stream] = m.place(), m.seq
	}
}

func (h *history) checkAcked(v *verdict, stored map[place]message) {
	for _, m := range h.acked {
		if got := stored[m.place()]; got != m {
			v.add(errLost, "acknowledged %+v, found %+v", m, got)
		}
	}
}

func (h *history) checkDeliveries(v *verdict, stored map[place]message) {
	counts := map[receipt]uint64{}
	for _, d := range h.deliveries {
		r := receipt{d.to, d.seq}
		if got := stored[d.place()]; got != d.message || !d.to.wants(d.message) {
			v.add(errMisdelivered, "%s got %+v, and the stream has %+v", d.to.name, d.message, got)
		}
		if at, ok := h.confirmed[r]; ok && at < d.asked {
			v.add(errCameBack, "%s got %v as delivery %d", d.to.name, d.place(), d.count)
		}
		if d.count <= counts[r] {
			v.add(errRecounted, "%s got %v as delivery %d after delivery %d", d.to.name, d.place(), d.count, counts[r])
		}
		counts[r] = d.count
	}
}

func (h *history) checkConsumed(v *verdict, stored []message, subscribers []subscriber) {
	for _, s := range subscribers {
		for _, m := range stored {
			if _, ok := h.confirmed[receipt{s, m.seq}]; !ok && s.wants(m) {
				v.add(errUnconsumed, "%s never confirmed %v", s.name, m.place())
			}
		}
	}
}
