package sqs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxStall is how long a client may keep a reply waiting.
	maxStall = time.Minute
	// maxPresized is how much of a body's announced length is believed before it arrives.
	maxPresized = 16 << 10
	// maxDrained is how much of a refused body is still read. Many clients look for a
	// reply only once they have sent everything.
	maxDrained = 64 << 20
)

// action serves a request whose shape decode fills in.
type action func(c *call, decode func(shape any) error) (result any, err error)

var actions = map[string]action{
	"CreateQueue":        typed((*call).createQueue),
	"DeleteQueue":        typed((*call).deleteQueue),
	"PurgeQueue":         typed((*call).purgeQueue),
	"GetQueueUrl":        typed((*call).getQueueURL),
	"ListQueues":         typed((*call).listQueues),
	"GetQueueAttributes": typed((*call).getQueueAttributes),
	"SetQueueAttributes": typed((*call).setQueueAttributes),

	"SendMessage":                  typed((*call).sendMessage),
	"SendMessageBatch":             typed((*call).sendMessageBatch),
	"ReceiveMessage":               typed((*call).receiveMessage),
	"DeleteMessage":                typed((*call).deleteMessage),
	"DeleteMessageBatch":           typed((*call).deleteMessageBatch),
	"ChangeMessageVisibility":      typed((*call).changeVisibility),
	"ChangeMessageVisibilityBatch": typed((*call).changeVisibilityBatch),

	"ListDeadLetterSourceQueues": typed((*call).listDeadLetterSources),
	"StartMessageMoveTask":       typed((*call).startMoveTask),
	"CancelMessageMoveTask":      typed((*call).cancelMoveTask),
	"ListMessageMoveTasks":       typed((*call).listMoveTasks),

	"TagQueue":         typed((*call).tagQueue),
	"UntagQueue":       typed((*call).untagQueue),
	"ListQueueTags":    typed((*call).listQueueTags),
	"AddPermission":    typed((*call).addPermission),
	"RemovePermission": typed((*call).removePermission),
}

// Actions lists all that a Handler serves, by name.
func Actions() []string { return slices.Sorted(maps.Keys(actions)) }

func typed[Request, Result any](serve func(*call, *Request) (*Result, error)) action {
	return func(c *call, decode func(any) error) (any, error) {
		var request Request
		if err := decode(&request); err != nil {
			return nil, err
		}
		return serve(c, &request)
	}
}

// call is one request.
type call struct {
	*Handler
	ctx   context.Context
	r     *http.Request
	meter httpguard.Meter
	// replyCharge is the room that the reply has taken.
	replyCharge int64

	action  string
	session Session // nil until the login
	caller  proto.Identity
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{Handler: h, ctx: r.Context(), r: r, meter: httpguard.Meter{Body: r.Body}}
	defer c.meter.Release()
	defer c.chargeReply(0)
	protocol, header, id := wire.ProtocolOf(r), w.Header(), uuid.NewString()
	header.Set("X-Amzn-Requestid", id)
	httpguard.SetHeaders(header)

	result, err := c.serve(protocol)
	if c.session != nil {
		c.session.Close()
	}
	if h.leaving.Err() != nil {
		header.Set("Connection", "close") // the next one may reach another node
	}
	if err == nil {
		c.reply(w, http.StatusOK, protocol.Result(header, c.action, id, result))
		return
	}
	failure := translate(err)
	httpguard.SetRetryAfter(header, proto.AsError(err))
	if failure.Fault == wire.InternalFailure {
		h.config.Logger.Error().Err(err).Str("action", c.action).Str("request", id).Msg("an SQS request failed")
	}
	c.reply(w, failure.Status, protocol.Failure(header, id, failure))
}

func (c *call) serve(protocol wire.Protocol) (result any, err error) {
	if c.r.Method != http.MethodPost && c.r.Method != http.MethodGet {
		return nil, wire.UnsupportedOperation.Errorf("The method must be POST or GET, not %.20s.", c.r.Method)
	}
	body, err := c.admit()
	if err != nil {
		return nil, err
	}
	name, decode, err := protocol.Parse(c.r, body)
	if err != nil {
		return nil, err
	}
	act := actions[name]
	if act == nil {
		return nil, wire.InvalidAction.Errorf("The action %.100s is not valid for this endpoint.", name)
	}
	c.action = name
	return act(c, decode)
}

// readBody charges the body to a tenant.
func (c *call) readBody(tenant string) ([]byte, error) {
	c.meter.Room = c.bodies.Share(tenant)
	body := bytes.NewBuffer(make([]byte, 0, min(max(c.r.ContentLength, 0), maxPresized)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(&c.meter, wire.MaxRequestBytes+1))
	switch {
	case body.Len() > wire.MaxRequestBytes:
		err = wire.TooLarge(c.r, body.Bytes())
	case err == nil:
		return body.Bytes(), nil
	case !errors.Is(err, httpguard.ErrTooMuchBuffered):
		return nil, wire.MalformedInput.Errorf("The request's body could not be read: %v.", err)
	}
	c.meter.Release()
	c.drain()
	return nil, err
}

func (c *call) drain() {
	_, _ = io.CopyN(io.Discard, c.r.Body, maxDrained) // the request is refused in any case
}

// chargeReply replaces the reply's charge with that for size bytes. It reports whether
// the reply is free, or within its tenant's share.
func (c *call) chargeReply(size int) bool {
	before := c.replyCharge
	c.replyCharge = int64(max(size-httpguard.UnmeteredBytes, 0))
	if before == 0 && c.replyCharge == 0 {
		return true
	}
	return c.replies.Share(c.caller.Tenant).Add(before-c.replyCharge) >= 0 || c.replyCharge == 0
}

// reply charges a body for as long as its client takes to read it. It cannot be refused
// by now, so it may overdraw the share, which then turns away what would add to it.
func (c *call) reply(w http.ResponseWriter, status int, body []byte) {
	c.chargeReply(len(body))
	httpguard.LimitStall(w, maxStall)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // it fails only once the client has gone
}
