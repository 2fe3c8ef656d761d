package proto

import (
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestErrorsKeepTheirCodeWhenWrapped(t *testing.T) {
	wantEqual(t, CodeOf(fmt.Errorf("while purging: %w", StreamNotFound("S"))), CodeStreamNotFound)
	wantEqual(t, AsError(errors.New("why")), &Error{Code: CodeInternal, Message: "why"})
	wantEqual(t, CodeOf(nil), Code(""))
	wantEqual(t, AsError(nil).Err(), nil)
}

func TestMembersKnowTheirNode(t *testing.T) {
	first, second := NewMemberID("a"), NewMemberID("a")
	if first == second || first.Node() != "a" {
		t.Fatalf("two lives of node a are %q and %q", first, second)
	}
	assignment := Assignment{Members: []MemberID{NewMemberID("ab"), first}}
	if got, ok := assignment.MemberOn("a"); !ok || got != first {
		t.Errorf("the member on a is %q, want %q", got, first)
	}
	if got, ok := assignment.MemberOn("b"); ok {
		t.Errorf("found %q on b", got)
	}
}

func TestCostCountsTheDigitsOfAReceipt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.SliceOfN(rapid.Uint64(), 4, 4).Draw(t, "numbers")
		d := Delivery{
			Seq: n[0], ConsumerSeq: n[1], Count: n[2], Pending: n[3], Time: rapid.Int64Min(0).Draw(t, "time"),
			Message: Message{Subject: "s", Header: []byte("hh"), Body: []byte("bbb"), ID: "free"},
		}
		wantEqual(t, d.Cost(7), 6+7+len(fmt.Sprintf("%d%d%d%d%d", d.Seq, d.ConsumerSeq, d.Count, d.Pending, d.Time)))
	})
}
