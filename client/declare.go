package client

import (
	"cmp"
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto/queuewire"
)

// QueueConfig describes a classic queue, whose consumers compete for its messages.
// A number or a time that is zero takes the cluster's default.
type QueueConfig struct {
	Name string
	// Durable spares it from being deleted when empty and unused. Every queue is replicated and on disk.
	Durable  bool
	Replicas int
	// ExactlyOnce drops a message whose ID it has seen within DedupWindow.
	ExactlyOnce bool
	DedupWindow time.Duration
	// DefaultTTL is for the messages that have no TTL. It may be up to 24 days.
	DefaultTTL time.Duration

	// DeadLetterQueue gets the messages that expire, are rejected, or fail MaxDeliveries times.
	DeadLetterQueue string
	MaxDeliveries   int
	// AckTimeout is how long a delivery may stay unsettled, before it counts as failed.
	AckTimeout time.Duration
	// Capacity is the number of undelivered messages at which publishers are held back.
	Capacity int64
}

// DeclareQueue creates a classic queue. If it exists, it keeps the settings that it has.
func (c *Client) DeclareQueue(ctx context.Context, q QueueConfig) error {
	var n numbers
	request := &queuewire.DeclareQueue{
		Queue: q.Name, Durable: q.Durable, ExactlyOnce: q.ExactlyOnce,
		Replicas:        count[int32](&n, "Replicas", int64(q.Replicas)),
		DedupWindowMs:   millis[int64](&n, "DedupWindow", q.DedupWindow),
		DefaultTTLMs:    millis[int32](&n, "DefaultTTL", q.DefaultTTL),
		DeadLetterQueue: queuewire.Optional[string]{Value: q.DeadLetterQueue, Valid: q.DeadLetterQueue != ""},
		MaxDeliveries:   count[int64](&n, "MaxDeliveries", int64(q.MaxDeliveries)),
		AckTimeoutMs:    millis[int64](&n, "AckTimeout", q.AckTimeout),
		Capacity:        count[int64](&n, "Capacity", q.Capacity),
	}
	if n.err != nil {
		return n.err
	}
	return c.request(ctx, "declare queue", q.Name, queuewire.TypeDeclareQueue, request, nil)
}

// StreamConfig describes a stream queue, whose entries stay to be read again.
// A number or a time that is zero takes the cluster's default.
type StreamConfig struct {
	Name string
	// These are as in QueueConfig, except that no stream queue is deleted for being unused.
	Durable     bool
	Replicas    int
	ExactlyOnce bool
	DedupWindow time.Duration
	DefaultTTL  time.Duration

	// Partitions is 1 by default. Each keeps its order, and has one reader in a group.
	Partitions int
	// MaxLength and MaxAge bound what each partition keeps.
	MaxLength int64
	MaxAge    time.Duration
}

// DeclareStream creates a stream queue. If it exists, it keeps the settings that it has.
func (c *Client) DeclareStream(ctx context.Context, s StreamConfig) error {
	var n numbers
	request := &queuewire.DeclareQueue{
		Queue: s.Name, Mode: queuewire.ModeStream, Durable: s.Durable, ExactlyOnce: s.ExactlyOnce,
		Replicas:         count[int32](&n, "Replicas", int64(s.Replicas)),
		DedupWindowMs:    millis[int64](&n, "DedupWindow", s.DedupWindow),
		DefaultTTLMs:     millis[int32](&n, "DefaultTTL", s.DefaultTTL),
		StreamPartitions: count[int32](&n, "Partitions", int64(s.Partitions)),
		StreamMaxLength:  count[int32](&n, "MaxLength", s.MaxLength),
		StreamMaxAgeMs:   millis[int64](&n, "MaxAge", s.MaxAge),
	}
	if n.err != nil {
		return n.err
	}
	return c.request(ctx, "declare stream", s.Name, queuewire.TypeDeclareQueue, request, nil)
}

// ExchangeKind says how an exchange compares a message's routing key with a binding's.
type ExchangeKind string

// The kinds of exchange.
const (
	Direct ExchangeKind = "direct" // the whole key
	Fanout ExchangeKind = "fanout" // not at all
	Topic  ExchangeKind = "topic"  // word by word, between dots: * matches one, and # any number
)

// ExchangeConfig describes an exchange, which copies messages to the queues that are bound to it.
type ExchangeConfig struct {
	Name string
	// Kind is Direct by default.
	Kind ExchangeKind
	// Durable is only recorded: every exchange lasts until it is deleted.
	Durable bool
}

// DeclareExchange creates an exchange. If it exists, it takes these settings and keeps its bindings.
func (c *Client) DeclareExchange(ctx context.Context, e ExchangeConfig) error {
	request := &queuewire.DeclareExchange{Exchange: e.Name, Type: string(cmp.Or(e.Kind, Direct)), Durable: e.Durable}
	return c.request(ctx, "declare exchange", e.Name, queuewire.TypeDeclareExchange, request, nil)
}

// Binding sends a queue those of an exchange's messages that match Key.
type Binding struct {
	Exchange, Queue, Key string
}

// Bind adds a binding, unless it is there. The exchange must exist, but the queue need not.
func (c *Client) Bind(ctx context.Context, b Binding) error {
	return c.request(ctx, "bind to", b.Exchange, queuewire.TypeBind, b.payload(), nil)
}

// Unbind removes a binding, if it is there.
func (c *Client) Unbind(ctx context.Context, b Binding) error {
	return c.request(ctx, "unbind from", b.Exchange, queuewire.TypeUnbind, b.payload(), nil)
}

func (b Binding) payload() *queuewire.Binding {
	return &queuewire.Binding{Exchange: b.Exchange, Queue: b.Queue, RoutingKey: b.Key}
}
