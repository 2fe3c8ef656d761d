package sqs

import (
	"context"
	"errors"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

var errNoQueue = wire.QueueDoesNotExist.Errorf("The specified queue does not exist.")

// faults has the engine's codes that mean the same in every action.
var faults = map[proto.Code]wire.Fault{
	proto.CodeBadRequest:      wire.InvalidParameterValue,
	proto.CodeStreamConfig:    wire.InvalidParameterValue,
	proto.CodeConsumerConfig:  wire.InvalidParameterValue,
	proto.CodeSubjectOverlap:  wire.InvalidParameterValue,
	proto.CodeMessageTooLarge: wire.InvalidParameterValue,
	proto.CodeStreamExists:    wire.QueueNameExists,
	proto.CodeMoveNotFound:    wire.ResourceNotFound,

	proto.CodeTenantNotFound:  wire.InvalidClientTokenID,
	proto.CodeRevoked:         wire.InvalidClientTokenID,
	proto.CodeUnauthenticated: wire.AccessDenied, // a guest has asked for too much
	proto.CodeForbidden:       wire.AccessDenied,
	proto.CodeSuspended:       wire.AccessDenied,
	proto.CodeOverQuota:       wire.OverLimit,
	proto.CodeRateLimited:     wire.RequestThrottled,

	// Most of these come of what an operator has set on the queue's stream.
	proto.CodeLimit:         wire.OverLimit,
	proto.CodeMaxMessages:   wire.OverLimit,
	proto.CodeMaxBytes:      wire.OverLimit,
	proto.CodeMaxPerSubject: wire.OverLimit,
	proto.CodeUnsupported:   wire.UnsupportedOperation,
	proto.CodeSealed:        wire.UnsupportedOperation,
	proto.CodePurgeDenied:   wire.UnsupportedOperation,
	proto.CodeDeleteDenied:  wire.UnsupportedOperation,

	// SDKs try these again. SQS has no way to say that the first try may have acted.
	proto.CodeUnavailable:    wire.ServiceUnavailable,
	proto.CodeOutcomeUnknown: wire.ServiceUnavailable,
	proto.CodeBusy:           wire.ServiceUnavailable,
	proto.CodeThrottled:      wire.ServiceUnavailable,
	proto.CodeNoRoom:         wire.ServiceUnavailable,
	proto.CodeNoPlacement:    wire.ServiceUnavailable,
	proto.CodeConflict:       wire.ServiceUnavailable,
}

// translate returns what a client is told of an error, be it the door's or the engine's.
func translate(err error) *wire.Error {
	if own, ok := errors.AsType[*wire.Error](err); ok {
		return own
	}
	fault, known := faults[proto.CodeOf(err)]
	switch {
	case isMissing(err):
		return errNoQueue
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		fault = wire.ServiceUnavailable
	case !known:
		fault = wire.InternalFailure
	}
	return &wire.Error{Fault: fault, Message: err.Error()}
}

func isMissing(err error) bool { return proto.CodeOf(err) == proto.CodeQueueNotFound }

// recast is for a code whose meaning depends on the action.
func recast(err error, code proto.Code, fault wire.Fault) error {
	if proto.CodeOf(err) == code {
		return &wire.Error{Fault: fault, Message: err.Error()}
	}
	return err
}

// bounded returns a parameter's value, or the fallback if it is absent.
func bounded(parameter string, value *int, least, most, fallback int) (int, error) {
	switch {
	case value == nil:
		return fallback, nil
	case *value < least || *value > most:
		return 0, wire.Invalid(parameter, *value, "Must be between %d and %d, if provided", least, most)
	}
	return *value, nil
}

// seconds is bounded for a time.
func seconds(parameter string, value *int, most int, fallback time.Duration) (time.Duration, error) {
	n, err := bounded(parameter, value, 0, most, int(fallback/time.Second))
	return time.Duration(n) * time.Second, err
}
