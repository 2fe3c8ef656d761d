package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

type (
	// Consumer describes a consumer.
	Consumer = schema.Consumer
	// ConsumerConfig is a consumer's settings.
	ConsumerConfig = schema.ConsumerConfig
	// ConsumerPatch sets the fields of a ConsumerConfig that are not nil. The others stay
	// as they are, or in a new consumer take their defaults.
	ConsumerPatch = schema.ConsumerPatch
	// Pin is the client that a priority group is pinned to.
	Pin = schema.Pin
	// Pause holds a consumer's deliveries back, either Until a time or For a while.
	Pause = schema.Pause
	// PullOptions ask for up to Batch messages, and wait up to Wait for the first.
	PullOptions = schema.Pull
	// Delivery is a message that a consumer has been given.
	Delivery = schema.Delivery
	// Ack is one verdict on the deliveries of the messages at Seqs.
	Ack = schema.Ack

	// StartPolicy says where a consumer begins.
	StartPolicy = proto.StartPolicy
	// AckPolicy says what settles a delivery.
	AckPolicy = proto.AckPolicy
	// OrderBy says what a message's ordering key is.
	OrderBy = proto.OrderBy
	// PriorityPolicy says which waiting pulls are served.
	PriorityPolicy = proto.PriorityPolicy
)

// The values of StartPolicy.
const (
	StartAll            = proto.StartAll
	StartLast           = proto.StartLast
	StartNew            = proto.StartNew
	StartAtSeq          = proto.StartAtSeq
	StartAtTime         = proto.StartAtTime
	StartLastPerSubject = proto.StartLastPerSubject
)

// The values of AckPolicy.
const (
	AckNone     = proto.AckNone
	AckAll      = proto.AckAll // an ack settles every earlier delivery too
	AckExplicit = proto.AckExplicit
)

// The values of OrderBy.
const (
	Unordered      = proto.Unordered
	OrderBySubject = proto.OrderBySubject
	OrderByHeader  = proto.OrderByHeader
)

// The values of PriorityPolicy.
const (
	PriorityNone     = proto.PriorityNone     // all, in turn
	PriorityOverflow = proto.PriorityOverflow // those whose thresholds are met
	PriorityPinned   = proto.PriorityPinned   // one client's, until it falls silent
	PriorityRanked   = proto.PriorityRanked   // those of the lowest Rank
)

// The values of Ack.Kind.
const (
	KindAck      = schema.KindAck
	KindNak      = schema.KindNak      // deliver again, after Delay
	KindTerm     = schema.KindTerm     // never deliver again
	KindProgress = schema.KindProgress // restart the ack deadline
)

func consumerRoute(stream, name string, below ...string) []string {
	return append([]string{"streams", stream, "consumers", name}, below...)
}

// Consumers lists a stream's consumers, by name.
func (c *Client) Consumers(ctx context.Context, stream string, options ListOptions) (ConsumerList, error) {
	return call[ConsumerList](ctx, c, options.request("streams", stream, "consumers"))
}

// DurableConsumers lists those of all streams, by stream and then by name. A Search looks in
// both names, joined by a slash.
func (c *Client) DurableConsumers(ctx context.Context, options ListOptions) (ConsumerList, error) {
	return call[ConsumerList](ctx, c, options.request("consumers"))
}

// Consumer describes a consumer.
func (c *Client) Consumer(ctx context.Context, stream, name string) (Consumer, error) {
	return call[Consumer](ctx, c, get(consumerRoute(stream, name)...))
}

// PutConsumer creates a durable consumer, or changes one, which keeps its position.
func (c *Client) PutConsumer(ctx context.Context, stream, name string, patch ConsumerPatch) (Consumer, error) {
	return call[Consumer](ctx, c, request{method: http.MethodPut, route: consumerRoute(stream, name), effect: actsOnce, json: patch})
}

// DeleteConsumer deletes a consumer, and so its position.
func (c *Client) DeleteConsumer(ctx context.Context, stream, name string) error {
	return c.do(ctx, remove(consumerRoute(stream, name)...))
}

// PauseConsumer holds a consumer's deliveries back.
func (c *Client) PauseConsumer(ctx context.Context, stream, name string, pause Pause) (Consumer, error) {
	return call[Consumer](ctx, c, post(actsOnce, pause, consumerRoute(stream, name, "pause")...))
}

// ResumeConsumer ends a consumer's pause.
func (c *Client) ResumeConsumer(ctx context.Context, stream, name string) (Consumer, error) {
	return call[Consumer](ctx, c, post(actsOnce, nil, consumerRoute(stream, name, "resume")...))
}

// UnpinConsumer frees a priority group for the next client that pulls.
func (c *Client) UnpinConsumer(ctx context.Context, stream, name, group string) (Consumer, error) {
	return call[Consumer](ctx, c, post(actsEachTime, schema.Unpin{Group: group}, consumerRoute(stream, name, "unpin")...))
}

// Pull takes a consumer's next messages, and returns as soon as there are any. It returns
// none, and no error, if the wait ends first.
func (c *Client) Pull(ctx context.Context, stream, consumer string, options PullOptions) ([]Delivery, error) {
	r := post(actsEachTime, options, consumerRoute(stream, consumer, "pull")...)
	r.wait = time.Duration(options.Wait)
	reply, err := call[schema.Deliveries](ctx, c, r)
	return reply.Messages, err
}

// Ack returns once a verdict on deliveries is committed.
func (c *Client) Ack(ctx context.Context, stream, consumer string, ack Ack) error {
	effect := actsOnce
	if ack.Kind == KindNak {
		effect = actsEachTime // sent again, it could take back the next delivery too
	}
	return c.do(ctx, post(effect, ack, consumerRoute(stream, consumer, "ack")...))
}
