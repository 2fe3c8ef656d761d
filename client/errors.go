package client

import (
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/lane"
	"github.com/flotillamq/flotilla/proto"
)

// What became of a call that failed. With errors.Is, a failure matches exactly one.
var (
	// ErrRefused means that nothing was done, and that something must change before the call can work.
	ErrRefused = fault.ErrRefused
	// ErrUnavailable means that nothing was done, and that a later call may succeed.
	ErrUnavailable = fault.ErrUnavailable
	// ErrOutcomeUnknown means that the call may or may not have taken effect.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
)

// ErrClosed is the cause of a failure that is due to the closing of a Client or a Consumer.
var ErrClosed = lane.ErrClosed

// Error is the failure of a call. Its Code says why for programs, as "queue_not_found"
// does, and its Message for people. It wraps its cause, such as context.Canceled.
type Error = fault.Error

// ErrorCode returns the Code of the Error in err's chain, or "" if there is none.
func ErrorCode(err error) string { return fault.Code(err) }

func badRequest(format string, args ...any) error {
	return fault.Refused(string(proto.CodeBadRequest), format, args...)
}
