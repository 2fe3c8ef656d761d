package conformance

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/tests/harness"
)

type goDriver struct {
	client     *client.Client
	consumers  handles[*client.Consumer]
	deliveries handles[*client.Delivery]
}

func newGoDriver(t *testing.T) driver {
	d := &goDriver{}
	t.Cleanup(func() {
		if d.client != nil {
			d.do(command{Op: "close"})
		}
	})
	return d
}

func (d *goDriver) do(c command) (r reply) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(millis(c.TimeoutMs), harness.Patience))
	defer cancel()
	if err := d.run(ctx, c, &r); err != nil {
		r.Failure = &failure{Outcome: "untyped", Code: client.ErrorCode(err), Message: err.Error()}
		for outcome, sentinel := range map[string]error{refused: client.ErrRefused, unavailable: client.ErrUnavailable, unknown: client.ErrOutcomeUnknown} {
			if errors.Is(err, sentinel) {
				r.Failure.Outcome = outcome
			}
		}
	}
	return r
}

func (d *goDriver) run(ctx context.Context, c command, r *reply) error {
	switch c.Op {
	case "connect":
		return d.connect(ctx, c)
	case "close":
		return d.client.Close(ctx)
	case "declare":
		return d.declare(ctx, c.Queue, c.Settings)
	case "declareExchange":
		return d.client.DeclareExchange(ctx, client.ExchangeConfig{Name: c.Exchange, Kind: client.ExchangeKind(c.Kind)})
	case "bind":
		return d.client.Bind(ctx, client.Binding{Exchange: c.Exchange, Queue: c.Queue, Key: c.RoutingKey})
	case "unbind":
		return d.client.Unbind(ctx, client.Binding{Exchange: c.Exchange, Queue: c.Queue, Key: c.RoutingKey})
	case "locate":
		return d.locate(ctx, c.Queue, r)
	case "publish":
		return d.publish(ctx, goMessages(c.Messages), r)
	case "consume", "follow":
		return d.consume(ctx, c, r)
	case "next":
		return d.next(ctx, d.consumers.get(c.Consumer), r)
	case "unsubscribe":
		return d.consumers.get(c.Consumer).Close(ctx)
	default:
		return settle(ctx, d.deliveries.get(c.Delivery), c, r)
	}
}

func (d *goDriver) connect(ctx context.Context, c command) (err error) {
	options := client.Options{SeedsOnly: c.SeedsOnly}
	if c.CA != "" {
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		options.TLS.RootCAs.AppendCertsFromPEM([]byte(c.CA))
	}
	d.client, err = client.Connect(ctx, c.URL, options)
	return err
}

func (d *goDriver) declare(ctx context.Context, name string, s settings) error {
	if s.Partitions > 0 {
		return d.client.DeclareStream(ctx, client.StreamConfig{Name: name, ExactlyOnce: s.ExactlyOnce, Partitions: s.Partitions, MaxLength: s.MaxLength})
	}
	return d.client.DeclareQueue(ctx, client.QueueConfig{
		Name: name, ExactlyOnce: s.ExactlyOnce, DeadLetterQueue: s.DeadLetterQueue, MaxDeliveries: s.MaxDeliveries, Capacity: s.Capacity,
	})
}

func (d *goDriver) locate(ctx context.Context, queue string, r *reply) error {
	location, err := d.client.Locate(ctx, queue)
	r.Leader, r.Partitions = location.Leader, location.Partitions
	for _, n := range d.client.Nodes() {
		r.Nodes = append(r.Nodes, n.Name)
	}
	return err
}

func (d *goDriver) publish(ctx context.Context, messages []client.Message, r *reply) error {
	if len(messages) == 1 {
		c, err := d.client.Publish(ctx, messages[0])
		r.Confirmations = []confirmation{{c.ID, c.Routed, c.Duplicate}}
		return err
	}
	var pipeline []*client.Pending
	for _, m := range messages {
		pending, err := d.client.PublishAsync(ctx, m)
		if err != nil {
			return err
		}
		pipeline = append(pipeline, pending)
	}
	for _, pending := range pipeline {
		c, err := pending.Wait(ctx)
		if err != nil {
			return err
		}
		r.Confirmations = append(r.Confirmations, confirmation{c.ID, c.Routed, c.Duplicate})
	}
	return nil
}

func (d *goDriver) consume(ctx context.Context, c command, r *reply) error {
	options := client.ConsumeOptions{Group: c.Group, Prefetch: c.Prefetch}
	if c.Positions != nil {
		options.From = client.FromPositions(c.Positions)
	} else if c.From != nil {
		options.From = client.FromOffset(*c.From)
	}
	consumer, err := d.client.Consume(ctx, c.Queue, options)
	r.Consumer = d.consumers.add(consumer)
	return err
}

func (d *goDriver) next(ctx context.Context, consumer *client.Consumer, r *reply) error {
	got, err := consumer.Next(ctx)
	if r.Ended = errors.Is(err, client.ErrClosed); r.Ended {
		return nil
	}
	if err == nil {
		r.Delivery = delivery{d.deliveries.add(got), got.ID, got.Body, got.Time, got.Count, got.Redelivered, got.Partition, got.Offset}
	}
	return err
}

func settle(ctx context.Context, d *client.Delivery, c command, r *reply) (err error) {
	switch c.Op {
	case "ack":
		return d.Ack(ctx)
	case "nack":
		return d.Nack(ctx)
	case "reject":
		return d.Reject(ctx)
	case "touch":
		if err = d.Touch(ctx); client.ErrorCode(err) == "stale" {
			return nil
		}
		r.Applied = true
	case "ackAndPublish":
		r.Applied, err = d.AckAndPublish(ctx, goMessages(c.Messages)...)
	default:
		panic("no such operation: " + c.Op)
	}
	return err
}

func goMessages(messages []message) (converted []client.Message) {
	for _, m := range messages {
		converted = append(converted, client.Message{
			Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, ID: m.ID, Body: m.Body,
			TTL: millis(m.TTLMs), Partition: m.Partition, PartitionKey: m.PartitionKey,
		})
	}
	return converted
}

func millis(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// handles numbers things, so that commands can name them.
type handles[T any] struct {
	mu    sync.Mutex
	items []T
}

func (h *handles[T]) add(item T) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.items = append(h.items, item)
	return len(h.items) - 1
}

func (h *handles[T]) get(handle int) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.items[handle]
}
