package lane

import (
	"errors"
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// Call is a request, with what has come of its tries.
type Call struct {
	// Verb and Object start its errors: publish to "orders".
	Verb, Object string
	Request      link.Request
	// Read, if set, takes a successful reply. It must not block, and may run after Do has given up.
	Read func(from *link.Conn, reply queuewire.Frame) error
	// Once keeps it from being sent again after a try that may have worked.
	Once bool
	// Ledger, if set, is told of a failure.
	Ledger *Ledger

	deadline time.Time
	done     chan struct{}

	// The Dispatcher's mutex guards these.
	flying, finished bool
	doubt            bool         // a try may have worked
	last             *fault.Error // of the last try
	err              *fault.Error
}

// Done closes when a submitted Call has succeeded or failed for good.
func (c *Call) Done() <-chan struct{} { return c.done }

// Err is valid once Done has closed.
func (c *Call) Err() error {
	if c.err == nil {
		return nil
	}
	return c.err
}

func (c *Call) finish(err *fault.Error) {
	if c.finished {
		return
	}
	c.finished, c.err = true, err
	if err != nil && c.Ledger != nil {
		c.Ledger.note(err)
	}
	close(c.done)
}

// setback records a failed try, and reports whether there is to be another.
func (c *Call) setback(err *fault.Error) (again bool) {
	c.last = err
	if errors.Is(err, fault.ErrOutcomeUnknown) {
		c.doubt = true
	}
	if errors.Is(err, fault.ErrRefused) || c.Once && c.doubt {
		c.giveUp(nil)
	}
	return !c.finished
}

// giveUp fails the Call, for a cause that is nil if its last try says it all. Whatever
// a later try was told, one that may have worked leaves the outcome unknown.
func (c *Call) giveUp(cause error) {
	if c.finished {
		return
	}
	if cause == nil {
		cause = errors.New(c.last.Message)
	} else if c.last != nil {
		cause = fmt.Errorf("%w (the last try: %s)", cause, c.last.Message)
	}
	var err *fault.Error
	switch {
	case c.flying || c.doubt:
		err = fault.Unknown("%s %q: outcome unknown: %w", c.Verb, c.Object, cause)
	case c.last == nil:
		err = fault.Unavailable("%s %q: %w", c.Verb, c.Object, cause)
	case errors.Is(c.last, fault.ErrRefused):
		err = fault.Refused(c.last.Code, "%s %q: %w", c.Verb, c.Object, cause)
	default:
		err = fault.Unavailable("%s %q: %w", c.Verb, c.Object, cause)
		err.Code = c.last.Code
	}
	c.finish(err)
}

// Ledger gathers the failures of calls that nobody waits for. Zero is ready for use.
// The Dispatcher's mutex guards it.
type Ledger struct {
	unreported tally
	// Each waiting Flush keeps a tally of its own, so that none can take a failure from another.
	flushes []*tally
}

func (l *Ledger) note(err *fault.Error) {
	l.unreported.note(err)
	for _, t := range l.flushes {
		t.note(err)
	}
}

type tally struct {
	worst  *fault.Error
	failed int
}

// note keeps the first unknown outcome or else the first failure, so that "nothing was done" is true of all.
func (t *tally) note(err *fault.Error) {
	if t.worst == nil || errors.Is(err, fault.ErrOutcomeUnknown) && !errors.Is(t.worst, fault.ErrOutcomeUnknown) {
		t.worst = err
	}
	t.failed++
}

func (t *tally) err() error {
	switch t.failed {
	case 0:
		return nil
	case 1:
		return t.worst
	}
	return fmt.Errorf("%d calls failed, among them: %w", t.failed, t.worst)
}
