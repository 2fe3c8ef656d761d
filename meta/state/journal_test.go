package state

import (
	"slices"
	"strconv"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestChangedSinceNamesEachStreamOnce(t *testing.T) {
	s := threePeers()
	mustApply(t, s, create("t", "untouched"))
	revised, deleted := mustApply(t, s, create("t", "revised")), mustApply(t, s, create("t", "deleted"))
	since := s.Applied()
	created := mustApply(t, s, create("t", "created"))
	mustApply(t, s, drop("t", "deleted"))
	mustApply(t, s, put(revised.ID, "one", ""))
	mustApply(t, s, put(revised.ID, "two", ""))
	apply(s, update("t", "missing"))

	if got, known := s.ChangedSince(since); !known || !slices.Equal(got, []proto.StreamID{revised.ID, deleted.ID, created.ID}) {
		t.Errorf("got %v, known %t", got, known)
	}
	if got, known := s.ChangedSince(s.Applied()); !known || len(got) > 0 {
		t.Errorf("since the last index got %v, known %t", got, known)
	}
	restored, err := Restore(s.Snapshot().Encode())
	if err != nil {
		t.Fatal(err)
	}
	if _, known := restored.ChangedSince(since); known {
		t.Error("a restored map claims to know what was deleted before its snapshot")
	}
}

func TestChangedSinceIsWholeOrUnknown(t *testing.T) {
	s := threePeers()
	first := s.Applied()
	for i := range 2*journalSize + 1 {
		mustApply(t, s, create("t", strconv.Itoa(i)))
	}
	for since := first; since <= s.Applied(); since++ {
		got, known := s.ChangedSince(since)
		if behind := int(s.Applied() - since); known && len(got) != behind || !known && behind <= journalSize {
			t.Fatalf("%d changes behind, it gives %d streams, known %t", behind, len(got), known)
		}
	}
	if _, known := s.ChangedSince(first); known {
		t.Error("the journal has no bound")
	}
}
