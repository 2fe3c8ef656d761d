package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

// readFeatures asks one node. The trial compares the replicas' digests.
func (l *Load) readFeatures(n *harness.Node) {
	l.t.Helper()
	js := n.JetStream()
	defer js.Conn().Close()
	held := map[string][]jetstream.Msg{}
	for _, name := range []string{merged, mirror, dead, batches, counters, expiring} {
		harness.Await(l.t, "a reading of "+name, func() error {
			stream, err := js.Stream(context.Background(), name)
			if err == nil {
				held[name], err = readAll(context.Background(), stream)
			}
			return err
		})
	}
	f, log := l.features, l.history.Streams[0].Readings[0].Messages
	f.DeadLetters = each(held[dead], deadLetterOf)
	f.Batched = each(l.ofRound(held[batches], batches), messageOf)
	f.Remains = each(held[expiring], remnantOf)
	for _, msg := range held[counters] {
		f.Total = totalOf(msg)
	}
	f.Sightings = f.registers.sightings
	f.Followers = []history.Follower{
		{Name: "the watcher of " + Log, Origin: log, Copies: f.log.messages},
		{Name: mirror, Origin: log, Copies: each(held[mirror], messageOf)},
		{Name: merged + " from " + dead, Origin: each(held[dead], messageOf), Copies: each(under(held[merged], dead+"."), copyOf)},
		{Name: merged + " from " + batches, Origin: f.Batched, Copies: each(l.ofRound(held[merged], batches), copyOf)},
	}
}

// ofRound leaves out a batch that an earlier round gave up on, and that landed late.
func (l *Load) ofRound(messages []jetstream.Msg, stream string) []jetstream.Msg {
	return under(messages, l.prefix(stream))
}

func under(messages []jetstream.Msg, prefix string) []jetstream.Msg {
	return slices.DeleteFunc(slices.Clone(messages), func(msg jetstream.Msg) bool { return !strings.HasPrefix(msg.Subject(), prefix) })
}

func each[T any](messages []jetstream.Msg, convert func(jetstream.Msg) T) []T {
	converted := make([]T, len(messages))
	for i, msg := range messages {
		converted[i] = convert(msg)
	}
	return converted
}

// The conversions leave at zero what they cannot parse, where the checker finds it.

func messageOf(msg jetstream.Msg) history.Message { return deliveryOf(msg).Message }

func copyOf(msg jetstream.Msg) history.Message {
	return history.Message{Seq: sequenceAtSource(msg.Headers()), Content: messageOf(msg).Content}
}

func sequenceAtSource(header nats.Header) (seq uint64) {
	_, _ = fmt.Sscan(header.Get("Nats-Stream-Source"), new(string), &seq)
	return seq
}

func deadLetterOf(msg jetstream.Msg) history.DeadLetter {
	header := msg.Headers()
	letter := history.DeadLetter{Reason: header.Get("Flotilla-Dead-Reason")}
	letter.Content = contentOf(strings.TrimPrefix(msg.Subject(), dead+"."), header, msg.Data())
	letter.Seq, _ = strconv.ParseUint(header.Get("Flotilla-Dead-Sequence"), 10, 64)
	letter.Deliveries, _ = strconv.ParseUint(header.Get("Flotilla-Dead-Deliveries"), 10, 64)
	return letter
}

func remnantOf(msg jetstream.Msg) history.Remnant {
	d := deliveryOf(msg)
	return history.Remnant{Seq: d.Seq, Subject: d.Subject, Time: d.Stored, Marker: msg.Headers().Get(jetstream.MarkerReasonHeader) != ""}
}

func totalOf(msg jetstream.Msg) int64 {
	var counter struct {
		Val int64 `json:"val,string"`
	}
	_ = json.Unmarshal(msg.Data(), &counter)
	return counter.Val
}
