package compat

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The messages are several windows of flow control, on every node's client.
func TestLegacyOrderedConsumer(t *testing.T) {
	const total = 192
	a := withStream(t, jetstream.StreamConfig{})
	a.fill(total, 32<<10)
	for node := range 3 {
		sub, err := legacy(t, node).SubscribeSync(a.subject(">"), nats.OrderedConsumer())
		check(t, err)
		for seq := uint64(1); seq <= total; seq++ {
			m, err := sub.NextMsg(patience)
			check(t, err)
			meta, err := m.Metadata()
			check(t, err)
			// A consumer that had to be made again would start its own sequence afresh.
			equal(t, "sequences and pending", []uint64{meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumPending}, []uint64{seq, seq, total - seq})
		}
		check(t, sub.Unsubscribe())
	}
}

func TestOrderedConsumerOutlivesItsDeletion(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "skipped", "a")
	ordered, err := a.worker.OrderedConsumer(t.Context(), a.name, jetstream.OrderedConsumerConfig{FilterSubjects: []string{a.subject("a")}})
	check(t, err)
	got := make(chan jetstream.Msg, 4)
	consuming, err := ordered.Consume(func(m jetstream.Msg) { got <- m })
	check(t, err)
	defer consuming.Stop()
	equal(t, "the first", metadata(t, receive(t, got)).Sequence.Stream, 1)
	second := metadata(t, receive(t, got))
	equal(t, "the second", second.Sequence.Stream, 3)

	check(t, a.admin.DeleteConsumer(t.Context(), a.name, second.Consumer))
	a.publish("a")
	equal(t, "the third", metadata(t, receive(t, got)).Sequence.Stream, 4)
}
