package api_test

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
)

func (r *rig) create(config proto.StreamConfig) {
	r.t.Helper()
	_, err := r.CreateStream(r.ctx, config)
	r.must(err)
}

func (r *rig) send(m proto.Message) proto.Receipt {
	r.t.Helper()
	done := make(chan proto.Receipt, 1)
	r.Publish(r.ctx, r.Route(m.Subject), &proto.Publish{Message: m}, func(receipt proto.Receipt) { done <- receipt })
	receipt := <-done
	r.must(receipt.Err.Err())
	return receipt
}

// wantStreams also wants the spool empty.
func (r *rig) wantStreams(want string) {
	r.t.Helper()
	streams, err := r.Streams(r.ctx)
	r.must(err)
	var names []string
	for _, a := range streams {
		names = append(names, a.Config.Name)
	}
	if got := strings.Join(names, " "); got != want {
		r.t.Errorf("the streams are %q, want %q", got, want)
	}
	if left, _ := os.ReadDir(r.spool); len(left) > 0 {
		r.t.Errorf("the spool holds %v", left)
	}
}

func plainStream(name string) proto.StreamConfig {
	return proto.StreamConfig{Name: name, Subjects: []string{strings.ToLower(name)}, Retention: proto.RetainLimits, Replicas: 1}
}

// archiveOf gives each stream no messages, and the last one the parts.
func (r *rig) archiveOf(streams []proto.StreamConfig, parts ...*proto.Part) []byte {
	var file bytes.Buffer
	w := archive.NewWriter(&file)
	for _, config := range streams {
		r.must(w.Write(archive.Record{Stream: &archive.Stream{Tenant: proto.DefaultTenant, Config: config}}))
		r.must(w.Write(archive.Record{Part: &proto.Part{Tail: &proto.Tail{}}}))
	}
	for _, p := range parts {
		r.must(w.Write(archive.Record{Part: p}))
	}
	r.must(w.Close())
	return file.Bytes()
}

func TestARestoredClusterEqualsTheOneBackedUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	jobs := plainStream("JOBS")
	jobs.Retention, jobs.MaxAge, jobs.DuplicateWindow = proto.RetainWorkQueue, time.Hour, time.Hour
	r.create(jobs)
	r.create(plainStream("EMPTY"))
	worker := proto.ConsumerConfig{Name: "w", Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit}
	_, err := r.PutConsumer(r.ctx, "JOBS", proto.PutConsumer{Config: worker})
	r.must(err)
	r.send(proto.Message{Subject: "jobs", ID: "first", Body: make([]byte, proto.MaxMessageBytes-len("jobs"))})
	for range 12 { // more parts than are sent at a time
		r.send(proto.Message{Subject: "jobs", Body: make([]byte, 130<<10)})
	}
	r.must(r.RemoveMessage(r.ctx, "JOBS", proto.Remove{Seq: 13}))
	describe := func() []any {
		stream, err := r.StreamInfo(r.ctx, "JOBS", proto.InfoOptions{Deleted: true})
		r.must(err)
		consumer, err := r.ConsumerInfo(r.ctx, "JOBS", "w")
		r.must(err)
		consumer.Group = proto.GroupInfo{}
		return []any{stream.Config, stream.State, *consumer}
	}
	before := describe()

	var file bytes.Buffer
	r.must(r.service.Backup(r.ctx, &file))
	r.must(r.DeleteStream(r.ctx, "JOBS"))
	r.must(r.DeleteStream(r.ctx, "EMPTY"))
	restored, err := r.service.Restore(r.ctx, &file, proto.RestoreOptions{})
	r.must(err)

	r.wantStreams("EMPTY JOBS")
	if want := (proto.RestoredStream{Tenant: proto.DefaultTenant, Name: "JOBS", Replicas: 1, Messages: 12, Consumers: 1}); restored.Streams[0] != want {
		t.Errorf("restored %+v, want %+v", restored.Streams[0], want)
	}
	if after := describe(); !reflect.DeepEqual(after, before) {
		t.Errorf("got %+v, want %+v", after, before)
	}
	if receipt := r.send(proto.Message{Subject: "jobs", ID: "first"}); receipt != (proto.Receipt{Seq: 1, Duplicate: true}) {
		t.Errorf("a repeated publish got %+v", receipt)
	}
}

func TestARestoreThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(plainStream("OLD"))
	with := func(change func(*proto.StreamConfig), parts ...*proto.Part) []byte {
		second := plainStream("B")
		change(&second)
		return r.archiveOf([]proto.StreamConfig{plainStream("A"), second}, parts...)
	}
	good := with(func(c *proto.StreamConfig) { c.Replicas = 3 })
	// Only the meta group minds this, by which time both streams exist.
	garbled := proto.ConsumerConfig{Name: "c", Durable: true, Start: proto.StartAll, Ack: proto.AckNone, Description: "\xff"}

	for _, refusal := range []struct {
		want    proto.Code
		file    []byte
		options proto.RestoreOptions
	}{
		{want: proto.CodeBadArchive, file: good[:len(good)-1]},
		{want: proto.CodeStreamExists, file: with(func(c *proto.StreamConfig) { c.Name = "OLD" })},
		{want: proto.CodeSubjectOverlap, file: with(func(c *proto.StreamConfig) { c.Subjects = []string{"old"} })},
		{want: proto.CodeSubjectOverlap, file: with(func(c *proto.StreamConfig) { c.Subjects = []string{"a"} })},
		{want: proto.CodeNoPlacement, file: with(func(c *proto.StreamConfig) { c.Tags = []string{"ssd"} })},
		{want: proto.CodeNoPlacement, file: good, options: proto.RestoreOptions{Replicas: 3}},
		{want: proto.CodeBadRequest, file: good, options: proto.RestoreOptions{Replicas: 6}},
		{want: proto.CodeBadRequest, file: good, options: proto.RestoreOptions{Only: "A"}},
		{want: proto.CodeConsumerConfig, file: with(func(*proto.StreamConfig) {}, &proto.Part{Consumer: &proto.ConsumerPosition{Config: garbled, Next: 1}})},
	} {
		if _, err := r.Restore(r.ctx, bytes.NewReader(refusal.file), refusal.options); proto.CodeOf(err) != refusal.want {
			t.Errorf("got %v, want code %q", err, refusal.want)
		}
		r.wantStreams("OLD")
	}

	restored, err := r.Restore(r.ctx, bytes.NewReader(good), proto.RestoreOptions{})
	if r.must(err); restored.Streams[1].Replicas != 1 {
		t.Errorf("one node got %+v", restored.Streams[1])
	}
}

func TestAnUnfinishedStreamIsNotBackedUpAndMayBeReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	unfinished := plainStream("A")
	unfinished.Subjects, unfinished.Metadata = nil, map[string]string{proto.RestoreMarker: "crashed"}
	if _, err := r.CreateStream(r.ctx, unfinished); proto.CodeOf(err) != proto.CodeStreamConfig {
		t.Errorf("a client that set the marker got %v", err)
	}
	crashed, err := r.meta.CreateStream(r.ctx, proto.DefaultTenant, unfinished)
	r.must(err)
	if _, err := r.UpdateStream(r.ctx, plainStream("A")); proto.CodeOf(err) != proto.CodeConflict {
		t.Errorf("an update gave %v", err)
	}

	var file bytes.Buffer
	if err := r.Backup(r.ctx, "A", &file); proto.CodeOf(err) != proto.CodeConflict || file.Len() > 0 {
		t.Errorf("its backup gave %v, and %d bytes", err, file.Len())
	}
	r.must(r.service.Backup(r.ctx, &file))
	if listing, err := archive.Check(&file); err != nil || len(listing.Streams) > 0 {
		t.Errorf("the cluster's backup holds %+v, %v", listing, err)
	}

	_, err = r.Restore(r.ctx, bytes.NewReader(r.archiveOf([]proto.StreamConfig{plainStream("A")})), proto.RestoreOptions{Only: "A"})
	r.must(err)
	// A rival that still sees the unfinished stream can neither delete nor change this one.
	_, err = r.meta.FinishRestore(r.ctx, proto.DefaultTenant, plainStream("A"), "crashed")
	for _, err := range []error{err, r.meta.AbandonRestore(r.ctx, crashed)} {
		if proto.CodeOf(err) != proto.CodeConflict {
			t.Errorf("the rival got %v", err)
		}
	}
	if receipt := r.send(proto.Message{Subject: "a"}); receipt.Seq != 1 {
		t.Errorf("a publish got %+v", receipt)
	}
}
