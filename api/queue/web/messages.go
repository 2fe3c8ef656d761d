package web

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// maxPublishBytes allows for a message whose every byte is escaped.
func (h *Handler) maxPublishBytes() int64 {
	return int64(len(`\u0000`))*int64(h.config.MaxMessageSize) + maxFieldBytes
}

// published has no success for a message that was dropped, and then says why.
type published struct {
	Success   bool   `json:"success"`
	MessageID string `json:"messageId"`
	Duplicate bool   `json:"duplicate,omitempty"`
	Expired   bool   `json:"expired,omitempty"`
}

func (c *call) publish() (any, error) {
	arrived := time.Now()
	message, err := c.readMessage()
	if err != nil {
		return nil, err
	}
	places := c.publishing.Share(c.tenant)
	defer places.Add(1)
	if err := admit(places, "publishes"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), publishTime)
	defer cancel()
	receipts := make(chan proto.QueueReceipt, 1)
	c.session.Send(ctx, message, func(receipt proto.QueueReceipt) { receipts <- receipt })
	receipt := <-receipts
	c.metrics.Published(metrics.HTTP, message, c.session.QueueLeader(message.Queue), receipt, time.Since(arrived))
	c.counted = true
	return published{!receipt.Duplicate && !receipt.Expired, message.ID, receipt.Duplicate, receipt.Expired}, receipt.Err.Err()
}

func (c *call) readMessage() (*proto.QueueMessage, error) {
	var request struct {
		Message   *string `json:"message"`
		TTL       *int32  `json:"ttlMs"`
		MessageID *string `json:"messageId"`
	}
	if err := c.decode(&request, c.maxPublishBytes()); err != nil {
		return nil, err
	}
	queue, group, err := c.target()
	id, validID := "", true
	if request.MessageID != nil {
		id, validID = queuewire.ParseID(*request.MessageID)
	}
	switch {
	case err != nil:
		return nil, err
	case group != "":
		return nil, badRequest("a group takes no messages of its own: publish to %q, which reaches all its groups", queue)
	case request.Message == nil:
		return nil, badRequest(`field "message" is missing or null`)
	case len(*request.Message) > c.config.MaxMessageSize:
		return nil, proto.Errorf(proto.CodeMessageTooLarge, "the message is too large: it has %d bytes, and the limit is %d", len(*request.Message), c.config.MaxMessageSize)
	case !validID:
		return nil, badRequest(`field "messageId" must be a UUID with hyphens, not %.60q`, *request.MessageID)
	}
	return &proto.QueueMessage{
		Queue: queue, ID: cmp.Or(id, queuewire.NewID()), Body: []byte(*request.Message), TTL: ttlOf(request.TTL),
		Trace: httpguard.TraceContext(c.r), MustExist: true,
	}, nil
}

func ttlOf(milliseconds *int32) time.Duration {
	if milliseconds == nil {
		return 0
	}
	return max(time.Duration(*milliseconds)*time.Millisecond, proto.Instant)
}

type consumed struct {
	MessageID string `json:"messageId"`
	Message   string `json:"message"`
	// Base64 is there for a body that is not UTF-8. Message then has U+FFFD for the
	// offending bytes, and the queue no longer has the original.
	Base64      []byte `json:"messageBase64,omitempty"`
	Redelivered bool   `json:"redelivered"`
	TraceParent string `json:"traceparent,omitempty"`
	TraceState  string `json:"tracestate,omitempty"`
}

var errLeaving = proto.Errorf(proto.CodeUnavailable, "this node is shutting down; use another")

func (c *call) consume() (any, error) {
	arrived := time.Now()
	queue, group, err := c.target()
	if err != nil {
		return nil, err
	}
	places := c.consuming.Share(c.tenant)
	defer places.Add(1)
	if err := admit(places, "consumes"); err != nil {
		return nil, err
	}
	if c.leaving.Err() != nil {
		return nil, errLeaving
	}
	// Only once the body is read does the server notice that the client has gone.
	if _, err := io.Copy(io.Discard, http.MaxBytesReader(c.w, c.r.Body, maxFieldBytes)); err != nil {
		return nil, badRequest("the body could not be read: %v", err)
	}
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	defer context.AfterFunc(c.leaving, cancel)()
	delivery, err := c.session.Receive(ctx, queue, group, pollTime)
	switch {
	case delivery != nil:
	case c.leaving.Err() != nil:
		return nil, errLeaving
	default:
		return map[string]any{"message": nil}, err
	}
	c.metrics.Consumed(metrics.HTTP, queue, delivery.Redelivered, time.Since(arrived))
	reply := consumed{
		MessageID: delivery.ID, Message: string(delivery.Body), Redelivered: delivery.Redelivered,
		TraceParent: delivery.Trace.Parent, TraceState: delivery.Trace.State,
	}
	if !utf8.Valid(delivery.Body) {
		reply.Base64 = delivery.Body
	}
	return reply, nil
}

// admit takes a place for a request that may wait, even if it refuses it.
func admit(places httpguard.Share, what string) error {
	if places.Add(-1) < 0 {
		return proto.Errorf(proto.CodeBusy, "this node has its limit of %s under way; use another node, or try again", what)
	}
	return nil
}
