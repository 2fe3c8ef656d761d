package state_test

import (
	"encoding/hex"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

var rewriteGolden = flag.Bool("rewrite", false, "rewrite the files in testdata")

// busyStream and timedStream have some of everything that is saved.
func busyStream(t testing.TB) *stream {
	s := newStream(t, proto.StreamConfig{
		Description: "d", Metadata: map[string]string{"k": "v"}, Subjects: []string{"*"}, Tags: []string{"t"},
		MaxMessages: 100, MaxBytes: 10_000, MaxAge: time.Hour, MaxMessageSize: 1000, MaxPerSubject: 10, MaxConsumers: 5,
		DiscardNew: true, DiscardNewPerSubject: true, DuplicateWindow: time.Minute, DenyDelete: true,
		Memory: true, AllowDirect: true, NoAck: true, Sources: []proto.Source{origin},
	})
	s.publish("a", "b", "c", "d", "e", "f", "purged")
	s.durable(proto.ConsumerConfig{
		Name: "c", Description: "d", Metadata: map[string]string{"k": "v"}, Filters: []string{"*"}, FilterList: true,
		Start: proto.StartLastPerSubject, AckWait: time.Minute, Backoff: []time.Duration{time.Minute, time.Hour},
		MaxDeliver: 2, MaxAckPending: 10, MaxWaiting: 11, MaxPullBatch: 12, MaxPullBytes: 13, MaxPullExpires: 14,
		IdleLimit: time.Hour, Replicas: 1, Memory: true,
	})
	s.pull("c", 4)
	s.judge("c", proto.Nak, 1, 2)
	s.pull("c", 2)
	s.pass(time.Second)
	s.judge("c", proto.Nak, 1, 3) // 1 is exhausted, 2 redelivered, 3 due and 4 out

	put := func(c proto.ConsumerConfig) *proto.Command {
		return &proto.Command{PutEphemeral: &proto.PutConsumer{Config: filled(c)}}
	}
	s.commit(proto.Entry{Batches: []proto.Batch{
		{Session: "x", Number: 1, Acks: []proto.Ack{{Consumer: "gone"}}, Command: &proto.Command{Remove: &proto.Remove{Seq: 1}}},
		{Session: "x", Number: 2, Publishes: run(withID("\xff"), withID("\xff"), proto.Publish{ExpectLastID: "other"})},
		{Session: "x", Number: 3, Command: &proto.Command{Purge: &proto.Purge{Filter: "purged"}}},
		{Session: "y", Number: 1, Command: put(proto.ConsumerConfig{Name: "e", Start: proto.StartAtSeq, StartSeq: 2, Ack: proto.AckAll})},
		{Session: "y", Number: 2, Confirmed: 2, Command: put(proto.ConsumerConfig{Name: "f", Start: proto.StartAtTime, StartTime: 1, Ack: proto.AckNone})},
		{Session: "y", Number: 3, Command: put(proto.ConsumerConfig{Name: "e", Start: proto.StartAtSeq, StartSeq: 2, Ack: proto.AckAll})},
	}})
	wantCode(t, s.ingest(4, 0, 6), "")
	s.update(func(c *proto.StreamConfig) { c.DenyPurge = true })
	s.pass(time.Second)
	return s
}

func timedStream(t testing.TB) *stream {
	s := newStream(t, proto.StreamConfig{
		Subjects: []string{"*"}, AllowTTL: true, AllowRollup: true, AllowSchedules: true, MarkerTTL: time.Hour,
	})
	s.sendAll(lasting("marked", time.Second))
	s.pass(time.Second)
	s.durable(proto.ConsumerConfig{Name: "c", Start: proto.StartNew, OrderBy: proto.OrderBySubject, DeadLetter: "dead"})
	s.sendAll(on("a"), on("a"), on("a"), delayed("b", time.Hour), lasting("c", time.Second), lasting("d", proto.Forever))
	s.wantPull("c", 3, 7, 8)
	s.judge("c", proto.Terminate, 3)
	s.sendAll(proto.Publish{Message: proto.Message{Subject: "e", FireAt: epoch + int64(time.Hour)}})
	s.sendLetter("p", 5, 3)
	s.redrive(8)
	s.ephemeral(relay(7))
	s.pass(time.Second)
	s.command(proto.Command{Posted: &proto.Posted{Problem: "no target"}})
	return s
}

// busyQueue and busyLog have some of all that the two kinds of queue add.
func busyQueue(t testing.TB) *stream {
	s := startQueue(t, proto.QueueSpec{
		QueueConfig: proto.QueueConfig{Durable: true, DefaultTTL: time.Hour, Capacity: 2}, MaxDeliveries: 3, DeadLetter: "dead",
	})
	s.enqueue(1)
	for member := range proto.MemberKey(2) {
		s.join(own, member+1)
		s.wantDeal(member+1, 1)
		s.evict(member + 1)
	}
	s.join(own, 3, 4)
	s.enqueue(3)
	s.wantDeal(3, 1) // a suspect
	out := s.wantDeal(4, 2, 3, 4)
	wantCode(t, s.settle(verdict(out[0], proto.Acknowledge, proto.IfCurrent, proto.Message{Subject: "next"})), "")
	s.enqueue(1)
	wantCode(t, s.settle(verdict(out[1], proto.Nak, proto.IfCurrent)), "")
	wantCode(t, s.settle(verdict(out[0], proto.Nak, proto.IfCurrent)), proto.CodeStale) // which its session remembers
	return s
}

func busyLog(t testing.TB) *stream {
	s := startQueue(t, partitioned(2))
	s.enqueue(5)
	wantCode(t, s.tryJoin(proto.Presence{Member: 1, Attempt: 2, Group: "g", Node: "n", Start: []uint64{1, 1}}), "")
	s.join("g", 2)
	wantCode(t, s.settle(position("g", 0, 2)), "")
	return s
}

// The format is permanent. If this fails, checkpoints on users' disks may no
// longer load: add a version rather than rewrite the files.
func TestFormatVersion1(t *testing.T) {
	s := busyStream(t)
	s.reloadFrom("testdata/version1.hex")
	equal(t, "redelivered", s.ConsumerInfo("c").Redelivered, 1)
	s.wantPull("c", 3, 5, 6, 8, 9)

	s = timedStream(t)
	s.reloadFrom("testdata/version1-timed.hex")
	s.wantLetters(3, 8, 7)
	s.wantPull("c", 4, 9)

	s = busyQueue(t)
	s.reloadFrom("testdata/version1-queue.hex")
	s.wantLetters(5)
	s.wantDeal(3)
	s.wantDeal(4, 6, 3)

	s = busyLog(t)
	s.reloadFrom("testdata/version1-partitions.hex")
	owned, _ := s.Owned(2, 1)
	list(t, "the second member's partitions", owned, 0)
	list(t, "its entries", s.readOffsets(0, new(s.Open("g", 0, proto.Place{})), 10), 2)
}

// reloadFrom loads a file, which must hold what the stream saves.
func (s *stream) reloadFrom(golden string) {
	s.t.Helper()
	if *rewriteGolden {
		var lines []byte
		for chunk := range slices.Chunk(s.Save().Encode(), 32) {
			lines = append(hex.AppendEncode(lines, chunk), '\n')
		}
		check(s.t, os.WriteFile(golden, lines, 0o600))
	}
	text, err := os.ReadFile(golden)
	check(s.t, err)
	want := strings.Join(strings.Fields(string(text)), "")
	equal(s.t, "saved", hex.EncodeToString(s.Save().Encode()), want)

	saved, err := hex.DecodeString(want)
	check(s.t, err)
	s.Machine, err = state.Load(s.store, saved)
	check(s.t, err)
	equal(s.t, "loaded, and saved again", hex.EncodeToString(s.Save().Encode()), want)
}

// Replicas of different releases compare digests during an upgrade.
func TestDigestVersion1(t *testing.T) {
	equal(t, "digest", busyStream(t).digest(), "e3d8370f563d4433cdafdc82b17f071c5e960df7afbdc501ba841ad00735f95f")
	equal(t, "digest", timedStream(t).digest(), "30b2f6fd552ea37c6c242c7af6ed0ee66c595d2398a6744cc558a932b4ad8225")
	equal(t, "digest", busyQueue(t).digest(), "42e032974191520ea3eb2b6b04c75b1980441d68d17da4013635127bff441f67")
	equal(t, "digest", busyLog(t).digest(), "fffba1c7d4a4e883b22859820b211596cba79b8f0a4201aa36f7465136adf43a")
}

func TestASavedQueueIsUntouchedByLaterEntries(t *testing.T) {
	for _, s := range []*stream{busyQueue(t), busyLog(t)} {
		saved := s.Save()
		want := saved.Encode()
		s.enqueue(2)
		_ = s.settle(position("g", 0, 3)) // only one of the two has partitions
		s.evict(1, 3, 4)
		equal(t, "saved", saved.Encode(), want)
	}
}

func TestASavedStateIsUntouchedByLaterEntries(t *testing.T) {
	for _, s := range []*stream{busyStream(t), timedStream(t)} {
		saved := s.Save()
		want := saved.Encode()
		meanwhile := make(chan []byte, 1)
		go func() { meanwhile <- saved.Encode() }()
		s.offer("x", 4, 2)
		s.send(withID("another"))
		s.send(delayed("a", time.Minute))
		s.sendLetter("p", 6, 6)
		_ = s.ingest(4, 6, 7) // only one of the two has a source, and one allows deletes
		_ = s.tryRemove(5)
		s.posted(1, 3)
		s.ack("c", 1, 2, 3)
		s.pull("c", 9)
		config := *s.ConsumerConfig("c")
		config.Filters = []string{"a"}
		s.durable(config)
		s.pass(time.Hour)
		s.send(withID("later"))
		equal(t, "encoded meanwhile", <-meanwhile, want)
		equal(t, "encoded afterwards", saved.Encode(), want)
	}
}

func TestTheHighestFirstSequenceCanBeSaved(t *testing.T) {
	const first = 1 << 61
	config := proto.StreamConfig{Name: "S", Replicas: 1, Retention: proto.RetainLimits, FirstSeq: first + 1}
	equal(t, "one more", proto.CodeOf(config.Validate()), proto.CodeStreamConfig)
	s := newStream(t, proto.StreamConfig{FirstSeq: first})
	s.durable(filtered("c"))
	s.sendAll(delayed("a", time.Second), on("a"))
	s.restart()
	s.wantPull("c", first+1)
	s.pass(time.Second)
	s.restart()
	s.wantPull("c", first)
}

func TestTheDigestCoversMessagesAndConsumers(t *testing.T) {
	digest := func(m proto.Message, acked uint64) string {
		s := newStream(t, proto.StreamConfig{})
		s.durable(filtered("c"))
		s.write(proto.Batch{Publishes: run(proto.Publish{Message: m}, on("z"))})
		s.pull("c", 2)
		s.ack("c", acked)
		return s.digest()
	}
	x, y := []byte("x"), []byte("y")
	base := digest(proto.Message{Subject: "a", Header: x, Body: x}, 1)
	equal(t, "the same history", digest(proto.Message{Subject: "a", Header: x, Body: x}, 1), base)
	for what, other := range map[string]string{
		"subject": digest(proto.Message{Subject: "b", Header: x, Body: x}, 1),
		"header":  digest(proto.Message{Subject: "a", Header: y, Body: x}, 1),
		"body":    digest(proto.Message{Subject: "a", Header: x, Body: y}, 1),
		"id":      digest(proto.Message{Subject: "a", Header: x, Body: x, ID: "i"}, 1),
		"ack":     digest(proto.Message{Subject: "a", Header: x, Body: x}, 2),
	} {
		if other == base {
			t.Errorf("another %s gives the same digest", what)
		}
	}
}
