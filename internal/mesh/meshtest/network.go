// Package meshtest runs real meshes on loopback, for in-process tests.
//
// Invariants:
//   - Faults are injected through mesh.Config.Dial alone. A cut stops every TCP
//     connection; gossip packets still pass, but they never make a link.
//   - A node dials only the open ports of its own network.
//
// It is not for import outside Flotilla, and may change in any release.
package meshtest

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// patience is reached only by a test that is failing.
const patience = 30 * time.Second

var errUnreachable = errors.New("meshtest: no route to that address")

// Network is a set of nodes that share a key. It is safe for concurrent use.
type Network struct {
	t   testing.TB
	key string

	mu    sync.Mutex
	nodes map[proto.NodeID]*mesh.Mesh // the latest life of each
	cut   map[pair]bool
	conns map[pair][]net.Conn
}

type pair [2]proto.NodeID

func pairOf(a, b proto.NodeID) pair { return pair{min(a, b), max(a, b)} }

// NewNetwork returns a network with no nodes.
func NewNetwork(t testing.TB) *Network {
	return &Network{
		t:     t,
		key:   rand.Text(),
		nodes: make(map[proto.NodeID]*mesh.Mesh),
		cut:   make(map[pair]bool),
		conns: make(map[pair][]net.Conn),
	}
}

// Add returns a node, named after its id, that will join all the others. It is
// not started, so that handlers can be registered, and is closed at cleanup.
// Adding an id again after a Close is a restart, on a new port.
func (n *Network) Add(id proto.NodeID) *mesh.Mesh {
	n.t.Helper()
	return n.AddWith(id, func(*mesh.Config) {})
}

// AddWith is Add with a chance to adjust the configuration.
func (n *Network) AddWith(id proto.NodeID, adjust func(*mesh.Config)) *mesh.Mesh {
	n.t.Helper()
	config := mesh.Config{
		ID: id, Name: string(id), Listen: "127.0.0.1:0", Keys: []string{n.key}, Logger: zerolog.Nop(),
		FreeBytes: func() uint64 { return 1 << 40 },
		Dial:      func(ctx context.Context, address string) (net.Conn, error) { return n.dial(ctx, id, address) },
	}
	for _, other := range n.others(id) {
		config.Join = append(config.Join, n.node(other).Addr())
	}
	adjust(&config)
	m, err := mesh.New(config)
	if err != nil {
		n.t.Fatalf("add node %s: %v", id, err)
	}
	n.t.Cleanup(func() {
		if err := m.Close(); err != nil {
			n.t.Errorf("close node %s: %v", id, err)
		}
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes[id] = m
	return m
}

func (n *Network) node(id proto.NodeID) *mesh.Mesh {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.nodes[id]
}

func (n *Network) others(id proto.NodeID) []proto.NodeID {
	n.mu.Lock()
	defer n.mu.Unlock()
	var others []proto.NodeID
	for other := range n.nodes {
		if other != id {
			others = append(others, other)
		}
	}
	return others
}

// dial holds the lock throughout, so that no connection slips past a Cut.
// On loopback, connecting does not wait for the other side.
func (n *Network) dial(ctx context.Context, from proto.NodeID, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for to, m := range n.nodes {
		route := pairOf(from, to)
		if open := m.Up(to); !open || m.Addr() != address || n.cut[route] {
			continue
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			n.conns[route] = append(n.conns[route], conn)
		}
		return conn, err
	}
	return nil, errUnreachable
}

// Cut breaks every connection between two nodes, and keeps them apart, across
// restarts too, until Heal. It returns once each sees the other as down.
func (n *Network) Cut(a, b proto.NodeID) {
	n.t.Helper()
	route := pairOf(a, b)
	n.mu.Lock()
	n.cut[route] = true
	conns := n.conns[route]
	delete(n.conns, route)
	n.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Close() // most are closed already
	}
	if !n.await(a, b, false) || !n.await(b, a, false) {
		n.t.Errorf("the link between %s and %s outlived its cut", a, b)
	}
}

// Isolate cuts a node off from all that have been added so far.
func (n *Network) Isolate(id proto.NodeID) {
	n.t.Helper()
	for _, other := range n.others(id) {
		n.Cut(id, other)
	}
}

// Heal undoes a Cut. It does not wait for the link.
func (n *Network) Heal(a, b proto.NodeID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.cut, pairOf(a, b))
}

// HealAll undoes every Cut.
func (n *Network) HealAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
}

// AwaitLinks waits until each of the nodes sees all the others as up.
// With no ids, it waits for every node that is not closed.
func (n *Network) AwaitLinks(ids ...proto.NodeID) {
	n.t.Helper()
	if len(ids) == 0 {
		for _, id := range n.others("") {
			if n.node(id).Up(id) {
				ids = append(ids, id)
			}
		}
	}
	// A restarted node is linked only once its old link has gone at the other
	// end. The first pass waits for that, and the second for the new link there.
	for range 2 {
		for _, a := range ids {
			for _, b := range ids {
				if !n.await(a, b, true) {
					n.t.Fatalf("node %s has no link to %s after %v", a, b, patience)
				}
			}
		}
	}
}

// await reports whether one node came to see another as up, or as down.
func (n *Network) await(from, to proto.NodeID, up bool) bool {
	m := n.node(from)
	if m == nil {
		return !up
	}
	timeout := time.After(patience)
	for {
		changed := m.Changed()
		if m.Up(to) == up {
			return true
		}
		select {
		case <-changed:
		case <-timeout:
			return false
		}
	}
}
