package natsimport

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

func (r *rig) wantInUse(why string) {
	r.Helper()
	if err := r.run(Options{QuietFor: harness.Patience}); !errors.Is(err, ErrInUse) || !strings.Contains(err.Error(), why) || r.finished != nil {
		r.Fatalf("got %v, and the copy is %s; want %q", err, r.state.Stage, why)
	}
}

func TestASlowPublisherKeepsTheCopyClosed(t *testing.T) {
	r := newRig(t)
	r.create(jetstream.StreamConfig{Name: "S"})
	// It publishes after every few looks, so most pairs of them find no change.
	looks := 0
	audit, err := r.js.Conn().Subscribe(auditSubject, func(*nats.Msg) {
		if looks++; looks%10 == 0 {
			_ = r.js.Conn().Publish("S", nil) // a failure shows as a stream at rest
		}
	})
	r.check(errors.Join(err, r.js.Conn().Flush()))
	r.wantInUse("S is taking messages")
	r.check(audit.Unsubscribe())
	if r.check(r.run(Options{QuietFor: 10 * time.Millisecond})); r.finished == nil {
		t.Error("the copy stays closed")
	}
}

func TestAClientThatWaitsKeepsTheCopyClosed(t *testing.T) {
	r := newRig(t)
	s, conn := r.create(jetstream.StreamConfig{Name: "S"}), r.js.Conn()
	_, err := conn.SubscribeSync("inbox")
	r.check(err)
	_, err = s.CreatePushConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "pushed", DeliverSubject: "inbox"})
	r.check(err)
	r.wantInUse("S has a client waiting at consumer pushed")
	r.check(s.DeleteConsumer(t.Context(), "pushed"))

	_, err = s.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "pulled"})
	r.check(errors.Join(err, conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.S.pulled", "inbox", nil)))
	r.wantInUse("S has a client waiting at consumer pulled")
	r.check(r.run(Options{}))
}

func TestSequencesThatAreUsedAgainMakeTheCopyForeign(t *testing.T) {
	r := newRig(t)
	s := r.create(jetstream.StreamConfig{Name: "S"})
	r.publish("S", 9, 0)
	// To the importer, this is as if NATS had lost message 3 and the later ones, and taken others.
	r.onLoad = func() {
		r.held[3].Time--
		r.publish("S", 1, 0)
		for seq := uint64(4); seq <= 9; seq++ {
			r.check(s.DeleteMsg(t.Context(), seq))
		}
	}
	if err := r.run(Options{}); err == nil || !strings.Contains(err.Error(), "NATS has lost messages") || r.finished != nil {
		t.Errorf("got %v, and the copy is %s", err, r.state.Stage)
	}
	if stage := r.plan("S").Copy.Stage; stage != proto.CopyForeign {
		t.Errorf("the next run finds the copy %s", stage)
	}
}

func TestAStreamOfTheImportsOwnAdvisoriesIsReported(t *testing.T) {
	r := newRig(t)
	r.create(jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"$JS.EVENT.ADVISORY.>"}})
	r.create(jetstream.StreamConfig{Name: "MIRROR", Mirror: &jetstream.StreamSource{Name: "EVENTS"}})
	r.create(jetstream.StreamConfig{Name: "SOME", Sources: []*jetstream.StreamSource{{Name: "EVENTS", FilterSubject: "$JS.EVENT.ADVISORY.CONSUMER.>"}, {Name: "NONE"}}})
	for stream, want := range map[string]bool{"EVENTS": true, "MIRROR": true, "SOME": false} {
		problems := r.plan(stream).Problems
		if got := slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, "out of stream EVENTS") }); got != want {
			t.Errorf("%s has the problems %q", stream, problems)
		}
	}
}
