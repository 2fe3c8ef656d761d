package api_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// startOver backs the cluster up, deletes its streams, and restores them.
func (r *rig) startOver() {
	r.t.Helper()
	var file bytes.Buffer
	r.must(r.service.Backup(r.ctx, &file))
	streams, err := r.Streams(r.ctx)
	r.must(err)
	for _, a := range streams {
		r.must(r.DeleteStream(r.ctx, a.Config.Name))
	}
	_, err = r.service.Restore(r.ctx, &file, proto.RestoreOptions{})
	r.must(err)
}

// describe returns all that a restore must keep of a stream.
func (r *rig) describe(stream string) []any {
	r.t.Helper()
	info, err := r.StreamInfo(r.ctx, stream, proto.InfoOptions{Deleted: true})
	r.must(err)
	for i, s := range info.State.Sources {
		info.State.Sources[i] = proto.SourceState{Key: s.Key, Seq: s.Seq}
	}
	info.State.Outbox.Problem = ""
	all := []any{info.Config, info.State, r.messagesOf(stream)}
	consumers, _, err := r.Consumers(r.ctx, stream, 0, 100)
	r.must(err)
	for _, c := range consumers {
		c.Group = proto.GroupInfo{}
		all = append(all, *c)
	}
	return all
}

func (r *rig) wantRestored(streams ...string) {
	r.t.Helper()
	var before [][]any
	for _, stream := range streams {
		before = append(before, r.describe(stream))
	}
	r.startOver()
	for i, stream := range streams {
		if after := r.describe(stream); !reflect.DeepEqual(after, before[i]) {
			r.t.Errorf("%s is\n%+v\nand was\n%+v", stream, after, before[i])
		}
	}
}

// wantReady takes all that a consumer can deliver now.
func (r *rig) wantReady(stream, consumer string, want ...uint64) {
	r.t.Helper()
	pulled := make(deliveries, 100)
	defer r.Pull(stream, proto.Pull{Consumer: consumer, Batch: cap(pulled), NoWait: true}, pulled)()
	var got []uint64
	for d := range pulled {
		got = append(got, d.Seq)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s got %v, want %v", consumer, got, want)
	}
}

func (r *rig) putConsumer(stream string, config proto.ConsumerConfig) {
	r.t.Helper()
	config.Durable, config.Start, config.Ack, config.AckWait = true, proto.StartAll, proto.AckExplicit, time.Hour
	_, err := r.PutConsumer(r.ctx, stream, proto.PutConsumer{Config: config})
	r.must(err)
}

func TestARestoreKeepsSealsMirrorsAndSources(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	origin, sealed, queue := streamOf("O", "o"), streamOf("SEALED", "sealed"), sourcing("Q", proto.Source{Stream: "O"})
	origin.FirstSeq, origin.Compress, origin.MaxMessages, queue.Retention = 10, true, 5, proto.RetainWorkQueue
	r.create(mirrorOf("M", proto.Source{Stream: "O"})) // so that it also opens before its origin
	for _, config := range []proto.StreamConfig{origin, sealed, queue} {
		r.create(config)
	}
	r.store("sealed", "kept")
	sealed.Sealed = true
	r.update(sealed)
	r.store("o", "a")
	r.store("o", "b")
	r.awaitContents("M", "10:o=a 11:o=b")
	r.awaitContents("Q", "1:o=a 2:o=b")
	r.must(r.RemoveMessage(r.ctx, "Q", proto.Remove{Seq: 2}))

	r.wantRestored("O", "SEALED", "M", "Q")
	r.store("o", "c")
	r.awaitContents("M", "10:o=a 11:o=b 12:o=c")
	r.awaitContents("Q", "1:o=a 3:o=c")
	if _, err := r.Purge(r.ctx, "SEALED", proto.Purge{}); proto.CodeOf(err) != proto.CodeSealed {
		t.Errorf("a purge of the sealed stream gave %v", err)
	}
}

func TestARestoreKeepsPausesKeysDelaysAndLetters(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	jobs := streamOf("JOBS", "jobs.*")
	r.create(jobs)
	r.create(streamOf("DEAD", "dead.>"))
	r.putConsumer("JOBS", proto.ConsumerConfig{Name: "keyed", OrderBy: proto.OrderBySubject})
	r.putConsumer("JOBS", proto.ConsumerConfig{Name: "paused", PauseUntil: time.Now().Add(time.Hour).UnixNano()})
	r.putConsumer("JOBS", proto.ConsumerConfig{Name: "failing", DeadLetter: "dead"})
	r.putConsumer("JOBS", proto.ConsumerConfig{Name: "pushed", DeliverTo: "out"})
	r.must(r.DeleteStream(r.ctx, "DEAD"))
	jobs.Subjects = append(jobs.Subjects, "out") // a new consumer could no longer deliver there
	r.update(jobs)
	r.store("jobs.a", "1")
	r.store("jobs.a", "2")
	r.store("jobs.b", "3")
	r.store("jobs.c", "4", "Nats-Msg-Deliver-After", "1h")
	r.wantReady("JOBS", "keyed", 1, 3)
	r.reject("JOBS", "failing", 2)

	r.wantRestored("JOBS")
	r.wantReady("JOBS", "keyed")
	r.wantReady("JOBS", "paused")
	r.wantReady("JOBS", "failing", 3)
	acked := make(chan error, 1)
	r.Ack(r.ctx, "JOBS", proto.Ack{Consumer: "keyed", Seq: 1}, func(err error) { acked <- err })
	r.must(<-acked)
	r.wantReady("JOBS", "keyed", 2)
	r.create(streamOf("DEAD", "dead.>"))
	r.awaitContents("DEAD", "1:dead.jobs.a=1 2:dead.jobs.a=2")
	r.awaitOutbox("JOBS", 0, "")
}

// Should a timer pass before the backup, on a slow machine, the end is the same.
func TestRestoredTimersRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	timed := streamOf("T", "t.*")
	timed.AllowTTL, timed.AllowSchedules, timed.AllowRollup = true, true, true
	r.create(timed)
	r.store("t.schedule", "s", "Nats-Schedule", "@at "+time.Now().Add(time.Second).Format(time.RFC3339Nano), "Nats-Schedule-Target", "t.fired")
	r.store("t.brief", "x", "Nats-TTL", "1s")
	r.store("t.late", "y", "Nats-Msg-Deliver-After", "1s")
	r.startOver()
	r.awaitText("[t.fired t.late] 0", func() string {
		var subjects []string
		for _, m := range r.messagesOf("T") {
			subjects = append(subjects, m.Message.Subject)
		}
		slices.Sort(subjects)
		return fmt.Sprint(subjects, r.stateOf("T").Delayed)
	})
}
