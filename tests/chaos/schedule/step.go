package schedule

import (
	"time"

	"github.com/flotillamq/flotilla/tests/faults"
)

// Fault is something that is done to a cluster.
type Fault string

// The faults, by the lane that they run in.
const (
	Kill     Fault = "kill"
	Freeze   Fault = "freeze"
	PowerCut Fault = "power cut"
	Blackout Fault = "power cut of all nodes"

	Isolate   Fault = "isolation"
	Partition Fault = "partition"
	Mute      Fault = "one-way partition, outward"
	Deafen    Fault = "one-way partition, inward"
	CutLink   Fault = "cut link"
	SlowLinks Fault = "slow links"

	SlowDisk  Fault = "slow disk"
	StallDisk Fault = "stalled disk"
	FailSync  Fault = "failed sync"
	FillDisk  Fault = "full disk"
	FillDisks Fault = "full disks on all nodes"

	JumpClock Fault = "clock jump"

	RotateKey Fault = "rotation of the file key"

	StepDown    Fault = "step-down"
	Move        Fault = "move"
	Scale       Fault = "scaling"
	ReplaceNode Fault = "node replacement"

	FlipBit  Fault = "bit flip"
	Truncate Fault = "truncation"
	Delete   Fault = "deleted file"
	Wipe     Fault = "wipe"
)

// Destroys reports whether the fault takes away data that a node had synced.
func (f Fault) Destroys() bool { return f == FlipBit || f == Truncate || f == Delete || f == Wipe }

// Meta stands for the meta group, among the names of streams.
const Meta = "meta"

// Step is one fault. It has a value for every field, and uses those that it needs.
type Step struct {
	Fault   Fault
	At, For time.Duration // from the start of its act

	// Order is the nodes' indexes, shuffled. The first is the victim, unless
	// AtLeader puts the leader of Group before it.
	Order    []int
	Group    string
	AtLeader bool

	Delay  time.Duration // of a slow link or disk
	Offset time.Duration // of a clock
	Room   int64         // that is left on a full disk
	File   faults.Kind
	// Offline damage is done during a power cut, and not to a running node.
	Offline bool
}

// Act is overlapping steps, in the order of their starts.
type Act []Step
