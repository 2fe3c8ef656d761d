package api

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

func prepareWith(dest, subject, header string) error {
	config := proto.StreamConfig{Subjects: []string{"*"}, AllowSchedules: true, Transform: &proto.Transform{Source: "*", Dest: dest}}
	p := &proto.Publish{Message: proto.Message{Subject: subject, Header: []byte("NATS/1.0\r\n" + header + "\r\n")}}
	return (&Tenant{service: new(Service)}).Prepare(&proto.Assignment{Config: config}, p)
}

func TestHeaderIsReadAgainstTheMappedSubject(t *testing.T) {
	const schedule = "Nats-Schedule: @daily\r\nNats-Schedule-Target: ab\r\n"
	if err := prepareWith("{{left(1,2)}}", "abc", schedule); !errors.Is(err, jsrules.ErrScheduleTarget) {
		t.Errorf("a schedule that is mapped onto its target gave %v", err)
	}
	if err := prepareWith("{{left(1,1)}}", "ab", schedule); err != nil {
		t.Errorf("a schedule that is mapped away from its target gave %v", err)
	}
}

func TestMappedSubjectIsBounded(t *testing.T) {
	if err := prepareWith("$1.$1", strings.Repeat("x", jsrules.MaxSubjectBytes/2), ""); proto.CodeOf(err) != proto.CodeBadRequest {
		t.Errorf("got %v", err)
	}
}

func TestMappingsAreCompiledOnceAndBounded(t *testing.T) {
	var cache mappings
	for i := range proto.MaxStreams + 1 {
		transform := proto.Transform{Source: "a", Dest: strconv.Itoa(i)}
		first, _ := cache.compiled(transform)
		if again, err := cache.compiled(transform); err != nil || again != first || len(cache.byText) > proto.MaxStreams {
			t.Fatalf("transform %d gave %p, then %p and %v, with %d cached", i, first, again, err, len(cache.byText))
		}
	}
}
