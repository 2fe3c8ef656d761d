package compat

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// moment is how long a test waits to see that nothing comes.
const moment = 200 * time.Millisecond

// withConsumer makes a stream with one message for each suffix, and a durable.
func withConsumer(t *testing.T, config jetstream.ConsumerConfig, suffixes ...string) (*app, *consumer) {
	t.Helper()
	a := withStream(t, jetstream.StreamConfig{})
	a.publish(suffixes...)
	config.Durable = "c"
	return a, a.consumer(config)
}

func TestAckExplicit(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{}, "a", "b", "c")
	messages := c.fetch(1, 2, 3)
	check(t, messages[1].DoubleAck(t.Context()))
	c.wantProgress(progress{delivered: 3, unacked: 2})
	c.answer("", messages[0], messages[0])
	c.wantProgress(progress{delivered: 3, floor: 2, unacked: 1})
	c.answer("+OK", messages[2])
	c.wantProgress(progress{delivered: 3, floor: 3})
}

func TestAckAll(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckPolicy: jetstream.AckAllPolicy}, "a", "b", "c")
	c.answer("+ACK", c.fetch(1, 2, 3)[1])
	c.wantProgress(progress{delivered: 3, floor: 2, unacked: 1})
}

func TestAckNone(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy}, "a", "b", "c")
	c.fetch(1, 2)
	c.wantProgress(progress{delivered: 2, floor: 2, pending: 1})
	c.fetch(3)
}

func TestNakRedeliversFirst(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour}, "a", "b")
	c.answer("-NAK", c.fetch(1)...)
	meta := metadata(t, c.fetch(1, 2)[0])
	equal(t, "deliveries and consumer sequence", []uint64{meta.NumDelivered, meta.Sequence.Consumer}, []uint64{2, 2})
	info, err := c.Info(t.Context())
	check(t, err)
	equal(t, "redelivered", info.NumRedelivered, 1)
}

func TestNakWithDelay(t *testing.T) {
	const delay = 400 * time.Millisecond
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour}, "a")
	m := c.fetch(1)[0]
	start := time.Now()
	check(t, m.NakWithDelay(delay))
	m = c.fetch(1)[0]
	wantElapsed(t, start, delay)

	start = time.Now()
	c.answer("-NAK "+delay.String(), m)
	c.fetch(1)
	wantElapsed(t, start, delay)
}

func TestTerm(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour}, "a")
	m := c.fetch(1)[0]
	c.answer("+TERM poison", m)
	c.wantProgress(progress{delivered: 1, floor: 1})
	c.answer("-NAK", m)
	c.wantNothing(moment)
}

func TestAckWaitAndMaxDeliver(t *testing.T) {
	const ackWait = 300 * time.Millisecond
	a, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: ackWait, MaxDeliver: 3}, "a")
	start := time.Now()
	for delivery := range uint64(3) {
		equal(t, "deliveries", metadata(t, c.fetch(1)[0]).NumDelivered, delivery+1)
		wantElapsed(t, start, time.Duration(delivery)*ackWait)
	}
	c.wantNothing(2 * ackWait)
	a.publish("b")
	c.fetch(2)
}

func TestBackoff(t *testing.T) {
	const short, long = 100 * time.Millisecond, 500 * time.Millisecond
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour, BackOff: []time.Duration{short, long}}, "a")
	equal(t, "ack wait", c.CachedInfo().Config.AckWait, short)
	start := time.Now()
	for _, least := range []time.Duration{0, short, short + long, short + 2*long} {
		c.fetch(1)
		wantElapsed(t, start, least)
	}
}

func TestProgressRestartsTheDeadline(t *testing.T) {
	const ackWait = 2 * time.Second
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: ackWait}, "a")
	start := time.Now()
	m := c.fetch(1)[0]
	c.pull(`{"expires":500000000}`).next() // lets part of the deadline pass
	extended := time.Now()
	c.answer("+WPI", m)
	if time.Since(start) >= ackWait {
		t.Skip("the machine is too busy to report progress within the deadline")
	}
	c.fetch(1)
	wantElapsed(t, extended, ackWait)
}

func TestMaxAckPending(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour, MaxAckPending: 2}, "a", "b", "c")
	messages := c.fetch(1, 2)
	c.wantNothing(moment)
	c.answer("-NAK", messages[1])
	c.fetch(2) // a redelivery is not held up

	waiting := c.pull("")
	c.awaitWaiting(1)
	c.answer("+ACK", messages[0])
	waiting.wantBody("c")
}

func TestAckAndPullNext(t *testing.T) {
	a, c := withConsumer(t, jetstream.ConsumerConfig{}, "a", "b", "c", "d")
	second := ask(t, a.producer.Conn(), c.fetch(1)[0].Reply(), "+NXT").wantBody("b")
	rest := ask(t, a.admin.Conn(), second.Reply, `+NXT {"batch":2}`)
	rest.wantBody("c")
	rest.wantBody("d")
	harness.Await(t, "both acks", func() error { return c.hasProgress(progress{delivered: 4, floor: 2, unacked: 2}) })
}

func TestAckOfAMissingConsumerIsNotConfirmed(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	ask(t, a.worker.Conn(), "$JS.ACK."+a.name+".missing.1.1.1.1.0", "+ACK").wantStatus("503")
}
