package api_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// streamOf captures the given subjects.
func streamOf(name string, subjects ...string) proto.StreamConfig {
	return proto.StreamConfig{Name: name, Subjects: subjects, Retention: proto.RetainLimits, Replicas: 1}
}

func mirrorOf(name string, origin proto.Source) proto.StreamConfig {
	config := streamOf(name)
	config.Mirror = &origin
	return config
}

func sourcing(name string, sources ...proto.Source) proto.StreamConfig {
	config := streamOf(name)
	config.Sources = sources
	return config
}

func (r *rig) update(config proto.StreamConfig) {
	r.t.Helper()
	_, err := r.UpdateStream(r.ctx, config)
	r.must(err)
}

// store publishes as a front door does. Fields are names and values in turn.
func (r *rig) store(subject, body string, fields ...string) {
	r.t.Helper()
	p, a := proto.Publish{Message: proto.Message{Subject: subject, Body: []byte(body)}}, r.Route(subject)
	for field := range slices.Chunk(fields, 2) {
		p.Header = natswire.Amend(p.Header, natswire.Field{Name: field[0], Value: field[1]})
	}
	r.must(r.Prepare(a, &p))
	receipt := make(chan proto.Receipt, 1)
	r.Publish(r.ctx, a, &p, func(got proto.Receipt) { receipt <- got })
	r.must((<-receipt).Err.Err())
}

func (r *rig) stateOf(stream string) *proto.StreamState {
	r.t.Helper()
	info, err := r.StreamInfo(r.ctx, stream, proto.InfoOptions{})
	r.must(err)
	return &info.State
}

func (r *rig) messagesOf(stream string) []proto.Stored {
	r.t.Helper()
	run, err := r.Scan(r.ctx, stream, proto.Scan{Limit: 10_000, MaxBytes: proto.MaxScanBytes})
	r.must(err)
	return run.Messages
}

func (r *rig) awaitText(want string, got func() string) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); got() != want; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("got  %s\nwant %s", got(), want)
		}
	}
}

// awaitContents takes "seq:subject=body" for each message, with spaces between.
func (r *rig) awaitContents(stream, want string) []proto.Stored {
	r.t.Helper()
	r.awaitText(want, func() string {
		var words []string
		for _, m := range r.messagesOf(stream) {
			words = append(words, fmt.Sprintf("%d:%s=%s", m.Seq, m.Message.Subject, m.Message.Body))
		}
		return strings.Join(words, " ")
	})
	return r.messagesOf(stream)
}

// awaitSource waits for the stream's one source to be in contact with that lag, or
// to have a problem with that code.
func (r *rig) awaitSource(stream string, lag uint64, code proto.Code) {
	r.t.Helper()
	r.awaitText(fmt.Sprint(lag, code, true), func() string {
		s := r.stateOf(stream).Sources[0]
		return fmt.Sprint(s.Lag, proto.CodeOf(s.Problem.Err()), s.Contact != 0 || s.Problem != nil)
	})
}

func (r *rig) wantFindings(want string) {
	r.t.Helper()
	findings, err := r.service.Diagnose(r.ctx)
	r.must(err)
	var kinds []string
	for _, f := range findings {
		kinds = append(kinds, f.Kind)
	}
	if got := strings.Join(kinds, " "); got != want {
		r.t.Fatalf("the findings are %+v, want %q", findings, want)
	}
}

func (r *rig) wantHeader(m proto.Stored, lines ...string) {
	r.t.Helper()
	if want := "NATS/1.0\r\n" + strings.Join(lines, "\r\n") + "\r\n\r\n"; string(m.Message.Header) != want {
		r.t.Fatalf("message %d has header %q, want %q", m.Seq, m.Message.Header, want)
	}
}

func TestAMirrorKeepsPlacesAndDropsConditions(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("O", "o.*"))
	r.store("o.a", "early")
	r.store("o.a", "x", "K", "v", "Nats-Expected-Last-Sequence", "1", "Nats-Msg-Id", "1")
	r.store("o.b", "other")
	r.create(mirrorOf("M", proto.Source{Stream: "O", StartSeq: 2, Filter: "o.a"}))
	r.store("o.a", "y", "Nats-Msg-Deliver-After", "1h")

	copies, originals := r.awaitContents("M", "2:o.a=x 4:o.a=y"), r.messagesOf("O")
	r.wantHeader(copies[0], "K: v", "Nats-Msg-Id: 1")
	if got, want := copies[1], originals[3]; got.Time != want.Time || got.Message.NotBefore != want.Message.NotBefore || r.stateOf("M").Delayed != 1 {
		t.Errorf("the copy is %+v, and the original %+v", got, want)
	}
	r.awaitSource("M", 0, "")
	if n := r.stateOf("O").Consumers; n != 0 {
		t.Errorf("the origin shows %d consumers", n)
	}

	r.create(mirrorOf("LATE", proto.Source{Stream: "O", StartTime: originals[3].Time}))
	r.awaitContents("LATE", "4:o.a=y")
}

func TestSourcesAreTransformedAndMarked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("O", "o.*"))
	config := sourcing("S", proto.Source{Stream: "O", Transforms: []proto.Transform{{Source: "o.a", Dest: "x.a"}, {Source: "o.b"}}})
	config.Transform = &proto.Transform{Source: "x.*", Dest: "y.$1"}
	r.create(config)
	r.create(sourcing("CHAIN", proto.Source{Stream: "S", Filter: "o.*"}))
	for _, s := range []string{"o.c", "o.a", "o.b"} {
		r.store(s, "m")
	}
	copies := r.awaitContents("S", "1:y.a=m 2:o.b=m")
	r.wantHeader(copies[0], fmt.Sprintf("Nats-Stream-Source: O 2 o.a\fo.b x.a\f> o.a %08x", r.Stream("O").ID))
	r.wantHeader(r.awaitContents("CHAIN", "1:o.b=m")[0], fmt.Sprintf("Nats-Stream-Source: S 2 o.* > o.b %08x", r.Stream("S").ID))
}

func TestAnOriginThatIsMissingOrMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(sourcing("S", proto.Source{Stream: "O"}))
	r.create(mirrorOf("M", proto.Source{Stream: "O"}))
	r.awaitSource("S", 0, proto.CodeStreamNotFound)
	r.awaitSource("M", 0, proto.CodeStreamNotFound)
	r.wantFindings("source_stuck source_stuck")

	r.create(streamOf("O", "o"))
	r.store("o", "a")
	r.store("o", "b")
	r.awaitContents("S", "1:o=a 2:o=b")
	r.awaitContents("M", "1:o=a 2:o=b")
	r.wantFindings("")

	r.must(r.DeleteStream(r.ctx, "O"))
	r.create(streamOf("O", "o"))
	r.store("o", "c")
	r.awaitContents("S", "1:o=a 2:o=b 3:o=c")
	r.awaitSource("M", 0, proto.CodeConflict)
	r.store("o", "d")
	r.store("o", "e")
	r.awaitContents("M", "1:o=a 2:o=b 3:o=e")
	r.awaitSource("M", 0, "")
}

func TestARestoredOriginIsNotCopiedTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	then, old := time.Now().Add(-time.Hour).UnixNano(), proto.Message{Subject: "o", Body: []byte("old")}
	var file bytes.Buffer
	w := archive.NewWriter(&file)
	r.must(w.Write(archive.Record{Stream: &archive.Stream{Tenant: proto.DefaultTenant, Config: streamOf("O", "o")}}))
	r.must(w.Write(archive.Record{Part: &proto.Part{Messages: []proto.Stored{{Seq: 1, Time: then, Message: old}, {Seq: 2, Time: then, Message: old}}}}))
	r.must(w.Write(archive.Record{Part: &proto.Part{Tail: &proto.Tail{Seq: 2, Time: then}}}))
	r.must(w.Close())
	restore := func() {
		_, err := r.Restore(r.ctx, bytes.NewReader(file.Bytes()), proto.RestoreOptions{})
		r.must(err)
	}
	restore()
	r.create(sourcing("S", proto.Source{Stream: "O"}))
	r.store("o", "lost")
	r.awaitContents("S", "1:o=old 2:o=old 3:o=lost")

	r.must(r.DeleteStream(r.ctx, "O"))
	restore()
	r.store("o", "new")
	r.awaitContents("S", "1:o=old 2:o=old 3:o=lost 4:o=new")
}

func TestARefusedCopyWaitsAtItsOrigin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	origin, full := streamOf("O", "o"), sourcing("S", proto.Source{Stream: "O"})
	origin.Retention, full.MaxMessages, full.DiscardNew = proto.RetainWorkQueue, 2, true
	r.create(origin)
	for _, body := range []string{"a", "b", "c", "d"} {
		r.store("o", body)
	}
	r.create(full)
	r.awaitSource("S", 2, proto.CodeMaxMessages)
	r.awaitContents("O", "3:o=c 4:o=d")

	_, err := r.Purge(r.ctx, "S", proto.Purge{})
	r.must(err)
	r.awaitContents("S", "3:o=c 4:o=d")
	r.awaitContents("O", "")
	r.awaitSource("S", 0, "")
}

func TestARelayConsumerGoesWithItsSource(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	origin := streamOf("O", "o.*")
	origin.Retention = proto.RetainWorkQueue
	r.create(origin)
	for name, remove := range map[string]func(){
		"dropped": func() { r.update(streamOf("dropped", "own")) },
		"sealed": func() {
			config := r.Stream("sealed").Config
			config.Sealed = true
			r.update(config)
		},
		"deleted": func() { r.must(r.DeleteStream(r.ctx, "deleted")) },
	} {
		r.create(sourcing(name, proto.Source{Stream: "O", Filter: "o." + name}))
		r.awaitSource(name, 0, "")
		// On a work queue, a relay consumer shows as the rival that it is.
		rival := func() string {
			config := proto.ConsumerConfig{Name: name, Start: proto.StartAll, Ack: proto.AckExplicit, Filters: subject.Filter{"o." + name}}
			_, err := r.PutConsumer(r.ctx, "O", proto.PutConsumer{Config: config})
			return string(proto.CodeOf(err))
		}
		r.awaitText(string(proto.CodeWorkQueueOverlap), rival)
		remove()
		r.awaitText("", rival)
	}
}
