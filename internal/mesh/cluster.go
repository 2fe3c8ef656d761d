package mesh

import (
	"fmt"

	"github.com/flotillamq/flotilla/proto"
)

// news is sent at the start of a link, and again when the cluster id changes.
type news struct {
	Cluster proto.ClusterID `cbor:"1,keyasint,omitempty"`
	// Neighbours spares a newcomer the wait for gossip, which is also slow to
	// accept that a node has moved.
	Neighbours map[proto.NodeID]string `cbor:"2,keyasint,omitempty"`
}

// SetCluster records this node's cluster. From then on, links to a node of
// another are closed and refused. A node that has none yet is welcome.
func (m *Mesh) SetCluster(id proto.ClusterID) {
	m.mu.Lock()
	if m.cluster == id {
		m.mu.Unlock()
		return
	}
	m.cluster = id
	foreign := make(map[*Link]error)
	for node, p := range m.peers {
		if err := checkCluster(id, p.Cluster); err != nil {
			delete(m.peers, node)
			foreign[p.link] = err
		} else {
			p.link.out.setNews(news{Cluster: id})
		}
	}
	m.mu.Unlock()
	for l, err := range foreign {
		l.fail(err)
	}
	m.announceChange()
}

func checkCluster(ours, theirs proto.ClusterID) error {
	if ours == "" || theirs == "" || ours == theirs {
		return nil
	}
	// Both nodes log this, so it must read the same from either side.
	return refusal(fmt.Sprintf("the nodes belong to different clusters, %s and %s", min(ours, theirs), max(ours, theirs)))
}

// hear takes in a peer's news. An error ends the link.
func (m *Mesh) hear(l *Link, n news) error {
	m.seeker.introduce(n.Neighbours)
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[l.peer]
	if p == nil || p.link != l || p.Cluster == n.Cluster {
		return nil
	}
	if err := checkCluster(m.cluster, n.Cluster); err != nil {
		delete(m.peers, l.peer)
		return err
	}
	p.Cluster = n.Cluster
	m.announceChange()
	return nil
}
