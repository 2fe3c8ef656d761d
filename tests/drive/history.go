package drive

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
)

// Message is a publish, and where a stream put it. No two publishes in a history
// have the same body.
type Message struct {
	stream  string
	seq     uint64
	subject string
	body    string
}

type place struct {
	stream string
	seq    uint64
}

func (m Message) place() place { return place{m.stream, m.seq} }

// subscriber is a durable consumer. Its filter is a subject, or ends in ">".
type subscriber struct {
	name, stream, filter string
}

func (s subscriber) wants(m Message) bool {
	prefix, wild := strings.CutSuffix(s.filter, ">")
	return m.stream == s.stream && (m.subject == s.filter || wild && strings.HasPrefix(m.subject, prefix))
}

// A Moment orders the events of one history.
type Moment uint64

type delivery struct {
	to subscriber
	Message
	count uint64 // 1 the first time
	// asked is when its pull was sent. Going by its arrival would blame the
	// server for a redelivery that was on the wire before the ack.
	asked Moment
}

type receipt struct {
	by  subscriber
	seq uint64
}

// History is what clients did and were told. It is safe for concurrent use.
type History struct {
	mu         sync.Mutex
	clock      Moment
	attempts   map[string]string // body to subject
	acked      []Message
	deliveries []delivery
	confirmed  map[receipt]Moment // the first confirmation
}

// NewHistory returns an empty history.
func NewHistory() *History {
	return &History{attempts: map[string]string{}, confirmed: map[receipt]Moment{}}
}

// Now returns a moment later than every other so far.
func (h *History) Now() Moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	return h.clock
}

func (h *History) attempt(subject, body string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempts[body] = subject
}

func (h *History) acknowledge(m Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.acked = append(h.acked, m)
}

func (h *History) deliver(d delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deliveries = append(h.deliveries, d)
}

func (h *History) confirm(r receipt) {
	at := h.Now()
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
func (h *History) check(stored []Message, subscribers []subscriber) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := &verdict{counts: map[error]int{}}
	byPlace := make(map[place]Message, len(stored))
	for _, m := range stored {
		byPlace[m.place()] = m
	}
	h.checkStored(v, stored)
	h.checkAcked(v, byPlace)
	h.checkDeliveries(v, byPlace)
	h.checkConsumed(v, stored, subscribers)
	return errors.Join(v.examples...)
}

func (h *History) checkStored(v *verdict, stored []Message) {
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

func (h *History) checkAcked(v *verdict, stored map[place]Message) {
	for _, m := range h.acked {
		if got := stored[m.place()]; got != m {
			v.add(errLost, "acknowledged %+v, found %+v", m, got)
		}
	}
}

func (h *History) checkDeliveries(v *verdict, stored map[place]Message) {
	counts := map[receipt]uint64{}
	for _, d := range h.deliveries {
		r := receipt{d.to, d.seq}
		if got := stored[d.place()]; got != d.Message || !d.to.wants(d.Message) {
			v.add(errMisdelivered, "%s got %+v, and the stream has %+v", d.to.name, d.Message, got)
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

func (h *History) checkConsumed(v *verdict, stored []Message, subscribers []subscriber) {
	for _, s := range subscribers {
		for _, m := range stored {
			if _, ok := h.confirmed[receipt{s, m.seq}]; !ok && s.wants(m) {
				v.add(errUnconsumed, "%s never confirmed %v", s.name, m.place())
			}
		}
	}
}

// Settled returns a history of what clients have been promised so far, which a
// backup that starts now must hold.
func (h *History) Settled() *History {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &History{clock: h.clock, attempts: map[string]string{}, acked: slices.Clone(h.acked), confirmed: maps.Clone(h.confirmed)}
}

// Excuse lets restored messages be delivered again or not, if their pull was sent
// before the backup ended and their ack was not confirmed before it began.
func (h *History) Excuse(full *History, ended Moment, restored []Message) {
	for _, m := range restored {
		h.attempt(m.subject, m.body)
	}
	for _, d := range full.deliveries {
		r := receipt{d.to, d.seq}
		if _, ok := h.confirmed[r]; !ok && d.asked < ended && slices.Contains(restored, d.Message) {
			h.confirmed[r] = math.MaxUint64
		}
	}
}
