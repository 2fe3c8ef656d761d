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

// The codes that say why a client is kept out or held back. All but the last come with ErrRefused.
const (
	CodeUnauthenticated = string(proto.CodeUnauthenticated) // the credentials are missing or wrong
	CodeRevoked         = string(proto.CodeRevoked)         // they were taken away while this Client used them
	CodeForbidden       = string(proto.CodeForbidden)       // their role does not cover the call
	CodeSuspended       = string(proto.CodeSuspended)       // their tenant is suspended
	CodeOverQuota       = string(proto.CodeOverQuota)       // their tenant has all that it may of something
	// CodeThrottled comes with ErrUnavailable: a rate limit or a full queue outlasted the call.
	CodeThrottled = string(proto.CodeThrottled)
)

// ErrClosed is the cause of a failure that is due to the closing of a Client or a Consumer.
var ErrClosed = lane.ErrClosed

// Error is the failure of a call. Its Code says why for programs, as "queue_not_found"
// does, and its Message for people. It wraps its cause, such as context.Canceled.
type Error = fault.Error

// ErrorCode returns the Code of the Error in err's chain, or "" if there is none.
func ErrorCode(err error) string { return fault.Code(err) }

func badRequest(format string, args ...any) *Error {
	return fault.Refused(string(proto.CodeBadRequest), format, args...)
}
