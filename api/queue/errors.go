package queue

import (
	"errors"
	"fmt"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

var (
	errAbandoned = proto.Errorf(proto.CodeUnavailable, "the connection is closing; nothing was done")
	// Users' code looks for the first words.
	errForeignTag = proto.Errorf(queuewire.CodeUnknownTag, "Delivery tag does not belong to this connection, or was already settled")
)

func badRequest(format string, args ...any) error {
	return proto.Errorf(proto.CodeBadRequest, format, args...)
}

// redirect refuses a request that the client would rather make to the queue's leader.
type redirect struct{ queue, leader, address string }

func (r *redirect) Error() string {
	return fmt.Sprintf("queue %q is led by node %s, at %s", r.queue, r.leader, r.address)
}

// refuse answers with an error, and counts it.
func (c *conn) refuse(r *request, err error) {
	reply, code := c.describeError(r.kind, err)
	operation := "frame"
	if r.known {
		operation = strings.ToLower(string(r.kind))
	}
	counts := c.metrics
	if counts == nil {
		counts = c.server.config.Metrics.Strangers()
	}
	counts.Failed(operation, string(code), "")
	c.fail(r, reply)
}

func (c *conn) fail(r *request, reply *queuewire.Error) {
	r.kind = queuewire.TypeError
	c.out.answer(r, reply)
}

func (c *conn) describeError(request queuewire.Type, err error) (*queuewire.Error, proto.Code) {
	reply, code := &queuewire.Error{Message: err.Error()}, proto.CodeOf(err)
	if to, ok := errors.AsType[*redirect](err); ok {
		code, reply.Leader, reply.Address = queuewire.CodeRedirect, to.leader, to.address
	}
	if wait := retryAfter(err); wait > 0 {
		code, reply.RetryAfterMs = proto.CodeThrottled, wait.Milliseconds()
	}
	if request == queuewire.TypeAuth {
		reply.Success = queuewire.Some(false)
	}
	if c.extended.Load() || !melonHas(code) {
		reply.Code = queuewire.Some(code)
	}
	return reply, code
}

// melonHas reports whether MelonMQ has such an error, and so sends it with a null code.
func melonHas(code proto.Code) bool {
	switch code {
	case queuewire.CodeBadFrame, proto.CodeUnauthenticated, queuewire.CodeUnknownTag,
		proto.CodeBadRequest, proto.CodeMessageTooLarge, proto.CodeLimit, proto.CodeQueueNotFound, proto.CodeExchangeNotFound:
		return true
	}
	return false
}
