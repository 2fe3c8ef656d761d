package meta

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

func TestProposalsInFlightAreSharedAndCountedOnce(t *testing.T) {
	m := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	feed(m, 1, addPeer("a"), addPeer("b"), addPeer("c"))
	candidates := func(proposals []*proposal) []placement.Node {
		nodes := loadedPeers(m.state, proposals)
		for i := range nodes {
			nodes[i].Online, nodes[i].FreeBytes = true, 1<<40
		}
		return nodes
	}
	var f inFlight
	place := func(tenant, name string) (*state.CreateStream, func()) {
		op := &state.CreateStream{Tenant: tenant, Config: streamConfig(name, 1)}
		return op, f.place(op, candidates)
	}
	wantReplicas := func(when string, want ...int) {
		t.Helper()
		var got []int
		for _, n := range candidates(f.all()) {
			got = append(got, n.Replicas)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s, the nodes hold %v, not %v", when, got, want)
		}
	}

	first, releaseFirst := place(tenant, "s")
	duplicate, releaseDuplicate := place(tenant, "s")
	if !slices.Equal(first.Members, duplicate.Members) {
		t.Errorf("equal creates got %v and %v", first.Members, duplicate.Members)
	}
	_, releaseOther := place("another tenant", "s")
	wantReplicas("with three creates of two streams", 1, 1, 0)
	releaseOther()
	releaseFirst()
	wantReplicas("with only the duplicate left", 1, 0, 0)
	feed(m, 4, state.Entry{CreateStream: duplicate})
	wantReplicas("once that is applied", 1, 0, 0)
	if releaseDuplicate(); len(f.byTenant) != 0 {
		t.Errorf("still in flight: %v", f.byTenant)
	}
}

func TestNodeBelowItsFloorTakesNoStream(t *testing.T) {
	c := newCluster(t)
	a := c.add("a", 1)
	a.shortage = proto.ShortOfDisk
	c.awaitSynced(a.start())
	_, err := a.CreateStream(t.Context(), tenant, streamConfig("orders", 1))
	wantError(t, err, proto.CodeNoPlacement, "MiB free")
}
