package mesh

import (
	"net"
	"slices"
	"testing"
)

func TestJoinEntriesTakeTheNodesOwnPortByDefault(t *testing.T) {
	got, err := parseSeeds([]string{"node", "node:1", "127.0.0.1", "::1", "[::1]", "[::1]:2"}, "9")
	want := []seed{{"node", "9"}, {"node", "1"}, {"127.0.0.1", "9"}, {"::1", "9"}, {"::1", "9"}, {"::1", "2"}}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
}

type connFrom struct {
	net.Conn
	remote net.Addr
}

func (c connFrom) RemoteAddr() net.Addr { return c.remote }

func TestAnAddressWithoutAHostTakesThatOfTheConnection(t *testing.T) {
	conn := connFrom{remote: &net.TCPAddr{IP: net.IPv6loopback, Port: 50000}}
	for announced, want := range map[string]string{":6222": "[::1]:6222", "node:6222": "node:6222"} {
		if got := completeAddress(announced, conn); got != want {
			t.Errorf("%q became %q, want %q", announced, got, want)
		}
	}
}
