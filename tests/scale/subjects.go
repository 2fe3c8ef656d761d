package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	gets = 20_000
	// A filter matches groupSize subjects, which lie evenly over the whole stream.
	groupSize = 1_000
	filters   = 10
)

// subjects stores one message under each.
func subjects(t *trial) {
	js := t.start(replicas)
	stream := t.createStream(js, jetstream.StreamConfig{Name: "KEYS", Subjects: []string{"keys.>"}})
	groups := max(t.size/groupSize, 1)
	subject := func(i int) string { return fmt.Sprintf("keys.%d.%d", i%groups, i/groups) }
	t.record(publishRate, float64(t.size)/t.publish(js, t.size, numbered(t.size, subject)...))
	if state := t.WantStored(js, "KEYS", t.size, t.size); state.NumSubjects != uint64(t.size) {
		t.Fatalf("the stream has %d subjects", state.NumSubjects)
	}

	elapsed := t.ForEach("get by subject", gets, requesters, func(ctx context.Context, _ int) error {
		i := rand.N(t.size)
		msg, err := stream.GetLastMsgForSubject(ctx, subject(i))
		if err == nil && msg.Sequence != uint64(i+1) {
			return fmt.Errorf("%s gave message %d, want %d", subject(i), msg.Sequence, i+1)
		}
		return err
	})
	t.record(metric{label: "get the last of a random subject", unit: lab.PerSecond, shape: rate}, gets/elapsed)

	elapsed = t.ForEach("read through a filter", filters, 1, func(ctx context.Context, i int) error {
		return readFiltered(ctx, stream, fmt.Sprintf("keys.%d.*", i%groups), t.size/groups)
	})
	t.record(metric{label: "create a filtered consumer, and read its 1,000 subjects", unit: lab.Milliseconds, shape: each}, elapsed/filters)
	_, memory := t.idle()
	t.record(idleMemory, memory)
}

func readFiltered(ctx context.Context, stream jetstream.Stream, filter string, count int) error {
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{FilterSubject: filter, AckPolicy: jetstream.AckNonePolicy})
	if err != nil {
		return err
	}
	batch, err := consumer.Fetch(count, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	read := 0
	for range batch.Messages() {
		read++
	}
	if read < count && batch.Error() == nil {
		return fmt.Errorf("%s gave %d messages, want %d", filter, read, count)
	}
	return batch.Error()
}
