// Package raftnet carries every Raft group of a node over the mesh, and mends
// what hashicorp/raft leaves to its transport and its stable store.
//
// Invariants:
//   - An RPC reaches only the member that it names, in the same cluster, group
//     and epoch. The library checks none of these.
//   - A member serves one RPC at a time, heartbeats included.
//   - A follower is never told of a commit beyond the entries that the same
//     request proves it to share with the leader.
//   - No group can stall the link that all of them share.
//
// It is not for import outside Flotilla, and may change in any release.
package raftnet

import (
	"fmt"
	"sync"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// The meta group's elections rest on timers, so streams' entries must not delay it.
var (
	metaService   = mesh.Service{Name: "raft.meta", Lane: mesh.LaneControl}
	streamService = mesh.Service{Name: "raft", Lane: mesh.LaneRaft}
)

// Group names a Raft group. Stream 0 is the meta group.
type Group struct {
	Stream proto.StreamID `cbor:"1,keyasint,omitempty"`
	Epoch  uint64         `cbor:"2,keyasint,omitempty"`
}

func (g Group) service() mesh.Service {
	if g.Stream == 0 {
		return metaService
	}
	return streamService
}

// Address is everything that must match for a message to reach a member.
type Address struct {
	Cluster proto.ClusterID `cbor:"1,keyasint"`
	Group   Group           `cbor:"2,keyasint"`
	Member  proto.MemberID  `cbor:"3,keyasint"`
}

// Network hands incoming RPCs to the transports of one node.
type Network struct {
	mesh *mesh.Mesh

	mu         sync.RWMutex
	transports map[Address]*Transport
}

// New must be called before the mesh starts.
func New(m *mesh.Mesh) *Network {
	n := &Network{mesh: m, transports: map[Address]*Transport{}}
	m.Handle(metaService, n.receive)
	m.Handle(streamService, n.receive)
	return n
}

func (n *Network) receive(request *mesh.Request) {
	to, rpc, err := decodeRPC(request.From, request.Body)
	if err != nil {
		request.Fail(err)
		return
	}
	// Held while enqueuing, so that a closed transport's inbox gains nothing more.
	n.mu.RLock()
	defer n.mu.RUnlock()
	t := n.transports[to]
	if t == nil {
		request.Fail(fmt.Errorf("member %s of group %d, epoch %d, of cluster %s is not running here",
			to.Member, to.Group.Stream, to.Group.Epoch, to.Cluster))
		return
	}
	if rpc.Command == nil {
		request.Reply(encodeAnswer(nil))
		return
	}
	select {
	case t.inbox <- incoming{rpc, request}:
	default:
		request.Fail(fmt.Errorf("member %s has too many RPCs waiting", to.Member))
	}
}

func (n *Network) add(t *Transport) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.transports[t.address] = t
}

func (n *Network) remove(t *Transport) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.transports[t.address] == t {
		delete(n.transports, t.address)
	}
}
