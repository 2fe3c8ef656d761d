package state

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func createMirror(tenant, name, origin string) Entry {
	return with(create(tenant, name), func(e *Entry) { e.CreateStream.Config.Mirror = &proto.Source{Stream: origin} })
}

func TestATenantsStreamsCannotCopyInACircle(t *testing.T) {
	s := threePeers()
	mustApply(t, s, createMirror("t", "B", "A"))
	mustApply(t, s, createMirror("other", "A", "B"))
	if err := apply(s, createMirror("t", "A", "B")).Err; proto.CodeOf(err) != proto.CodeStreamConfig {
		t.Errorf("a create gave %v", err)
	}
	mustApply(t, s, create("t", "A", "a"))
	closing := with(update("t", "A", "a"), func(e *Entry) { e.UpdateStream.Config.Sources = []proto.Source{{Stream: "B"}} })
	if err := apply(s, closing).Err; proto.CodeOf(err) != proto.CodeStreamConfig {
		t.Errorf("an update gave %v", err)
	}
}

func TestMirrorsAreIndexedByOrigin(t *testing.T) {
	s := threePeers()
	for _, e := range []Entry{
		createMirror("t", "D", "O"), createMirror("t", "C", "O"), createMirror("t", "B", "O"), createMirror("t", "A", "O"),
		createMirror("t", "E", "P"), createMirror("other", "F", "O"), drop("t", "B"), update("t", "C", "promoted"),
	} {
		mustApply(t, s, e)
	}
	if got := s.Mirrors("t", "O"); !slices.Equal(got, []string{"A", "D"}) {
		t.Errorf("got %q", got)
	}
}
