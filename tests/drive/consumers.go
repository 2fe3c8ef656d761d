package drive

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// CreateWorker creates a durable consumer whose deliveries never time out
// within a test.
func CreateWorker(t *testing.T, js jetstream.JetStream, stream string) jetstream.Consumer {
	t.Helper()
	config := jetstream.ConsumerConfig{Durable: "worker", AckWait: 60 * harness.Patience}
	consumer, err := js.CreateConsumer(t.Context(), stream, config)
	if err != nil {
		t.Fatalf("create a consumer of %s: %v", stream, err)
	}
	return consumer
}

// ConsumerInfo asks for the present state of a consumer.
func ConsumerInfo(t *testing.T, consumer jetstream.Consumer) *jetstream.ConsumerInfo {
	t.Helper()
	info, err := consumer.Info(t.Context())
	if err != nil {
		t.Fatalf("consumer info: %v", err)
	}
	return info
}

// Fetch returns exactly count messages. It first waits, by a read, until the gateway knows the
// stream's leader: a pull that goes to a node as it dies rightly ends with its link.
func Fetch(t *testing.T, consumer jetstream.Consumer, count int) []jetstream.Msg {
	t.Helper()
	if _, err := consumer.Info(t.Context()); err != nil {
		t.Fatalf("look up the consumer: %v", err)
	}
	batch, err := consumer.Fetch(count, jetstream.FetchMaxWait(harness.Patience))
	if err != nil {
		t.Fatalf("fetch: %v", err)
	}
	msgs := Collect(batch)
	if len(msgs) != count {
		t.Fatalf("fetched %d messages, want %d (error %v)", len(msgs), count, batch.Error())
	}
	return msgs
}

// Collect returns the messages of a pull, once it has ended.
func Collect(batch jetstream.MessageBatch) (msgs []jetstream.Msg) {
	for msg := range batch.Messages() {
		msgs = append(msgs, msg)
	}
	return msgs
}

// Metadata decodes the reply subject of a delivery.
func Metadata(t *testing.T, msg jetstream.Msg) *jetstream.MsgMetadata {
	t.Helper()
	meta, err := msg.Metadata()
	if err != nil {
		t.Fatalf("a delivery has a bad reply subject %q: %v", msg.Reply(), err)
	}
	return meta
}

// Confirm acks messages, and waits for each confirmation.
func Confirm(t *testing.T, msgs ...jetstream.Msg) {
	t.Helper()
	for _, msg := range msgs {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		err := msg.DoubleAck(ctx)
		cancel()
		if err != nil {
			t.Fatalf("confirm %s: %v", msg.Reply(), err)
		}
	}
}

// Nak hands a message back, and waits for the confirmation.
func Nak(t *testing.T, conn *nats.Conn, msg jetstream.Msg) {
	t.Helper()
	if _, err := conn.Request(msg.Reply(), []byte("-NAK"), harness.Patience); err != nil {
		t.Fatalf("nak %s: %v", msg.Reply(), err)
	}
}

// WantRedelivery fetches one message, which must be that delivery of that sequence.
func WantRedelivery(t *testing.T, consumer jetstream.Consumer, seq, count uint64) jetstream.Msg {
	t.Helper()
	msg := Fetch(t, consumer, 1)[0]
	if meta := Metadata(t, msg); meta.Sequence.Stream != seq || meta.NumDelivered != count {
		t.Fatalf("got delivery %d of message %d, want delivery %d of message %d", meta.NumDelivered, meta.Sequence.Stream, count, seq)
	}
	return msg
}

// Standing is how far a consumer has got.
type Standing struct {
	Deliveries, LastDelivered, AckFloor uint64
	AckPending, Redelivered             int
}

// WantStanding checks how far a consumer has got.
func WantStanding(t *testing.T, consumer jetstream.Consumer, want Standing) {
	t.Helper()
	info := ConsumerInfo(t, consumer)
	got := Standing{info.Delivered.Consumer, info.Delivered.Stream, info.AckFloor.Stream, info.NumAckPending, info.NumRedelivered}
	if got != want {
		t.Fatalf("the consumer stands at %+v, want %+v", got, want)
	}
}
