package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const redriveDead = "POST /v1/streams/DEAD/redrive"

func TestDLQList(t *testing.T) {
	m := newMock(t, script{"GET /v1/dead-letters": {schema.DeadLetterRoutes{Consumers: []schema.DeadLetterRoute{{
		Stream: "JOBS", Consumer: "c", Prefix: "dead", Waiting: 3, Problem: "it is full",
		Queues: []schema.DeadLetterQueue{{Stream: "A", Messages: new(uint64(7))}, {Stream: "B"}},
	}}}, schema.DeadLetterRoutes{}}})
	m.succeeds("dlq ls", "A (7), B (no answer)", "it is full")
	m.succeeds("dlq ls", "No durable consumer")
}

func TestDLQPeekGoesPastAnEmptyPage(t *testing.T) {
	letter := schema.DeadLetter{
		Message: schema.Message{Seq: 9, Subject: "dead.jobs.a", Headers: map[string][]string{"K": {"v"}, "Flotilla-Dead-Stream": {"JOBS"}}},
		Dead:    schema.Death{Stream: "JOBS", Seq: 4, Consumer: "c", Subject: "jobs.a", Reason: "max_deliver", Deliveries: 5},
	}
	m := newMock(t, script{"GET /v1/streams/DEAD/dead-letters": {
		schema.DeadLetters{Next: 8}, schema.DeadLetters{Letters: []schema.DeadLetter{letter}, Next: 10},
	}})
	r := m.succeeds("dlq peek DEAD -n 1 --origin JOBS", " jobs.a  (JOBS #4, consumer c: max_deliver, delivered 5 times)", "K: v")
	if strings.Contains(r.stdout, "Flotilla-Dead") || len(m.requests) != 2 || !strings.Contains(m.requests[1], "?from=8&limit=1&origin=JOBS") {
		t.Errorf("printed %q after %q", r.stdout, m.requests)
	}
}

func TestRedrivePagesUpToTheFirstEnd(t *testing.T) {
	m := newMock(t, script{redriveDead: {schema.Redriven{Redriven: 1000, Next: 1001, UpTo: 5000}, schema.Redriven{Redriven: 200, Next: 1201, UpTo: 5000}}})
	m.succeeds("dlq redrive DEAD --all --count 1200 --json", `"redriven":1200`)
	want := []string{redriveDead + ` {"all":true,"limit":1000}`, redriveDead + ` {"all":true,"from":1001,"up_to":5000,"limit":200}`}
	if got := m.changes(); !slices.Equal(got, want) {
		t.Errorf("sent %q", got)
	}
}

func TestRedriveSaysHowFarItGot(t *testing.T) {
	first := schema.Redriven{Redriven: 4, Next: 5, UpTo: 9}
	newMock(t, script{redriveDead: {first, proto.Errorf(proto.CodeConflict, "sealed")}}).fails("dlq redrive DEAD --all", "after 4 letters")
	first.Waiting, first.Problem = 2, "it is full"
	m := newMock(t, script{redriveDead: {first}})
	if m.fails("dlq redrive DEAD --all", "it is full"); len(m.requests) != 1 {
		t.Errorf("sent %q", m.requests)
	}
}

func TestAVagueRedriveReachesNoServer(t *testing.T) {
	m := newMock(t, nil)
	for line, want := range map[string]string{
		"dlq redrive DEAD":                 "either sequences or --all",
		"dlq redrive DEAD 1 --all":         "either sequences or --all",
		"dlq redrive DEAD 1 --origin JOBS": "go with --all",
		"dlq redrive DEAD x":               "not a sequence",
		"dlq redrive DEAD --all --origin=": "--origin is empty",
		"dlq redrive DEAD --all -n 0":      "at least 1",
	} {
		m.fails(line, want)
	}
	if len(m.requests) > 0 {
		t.Errorf("sent %q", m.requests)
	}
}

func TestRedriveTakesManySequences(t *testing.T) {
	m := newMock(t, script{redriveDead: {schema.Redriven{Redriven: 2}}})
	m.succeeds("dlq redrive DEAD 17 18", "Redrove 2 letters")
	if got := m.changes(); !slices.Equal(got, []string{redriveDead + ` {"seqs":[17,18]}`}) {
		t.Errorf("sent %q", got)
	}
}
