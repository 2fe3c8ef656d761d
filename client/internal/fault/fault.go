// Package fault holds the error type that the messaging and admin clients share.
//
// Invariants:
//   - An Error matches exactly one of ErrRefused, ErrUnavailable and ErrOutcomeUnknown.
//   - Both clients export Error, so its exported fields and methods are permanent.
//
// It is not for import outside Flotilla, and may change in any release.
package fault

import (
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/proto"
)

// What became of a call that failed.
var (
	// ErrRefused means that nothing was done, and that something must change before the call can work.
	ErrRefused = errors.New("refused")
	// ErrUnavailable means that nothing was done, and that a later call may succeed.
	ErrUnavailable = errors.New("unavailable")
	// ErrOutcomeUnknown means that the call may or may not have taken effect.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Error is the failure of a call. With errors.Is it matches exactly one of ErrRefused,
// ErrUnavailable and ErrOutcomeUnknown, and also its cause, such as context.Canceled.
type Error struct {
	// Code says why, for programs: "queue_not_found", for one. Its spelling is permanent.
	Code string
	// Message says why, for people.
	Message string

	outcome, cause error
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is what became of the call.
func (e *Error) Is(target error) bool { return target == e.outcome }

// Unwrap returns the cause, which is nil for an answer from the broker.
func (e *Error) Unwrap() error { return e.cause }

// Answered returns the error for a code and message that a node sent.
func Answered(code, message string) *Error {
	outcome := ErrRefused
	switch proto.Code(code) {
	case proto.CodeUnavailable, proto.CodeBusy, proto.CodeThrottled, proto.CodeRateLimited, "redirect", "not_ready":
		outcome = ErrUnavailable
	case proto.CodeOutcomeUnknown:
		outcome = ErrOutcomeUnknown
	}
	return &Error{Code: code, Message: message, outcome: outcome}
}

// Refused returns the error for a call that is wrong in itself. The format may have a %w.
func Refused(code, format string, args ...any) *Error {
	return wrap(ErrRefused, code, format, args)
}

// Unavailable returns the error for a call that no node acted on. The format may have a %w.
func Unavailable(format string, args ...any) *Error {
	return wrap(ErrUnavailable, string(proto.CodeUnavailable), format, args)
}

// Unknown returns the error for a call that a node may have acted on. The format may have a %w.
func Unknown(format string, args ...any) *Error {
	return wrap(ErrOutcomeUnknown, string(proto.CodeOutcomeUnknown), format, args)
}

// wrap's args must not wrap another Error, or the result would match two outcomes.
// That rules out context.Cause of a caller's context, which an errgroup sets to one.
func wrap(outcome error, code, format string, args []any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), outcome: outcome, cause: errors.Unwrap(err)}
}

// Code returns the code of the Error in err's chain, or "" if there is none.
func Code(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
