package admin

import (
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/proto"
)

// Error is the failure of a call. Its Code is for programs, and its Message for people.
// It wraps its cause, such as context.Canceled, unless it is a node's own answer.
// Package client has the same type.
type Error = fault.Error

// What became of a call that failed. With errors.Is, an Error matches exactly one.
var (
	// ErrRefused means that nothing was done, and that the same call would fail again.
	ErrRefused = fault.ErrRefused
	// ErrUnavailable means that nothing was done, and that a later call may succeed.
	ErrUnavailable = fault.ErrUnavailable
	// ErrOutcomeUnknown means that a change may or may not have been made.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
)

// The codes that programs most often act on. The OpenAPI document has the rest.
const (
	CodeUnreachable        = "unreachable" // no server could be connected to
	CodeUnavailable        = string(proto.CodeUnavailable)
	CodeBadRequest         = string(proto.CodeBadRequest)
	CodeUnauthenticated    = string(proto.CodeUnauthenticated) // the credentials are missing or wrong
	CodeForbidden          = string(proto.CodeForbidden)       // their rights do not cover the call
	CodeSuspended          = string(proto.CodeSuspended)
	CodeOverQuota          = string(proto.CodeOverQuota)
	CodeRateLimited        = string(proto.CodeRateLimited)
	CodeUnsafe             = string(proto.CodeUnsafe)   // it would cost a quorum, or the only copy
	CodeConflict           = string(proto.CodeConflict) // another change got in between, or is under way
	CodeTenantNotFound     = string(proto.CodeTenantNotFound)
	CodeTenantExists       = string(proto.CodeTenantExists)
	CodeKeyNotFound        = string(proto.CodeKeyNotFound)
	CodeCredentialNotFound = string(proto.CodeCredentialNotFound)
	CodeCredentialExists   = string(proto.CodeCredentialExists)
	CodeNodeNotFound       = string(proto.CodeNodeNotFound)
	CodeStreamNotFound     = string(proto.CodeStreamNotFound)
	CodeStreamExists       = string(proto.CodeStreamExists) // with another configuration
	CodeConsumerNotFound   = string(proto.CodeConsumerNotFound)
	CodeQueueNotFound      = string(proto.CodeQueueNotFound) // or its group
	CodeExchangeNotFound   = string(proto.CodeExchangeNotFound)
	CodeMessageNotFound    = string(proto.CodeMessageNotFound)
)

const codeBadReply = "bad_reply"

// ErrorCode returns the code of the Error in err's chain, or "" if there is none.
func ErrorCode(err error) string { return fault.Code(err) }

func badRequest(format string, args ...any) error {
	return fault.Refused(CodeBadRequest, format, args...)
}
