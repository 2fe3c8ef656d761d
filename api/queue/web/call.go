package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxFieldBytes bounds a request's body, apart from a message in it.
	maxFieldBytes = 16 << 10
	// maxStall is how long a client may keep a reply waiting.
	maxStall = time.Minute
)

// call is one request.
type call struct {
	*Handler
	w     http.ResponseWriter
	r     *http.Request
	meter httpguard.Meter
	name  string // of the queue in the path
	// counted says that the metrics have the call's error already.
	counted bool

	session Session
	tenant  string
	metrics *metrics.Metrics
}

// decode reads a JSON object. As in MelonMQ, the case of names does not count, and
// unknown fields are ignored.
func (c *call) decode(into any, limit int64) error {
	body, err := c.meter.ReadAll(c.w, c.r, limit, tooLarge)
	if err != nil {
		return err
	}
	if !utf8.Valid(body) {
		return badRequest("the body is not valid UTF-8")
	}
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), into)
	mismatch, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType && mismatch.Field == "":
		return badRequest("the body must be a JSON object")
	case wrongType:
		return badRequest("field %q must be of type %s, not %.40s", mismatch.Field, mismatch.Type, mismatch.Value)
	case err != nil:
		return badRequest("the body is not valid JSON: %v", err)
	case hasLoneSurrogate(body):
		return badRequest(`the body has a \u escape that is half of a surrogate pair, and so is not text`)
	}
	return nil
}

func tooLarge(limit int64) error {
	return badRequest("the body is too large: it cannot exceed %d bytes", limit)
}

// hasLoneSurrogate finds, in valid JSON, what encoding/json would silently replace.
func hasLoneSurrogate(text []byte) bool {
	awaitsLow := false
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 || awaitsLow && at > 0 {
			return awaitsLow
		}
		var unit uint64
		if text = text[at+1:]; text[0] == 'u' {
			unit, _ = strconv.ParseUint(string(text[1:5]), 16, 16)
			text = text[4:]
		}
		if isLow := unit>>10 == 0xDC00>>10; isLow != awaitsLow {
			return true
		}
		text, awaitsLow = text[1:], unit>>10 == 0xD800>>10
	}
}

func badRequest(format string, args ...any) error {
	return proto.Errorf(proto.CodeBadRequest, format, args...)
}

// failure has a code only for the errors that MelonMQ lacks. It tells whether
// anything may have been done.
type failure struct {
	Error string     `json:"error"`
	Code  proto.Code `json:"code,omitempty"`
}

func (c *call) fail(operation string, err error) {
	refusal := proto.AsError(err)
	if !c.counted {
		c.metrics.Failed(operation, string(refusal.Code), c.name)
	}
	reply, status := failure{Error: refusal.Message}, statusOf(refusal.Code)
	switch status {
	case http.StatusUnauthorized: // which has no body in MelonMQ
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		c.w.WriteHeader(status)
		return
	case http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	}
	if status != http.StatusBadRequest && status != http.StatusNotFound {
		reply.Code = refusal.Code
	}
	httpguard.SetRetryAfter(c.w.Header(), refusal)
	writeJSON(c.w, status, reply)
}

func statusOf(code proto.Code) int {
	switch code {
	case proto.CodeUnauthenticated, proto.CodeRevoked, proto.CodeTenantNotFound:
		return http.StatusUnauthorized
	case proto.CodeForbidden, proto.CodeSuspended, proto.CodeOverQuota:
		return http.StatusForbidden
	case proto.CodeRateLimited:
		return http.StatusTooManyRequests
	case proto.CodeQueueNotFound, proto.CodeStreamNotFound, proto.CodeConsumerNotFound:
		return http.StatusNotFound
	case proto.CodeUnavailable, proto.CodeOutcomeUnknown, proto.CodeBusy, proto.CodeThrottled, proto.CodeNoRoom, proto.CodeNoPlacement, proto.CodeConflict:
		return http.StatusServiceUnavailable
	case proto.CodeInternal, proto.CodeDamaged:
		return http.StatusInternalServerError
	default:
		return http.StatusBadRequest
	}
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	writeJSON(w, status, failure{Error: fmt.Sprintf(format, args...)})
}

func writeJSON(w http.ResponseWriter, status int, reply any) {
	httpguard.LimitStall(w, maxStall)
	httpguard.WriteJSON(w, status, "application/json; charset=utf-8", reply)
}
