package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func TestARecoveryAdvisesWarnsAndIsNeverRepeated(t *testing.T) {
	const route = "POST /v1/streams/S/recover"
	m := newMock(t, script{route: {proto.Errorf(proto.CodeBadRequest, "the best is a"), schema.Stream{Messages: 2, LastSeq: 7}, hangUp}})
	m.fails("stream recover S", "the best is a")
	if r := m.succeeds("stream recover S --survivor b --force --yes", "2 messages up to sequence 7"); !strings.Contains(r.stderr, "gone for good") {
		t.Errorf("no warning in %q", r.stderr)
	}
	m.fails("stream recover S --survivor b --yes --server "+m.url+","+m.url, "may have taken effect")
	want := []string{route + " {}", route + ` {"survivor":"b","force":true}`, route + ` {"survivor":"b"}`}
	if got := m.changes(); !slices.Equal(got, want) {
		t.Errorf("sent %q", got)
	}
}
