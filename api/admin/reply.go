package admin

import (
	"math"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// maxStall is how long a client may keep a reply, or a piece of an archive, waiting.
const maxStall = 5 * time.Minute

// endpoint reads a route's request and writes its reply.
type endpoint interface{ serve(*call) }

// none is the request of a route that takes no fields, and the reply of one that gives none.
type none = schema.Empty

type jsonEndpoint[In, Out any] func(*call, In) (*Out, error)

func takesJSON[In, Out any](f func(*call, In) (*Out, error)) endpoint {
	return jsonEndpoint[In, Out](f)
}

func (e jsonEndpoint[In, Out]) serve(c *call) {
	var in In
	// Only once the body is read does the server lift its read timeout, and watch
	// for the client to go.
	body, err := c.readBody(maxJSONBytes)
	if err == nil {
		err = decode(body, &in)
	}
	if err != nil {
		refuse(c.w, err)
		return
	}
	c.answer(e(c, in))
}

// bytesEndpoint reads the body itself.
type bytesEndpoint[Out any] func(*call) (*Out, error)

func takesBytes[Out any](f func(*call) (*Out, error)) endpoint { return bytesEndpoint[Out](f) }

func (e bytesEndpoint[Out]) serve(c *call) { c.answer(e(c)) }

func (c *call) answer(body any, err error) {
	if err != nil {
		refuse(c.w, err)
		return
	}
	writeJSON(c.w, c.status, body)
}

func refuse(w http.ResponseWriter, err error) {
	refusal := proto.AsError(err)
	status, known := statuses[refusal.Code]
	if !known {
		status = http.StatusInternalServerError
	}
	switch status {
	case http.StatusUnauthorized:
		// Basic is taken too, but to offer it would have a browser keep the password.
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
		httpguard.SetRetryAfter(w.Header(), refusal)
	}
	writeJSON(w, status, schema.Failure{Error: refusal})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	httpguard.LimitStall(w, maxStall)
	httpguard.WriteJSON(w, status, "application/json", body)
}

func badRequest(format string, args ...any) error {
	return proto.Errorf(proto.CodeBadRequest, format, args...)
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// timeOf turns the engine's time, in which zero is never, into the API's.
func timeOf(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC()
}

const timeRange = "between 1970 and 2262"

// fitsEngine reports whether a time is zero, or within timeRange.
func fitsEngine(t time.Time) bool {
	return t.IsZero() || !t.Before(time.Unix(0, 0)) && !t.After(time.Unix(0, math.MaxInt64))
}

// nanosOf undoes timeOf, for a time that fitsEngine.
func nanosOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// convert returns nil for an empty list.
func convert[A, B any](list []A, f func(A) B) (converted []B) {
	for _, item := range list {
		converted = append(converted, f(item))
	}
	return converted
}

var statuses = map[proto.Code]int{
	schema.CodeRedirect: http.StatusTemporaryRedirect,

	proto.CodeBadRequest:     http.StatusBadRequest,
	proto.CodeMissingKey:     http.StatusBadRequest,
	proto.CodeBadArchive:     http.StatusBadRequest,
	proto.CodeStreamConfig:   http.StatusBadRequest,
	proto.CodeConsumerConfig: http.StatusBadRequest,
	proto.CodeFiltersOverlap: http.StatusBadRequest,
	proto.CodeWorkQueueAck:   http.StatusBadRequest,
	proto.CodeWorkQueueStart: http.StatusBadRequest,

	proto.CodeUnauthenticated: http.StatusUnauthorized,
	proto.CodeRevoked:         http.StatusUnauthorized,
	proto.CodeRateLimited:     http.StatusTooManyRequests,

	proto.CodeForbidden:    http.StatusForbidden,
	proto.CodeSuspended:    http.StatusForbidden,
	proto.CodeOverQuota:    http.StatusForbidden,
	schema.CodeCrossOrigin: http.StatusForbidden,
	schema.CodeUnknownHost: http.StatusForbidden,
	proto.CodeDeleteDenied: http.StatusForbidden,
	proto.CodePurgeDenied:  http.StatusForbidden,

	schema.CodeNotFound:          http.StatusNotFound,
	proto.CodeCredentialNotFound: http.StatusNotFound,
	proto.CodeKeyNotFound:        http.StatusNotFound,
	proto.CodeTenantNotFound:     http.StatusNotFound,
	proto.CodeUnknownGroup:       http.StatusNotFound,
	proto.CodeNodeNotFound:       http.StatusNotFound,
	proto.CodeStreamNotFound:     http.StatusNotFound,
	proto.CodeConsumerNotFound:   http.StatusNotFound,
	proto.CodeQueueNotFound:      http.StatusNotFound,
	proto.CodeExchangeNotFound:   http.StatusNotFound,
	proto.CodeMessageNotFound:    http.StatusNotFound,

	schema.CodeMethodNotAllowed: http.StatusMethodNotAllowed,

	schema.CodeNotPinned:          http.StatusConflict,
	proto.CodeUnsafe:              http.StatusConflict,
	proto.CodeConflict:            http.StatusConflict,
	proto.CodeNoPlacement:         http.StatusConflict,
	proto.CodeCredentialExists:    http.StatusConflict,
	proto.CodeTenantExists:        http.StatusConflict,
	proto.CodeStreamExists:        http.StatusConflict,
	proto.CodeSubjectOverlap:      http.StatusConflict,
	proto.CodeConsumerExists:      http.StatusConflict,
	proto.CodeConsumerImmutable:   http.StatusConflict,
	proto.CodeLimit:               http.StatusConflict,
	proto.CodeMaxConsumers:        http.StatusConflict,
	proto.CodeMaxMessages:         http.StatusConflict,
	proto.CodeMaxBytes:            http.StatusConflict,
	proto.CodeMaxPerSubject:       http.StatusConflict,
	proto.CodeWorkQueueUnfiltered: http.StatusConflict,
	proto.CodeWorkQueueOverlap:    http.StatusConflict,

	proto.CodeIncrementMissing:  http.StatusBadRequest,
	proto.CodeIncrementInvalid:  http.StatusBadRequest,
	proto.CodeNotASchedule:      http.StatusBadRequest,
	proto.CodeSealed:            http.StatusForbidden,
	proto.CodeMirrored:          http.StatusForbidden,
	proto.CodeRollupDenied:      http.StatusForbidden,
	proto.CodeTTLDisabled:       http.StatusForbidden,
	proto.CodeSchedulesDisabled: http.StatusForbidden,
	proto.CodeCountersDisabled:  http.StatusForbidden,
	proto.CodeCounterBroken:     http.StatusConflict,

	schema.CodeWrongStream:      http.StatusPreconditionFailed,
	proto.CodeWrongLastSequence: http.StatusPreconditionFailed,
	proto.CodeWrongLastID:       http.StatusPreconditionFailed,

	schema.CodeRequestTooLarge: http.StatusRequestEntityTooLarge,
	proto.CodeMessageTooLarge:  http.StatusRequestEntityTooLarge,

	proto.CodeInternal:       http.StatusInternalServerError,
	proto.CodeDamaged:        http.StatusInternalServerError,
	proto.CodeUnsupported:    http.StatusNotImplemented,
	schema.CodeNotReady:      http.StatusServiceUnavailable,
	proto.CodeThrottled:      http.StatusServiceUnavailable,
	proto.CodeBusy:           http.StatusServiceUnavailable,
	proto.CodeUnavailable:    http.StatusServiceUnavailable,
	proto.CodeNotLeader:      http.StatusServiceUnavailable,
	proto.CodeNoQuorum:       http.StatusServiceUnavailable,
	proto.CodeOutcomeUnknown: http.StatusGatewayTimeout,
	proto.CodeNoRoom:         http.StatusInsufficientStorage,
}
