// Package faults runs clusters of real processes whose disks, links and clocks
// fail on command.
//
// Invariants:
//   - The product holds no hook for it. A node is the program faultnode, which
//     gives node.Machine a faulty file system, dialer and clock.
//   - A fault can be set whether its node is running, frozen or down, and lasts
//     across restarts until it is healed.
//   - Every random choice comes from Options.Seed.
//   - Only the goroutine that runs a cluster's T may call its methods.
//
// Some things are out of reach: meta/raft.db, which Bolt opens itself, suffers
// only deliberate damage; and links to clients, and the gossip over UDP that tells
// nodes of each other's addresses, are never cut. Package disk has the model of a disk.
//
// It is not for import outside Flotilla, and may change in any release.
package faults

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/tests/faults/disk"
	"github.com/flotillamq/flotilla/tests/faults/panel"
	"github.com/flotillamq/flotilla/tests/harness"
)

// Options describes a cluster. The zero value is three nodes.
type Options struct {
	Size int
	Seed uint64
	// Binary is a variant from Build, or empty for the plain one.
	Binary string
	// Args are further flags of serve, for every node.
	Args []string
	// SkipSync calls SkipSyncs once the cluster has formed.
	SkipSync bool
}

// Cluster is a harness.Cluster with faults. Nodes from Add have them too.
type Cluster struct {
	*harness.Cluster

	t      harness.T
	random *rand.Rand
	panels map[*harness.Node]*panel.Panel
}

// Build returns the path of faultnode. The overlay, which may be nil, maps the
// paths of source files, from the module's root, to the text that replaces them.
func Build(t harness.T, overlay map[string]string) string {
	t.Helper()
	return harness.Build(t, "tests/faults/faultnode", overlay)
}

// Start starts a cluster with no faults, and waits until it is ready.
func Start(t harness.T, o Options) *Cluster {
	t.Helper()
	if o.Binary == "" {
		o.Binary = Build(t, nil)
	}
	c := &Cluster{t: t, random: rand.New(rand.NewPCG(o.Seed, 0)), panels: map[*harness.Node]*panel.Panel{}}
	c.Cluster = harness.Start(t, harness.Options{Size: o.Size, Prepare: func(n *harness.Node) {
		n.Binary, n.Args = o.Binary, slices.Clone(o.Args)
		switches, err := panel.Open(n.DataDir)
		c.must(err)
		c.panels[n] = switches
		t.Cleanup(func() { c.must(switches.Close()) })
	}})
	if o.SkipSync {
		c.SkipSyncs()
	}
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("inject a fault: %v", err)
	}
}

// PowerCut kills the nodes at one instant, unless they are down already. Each then
// loses a random part of its unsynced writes, truncations, creations, renames and
// removals. After a plain Kill those are all there, and still unsynced.
func (c *Cluster) PowerCut(nodes ...*harness.Node) {
	c.t.Helper()
	c.Kill(nodes...)
	for _, n := range nodes {
		// How much a cut draws depends on timing, which must not shift later choices.
		c.must(disk.PowerCut(n.DataDir, rand.New(rand.NewPCG(c.random.Uint64(), 0))))
	}
}

// PowerCutHard is a PowerCut that loses everything unsynced.
func (c *Cluster) PowerCutHard(nodes ...*harness.Node) {
	c.t.Helper()
	c.Kill(nodes...)
	for _, n := range nodes {
		c.must(disk.PowerCut(n.DataDir, nil))
	}
}

// Wipe kills the node, unless it is down already, and removes its data directory.
func (c *Cluster) Wipe(n *harness.Node) {
	c.t.Helper()
	c.Kill(n)
	c.must(disk.Wipe(n.DataDir))
}

// SlowDisk makes each of the node's syncs take that long.
func (c *Cluster) SlowDisk(n *harness.Node, delay time.Duration) {
	c.panels[n].Disk.Delay.Store(int64(delay))
}

// StallDisk makes the node's writes and syncs hang. Reads go on, as from a cache.
func (c *Cluster) StallDisk(n *harness.Node) { c.panels[n].Disk.Closed.Store(true) }

// FailNextSync makes the node's next sync of a file fail with EIO. A later power
// cut can lose what that sync covered, even after others have succeeded.
func (c *Cluster) FailNextSync(n *harness.Node) { c.panels[n].FailNextSync.Store(true) }

// SetCapacity sets the size of the node's disk, which may be less than it has
// Used. A file that would grow past it meets ENOSPC.
func (c *Cluster) SetCapacity(n *harness.Node, bytes int64) {
	c.panels[n].Capacity.Store(max(1, bytes))
}

// Used is the size of the node's files.
func (c *Cluster) Used(n *harness.Node) int64 { return disk.Used(n.DataDir) }

// HealDisk ends the node's slowness, stall and limit of capacity, and calls off
// a failure that no sync has met yet.
func (c *Cluster) HealDisk(n *harness.Node) {
	c.panels[n].FailNextSync.Store(false)
	c.panels[n].Capacity.Store(0)
	c.panels[n].Disk.Reset()
}

// SkipSyncs makes the syncs of every node succeed without making anything
// durable. That breaks what Flotilla assumes, to show that a test can fail.
func (c *Cluster) SkipSyncs() {
	for _, switches := range c.panels {
		switches.SkipSync.Store(true)
	}
}

// JumpClock sets how far the node's wall clock is from the true time.
func (c *Cluster) JumpClock(n *harness.Node, offset time.Duration) {
	c.panels[n].ClockOffset.Store(int64(offset))
}
