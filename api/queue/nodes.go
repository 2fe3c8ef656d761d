package queue

import (
	"context"
	"slices"
	"sync"

	"github.com/flotillamq/flotilla/proto/queuewire"
)

// directory is the list of nodes that clients are given, and the clients that get its changes.
type directory struct {
	mu       sync.Mutex
	nodes    []queuewire.Node // immutable
	watchers map[*outbox]struct{}
}

func (s *Server) refreshNodes() {
	d := &s.nodes
	d.mu.Lock() // throughout, so that an older view cannot replace a newer
	defer d.mu.Unlock()
	var nodes []queuewire.Node
	for _, n := range s.config.Cluster.Cluster().Nodes {
		if n.Addresses.Queue != "" && !n.Superseded {
			leaving := n.Name == s.name && s.acceptor.IsLameDuck()
			nodes = append(nodes, queuewire.Node{Name: n.Name, Address: n.Addresses.Queue, Online: n.Online, Leaving: leaving})
		}
	}
	if slices.Equal(nodes, d.nodes) {
		return
	}
	d.nodes = nodes
	for out := range d.watchers {
		pushNodes(out, nodes)
	}
}

func pushNodes(out *outbox, nodes []queuewire.Node) {
	out.push(queuewire.TypeNodes, &queuewire.Nodes{Nodes: nodes})
}

// watch calls first with the present list, and pushes every later one to out.
func (d *directory) watch(out *outbox, first func([]queuewire.Node)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watchers == nil {
		d.watchers = make(map[*outbox]struct{})
	}
	d.watchers[out] = struct{}{}
	first(d.nodes)
}

func (d *directory) unwatch(out *outbox) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.watchers, out)
}

// address is empty for a node that has no queue listener.
func (d *directory) address(name string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.nodes {
		if n.Name == name {
			return n.Address
		}
	}
	return ""
}

// elsewhere returns the name of a node, unless it is this one.
func (s *Server) elsewhere(node string) string {
	if node == s.name {
		return ""
	}
	return node
}

// redirection returns a *redirect if another node, which a client can turn to, leads
// the queue. It asks the leader, since a guess could send the client in circles.
func (c *conn) redirection(ctx context.Context, queue string) error {
	if c.server.elsewhere(c.session.QueueLeader(queue)) == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if info, err := c.session.QueueInfo(ctx, queue); err == nil && info.Leader != c.server.name {
		if address := c.server.nodes.address(info.Leader); address != "" {
			return &redirect{queue: queue, leader: info.Leader, address: address}
		}
	}
	return nil
}
