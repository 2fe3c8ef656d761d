package mesh_test

import (
	"io"
	"net"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

func TestANodeWithoutAPortServesItself(t *testing.T) {
	m, err := mesh.New(mesh.Config{ID: "alone", Name: "alone"})
	must(t, err)
	m.HandleConn("greet", func(_ proto.NodeID, conn net.Conn) { _, _ = conn.Write([]byte("hello")) })
	start(t, m)
	conn, err := m.Dial(t.Context(), "alone", "greet")
	must(t, err)
	if got, err := io.ReadAll(conn); string(got) != "hello" {
		t.Errorf("its own service said %q, %v", got, err)
	}
	m.SetCluster("one")
	wantEcho(t, m, "alone")
	if peers := m.Peers(); len(peers) != 1 || !peers[0].Up || m.Addr() != "" {
		t.Errorf("peers are %+v and the address is %q; want only itself, and none", peers, m.Addr())
	}
	must(t, m.Close())
}
