package upgrade

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/proto"
)

// inventory is what clients saw of a fixture before its nodes ended. It is kept
// in the fixture, which so owes nothing to the code that filled it.
type inventory struct {
	Nodes    int
	Key      string // of the cluster
	Secured  *securedSet
	Streams  []streamRecord
	Held     []heldDelivery
	Features []featureSet
	Queues   []queueSet
	Tenants  []tenantSet
}

// plain reports whether a stream belongs to none of the sets.
func (i *inventory) plain(stream string) bool {
	return !slices.ContainsFunc(i.Features, func(set featureSet) bool { return set.has(stream) }) &&
		!slices.ContainsFunc(i.Queues, func(set queueSet) bool { return set.has(stream) })
}

type streamRecord struct {
	Config    jetstream.StreamConfig
	Created   time.Time
	State     jetstream.StreamState
	Messages  []*jetstream.RawStreamMsg
	Consumers []consumerRecord
}

type consumerRecord struct {
	Config                  jetstream.ConsumerConfig
	Created                 time.Time
	Delivered, AckFloor     jetstream.SequenceInfo
	AckPending, Redelivered int
	Pending                 uint64
}

// heldDelivery is one that a client has yet to acknowledge.
type heldDelivery struct {
	Reply    string
	Metadata *jetstream.MsgMetadata
}

func listStreams(t *testing.T, js jetstream.JetStream) (records []streamRecord) {
	t.Helper()
	lister := js.StreamNames(t.Context())
	var names []string
	for name := range lister.Name() {
		names = append(names, name)
	}
	must(t, lister.Err())
	slices.Sort(names)
	for _, name := range names {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		info := stream.CachedInfo()
		dropServerKeys(info.Config.Metadata)
		records = append(records, streamRecord{info.Config, info.Created, info.State, listMessages(t, stream), listConsumers(t, stream)})
	}
	return records
}

// dropServerKeys leaves what the user set. The rest may tell of the running build.
func dropServerKeys(metadata map[string]string) {
	maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.HasPrefix(key, "_") })
}

func listMessages(t *testing.T, stream jetstream.Stream) (messages []*jetstream.RawStreamMsg) {
	t.Helper()
	for seq := uint64(1); seq <= stream.CachedInfo().State.LastSeq; seq++ {
		message, err := stream.GetMsg(t.Context(), seq)
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			must(t, err)
			messages = append(messages, message)
		}
	}
	return messages
}

func listConsumers(t *testing.T, stream jetstream.Stream) (records []consumerRecord) {
	t.Helper()
	lister := stream.ListConsumers(t.Context())
	for c := range lister.Info() {
		dropServerKeys(c.Config.Metadata)
		if _, isGroup := proto.ConsumerGroup(c.Name); isGroup {
			c.AckFloor.Last = nil // it moves whenever a subscriber is found to have gone
		}
		records = append(records, consumerRecord{c.Config, c.Created, c.Delivered, c.AckFloor, c.NumAckPending, c.NumRedelivered, c.NumPending})
	}
	must(t, lister.Err())
	slices.SortFunc(records, func(a, b consumerRecord) int { return strings.Compare(a.Config.Name, b.Config.Name) })
	return records
}

// wantSame compares by JSON, and reports the first line that differs.
func wantSame(t *testing.T, got, want []streamRecord) {
	t.Helper()
	lines := func(records []streamRecord) []string {
		text, err := json.MarshalIndent(records, "", " ")
		must(t, err)
		return append(strings.Split(string(text), "\n"), "the end")
	}
	gotLines, wantLines := lines(got), lines(want)
	for i, line := range wantLines {
		if gotLines[i] != line {
			t.Fatalf("after\n%s\n got %s\nwant %s", strings.Join(wantLines[max(i-12, 0):i], "\n"), gotLines[i], line)
		}
	}
}

func resend(m *jetstream.RawStreamMsg) *nats.Msg {
	return &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data}
}
