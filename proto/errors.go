package proto

import (
	"errors"
	"fmt"
	"time"
)

// Code says why a request failed, in terms that every front door can
// translate. Codes are stored, so their spelling is permanent.
type Code string

// Codes for a request that could not be served.
const (
	CodeInternal       Code = "internal"
	CodeBadRequest     Code = "bad_request"
	CodeUnsupported    Code = "unsupported"
	CodeBusy           Code = "busy"            // nothing was done; retry later
	CodeUnavailable    Code = "unavailable"     // no leader or no quorum; nothing was done
	CodeOutcomeUnknown Code = "outcome_unknown" // the write may or may not have been committed
	CodeDamaged        Code = "damaged"         // stored bytes failed their checksum
	CodeNoRoom         Code = "no_room"         // nodes are short of disk or memory, or over a quota; nothing was stored
	CodeLimit          Code = "limit"           // one of the stated limits was reached
)

// Codes that pass between a gateway and a replica, and reach no client.
const (
	CodeNotLeader      Code = "not_leader"
	CodeNoQuorum       Code = "no_quorum"
	CodeOutOfOrder     Code = "out_of_order"
	CodeSessionExpired Code = "session_expired"
)

// Codes about operations.
const (
	CodeNodeNotFound Code = "node_not_found"
	CodeUnsafe       Code = "unsafe"      // it would cost a quorum, or the only copy
	CodeConflict     Code = "conflict"    // another change got in between, or is under way
	CodeMissingKey   Code = "missing_key" // an archive is encrypted with a key that the node lacks
	CodeBadArchive   Code = "bad_archive"
)

// Codes about streams.
const (
	CodeStreamNotFound  Code = "stream_not_found"
	CodeStreamExists    Code = "stream_exists" // with another configuration
	CodeStreamConfig    Code = "stream_config"
	CodeSubjectOverlap  Code = "subject_overlap"
	CodeNoPlacement     Code = "no_placement"
	CodeMessageNotFound Code = "message_not_found"
	CodeDeleteDenied    Code = "delete_denied"
	CodeSealed          Code = "sealed"
	CodeTooManyResults  Code = "too_many_results"
	CodePurgeDenied     Code = "purge_denied"
)

// Codes about a publish.
const (
	CodeMessageTooLarge   Code = "message_too_large"
	CodeMaxMessages       Code = "max_messages"
	CodeMaxBytes          Code = "max_bytes"
	CodeMaxPerSubject     Code = "max_per_subject"
	CodeWrongLastSequence Code = "wrong_last_sequence"
	CodeWrongLastID       Code = "wrong_last_id"
	CodeMirrored          Code = "mirrored" // a mirror takes no publishes

	CodeRollupDenied      Code = "rollup_denied"
	CodeTTLDisabled       Code = "ttl_disabled"
	CodeSchedulesDisabled Code = "schedules_disabled"
	CodeNotASchedule      Code = "not_a_schedule" // what Cancels names
	CodeCountersDisabled  Code = "counters_disabled"
	CodeIncrementMissing  Code = "increment_missing"
	CodeIncrementInvalid  Code = "increment_invalid"
	CodeCounterBroken     Code = "counter_broken" // the subject's last message holds no total
	CodeAtomicDisabled    Code = "atomic_disabled"
	CodeAtomicDuplicate   Code = "atomic_duplicate"
	// CodeAtomicExpectation is for one that an earlier publish of the same run has upset.
	CodeAtomicExpectation Code = "atomic_expectation"
)

// Codes about consumers.
const (
	CodeConsumerNotFound    Code = "consumer_not_found"
	CodeConsumerExists      Code = "consumer_exists" // with another configuration
	CodeConsumerConfig      Code = "consumer_config"
	CodeConsumerImmutable   Code = "consumer_immutable"
	CodeMaxConsumers        Code = "max_consumers"
	CodeFiltersOverlap      Code = "filters_overlap"
	CodeWorkQueueAck        Code = "work_queue_ack"
	CodeWorkQueueUnfiltered Code = "work_queue_unfiltered"
	CodeWorkQueueOverlap    Code = "work_queue_overlap"
	CodeWorkQueueStart      Code = "work_queue_start"
	CodeUnknownGroup        Code = "unknown_group"
)

// Codes about queues.
const (
	CodeQueueNotFound    Code = "queue_not_found"
	CodeExchangeNotFound Code = "exchange_not_found"
	CodeThrottled        Code = "throttled" // the queue is full for now; nothing was done
	CodeStale            Code = "stale"     // the delivery is no longer in flight; nothing was done
	CodeFinished         Code = "finished"  // as CodeStale, but the message will not come again
	CodeBadHandle        Code = "bad_handle"
	CodeTooSoon          Code = "too_soon"       // after a purge, or the deletion of a queue of that name
	CodeMoveNotFound     Code = "move_not_found" // among those that are running
)

// Codes about tenants.
const (
	CodeTenantNotFound Code = "tenant_not_found"
	CodeTenantExists   Code = "tenant_exists"
	CodeKeyNotFound    Code = "key_not_found"

	CodeCredentialNotFound Code = "credential_not_found"
	CodeCredentialExists   Code = "credential_exists"

	CodeUnauthenticated Code = "unauthenticated" // the credentials are missing or wrong
	CodeRevoked         Code = "revoked"         // they were right when the client logged in
	CodeForbidden       Code = "forbidden"       // their rights do not cover the request
	CodeSuspended       Code = "suspended"
	CodeOverQuota       Code = "over_quota"   // nothing was done
	CodeRateLimited     Code = "rate_limited" // nothing was done; the Error has RetryAfter
)

// Error is a refusal that can cross the network. Its message is for users.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// RetryAfter does not cross the network: the gateway that refuses sets it.
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the Error in err's chain, or err as an internal Error.
// It returns nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if e := (*Error)(nil); errors.As(err, &e) {
		return e
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}

// CodeOf returns err's code, which is empty for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}

// Err returns e as an error that is nil when e is.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

// StreamNotFound is the error for a stream that does not exist.
func StreamNotFound(name string) *Error {
	return Errorf(CodeStreamNotFound, "stream %q not found", name)
}

// ConsumerNotFound is the error for a consumer that does not exist.
func ConsumerNotFound(name string) *Error {
	return Errorf(CodeConsumerNotFound, "consumer %q not found", name)
}
