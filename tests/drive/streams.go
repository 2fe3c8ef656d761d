package drive

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// NoRetry stops nats.go from hiding a "no responders" behind a second attempt.
var NoRetry = jetstream.WithRetryAttempts(0)

// Body is the text of the message that belongs at a sequence of a stream.
func Body(stream string, seq uint64) []byte {
	return []byte("<" + stream + " message " + strconv.FormatUint(seq, 10) + ">")
}

// Noise returns bytes that do not compress, and depend only on seed.
func Noise(seed uint64, size int) []byte {
	var key [32]byte
	copy(key[:], strconv.FormatUint(seed, 10))
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(b) // documented never to fail
	return b
}

// CreateStream creates a file stream whose one subject is its name.
func CreateStream(t *testing.T, js jetstream.JetStream, name string, replicas int) jetstream.Stream {
	t.Helper()
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Replicas: replicas})
	if err != nil {
		t.Fatalf("create stream %s: %v", name, err)
	}
	return stream
}

// OpenStream looks a stream up.
func OpenStream(t *testing.T, js jetstream.JetStream, name string) jetstream.Stream {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	if err != nil {
		t.Fatalf("look up stream %s: %v", name, err)
	}
	return stream
}

// Publish stores Body(stream, seq) at each sequence from first to last.
func Publish(t *testing.T, js jetstream.JetStream, stream string, first, last uint64) {
	t.Helper()
	for seq := first; seq <= last; seq++ {
		PublishAt(t, js, stream, seq, Body(stream, seq))
	}
}

// PublishAt publishes once, and checks the sequence that the message gets.
func PublishAt(t *testing.T, js jetstream.JetStream, stream string, seq uint64, data []byte) {
	t.Helper()
	ack, err := js.Publish(t.Context(), stream, data, NoRetry)
	if err != nil {
		t.Fatalf("publish message %d of %s: %v", seq, stream, err)
	}
	if ack.Stream != stream || ack.Sequence != seq {
		t.Fatalf("message %d of %s was acknowledged as %d of %s", seq, stream, ack.Sequence, ack.Stream)
	}
}

// ReadAll returns what a stream holds.
func ReadAll(t *testing.T, js jetstream.JetStream, name string) (stored []Message) {
	t.Helper()
	stream := OpenStream(t, js, name)
	for total, from := int(stream.CachedInfo().State.Msgs), uint64(1); len(stored) < total; {
		for _, msg := range readFrom(t, stream, from, min(total-len(stored), 2000)) {
			seq := Metadata(t, msg).Sequence.Stream
			stored = append(stored, Message{stream: name, seq: seq, subject: msg.Subject(), body: string(msg.Data())})
			from = seq + 1
		}
	}
	return stored
}

// readFrom returns count messages, through a consumer of its own. It returns fewer
// if the leader changes, which it may at any time, when the cluster evens them out.
func readFrom(t *testing.T, stream jetstream.Stream, from uint64, count int) []jetstream.Msg {
	t.Helper()
	reader, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: harness.Patience,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from,
	})
	if err != nil {
		t.Fatalf("create a reader: %v", err)
	}
	batch, err := reader.Fetch(count, jetstream.FetchMaxWait(harness.Patience))
	if err != nil {
		t.Fatalf("fetch: %v", err)
	}
	msgs := Collect(batch)
	if len(msgs) != count && !errors.Is(batch.Error(), jetstream.ErrConsumerLeadershipChanged) {
		t.Fatalf("read %d messages from %d on, want %d (error %v)", len(msgs), from, count, batch.Error())
	}
	if err := stream.DeleteConsumer(t.Context(), reader.CachedInfo().Name); err != nil {
		t.Fatalf("delete the reader: %v", err)
	}
	return msgs
}

// WantMessages checks that a stream holds what Publish(1, last) stores, and no more.
func WantMessages(t *testing.T, js jetstream.JetStream, stream string, last uint64) {
	t.Helper()
	stored := ReadAll(t, js, stream)
	for i, got := range stored {
		seq := uint64(i + 1)
		if want := Body(stream, seq); got.seq != seq || !bytes.Equal([]byte(got.body), want) {
			t.Fatalf("%s holds %q at %d, want %q at %d", stream, got.body, got.seq, want, seq)
		}
	}
	if uint64(len(stored)) != last {
		t.Fatalf("%s holds %d messages, want %d", stream, len(stored), last)
	}
}

// WantBody checks the body of one message.
func WantBody(t *testing.T, stream jetstream.Stream, seq uint64, want []byte) {
	t.Helper()
	msg, err := stream.GetMsg(t.Context(), seq)
	if err != nil {
		t.Fatalf("get message %d: %v", seq, err)
	}
	if !bytes.Equal(msg.Data, want) {
		t.Fatalf("message %d is %.40q, want %.40q", seq, msg.Data, want)
	}
}

// Unavailable reports whether err is the server's own answer that it cannot
// serve a request just now.
func Unavailable(err error) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) && refusal.Code == http.StatusServiceUnavailable
}

// ErrorOf drops a result.
func ErrorOf[T any](_ T, err error) error { return err }

// WantNoRoom checks that a publish was refused for a lack of "disk" or of "memory".
func WantNoRoom(t *testing.T, err error, lacking string) {
	t.Helper()
	if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || !strings.Contains(refusal.Description, lacking) {
		t.Fatalf("publishing gave error %v, want a refusal that names the %s", err, lacking)
	}
}
