package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// noRetry stops nats.go from hiding a "no responders" behind a second attempt.
var noRetry = jetstream.WithRetryAttempts(0)

// body is the text of the message that belongs at a sequence of a stream.
func body(stream string, seq uint64) []byte {
	return []byte("<" + stream + " message " + strconv.FormatUint(seq, 10) + ">")
}

// noise returns bytes that do not compress, and depend only on seed.
func noise(seed uint64, size int) []byte {
	var key [32]byte
	copy(key[:], strconv.FormatUint(seed, 10))
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(b) // documented never to fail
	return b
}

// createStream creates a file stream whose one subject is its name.
func createStream(t *testing.T, js jetstream.JetStream, name string, replicas int) jetstream.Stream {
	t.Helper()
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Replicas: replicas})
	if err != nil {
		t.Fatalf("create stream %s: %v", name, err)
	}
	return stream
}

func openStream(t *testing.T, js jetstream.JetStream, name string) jetstream.Stream {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	if err != nil {
		t.Fatalf("look up stream %s: %v", name, err)
	}
	return stream
}

// createWorker creates a durable consumer whose deliveries never time out
// within a test.
func createWorker(t *testing.T, js jetstream.JetStream, stream string) jetstream.Consumer {
	t.Helper()
	config := jetstream.ConsumerConfig{Durable: "worker", AckWait: 60 * harness.Patience}
	consumer, err := js.CreateConsumer(t.Context(), stream, config)
	if err != nil {
		t.Fatalf("create a consumer of %s: %v", stream, err)
	}
	return consumer
}

func consumerInfo(t *testing.T, consumer jetstream.Consumer) *jetstream.ConsumerInfo {
	t.Helper()
	info, err := consumer.Info(t.Context())
	if err != nil {
		t.Fatalf("consumer info: %v", err)
	}
	return info
}

// publish stores body(stream, seq) at each sequence from first to last.
func publish(t *testing.T, js jetstream.JetStream, stream string, first, last uint64) {
	t.Helper()
	for seq := first; seq <= last; seq++ {
		publishAt(t, js, stream, seq, body(stream, seq))
	}
}

func publishAt(t *testing.T, js jetstream.JetStream, stream string, seq uint64, data []byte) {
	t.Helper()
	ack, err := js.Publish(t.Context(), stream, data, noRetry)
	if err != nil {
		t.Fatalf("publish message %d of %s: %v", seq, stream, err)
	}
	if ack.Stream != stream || ack.Sequence != seq {
		t.Fatalf("message %d of %s was acknowledged as %d of %s", seq, stream, ack.Sequence, ack.Stream)
	}
}

// fetch returns exactly count messages.
func fetch(t *testing.T, consumer jetstream.Consumer, count int) []jetstream.Msg {
	t.Helper()
	batch, err := consumer.Fetch(count, jetstream.FetchMaxWait(harness.Patience))
	if err != nil {
		t.Fatalf("fetch: %v", err)
	}
	msgs := collect(batch)
	if len(msgs) != count {
		t.Fatalf("fetched %d messages, want %d (error %v)", len(msgs), count, batch.Error())
	}
	return msgs
}

func collect(batch jetstream.MessageBatch) (msgs []jetstream.Msg) {
	for msg := range batch.Messages() {
		msgs = append(msgs, msg)
	}
	return msgs
}

func metadata(t *testing.T, msg jetstream.Msg) *jetstream.MsgMetadata {
	t.Helper()
	meta, err := msg.Metadata()
	if err != nil {
		t.Fatalf("a delivery has a bad reply subject %q: %v", msg.Reply(), err)
	}
	return meta
}

func confirm(t *testing.T, msgs ...jetstream.Msg) {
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

// readAll returns what a stream holds, through a consumer of its own.
func readAll(t *testing.T, js jetstream.JetStream, name string) []message {
	t.Helper()
	stream := openStream(t, js, name)
	config := jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: harness.Patience}
	reader, err := stream.CreateConsumer(t.Context(), config)
	if err != nil {
		t.Fatalf("create a reader of %s: %v", name, err)
	}
	var stored []message
	for total := int(stream.CachedInfo().State.Msgs); len(stored) < total; {
		for _, msg := range fetch(t, reader, min(total-len(stored), 500)) {
			seq := metadata(t, msg).Sequence.Stream
			stored = append(stored, message{stream: name, seq: seq, subject: msg.Subject(), body: string(msg.Data())})
		}
	}
	if err := stream.DeleteConsumer(t.Context(), reader.CachedInfo().Name); err != nil {
		t.Fatalf("delete the reader of %s: %v", name, err)
	}
	return stored
}

// wantMessages checks that a stream holds what publish(1, last) stores, and no more.
func wantMessages(t *testing.T, js jetstream.JetStream, stream string, last uint64) {
	t.Helper()
	stored := readAll(t, js, stream)
	for i, got := range stored {
		seq := uint64(i + 1)
		if want := body(stream, seq); got.seq != seq || !bytes.Equal([]byte(got.body), want) {
			t.Fatalf("%s holds %q at %d, want %q at %d", stream, got.body, got.seq, want, seq)
		}
	}
	if uint64(len(stored)) != last {
		t.Fatalf("%s holds %d messages, want %d", stream, len(stored), last)
	}
}

// wantIdentical checks that a stream's replicas, once current, have one hash.
func wantIdentical(t *testing.T, c *harness.Cluster, stream string, replicas int) {
	t.Helper()
	v := c.AwaitCurrent(stream).Verify(stream)
	if !v.Consistent || len(v.Replicas) != replicas {
		t.Fatalf("verifying %s gave %+v, want %d consistent replicas", stream, v, replicas)
	}
	for _, replica := range v.Replicas {
		if replica.Hash == "" || replica.Hash != v.Replicas[0].Hash {
			t.Fatalf("%s is called consistent, but its hashes are %+v", stream, v.Replicas)
		}
	}
}

// unavailable reports whether err is the server's own answer that it cannot
// serve a request just now.
func unavailable(err error) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) && refusal.Code == http.StatusServiceUnavailable
}

// atLeast is a condition for harness.Await.
func atLeast(got, want uint64) error {
	if got < want {
		return fmt.Errorf("%d of %d so far", got, want)
	}
	return nil
}

// crew is a set of clients that stop together.
type crew struct {
	stopping atomic.Bool
	done     sync.WaitGroup
}

// stop lets each client finish its step, so that no outcome is left unknown.
func (c *crew) stop() {
	c.stopping.Store(true)
	c.done.Wait()
}

// stopIfFailed ends a test that one of its clients has failed.
func stopIfFailed(t *testing.T) {
	if t.Failed() {
		t.FailNow()
	}
}

// fault takes a node away, and brings it back.
type fault struct {
	name          string
	inflict, undo func(*harness.Node)
}

var (
	kill     = fault{"kill", (*harness.Node).Kill, (*harness.Node).Start}
	freeze   = fault{"freeze", (*harness.Node).Freeze, (*harness.Node).Thaw}
	shutdown = fault{"shutdown", (*harness.Node).Stop, (*harness.Node).Start}
)
