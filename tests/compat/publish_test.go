package compat

import (
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestPipelinedPublishesKeepTheirOrder(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	futures := make([]jetstream.PubAckFuture, 2000)
	for i := range futures {
		var err error
		futures[i], err = a.producer.PublishAsync(a.subject("a"), []byte(strconv.Itoa(i)))
		check(t, err)
	}
	for i, future := range futures {
		select {
		case ack := <-future.Ok():
			equal(t, "PubAck", *ack, jetstream.PubAck{Stream: a.name, Sequence: uint64(i + 1)})
		case err := <-future.Err():
			t.Fatal(err)
		case <-time.After(patience):
			t.Fatalf("publish %d has no answer", i)
		}
	}
}

func TestStreamIsOneMoreSubscriber(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	listener := subscribe(t, a.worker.Conn(), a.subject("*"))
	awaitInterest(t, a.worker.Conn(), a.producer.Conn())
	a.publish("acknowledged")
	listener.wantBody("acknowledged")

	// A publish is stored though it asks for no answer, and its sender leaves.
	sender := connect(t, 1)
	check(t, sender.Publish(a.subject("a"), []byte("plain")))
	sender.Close()
	listener.wantBody("plain")
	harness.Await(t, "both to be stored", func() error { return a.holds(1, 2) })
}

func TestDeduplication(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a")
	for i, js := range []jetstream.JetStream{a.admin, a.producer, a.worker} {
		ack, err := js.Publish(t.Context(), a.subject("a"), nil, jetstream.WithMsgID("id"))
		check(t, err)
		equal(t, "PubAck", *ack, jetstream.PubAck{Stream: a.name, Sequence: 2, Duplicate: i > 0})
	}
	a.wantStored(1, 2)
}

func TestDuplicateWindowEnds(t *testing.T) {
	const window = 300 * time.Millisecond
	a := withStream(t, jetstream.StreamConfig{Duplicates: window})
	start := time.Now()
	harness.Await(t, "the id to be stored again", func() error {
		ack, err := a.tryPublish("a", jetstream.WithMsgID("id"))
		check(t, err)
		return differ(ack.Sequence, 2)
	})
	wantElapsed(t, start, window)
}

// wantElapsed checks that something did not happen early. How late it is depends
// on the machine.
func wantElapsed(t *testing.T, since time.Time, least time.Duration) {
	t.Helper()
	if elapsed := time.Since(since); elapsed < least {
		t.Fatalf("it took %v, want at least %v", elapsed, least)
	}
}

func TestExpectations(t *testing.T) {
	var config jetstream.StreamConfig
	if system != harness.Flotilla {
		config.Replicas = 1 // a wrong last id stops a replicated stream of nats-server 2.15.3
	}
	a := withStream(t, config)
	for i, step := range []struct {
		suffix string
		option jetstream.PublishOpt
		number int // of the error
		text   string
	}{
		{"a", jetstream.WithExpectLastSequence(0), 0, ""},
		{"a", jetstream.WithExpectLastSequence(0), 10071, "wrong last sequence: 1"},
		{"b", jetstream.WithExpectLastSequencePerSubject(0), 0, ""},
		{"a", jetstream.WithExpectLastSequencePerSubject(2), 10071, "wrong last sequence: 1"},
		{"a", jetstream.WithExpectLastSequencePerSubject(1), 0, ""},
		{"c", jetstream.WithExpectLastSequenceForSubject(2, a.subject("*")), 10071, "wrong last sequence: 3"},
		{"c", jetstream.WithExpectLastSequenceForSubject(2, a.subject("b")), 0, ""},
		{"a", jetstream.WithExpectStream("other"), 10060, "expected stream does not match"},
		{"a", jetstream.WithExpectStream(a.name), 0, ""},
		{"a", jetstream.WithMsgID("id"), 0, ""},
		{"a", jetstream.WithExpectLastMsgID("other"), 10070, "wrong last msg ID: id"},
		{"a", jetstream.WithExpectLastMsgID("id"), 0, ""},
	} {
		t.Logf("step %d", i)
		if _, err := a.tryPublish(step.suffix, step.option); step.number == 0 {
			check(t, err)
		} else {
			equal(t, "description", wantAPIError(t, err, 400, step.number), step.text)
		}
	}
	a.wantStored(1, 2, 3, 4, 5, 6, 7)
}

func TestLimits(t *testing.T) {
	const discardNew = jetstream.DiscardNew
	for name, c := range map[string]struct {
		config  jetstream.StreamConfig
		refusal string
		stored  []uint64
	}{
		"messages":            {jetstream.StreamConfig{MaxMsgs: 3}, "", []uint64{2, 3, 4}},
		"messages new":        {jetstream.StreamConfig{MaxMsgs: 3, Discard: discardNew}, "maximum messages exceeded", []uint64{1, 2, 3}},
		"bytes":               {jetstream.StreamConfig{MaxBytes: 3500}, "", []uint64{2, 3, 4}},
		"bytes new":           {jetstream.StreamConfig{MaxBytes: 3500, Discard: discardNew}, "maximum bytes exceeded", []uint64{1, 2, 3}},
		"subject":             {jetstream.StreamConfig{MaxMsgsPerSubject: 2}, "", []uint64{1, 3, 4}},
		"subject discard new": {jetstream.StreamConfig{MaxMsgsPerSubject: 2, Discard: discardNew}, "", []uint64{1, 3, 4}},
		"subject new": {
			jetstream.StreamConfig{MaxMsgsPerSubject: 2, Discard: discardNew, DiscardNewPerSubject: true},
			"maximum messages per subject exceeded", []uint64{1, 2, 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := withStream(t, c.config)
			var err error
			for _, suffix := range []string{"a", "b", "b", "b"} {
				check(t, err) // only the last may fail
				_, err = a.producer.Publish(t.Context(), a.subject(suffix), make([]byte, 1000))
			}
			if c.refusal == "" {
				check(t, err)
			} else {
				equal(t, "description", wantAPIError(t, err, 503, 10077), c.refusal)
			}
			a.wantStored(c.stored...)
		})
	}
}

func TestMaxMessageSize(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{MaxMsgSize: 20})
	a.publish("twenty_bytes_exactly")
	_, err := a.tryPublish("twenty_one_bytes_long")
	wantAPIError(t, err, 400, 10054)
	_, err = a.producer.PublishMsg(t.Context(), &nats.Msg{Subject: a.subject("a"), Header: nats.Header{"Header": {"counts too"}}})
	wantAPIError(t, err, 400, 10054)
}

func TestMaxAge(t *testing.T) {
	const age = 500 * time.Millisecond
	a := withStream(t, jetstream.StreamConfig{MaxAge: age})
	start := time.Now()
	a.publish("a", "b")
	harness.Await(t, "the messages to expire", func() error { return a.holds() })
	wantElapsed(t, start, age)
	equal(t, "first sequence", a.stream.CachedInfo().State.FirstSeq, 3)
}
