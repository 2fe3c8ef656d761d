package mesh

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Peer is a node as this one last saw it. Tags is shared, and must not be changed.
type Peer struct {
	ID        proto.NodeID
	Name      string
	Cluster   proto.ClusterID
	Tags      []string
	Addresses proto.Addresses
	FreeBytes uint64
	Up        bool
	Healthy   bool // up, and its disk is well
	Shortage  proto.Shortage
}

// details is what a node says of itself in a handshake.
type details struct {
	Life      string          `cbor:"1,keyasint"`
	Name      string          `cbor:"2,keyasint"`
	Cluster   proto.ClusterID `cbor:"3,keyasint,omitempty"`
	Tags      []string        `cbor:"4,keyasint,omitempty"`
	Addresses proto.Addresses `cbor:"5,keyasint"`
	Address   string          `cbor:"6,keyasint"`
	Vitals    vitals          `cbor:"7,keyasint"`
}

// peer is a node that has been linked since this process started.
type peer struct {
	details
	link      *Link // the latest, even when it is down
	downSince time.Time
}

// maxPeers bounds what is remembered of nodes that never return.
const maxPeers = 1024

var errDuplicateLink = errors.New("the nodes are linked already")

// Peers returns every node that has been linked, and this one, in order of id.
func (m *Mesh) Peers() []Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := []Peer{describe(m.ownDetails(), m.self)}
	for _, p := range m.peers {
		all = append(all, describe(p.details, p.link))
	}
	slices.SortFunc(all, func(a, b Peer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Peer returns one of Peers.
func (m *Mesh) Peer(id proto.NodeID) (Peer, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if id == m.Self() {
		return describe(m.ownDetails(), m.self), true
	}
	if p := m.peers[id]; p != nil {
		return describe(p.details, p.link), true
	}
	return Peer{}, false
}

func describe(d details, l *Link) Peer {
	up := l.Up()
	return Peer{
		ID: l.peer, Name: d.Name, Cluster: d.Cluster, Tags: d.Tags, Addresses: d.Addresses,
		FreeBytes: l.freeBytes.Load(), Up: up, Healthy: up && l.healthy.Load(), Shortage: proto.Shortage(l.shortage.Load()),
	}
}

// ownDetails needs m.mu.
func (m *Mesh) ownDetails() details {
	return details{
		Life: m.life, Name: m.config.Name, Cluster: m.cluster, Tags: m.config.Tags,
		Addresses: m.config.Addresses, Address: m.port.announced(m.config.Advertise), Vitals: m.self.vitals(),
	}
}

// Link returns the current link to a node, or nil while the node is down.
func (m *Mesh) Link(id proto.NodeID) *Link {
	if l := m.links.load()[id]; l != nil && l.Up() {
		return l
	}
	return nil
}

// Up reports whether there is a link to the node.
func (m *Mesh) Up(id proto.NodeID) bool { return m.Link(id) != nil }

// Healthy reports whether the node is up, and its disk is well.
func (m *Mesh) Healthy(id proto.NodeID) bool {
	l := m.Link(id)
	return l != nil && l.healthy.Load()
}

// Shortage is what a node that is up lacks to take publishes.
func (m *Mesh) Shortage(id proto.NodeID) proto.Shortage {
	if l := m.Link(id); l != nil {
		return proto.Shortage(l.shortage.Load())
	}
	return 0
}

// Epoch is zero while the node is down, and higher for each new link. The two
// ends of a link number it independently.
func (m *Mesh) Epoch(id proto.NodeID) uint64 {
	if l := m.Link(id); l != nil {
		return l.epoch
	}
	return 0
}

// Changed returns a channel that is closed at the next change of a link, of
// health, or of a peer's details other than its free bytes. Take it before
// reading the state.
func (m *Mesh) Changed() <-chan struct{} { return *m.changed.Load() }

func (m *Mesh) announceChange() { close(*m.changed.Swap(new(make(chan struct{})))) }

// install makes s the link to its peer, and starts it. If there is one already,
// the side that leads keeps it, and the side that follows replaces it.
func (m *Mesh) install(s *session) error {
	if old := m.Link(s.peer); old != nil && !m.leads(s.peer) {
		old.fail(errors.New("the peer replaced the link"))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.ctx.Err() != nil:
		return net.ErrClosed
	case m.Up(s.peer):
		return errDuplicateLink
	}
	if err := checkCluster(m.cluster, s.theirs.Node.Cluster); err != nil {
		return err
	}
	m.lastEpoch++
	l := newLink(m, s.peer, s.theirs.Node.Life, m.lastEpoch)
	l.attach(s)
	l.out.setNews(news{Cluster: m.cluster, Neighbours: m.neighbours()})
	var predecessor <-chan struct{}
	if p := m.peers[s.peer]; p != nil {
		predecessor = p.link.finished
	}
	m.peers[s.peer] = &peer{details: s.theirs.Node, link: l}
	m.links.set(s.peer, l)
	m.forgetLongestDown()
	m.tasks.Go(l.writeAll)
	m.tasks.Go(func() { l.readAll(s.reader, predecessor) })
	m.log.Info().Str("peer", s.theirs.Node.Name).Str("address", l.address).Msg("peer is up")
	m.announceChange()
	return nil
}

// uninstall follows the failure of a link.
func (m *Mesh) uninstall(l *Link, cause error) {
	m.mu.Lock()
	if m.links.load()[l.peer] == l {
		m.links.remove(l.peer)
	}
	if p := m.peers[l.peer]; p != nil && p.link == l {
		p.downSince = time.Now()
	}
	m.mu.Unlock()
	if m.ctx.Err() == nil {
		m.log.Warn().Str("peer", l.name).Str("address", l.address).Err(cause).Msg("peer is down")
	}
	m.announceChange()
}

// neighbours needs m.mu.
func (m *Mesh) neighbours() map[proto.NodeID]string {
	addresses := make(map[proto.NodeID]string)
	for id, p := range m.peers {
		if p.link.Up() {
			addresses[id] = p.Address
		}
	}
	return addresses
}

// missing returns the last addresses of the peers that are down.
func (m *Mesh) missing() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var addresses []string
	for _, p := range m.peers {
		if !p.link.Up() {
			addresses = append(addresses, p.Address)
		}
	}
	return addresses
}

// forgetLongestDown needs m.mu.
func (m *Mesh) forgetLongestDown() {
	if len(m.peers) <= maxPeers {
		return
	}
	var oldest *peer
	for _, p := range m.peers {
		if !p.downSince.IsZero() && (oldest == nil || p.downSince.Before(oldest.downSince)) {
			oldest = p
		}
	}
	if oldest != nil {
		delete(m.peers, oldest.link.peer)
	}
}
