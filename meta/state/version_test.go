package state

import (
	"errors"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

const nextVersion = proto.SemanticsVersion + 1

func upgrade(to uint32) Entry { return Entry{Upgrade: &Upgrade{To: to}} }

func announce(name string, version uint32) Entry {
	return Entry{AddPeer: &AddPeer{Member: proto.MemberID(name + ".meta"), Name: name, Version: version}}
}

func wantRefusal(t *testing.T, s *State, e Entry, code proto.Code, text string) {
	t.Helper()
	if err := apply(s, e).Err; proto.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %q (%v), want %q with %q", proto.CodeOf(err), err, code, text)
	}
}

func TestUpgradeWaitsForEveryPeerAndIsFinal(t *testing.T) {
	s := threePeers()
	before := mustApply(t, s, create("t", "before"))
	for _, name := range []string{"a", "b", "c"} {
		mustApply(t, s, announce(name, nextVersion))
	}
	mustApply(t, s, announce("b", 1)) // rolled back
	wantRefusal(t, s, upgrade(nextVersion), proto.CodeUnsafe, "older builds: b")
	if s.Version() != 1 || s.StreamByID(before.ID) != before {
		t.Fatal("a refused upgrade changed the map")
	}

	mustApply(t, s, announce("b", nextVersion))
	mustApply(t, s, upgrade(nextVersion))
	raised := s.StreamByID(before.ID)
	if s.Version() != nextVersion || raised.Version != nextVersion || raised.Revision != s.Applied() || before.Version != 0 {
		t.Errorf("the cluster is at %d, with %+v", s.Version(), raised)
	}
	if later := mustApply(t, s, create("t", "later")); later.Version != nextVersion {
		t.Errorf("a later stream has version %d", later.Version)
	}
	if mustApply(t, s, upgrade(1)); s.Version() != nextVersion {
		t.Error("the version fell")
	}
	wantRefusal(t, s, announce("b", 0), proto.CodeBadRequest, "supports up to 1")
	wantRefusal(t, s, announce("d", 0), proto.CodeBadRequest, "supports up to 1")
	if _, err := Restore(s.Snapshot().Encode()); !errors.Is(err, proto.ErrNewerFormat) {
		t.Errorf("this build restores the snapshot with %v", err)
	}
}

func TestOnlyAnUpgradeThatActsStopsAnOlderBuild(t *testing.T) {
	s := threePeers()
	refused, fresh := as("refused", upgrade(nextVersion)), as("fresh", upgrade(nextVersion))
	if err := s.CheckEntry(&refused); err != nil {
		t.Errorf("before the peers support it: %v", err)
	}
	apply(s, refused)
	for _, name := range []string{"a", "b", "c"} {
		mustApply(t, s, announce(name, nextVersion))
	}
	if _, err := Restore(s.Snapshot().Encode()); err != nil {
		t.Errorf("newer peers alone bar a rollback: %v", err)
	}
	if err := s.CheckEntry(&refused); err != nil {
		t.Errorf("a repeat of the refused request: %v", err)
	}
	if err := s.CheckEntry(&fresh); !errors.Is(err, proto.ErrNewerFormat) {
		t.Errorf("a new request: %v", err)
	}
}
