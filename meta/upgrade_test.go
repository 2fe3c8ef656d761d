package meta

import (
	"errors"
	"testing"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

const nextVersion = proto.SemanticsVersion + 1

// startNewer starts the node as a build that claims the next version.
func (n *node) startNewer() *node {
	check(n.cluster.t, n.open())
	n.self.Version = nextVersion
	check(n.cluster.t, n.links.Start())
	n.Start(n.replicas)
	return n
}

func TestUpgradeNeedsEveryPeerOnlineAndNewer(t *testing.T) {
	c := newCluster(t)
	a, b := c.add("a", 1).startNewer(), c.add("b", 0)
	c.awaitSynced(a)
	refused := func(text string) {
		t.Helper()
		_, err := a.Upgrade(t.Context())
		wantError(t, err, proto.CodeUnsafe, text)
	}
	c.awaitSynced(a, b.startNewer())
	if version := a.Peers()[1].Version; version != nextVersion {
		t.Errorf("b announced version %d", version)
	}
	b.stop()
	refused("b is offline")

	c.awaitSynced(a, b.start()) // rolled back
	refused("b runs an older build")
	_, err := a.write(t.Context(), state.Entry{Upgrade: &state.Upgrade{To: nextVersion}})
	wantError(t, err, proto.CodeUnsafe, "older builds: b")
	check(t, b.CatchUp(t.Context()))
	if version, err := b.Upgrade(t.Context()); version != 1 || err != nil || a.Version() != 1 {
		t.Errorf("the older build's upgrade gave %d, %v", version, err)
	}
}

func TestBuildBelowTheClusterStops(t *testing.T) {
	c := newCluster(t)
	a := c.add("a", 1).startNewer()
	c.awaitSynced(a)
	s := c.hold("orders")
	_, _ = a.Upgrade(t.Context()) // it commits, but this build cannot apply it
	for range 2 {
		eventually(t, "the member stops", func() bool { return a.Err() != nil })
		if !errors.Is(a.Err(), proto.ErrNewerFormat) || a.StreamByID(s.ID).Revision != s.Revision {
			t.Fatalf("it stopped with %v, and has %+v", a.Err(), a.StreamByID(s.ID))
		}
		a.stop()
		a.start()
	}
	newer := standing{Member: "b.1", LastIndex: 1, Version: nextVersion}
	if err := a.heed([]standing{newer}); !errors.Is(err, proto.ErrNewerFormat) {
		t.Errorf("meeting an upgraded node gave %v", err)
	}
}
