package mesh_test

import (
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
)

func TestANodeWithoutAPortServesItself(t *testing.T) {
	m, err := mesh.New(mesh.Config{ID: "alone", Name: "alone"})
	must(t, err)
	start(t, m)
	m.SetCluster("one")
	wantEcho(t, m, "alone")
	if peers := m.Peers(); len(peers) != 1 || !peers[0].Up || m.Addr() != "" {
		t.Errorf("peers are %+v and the address is %q; want only itself, and none", peers, m.Addr())
	}
	must(t, m.Close())
}
