package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

func (r *rig) putWorker(stream, name, prefix string, filters ...string) error {
	_, err := r.PutConsumer(r.ctx, stream, proto.PutConsumer{Config: proto.ConsumerConfig{
		Name: name, Durable: true, Filters: filters, Start: proto.StartAll, Ack: proto.AckExplicit, DeadLetter: prefix,
	}})
	return err
}

type deliveries chan proto.Delivery

func (d deliveries) End(proto.PullEnd) { close(d) }

func (d deliveries) Deliver(parcel *proto.Parcel, consumed func()) {
	for _, delivery := range parcel.Deliveries {
		d <- delivery
	}
	consumed()
}

// reject terminates a consumer's next messages, in order.
func (r *rig) reject(stream, consumer string, count int) {
	r.t.Helper()
	pulled, verdicts := make(deliveries, count), make(chan error, count)
	defer r.Pull(stream, proto.Pull{Consumer: consumer, Batch: count, NoWait: true}, pulled)()
	for range count {
		d, ok := <-pulled
		if !ok {
			r.t.Fatalf("%s has fewer than %d messages", consumer, count)
		}
		r.Ack(r.ctx, stream, proto.Ack{Consumer: consumer, Seq: d.Seq, Kind: proto.Terminate}, func(err error) { verdicts <- err })
	}
	for range count {
		r.must(<-verdicts)
	}
}

func (r *rig) awaitOutbox(stream string, letters int, problem string) {
	r.t.Helper()
	r.awaitText(fmt.Sprint(letters, " ", problem), func() string {
		outbox := r.stateOf(stream).Outbox
		return fmt.Sprint(outbox.Letters, " ", outbox.Problem)
	})
}

func TestADeadLetterGoesThereAndBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	jobs, dead := streamOf("JOBS", "in.*"), streamOf("DEAD", "dead.>")
	jobs.Retention, jobs.DuplicateWindow, jobs.Transform = proto.RetainWorkQueue, 1<<40, &proto.Transform{Source: ">", Dest: "jobs.>"}
	dead.Transform = &proto.Transform{Source: "dead.>", Dest: "kept.>"}
	r.create(jobs)
	r.create(dead)
	r.must(r.putWorker("JOBS", "w", "dead"))
	r.store("in.a", "x", "Nats-Msg-Id", "1", "Nats-Expected-Stream", "JOBS")
	r.store("in.b", "y")
	r.reject("JOBS", "w", 2)

	letters := r.awaitContents("DEAD", "1:kept.jobs.in.a=x 2:kept.jobs.in.b=y")
	r.awaitContents("JOBS", "")
	death, _ := jsrules.ReadDeath(letters[0].Message.Header)
	r.wantHeader(letters[0], "Nats-Msg-Id: 1", "Nats-Expected-Stream: JOBS",
		"Flotilla-Dead-Stream: JOBS", "Flotilla-Dead-Consumer: w", "Flotilla-Dead-Sequence: 1", "Flotilla-Dead-Subject: jobs.in.a",
		"Flotilla-Dead-Deliveries: 1", "Flotilla-Dead-Reason: terminated", "Flotilla-Dead-Time: "+death.Time.Format("2006-01-02T15:04:05.999999999Z"))
	if death.Time.UnixNano() < r.Stream("JOBS").Created {
		t.Errorf("it died at %v", death.Time)
	}

	_, err := r.Redrive(r.ctx, "DEAD", proto.DeadSelection{Subject: "*.in.a", Origin: "JOBS", Consumer: "w", Limit: 10})
	r.must(err)
	r.wantHeader(r.awaitContents("JOBS", "3:jobs.in.a=x")[0], "Nats-Msg-Id: 1", "Nats-Expected-Stream: JOBS", "Flotilla-Redriven: true")
	r.awaitContents("DEAD", "2:kept.jobs.in.b=y")

	r.store("dead.other", "z")
	r.must(r.DeleteStream(r.ctx, "JOBS"))
	for seq, want := range map[uint64]string{1: "has no message 1", 2: "no longer exists", 3: "not a dead letter"} {
		if _, err := r.RedriveThese(r.ctx, "DEAD", []uint64{seq}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a redrive of %d gave %v, want %q", seq, err, want)
		}
	}
}

func TestALetterGoesBackOnceAndItsCopiesFollow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, config := range []proto.StreamConfig{
		streamOf("JOBS", "jobs"), sourcing("ALL", proto.Source{Stream: "JOBS"}),
		streamOf("DEAD", "dead.>"), mirrorOf("MIRROR", proto.Source{Stream: "DEAD"}), sourcing("ARCHIVE", proto.Source{Stream: "DEAD"}),
	} {
		if config.Mirror == nil {
			config.DuplicateWindow = time.Hour
		}
		r.create(config)
	}
	r.must(r.putWorker("JOBS", "w", "dead"))
	r.store("jobs", "a", "Nats-Msg-Id", "1")
	r.reject("JOBS", "w", 1)
	for _, stream := range []string{"MIRROR", "ARCHIVE"} {
		r.awaitContents(stream, "1:dead.jobs=a")
		_, all := r.Redrive(r.ctx, stream, proto.DeadSelection{Limit: 1})
		_, one := r.RedriveThese(r.ctx, stream, []uint64{1})
		for _, err := range []error{all, one} {
			if proto.CodeOf(err) != proto.CodeConflict || !strings.Contains(err.Error(), `"DEAD"`) {
				t.Fatalf("a redrive from %s gave %v", stream, err)
			}
		}
	}
	r.must(r.RemoveMessage(r.ctx, "DEAD", proto.Remove{Seq: 1}))
	_, err := r.RedriveThese(r.ctx, "ARCHIVE", []uint64{1})
	r.must(err)
	r.awaitContents("ALL", "1:jobs=a 2:jobs=a")
}

func TestLettersKeepTheirOrderOverManyPages(t *testing.T) {
	t.Parallel()
	const count = 700
	r := newRig(t)
	r.create(streamOf("JOBS", "jobs"))
	r.create(streamOf("DEAD", "dead.>"))
	r.must(r.putWorker("JOBS", "w", "dead"))
	var want []string
	for i := 1; i <= count; i++ {
		r.Publish(r.ctx, r.Stream("JOBS"), &proto.Publish{Message: proto.Message{Subject: "jobs", Body: fmt.Append(nil, i)}}, nil)
		want = append(want, fmt.Sprintf("%d:dead.jobs=%d", i, i))
	}
	r.reject("JOBS", "w", count)
	r.awaitContents("DEAD", strings.Join(want, " "))

	first, err := r.Redrive(r.ctx, "DEAD", proto.DeadSelection{Limit: 400})
	r.must(err)
	r.awaitOutbox("DEAD", 0, "")
	r.reject("JOBS", "w", 400)
	r.awaitOutbox("JOBS", 0, "")
	rest, err := r.Redrive(r.ctx, "DEAD", proto.DeadSelection{From: first.Next, UpTo: first.UpTo, Limit: 400})
	r.must(err)
	if first.Redriven != 400 || rest.Redriven != count-400 || rest.Next != 0 {
		t.Errorf("the pages were %+v and %+v, and must leave out the letters that died again", first, rest)
	}
}

func TestATargetThatFailsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	full := streamOf("FULL", "full.>")
	full.MaxMessages, full.DiscardNew = 1, true
	for _, config := range []proto.StreamConfig{streamOf("JOBS", "jobs"), streamOf("GONE", "gone.>"), full, streamOf("GOOD", "good.>")} {
		r.create(config)
	}
	r.store("jobs", "a")
	r.store("jobs", "b")
	for _, name := range []string{"gone", "full", "good"} {
		r.must(r.putWorker("JOBS", name, name))
	}
	r.must(r.DeleteStream(r.ctx, "GONE"))
	for _, name := range []string{"gone", "full", "good"} {
		r.reject("JOBS", name, 2)
	}
	r.awaitContents("GOOD", "1:good.jobs=a 2:good.jobs=b")
	r.awaitOutbox("JOBS", 3, `no stream captures "gone.jobs" (one of 2 targets that fail)`)
	r.wantFindings("outbox_stuck")
	routes, err := r.DeadLetterRoutes(r.ctx)
	r.must(err)
	var listed []string
	for _, route := range routes {
		listed = append(listed, fmt.Sprint(route.Consumer, len(route.Targets), route.Waiting, route.Problem != ""))
	}
	if got := strings.Join(listed, ", "); got != "full1 1 true, gone0 2 true, good1 0 false" {
		t.Errorf("the routes are %s", got)
	}

	r.create(streamOf("NEW", "gone.>"))
	r.awaitContents("NEW", "1:gone.jobs=a 2:gone.jobs=b")
	r.awaitOutbox("JOBS", 1, `stream "FULL" does not take them: maximum messages exceeded`)
	full.MaxMessages = 0
	r.update(full)
	r.awaitContents("FULL", "1:full.jobs=a 2:full.jobs=b")
	r.awaitOutbox("JOBS", 0, "")
	r.wantFindings("")
}

func TestLettersThatWaitFollowANewPrefix(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("JOBS", "jobs"))
	r.create(streamOf("OLD", "old.>"))
	r.create(streamOf("NEW", "new.>"))
	r.must(r.putWorker("JOBS", "w", "old"))
	r.must(r.DeleteStream(r.ctx, "OLD"))
	r.store("jobs", "a")
	r.reject("JOBS", "w", 1)
	r.awaitOutbox("JOBS", 1, `no stream captures "old.jobs"`)
	r.must(r.putWorker("JOBS", "w", "new"))
	r.awaitContents("NEW", "1:new.jobs=a")
	r.awaitOutbox("JOBS", 0, "")
}

func TestALetterThatCannotFitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	dead := streamOf("DEAD", "dead.>")
	dead.MaxBytes = 2000
	r.create(streamOf("JOBS", "jobs"))
	r.create(dead)
	r.must(r.putWorker("JOBS", "w", "dead"))
	r.store("jobs", strings.Repeat("x", 2000))
	r.reject("JOBS", "w", 1)
	r.awaitOutbox("JOBS", 1, `stream "DEAD" does not take them: maximum bytes exceeded`)
	r.store("jobs", "small")
	r.reject("JOBS", "w", 1)
	r.awaitContents("DEAD", "1:dead.jobs=small")

	r.must(r.RemoveMessage(r.ctx, "JOBS", proto.Remove{Seq: 1}))
	r.store("jobs", "next")
	r.reject("JOBS", "w", 1)
	r.awaitContents("DEAD", "1:dead.jobs=small 2:dead.jobs=next")
	r.awaitOutbox("JOBS", 0, "")
	if dropped := r.stateOf("JOBS").Outbox.Dropped; dropped != 1 {
		t.Errorf("%d letters count as dropped", dropped)
	}
}

func TestDeadLettersNeedSomewhereElseToGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("JOBS", "a.*", "b.>", "own.>"))
	r.create(streamOf("DEAD", "all.>", "flat.*", "part.a.one"))
	r.create(sourcing("ECHO", proto.Source{Stream: "JOBS"}, proto.Source{Stream: "DEAD", Filter: "all.a.*"}))
	for i, c := range []struct{ stream, prefix, filter, refusal string }{
		{"JOBS", "all", ">", ""},
		{"JOBS", "none", ">", `no stream captures "none.a.*"`},
		{"JOBS", "flat", "*.x", `no stream captures "flat.a.x"`},
		{"JOBS", "part", "a.>", ""},
		{"JOBS", "part", ">", `no stream captures "part.b.>"`},
		{"JOBS", "own", "a.*", ""},
		{"JOBS", "own", ">", "its own dead letters"},
		{"JOBS", "b", "b.*", ""},
		{"JOBS", "b", "b.>", "its own dead letters"},
		{"ECHO", "all", "a.*", ""},
		{"ECHO", "all", ">", "its own dead letters"},
	} {
		err := r.putWorker(c.stream, fmt.Sprint("c", i), c.prefix, c.filter)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
