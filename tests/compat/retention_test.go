package compat

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestLimitsRetentionKeepsAcknowledgedMessages(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c"})
	a.publish("a")
	c.answer("+ACK", c.fetch(1)...)
	a.wantStored(1)
}

func TestWorkQueueRetention(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	a.publish("a", "a", "a", "b")
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", FilterSubject: a.subject("a")})
	messages := c.fetch(1, 2, 3)
	a.wantStored(1, 2, 3, 4)
	c.answer("+ACK", messages[1])
	a.wantStored(1, 3, 4)
	c.answer("+TERM", messages[0])
	a.wantStored(3, 4)

	check(t, a.admin.DeleteConsumer(t.Context(), a.name, "c"))
	a.consumer(jetstream.ConsumerConfig{Durable: "successor"}).fetch(3, 4)
}

func TestWorkQueueConsumerRules(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	a.consumer(jetstream.ConsumerConfig{Durable: "first", FilterSubject: a.subject("a")})
	free := a.subject("b")
	for number, config := range map[int]jetstream.ConsumerConfig{
		10084: {FilterSubject: free, AckPolicy: jetstream.AckNonePolicy},
		10098: {FilterSubject: free, AckPolicy: jetstream.AckAllPolicy},
		10099: {},
		10100: {FilterSubject: a.subject("*")},
		10101: {FilterSubject: free, DeliverPolicy: jetstream.DeliverNewPolicy},
	} {
		config.Durable = "second"
		wantAPIError(t, a.tryConsumer(config), 400, number)
	}
	check(t, a.tryConsumer(jetstream.ConsumerConfig{Durable: "second", FilterSubject: free}))
}

func TestInterestRetention(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	a.publish("a")
	a.wantStored()

	narrow := a.consumer(jetstream.ConsumerConfig{Durable: "narrow", FilterSubject: a.subject("a")})
	wide := a.consumer(jetstream.ConsumerConfig{Durable: "wide", FilterSubjects: []string{a.subject("a"), a.subject("b")}})
	a.publish("a", "b", "unwanted", "a")
	a.wantStored(2, 3, 5)
	wide.answer("+ACK", wide.fetch(2, 3, 5)...)
	a.wantStored(2, 5)
	narrow.answer("+ACK", narrow.fetch(2)...)
	a.wantStored(5)

	check(t, a.admin.DeleteConsumer(t.Context(), a.name, "narrow"))
	harness.Await(t, "the last interest to go", func() error { return a.holds() })
}
