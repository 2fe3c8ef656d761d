package faults

import (
	"time"

	"github.com/flotillamq/flotilla/tests/faults/panel"
	"github.com/flotillamq/flotilla/tests/harness"
)

// Block silently holds up all that one node sends to another, but not the reverse.
// Connections that outlast it lose nothing, and no new one can open either way.
func (c *Cluster) Block(from, to *harness.Node) {
	c.t.Helper()
	for _, gate := range c.gates(from, to) {
		gate.Closed.Store(true)
	}
}

// Partition blocks both directions between each node of one side and each of the other.
func (c *Cluster) Partition(sideA, sideB []*harness.Node) {
	c.t.Helper()
	for _, a := range sideA {
		for _, b := range sideB {
			c.Block(a, b)
			c.Block(b, a)
		}
	}
}

// Isolate cuts a node off from all that have been added so far.
func (c *Cluster) Isolate(n *harness.Node) {
	c.t.Helper()
	c.Partition([]*harness.Node{n}, c.Nodes)
}

// SlowLink delays each direction between two nodes.
func (c *Cluster) SlowLink(a, b *harness.Node, delay time.Duration) {
	c.t.Helper()
	for _, gate := range append(c.gates(a, b), c.gates(b, a)...) {
		gate.Delay.Store(int64(delay))
	}
}

// HealLinks ends every block and delay.
func (c *Cluster) HealLinks() {
	c.t.Helper()
	for from := range c.panels {
		for to := range c.panels {
			for _, gate := range c.gates(from, to) {
				gate.Reset()
			}
		}
	}
}

// gates returns what one direction passes through, whichever node has dialed.
func (c *Cluster) gates(from, to *harness.Node) []*panel.Gate {
	c.t.Helper()
	if from == to {
		return nil
	}
	opened, err := c.panels[from].Link(to.ClusterAddr)
	c.must(err)
	accepted, err := c.panels[to].Link(from.ClusterAddr)
	c.must(err)
	return []*panel.Gate{&opened.Out, &accepted.In}
}
