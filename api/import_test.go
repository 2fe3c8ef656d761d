package api_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// importing returns a step for a stream whose original ends at sequence 9.
func importing(step proto.ImportStep) *proto.Import {
	return &proto.Import{Step: step, Origin: "first", Tail: proto.Tail{Seq: 9, Time: 9}, Config: proto.StreamConfig{
		Name: "S", Subjects: []string{"s"}, Retention: proto.RetainLimits, Replicas: 3, DuplicateWindow: time.Hour, DenyDelete: true,
	}}
}

func loading(after uint64, part proto.Part) *proto.Import {
	step := importing(proto.ImportLoad)
	step.After, step.Part = after, &part
	return step
}

func (r *rig) take(step *proto.Import, stage proto.CopyStage, messages, lastSeq uint64) {
	r.t.Helper()
	state, err := r.Import(r.ctx, step)
	r.must(err)
	if want := (proto.ImportState{Stage: stage, Replicas: 1, Messages: messages, LastSeq: lastSeq}); *state != want {
		r.t.Fatalf("%s left %+v, want %+v", step.Step, *state, want)
	}
}

func (r *rig) refuses(step *proto.Import, code proto.Code, words string) {
	r.t.Helper()
	if _, err := r.Import(r.ctx, step); proto.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		r.t.Fatalf("%s gave %v, want %s with %q", step.Step, err, code, words)
	}
}

func position(name string, start proto.StartPolicy, next uint64) proto.ConsumerPosition {
	return proto.ConsumerPosition{
		Config: proto.ConsumerConfig{Name: name, Durable: true, Start: start, Ack: proto.AckNone, MaxWaiting: 1, Replicas: 3},
		Next:   next, LastSeq: next - 1,
	}
}

func TestEveryStepOfAnImportMayBeRepeated(t *testing.T) {
	r := newRig(t)
	now := time.Now().UnixNano()
	message := func(seq uint64, time int64, id string) proto.Stored {
		return proto.Stored{Seq: seq, Time: time, Message: proto.Message{Subject: "s", ID: id}}
	}
	// The third is older than the second, as after a change of leader.
	messages := []proto.Stored{message(2, 5, "old"), message(4, now-8, "a"), message(5, now-9, "b"), message(7, now-7, "c")}
	r.take(importing(proto.ImportPlan), proto.CopyAbsent, 0, 0)
	r.refuses(loading(0, proto.Part{Messages: messages}), proto.CodeConflict, "deleted, replaced or opened")
	for range 2 {
		r.take(importing(proto.ImportBegin), proto.CopyClosed, 0, 0)
	}
	r.refuses(loading(4, proto.Part{Messages: messages[2:]}), proto.CodeConflict, "ends at sequence 0")
	r.take(loading(0, proto.Part{Messages: messages[:2]}), proto.CopyClosed, 2, 4)
	for range 2 {
		r.take(loading(0, proto.Part{Messages: messages}), proto.CopyClosed, 4, 7)
	}
	r.refuses(importing(proto.ImportFinish), proto.CodeConflict, "the original at 9")
	for range 2 {
		r.take(loading(7, proto.Part{Gone: []proto.Span{{First: 6, Last: 8}}}), proto.CopyClosed, 3, r.lastSeq())
		r.take(loading(7, proto.Part{Tail: &proto.Tail{Seq: 9}}), proto.CopyClosed, 3, 9)
	}

	// A rival for its subject stops the first finish at the very end.
	_, err := r.CreateStream(r.ctx, proto.StreamConfig{Name: "RIVAL", Subjects: []string{"s"}, Retention: proto.RetainLimits, Replicas: 1})
	r.must(err)
	finish := importing(proto.ImportFinish)
	finish.Consumers = []proto.ConsumerPosition{position("changed", proto.StartAll, 1), position("dropped", proto.StartAll, 1), position("moved", proto.StartAll, 1)}
	r.refuses(finish, proto.CodeSubjectOverlap, "RIVAL")
	r.must(r.DeleteStream(r.ctx, "RIVAL"))
	finish.Consumers = []proto.ConsumerPosition{position("changed", proto.StartNew, 3), position("moved", proto.StartAll, 5)}
	for range 2 {
		r.take(finish, proto.CopyOpen, 3, 9)
	}
	r.refuses(loading(9, proto.Part{Gone: []proto.Span{{First: 1, Last: 9}}}), proto.CodeConflict, "opened")

	consumers, _, err := r.Consumers(r.ctx, "S", 0, 9)
	r.must(err)
	var pending []uint64
	for _, c := range consumers {
		pending = append(pending, c.Pending)
	}
	if !slices.Equal(pending, []uint64{2, 1}) {
		t.Errorf("the consumers have %v pending", pending)
	}
	receipts := make(chan proto.Receipt, 1)
	for id, want := range map[string]bool{"old": false, "a": true, "b": true} {
		r.Publish(r.ctx, r.Stream("S"), &proto.Publish{Message: proto.Message{Subject: "s", ID: id}}, func(got proto.Receipt) { receipts <- got })
		if got := <-receipts; got.Duplicate != want || got.Err != nil {
			t.Errorf("publishing id %s again gave %+v", id, got)
		}
	}
}

func (r *rig) lastSeq() uint64 {
	info, err := r.StreamInfo(r.ctx, "S", proto.InfoOptions{})
	r.must(err)
	return info.State.LastSeq
}

func TestAnImportTouchesOnlyItsOwnCopy(t *testing.T) {
	r := newRig(t)
	r.take(importing(proto.ImportBegin), proto.CopyClosed, 0, 0)
	r.take(loading(0, proto.Part{Tail: &proto.Tail{Seq: 9}}), proto.CopyClosed, 0, 9)
	for _, change := range []func(*proto.Import){func(s *proto.Import) { s.Tail.Seq = 8 }, func(s *proto.Import) { s.Origin = "second" }} {
		step := importing(proto.ImportPlan)
		change(step)
		r.take(step, proto.CopyForeign, 0, 0)
		step.Step = proto.ImportBegin
		r.refuses(step, proto.CodeConflict, "another stream")
		step.Replace = true
		r.take(step, proto.CopyClosed, 0, 0)
	}
	r.refuses(loading(0, proto.Part{Tail: &proto.Tail{Seq: 9}}), proto.CodeConflict, "replaced")
}

func TestACopyIsForeignIfTheOriginalHasOtherMessagesInItsPlaces(t *testing.T) {
	r := newRig(t)
	message := func(seq uint64, time int64, body string) proto.Stored {
		return proto.Stored{Seq: seq, Time: time, Message: proto.Message{Subject: "s", Body: []byte(body)}}
	}
	witnessed := func(step proto.ImportStep, m proto.Stored) *proto.Import {
		in := importing(step)
		in.Witness, in.Replace = proto.WitnessOf(&m), true
		return in
	}
	messages := []proto.Stored{message(1, 5, "a"), message(3, 4, "b")} // the second's time is raised
	r.take(importing(proto.ImportBegin), proto.CopyClosed, 0, 0)
	r.take(loading(0, proto.Part{Messages: messages}), proto.CopyClosed, 2, 3)
	for _, m := range messages {
		r.take(witnessed(proto.ImportPlan, m), proto.CopyClosed, 2, 3)
	}
	for _, m := range []proto.Stored{message(3, 6, "b"), message(3, 4, "c"), message(2, 5, "a")} {
		r.take(witnessed(proto.ImportPlan, m), proto.CopyForeign, 0, 0)
	}
	for range 2 {
		r.take(witnessed(proto.ImportBegin, message(3, 6, "b")), proto.CopyClosed, 0, 0)
	}
}

func TestAnOpenStreamIsACopyOnlyIfAnImportOpenedIt(t *testing.T) {
	r := newRig(t)
	empty := func(step proto.ImportStep) *proto.Import {
		in := importing(step)
		in.Tail, in.Config.Replicas = proto.Tail{}, 1
		return in
	}
	plan := empty(proto.ImportPlan)
	r.create(plan.Config)
	r.refuses(plan, proto.CodeStreamExists, "never overwrites")
	r.must(r.DeleteStream(r.ctx, "S"))

	r.take(empty(proto.ImportBegin), proto.CopyClosed, 0, 0)
	r.take(empty(proto.ImportFinish), proto.CopyOpen, 0, 0)
	plan.Config.Description = "updated"
	r.update(plan.Config)
	r.take(plan, proto.CopyOpen, 0, 0)
	plan.Origin = "second"
	r.refuses(plan, proto.CodeStreamExists, "never overwrites")
}

func TestABadStepIsRefused(t *testing.T) {
	r := newRig(t)
	r.take(importing(proto.ImportBegin), proto.CopyClosed, 0, 0)
	for words, change := range map[string]func(*proto.Import){
		"origin":         func(s *proto.Import) { s.Origin = "" },
		"replicas":       func(s *proto.Import) { s.Replicas = 6 },
		"no step":        func(s *proto.Import) { s.Step = "leap" },
		"loads messages": func(s *proto.Import) { s.Part = nil },
		"a tail or":      func(s *proto.Import) { s.Part = &proto.Part{Held: &proto.Held{}} },
		"message 1": func(s *proto.Import) {
			s.Part.Messages = []proto.Stored{{Seq: 1, Message: proto.Message{Subject: "a b"}}}
		},
		"impossible position": func(s *proto.Import) {
			s.Step, s.Consumers = proto.ImportPlan, []proto.ConsumerPosition{position("c", proto.StartAll, 0)}
		},
	} {
		step := loading(0, proto.Part{})
		change(step)
		r.refuses(step, proto.CodeBadRequest, words)
	}
}
