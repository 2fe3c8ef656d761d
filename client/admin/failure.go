package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/client/internal/fault"
)

// An attempt at one server fails with an answer, a silence or a badReply. What became of
// the call depends on all of its attempts, so only conclude makes an Error of them.

// answer is an error that a node sent.
type answer struct {
	code, message string
	reply         []byte // as it came
}

func (a *answer) Error() string { return a.message }

func (a *answer) is(outcome error) bool { return errors.Is(fault.Answered(a.code, a.message), outcome) }

// badReply is one that cannot be used.
type badReply struct {
	problem  string
	accepted bool // its status was a success
}

func (b *badReply) Error() string { return b.problem }

// silence is a server's failure to give a whole reply.
type silence struct {
	server string
	sent   bool // it may have got the request
	cause  error
}

func (s *silence) Unwrap() error { return s.cause }

func (s *silence) Error() string {
	cause := s.cause
	// These wrappers only repeat the address.
	if e, ok := errors.AsType[*url.Error](cause); ok {
		cause = e.Err
	}
	if e, ok := errors.AsType[*net.OpError](cause); ok {
		cause = e.Err
	}
	if strings.Contains(cause.Error(), "malformed HTTP") { // net/http has no type for it
		return s.server + " does not speak HTTP: is that the NATS port?"
	}
	if s.sent {
		return fmt.Sprintf("no answer from %s (%v)", s.server, cause)
	}
	return fmt.Sprintf("cannot reach %s (%v)", s.server, cause)
}

// timedOut is the cause of a silence that outlasted the client's timeout.
type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(t)) }
func (timedOut) Unwrap() error   { return context.DeadlineExceeded }

// passing reports whether another server might do better.
func passing(failure error) bool {
	if a, ok := errors.AsType[*answer](failure); ok {
		return !a.is(ErrRefused)
	}
	return isA[*silence](failure)
}

func mayHaveActed(failure error) bool {
	if a, ok := errors.AsType[*answer](failure); ok {
		return a.is(ErrOutcomeUnknown)
	}
	if b, ok := errors.AsType[*badReply](failure); ok {
		return b.accepted
	}
	s, ok := errors.AsType[*silence](failure)
	return ok && s.sent
}

func isA[T error](failure error) bool {
	_, ok := errors.AsType[T](failure)
	return ok
}

// conclude makes the call's Error of its attempts' failures. That one may have acted
// outweighs whatever the others say.
func conclude(ctx context.Context, effect effect, failures []error) error {
	last := failures[len(failures)-1]
	ended := ctx.Err() != nil && passing(last)
	doubt := slices.IndexFunc(failures, mayHaveActed)
	switch {
	case effect != onlyReads && doubt >= 0 && ended:
		return fault.Unknown("%w; the request may have taken effect", ctx.Err())
	case effect != onlyReads && doubt >= 0:
		return unknownOutcome(ctx, failures[doubt], last)
	case ended:
		return fault.Unavailable("%w", ctx.Err())
	case isA[*badReply](last):
		return fault.Refused(codeBadReply, "%w", last)
	}
	for _, failure := range slices.Backward(failures) {
		if a, ok := errors.AsType[*answer](failure); ok {
			return a.conclude(ctx, effect)
		}
	}
	err := fault.Unavailable("%w", errors.Join(failures...))
	if doubt < 0 {
		err.Code = CodeUnreachable
	}
	return err
}

func (a *answer) conclude(ctx context.Context, effect effect) *Error {
	runHook(ctx, a.reply)
	if effect == onlyReads && a.is(ErrOutcomeUnknown) {
		return fault.Unavailable("%s", a.message)
	}
	return fault.Answered(a.code, a.message)
}

func unknownOutcome(ctx context.Context, doubt, last error) error {
	remark := "; the request may have taken effect"
	if isA[*answer](last) && !passing(last) {
		remark += ", and was refused when sent again: " + last.Error()
	}
	if a, ok := errors.AsType[*answer](doubt); ok {
		runHook(ctx, a.reply)
		return fault.Answered(a.code, a.message+remark)
	}
	return fault.Unknown("%w%s", doubt, remark)
}
