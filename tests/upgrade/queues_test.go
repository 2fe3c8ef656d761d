package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

// queueSet names an exchange, the classic and the stream queue that it feeds, and a dead-letter queue.
type queueSet struct{ Exchange, Orders, Log, Dead string }

const group = "audit"

func (s queueSet) has(stream string) bool {
	return slices.Contains([]string{s.Orders, s.Log, s.Dead}, proto.QueueName(stream))
}

// order is a message for the exchange. Its body gives it its id.
func (s queueSet) order(body string, partition int) client.Message {
	return client.Message{Exchange: s.Exchange, RoutingKey: "order.new", ID: client.DeriveID(body), Body: []byte(body), Partition: &partition}
}

// queueClient keeps to one node, and says nothing more once that has gone.
type queueClient struct {
	*client.Client
	t *testing.T
}

func connectQueues(t *testing.T, n *harness.Node) queueClient {
	c, err := client.Connect(t.Context(), "melon://"+n.QueueAddr, client.Options{SeedsOnly: true})
	must(t, err)
	t.Cleanup(func() { _ = c.Close(t.Context()) }) // that has ended, so it waits for nothing
	return queueClient{c, t}
}

func (c queueClient) publish(m client.Message) client.Confirmation {
	c.t.Helper()
	confirmation, err := c.Publish(c.t.Context(), m)
	must(c.t, err)
	return confirmation
}

func (c queueClient) consume(queue, group string) *client.Consumer {
	c.t.Helper()
	consumer, err := c.Consume(c.t.Context(), queue, client.ConsumeOptions{Group: group, Prefetch: 1, From: client.FromOffset(0)})
	must(c.t, err)
	return consumer
}

func (c queueClient) next(consumer *client.Consumer) *client.Delivery {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), harness.Patience)
	defer cancel()
	d, err := consumer.Next(ctx)
	must(c.t, err)
	return d
}

// fillQueues leaves an order with a subscriber, which stays until its node is killed.
// It pads the last one by that much, which may earn the queues a checkpoint.
func (f *filler) fillQueues(c queueClient, prefix string, padding int) {
	ctx, set := f.t.Context(), queueSet{prefix + ".shop", prefix + ".orders", prefix + ".log", prefix + ".dead"}
	f.queues = append(f.queues, set)
	must(f.t, c.DeclareQueue(ctx, client.QueueConfig{Name: set.Dead, Durable: true}))
	must(f.t, c.DeclareQueue(ctx, client.QueueConfig{
		Name: set.Orders, Durable: true, ExactlyOnce: true, DedupWindow: forever, DeadLetterQueue: set.Dead, Capacity: 100,
	}))
	must(f.t, c.DeclareStream(ctx, client.StreamConfig{Name: set.Log, Durable: true, ExactlyOnce: true, DedupWindow: forever, Partitions: 2}))
	must(f.t, c.DeclareExchange(ctx, client.ExchangeConfig{Name: set.Exchange, Kind: client.Topic, Durable: true}))
	must(f.t, c.Bind(ctx, client.Binding{Exchange: set.Exchange, Queue: set.Orders, Key: "order.*"}))
	must(f.t, c.Bind(ctx, client.Binding{Exchange: set.Exchange, Queue: set.Log, Key: "#"}))
	must(f.t, c.consume(set.Orders, group).Close(ctx))

	c.publish(set.order("done", 0))
	reader := c.consume(set.Log, group)
	must(f.t, c.next(reader).Ack(ctx))
	must(f.t, reader.Close(ctx))
	c.publish(set.order("rejected", 0))
	c.publish(set.order("held", 1))

	worker := c.consume(set.Orders, "")
	_, err := c.next(worker).AckAndPublish(ctx, client.Message{Queue: set.Dead, Body: []byte("forwarded")})
	must(f.t, err)
	must(f.t, c.next(worker).Reject(ctx))
	c.next(worker)
	awaitOutboxEmpty(f.t, f.js, set)
	c.publish(set.order("waiting"+strings.Repeat(".", padding), 1))
}

// awaitOutboxEmpty waits until the queue has only its three orders, and one of them out.
func awaitOutboxEmpty(t *testing.T, js jetstream.JetStream, set queueSet) {
	own, err := js.Consumer(t.Context(), proto.QueueStream(set.Orders), proto.QueueConsumer)
	must(t, err)
	awaitUnacknowledged(t, own, 1)
	harness.Await(t, "the forwarded message to leave", func() error {
		stream, err := js.Stream(t.Context(), proto.QueueStream(set.Orders))
		if err == nil && stream.CachedInfo().State.Msgs != 3 {
			err = fmt.Errorf("the queue is %+v", stream.CachedInfo().State)
		}
		return err
	})
}

func wantQueuesGoOn(c queueClient, set queueSet) {
	c.t.Helper()
	if got := c.publish(set.order("done", 0)); !got.Duplicate || got.Routed != 2 {
		c.t.Fatalf("repeating an order gave %+v, want a duplicate in two queues", got)
	}
	c.publish(set.order("later", 0))
	c.wantDrained(set.Orders, "", "held, delivery 2", "later, delivery 1", "waiting, delivery 1")
	c.wantDrained(set.Orders, group, "done, delivery 1", "held, delivery 1", "later, delivery 1", "rejected, delivery 1", "waiting, delivery 1")
	c.wantDrained(set.Dead, "", "forwarded, delivery 1", "rejected, delivery 1")
	c.wantDrained(set.Log, group, "held at 1:0", "later at 0:2", "rejected at 0:1", "waiting at 1:1")
}

// wantDrained acknowledges as many deliveries as are wanted, which are given sorted.
func (c queueClient) wantDrained(queue, group string, want ...string) {
	c.t.Helper()
	location, err := c.Locate(c.t.Context(), queue)
	must(c.t, err)
	consumer := c.consume(queue, group)
	var got []string
	for range want {
		d := c.next(consumer)
		must(c.t, d.Ack(c.t.Context()))
		if body := strings.TrimRight(string(d.Body), "."); location.Partitions == 0 {
			got = append(got, fmt.Sprintf("%s, delivery %d", body, d.Count))
		} else {
			got = append(got, fmt.Sprintf("%s at %d:%d", body, d.Partition, d.Offset))
		}
	}
	must(c.t, consumer.Close(c.t.Context()))
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Fatalf("group %q of %s got %q, want %q", group, queue, got, want)
	}
}
