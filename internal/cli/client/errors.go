package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const maxRefusalBytes = 1 << 20

var errTimedOut = errors.New("timed out")

// Refusal is an error reply of the API.
type Refusal struct {
	Code    proto.Code `json:"code"`
	Message string     `json:"message"`
	Reply   []byte     `json:"-"` // as it came
}

func (r *Refusal) Error() string { return r.Message }

// silence is a server's failure to give a whole answer.
type silence struct {
	server string
	sent   bool // it may have got the request
	cause  error
}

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

func readRefusal(server string, response *http.Response) error {
	raw, err := io.ReadAll(io.LimitReader(replyBody{response.Body, server}, maxRefusalBytes))
	if err != nil {
		return err
	}
	var reply struct {
		Error *Refusal `json:"error"`
	}
	if json.Unmarshal(raw, &reply) == nil && reply.Error != nil && reply.Error.Code != "" {
		reply.Error.Reply = raw
		return reply.Error
	}
	if response.StatusCode >= http.StatusInternalServerError { // a proxy whose node has gone
		return &silence{server: server, sent: true, cause: errors.New(response.Status)}
	}
	return fmt.Errorf("%s answered %q, which is not from Flotilla's operations API", server, response.Status)
}

// summarize makes one error of every server's. A refusal says most, unless it
// would hide that another server may have acted.
func summarize(failures []error) error {
	if i := slices.IndexFunc(failures, MayHaveActed); i >= 0 {
		return failures[i]
	}
	if i := slices.IndexFunc(failures, func(err error) bool { return Code(err) != "" }); i >= 0 {
		return failures[i]
	}
	return errors.Join(failures...)
}

// Code returns the code of the Refusal in err's chain, if there is one.
func Code(err error) proto.Code {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return ""
}

// Transient reports whether another server, or a later attempt, might do better.
func Transient(err error) bool {
	switch Code(err) {
	case proto.CodeBusy, proto.CodeUnavailable, proto.CodeOutcomeUnknown, schema.CodeNotReady:
		return true
	}
	_, silent := errors.AsType[*silence](err)
	return silent
}

// MayHaveActed reports whether a request that failed may still have taken effect.
func MayHaveActed(err error) bool {
	if s, ok := errors.AsType[*silence](err); ok {
		return s.sent
	}
	return Code(err) == proto.CodeOutcomeUnknown
}

// BrokeOff reports whether err means that a server took the request, and went away.
func BrokeOff(err error) bool {
	s, ok := errors.AsType[*silence](err)
	return ok && s.sent && !errors.Is(s.cause, errTimedOut)
}

// Unreachable reports whether err means that no server could be connected to.
func Unreachable(err error) bool {
	s, ok := errors.AsType[*silence](err)
	return ok && !s.sent
}
