package compat

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func legacy(t *testing.T, node int) nats.JetStreamContext {
	t.Helper()
	js, err := connect(t, node).JetStream(nats.MaxWait(patience))
	check(t, err)
	return js
}

func TestLegacyAPI(t *testing.T) {
	t.Parallel()
	name, admin, worker := uniqueName(t), legacy(t, 0), legacy(t, 1)
	subject := name + ".a"
	_, err := admin.AddStream(&nats.StreamConfig{Name: name, Subjects: []string{name + ".*"}, Replicas: 3, AllowDirect: true})
	check(t, err)
	afterCreate()
	for _, id := range []string{"1", "2", "2", "3"} {
		_, err = worker.Publish(subject, []byte(id), nats.MsgId(id), nats.ExpectStream(name))
		check(t, err)
	}

	// It finds the stream by subject, and creates the consumer. The second time, it
	// compares the consumer with its options.
	options := []nats.SubOpt{nats.AckWait(patience), nats.MaxDeliver(5), nats.MaxAckPending(10), nats.DeliverAll()}
	_, err = admin.PullSubscribe(subject, "durable", options...)
	check(t, err)
	afterCreate()
	sub, err := worker.PullSubscribe(subject, "durable", options...)
	check(t, err)
	messages, err := sub.Fetch(3)
	check(t, err)
	equal(t, "messages", len(messages), 3)
	for _, m := range messages {
		check(t, m.AckSync())
	}
	_, err = sub.Fetch(2, nats.MaxWait(moment))
	wantError(t, err, nats.ErrTimeout)
	atOnce(t, "the ack floor", func() error {
		info, err := admin.ConsumerInfo(name, "durable")
		check(t, err)
		return differ(info.AckFloor.Stream, 3)
	})

	last, err := admin.GetLastMsg(name, subject, nats.DirectGet())
	check(t, err)
	equal(t, "the last message", string(last.Data), "3")
	check(t, admin.DeleteMsg(name, 1))
	_, err = admin.GetMsg(name, 1)
	wantError(t, err, nats.ErrMsgNotFound)
	check(t, admin.PurgeStream(name))
	check(t, admin.DeleteStream(name))
	_, err = worker.StreamInfo(name)
	wantError(t, err, nats.ErrStreamNotFound)
}

func TestLegacyEphemeralConsumer(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a")
	sub, err := legacy(t, 2).PullSubscribe(a.subject("*"), "", nats.InactiveThreshold(time.Hour))
	check(t, err)
	afterCreate()
	batch, err := sub.FetchBatch(1)
	check(t, err)
	m := <-batch.Messages()
	check(t, batch.Error())
	equal(t, "body", string(m.Data), "a")

	check(t, sub.Unsubscribe())
	harness.Await(t, "the consumer to go with its subscription", func() error {
		info, err := a.stream.Info(t.Context())
		check(t, err)
		return differ(info.State.Consumers, 0)
	})
}

func TestLegacyPushSubscription(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a")
	p := a.pusher(jetstream.ConsumerConfig{})
	js, bind := legacy(t, 2), nats.Bind(a.name, "push")
	sub, err := js.SubscribeSync("", bind)
	check(t, err)
	m, err := sub.NextMsg(patience)
	check(t, err)
	check(t, m.AckSync())
	if _, err := js.SubscribeSync("", bind); err == nil {
		t.Fatal("a second subscription was bound to the consumer")
	}

	check(t, sub.Unsubscribe())
	atOnce(t, "binding again", func() (err error) {
		sub, err = js.SubscribeSync("", bind)
		return err
	})
	p.awaitBound(true)
}

func TestLegacyQueueSubscription(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	bodies := make(chan string, 3)
	for node := range 2 {
		_, err := legacy(t, node).QueueSubscribe(a.subject("*"), "workers", func(m *nats.Msg) { bodies <- string(m.Data) })
		check(t, err)
		afterCreate()
	}
	for _, body := range []string{"a", "b", "c"} {
		a.publish(body)
		equal(t, "body", receive(t, bodies), body)
	}
	harness.Await(t, "the acks to empty the queue", func() error { return a.holds() })
}
