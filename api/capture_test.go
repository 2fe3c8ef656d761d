package api_test

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func TestWhatAStreamCaptures(t *testing.T) {
	t.Parallel()
	r, config := newRig(t), streamOf("B", "b.>")
	config.AllowSchedules, config.AllowRollup = true, true
	_, err := r.CreateStream(r.ctx, config)
	r.must(err)
	republish := func(subject, name, value string) {
		r.Republish("A", &proto.CoreMessage{Subject: subject, Header: natswire.Extend(nil, natswire.Field{Name: name, Value: value})})
	}
	republish("b.looped", "Flotilla-Via", "B")
	republish("b.large", "K", strings.Repeat("x", 64<<10))
	republish("b."+strings.Repeat("x", jsrules.MaxSubjectBytes), "K", "v")
	republish("b.named", "Nats-Stream", "B")
	republish("b.schedule", "Nats-Schedule", "@daily")
	stored := r.awaitContents("B", "1:b.named= 2:b.schedule=")
	r.wantHeader(stored[0], "Nats-Stream: B", "Flotilla-Via: A")
	if stored[1].Message.FireAt != 0 {
		t.Error("a captured copy is a schedule")
	}
}
