package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// The ways in which a history can be wrong.
var (
	ErrLost            = errors.New("an acknowledged write is lost")
	ErrInvented        = errors.New("a write took effect that was refused, or never made")
	ErrForked          = errors.New("clients saw different histories")
	ErrReordered       = errors.New("messages are out of order")
	ErrDuplicated      = errors.New("deduplication failed")
	ErrRedelivered     = errors.New("a confirmed ack was forgotten")
	ErrMiscounted      = errors.New("a delivery was forgotten")
	ErrUndelivered     = errors.New("the consumer skipped a message")
	ErrNotLinearizable = errors.New("a register is not linearizable")
	ErrEarly           = errors.New("a message was delivered or removed before its time")
	ErrOverstayed      = errors.New("a message outlived its TTL")
	ErrKeyShared       = errors.New("two messages of one key were out at once")
	ErrUnfaithful      = errors.New("a mirror, source or watcher differs from its origin")
	ErrTorn            = errors.New("an atomic batch is not whole")
	ErrWrongTotal      = errors.New("a counter is wrong")
	ErrGap             = errors.New("a partition's offsets have a gap")
	ErrRewound         = errors.New("a group's position went back")
	ErrInconclusive    = errors.New("the history proves too little")
)

const (
	examplesOfEachKind = 5
	// leastOfEachKind is how often every kind of operation must have succeeded.
	leastOfEachKind = 3
)

// Check returns a few examples of each kind of violation, or nil. The consumers
// must have had nothing left to deliver when the readings were taken.
func (h *History) Check() error {
	v := verdict{counts: map[error]int{}}
	for _, s := range h.Streams {
		s.check(&v, nil)
	}
	if h.Features != nil {
		h.Features.check(&v, h.Registers)
	}
	if h.Queues != nil {
		h.Queues.check(&v)
	}
	for _, q := range h.SQS {
		q.check(&v)
	}
	checkRegisters(&v, h.Registers)
	h.checkChanges(&v)
	tally := h.Tally()
	for _, kind := range slices.Sorted(maps.Keys(tally)) {
		if tally[kind] < leastOfEachKind {
			v.add(ErrInconclusive, "it has only %d %s", tally[kind], kind)
		}
	}
	return v.err()
}

// Tally counts the acknowledged operations, by kind.
func (h *History) Tally() map[string]int {
	tally := map[string]int{
		"stream changes":  count(h.Changes, func(c Change) bool { return c.Outcome == Done }),
		"register reads":  count(h.Registers, func(op RegisterOp) bool { return op.Outcome == Done && op.Access == Read }),
		"register writes": count(h.Registers, func(op RegisterOp) bool { return op.wrote() && op.Access == Write }),
		"register swaps":  count(h.Registers, func(op RegisterOp) bool { return op.wrote() && op.Access == Swap }),
	}
	for _, s := range h.Streams {
		s.tally(tally)
	}
	if h.Features != nil {
		h.Features.tally(tally)
	}
	if h.Queues != nil {
		h.Queues.tally(tally)
	}
	for _, q := range h.SQS {
		q.tally(tally)
	}
	return tally
}

func (s *Stream) tally(into map[string]int) {
	into["publishes to "+s.Name] = count(s.Publishes, Publish.stored)
	into["duplicates to "+s.Name] = count(s.Publishes, func(p Publish) bool { return p.Duplicate })
	into["confirmed acks of "+s.Name] = count(s.Acks, func(a Ack) bool { return a.Outcome == Done })
}

// Failures counts the writes that were not acknowledged, by outcome.
func (h *History) Failures() map[string]int {
	failures := map[string]int{}
	for _, outcome := range []Outcome{Refused, Unknown} {
		n := count(h.Registers, func(op RegisterOp) bool { return op.Access != Read && op.Outcome == outcome })
		for _, s := range h.Streams {
			n += count(s.Publishes, func(p Publish) bool { return p.Outcome == outcome })
		}
		if q := h.Queues; q != nil {
			n += count(slices.Concat(q.Tasks.Sends, q.Events.Sends), func(s Send) bool { return s.Outcome == outcome })
		}
		for _, q := range h.SQS {
			n += count(q.Sends, func(s SQSSend) bool { return s.Outcome == outcome })
		}
		failures[string(outcome)] = n
	}
	return failures
}

func count[T any](records []T, wanted func(T) bool) (n int) {
	for _, record := range records {
		if wanted(record) {
			n++
		}
	}
	return n
}

func groupBy[K comparable, T any](records []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, record := range records {
		groups[key(record)] = append(groups[key(record)], record)
	}
	return groups
}

type verdict struct {
	counts   map[error]int
	examples []error
}

func (v *verdict) add(kind error, format string, args ...any) {
	if v.counts[kind]++; v.counts[kind] <= examplesOfEachKind {
		v.examples = append(v.examples, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
	}
}

func (v *verdict) err() error {
	all := v.examples
	for kind, n := range v.counts {
		if n > examplesOfEachKind {
			all = append(all, fmt.Errorf("%w: %d times in all", kind, n))
		}
	}
	return errors.Join(all...)
}
