// Package schedule decides what a chaos run does to its cluster.
//
// Invariants:
//   - A schedule is a pure function of its seed.
//   - An act destroys data on at most one node, and no group has fewer than three
//     members. The runner heals the cluster between acts, so a majority is intact.
//   - Within an act, members change only after the damage, if there is any. A group
//     in mid-change may be down to two voters, of which one is no minority.
//
// It is not for import outside Flotilla, and may change in any release.
package schedule

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/workload"
	"github.com/flotillamq/flotilla/tests/faults"
)

const (
	actsPerRound = 2
	// actLength is the time within which an act's steps begin.
	actLength = 3 * time.Second
	// Faults end on both sides of the second after which a link is down, and of
	// the two after which a disk is.
	shortestFault = 100 * time.Millisecond
	longestFault  = 2800 * time.Millisecond
	// One fault in rarelyLong may outlast every timeout of the product's.
	rarelyLong = 40
	longFault  = 12 * time.Second
)

var streams = workload.Streams(false)

// Schedule is a cluster, and an endless series of rounds for it.
type Schedule struct {
	Seed     uint64
	Nodes    int
	Replicas map[string]int // by stream, at first
	// Stock asks for the product's own thresholds, and enough bytes to pass them.
	// Otherwise they are shrunk, so that a light load meets many more checkpoints.
	Stock bool
	// Encrypted asks for encryption at rest and on the links, and adds rotations of the file key.
	Encrypted bool
	// Plain asks for the least load. No seed gives it.
	Plain bool
}

// New returns the schedule of a seed.
func New(seed uint64) Schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	s := Schedule{Seed: seed, Nodes: pick(random, 3, 3, 5), Stock: random.IntN(8) == 0, Replicas: map[string]int{}}
	for _, stream := range streams {
		s.Replicas[stream] = pick(random, 3, s.Nodes)
	}
	s.Encrypted = random.IntN(2) == 0
	return s
}

// Round returns the acts of a round. The first is round 1.
func (s Schedule) Round(number int) []Act {
	d := dealer{rand.New(rand.NewPCG(s.Seed, uint64(number))), s.Nodes}
	acts := make([]Act, actsPerRound)
	for i := range acts {
		for len(acts[i]) == 0 {
			acts[i] = d.act()
		}
	}
	// These are dealt last, so that a seed has the same other faults with and without them.
	for i := range acts {
		if s.Encrypted {
			acts[i] = append(acts[i], d.steps(rotation)...)
		}
		slices.SortStableFunc(acts[i], func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	}
	return acts
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// lane is faults that follow one another. Those of different lanes overlap.
type lane struct {
	percent int // of the acts have it
	faults  []Fault
}

var (
	lanes = []lane{
		{75, []Fault{Kill, Kill, Freeze, Freeze, PowerCut, PowerCut, PowerCut, Blackout}},
		{20, []Fault{Kill, Freeze, PowerCut}},
		{60, []Fault{Isolate, Partition, Mute, Deafen, CutLink, SlowLinks}},
		{50, []Fault{SlowDisk, SlowDisk, StallDisk, StallDisk, FailSync, FailSync, FillDisk, FillDisk, FillDisks}},
		{30, []Fault{JumpClock}},
		{30, []Fault{StepDown}},
	}
	rotation = lane{75, []Fault{RotateKey}}
	damage   = lane{65, []Fault{FlipBit, FlipBit, FlipBit, Truncate, Truncate, Delete, Wipe}}
	// Three nodes leave no room to move or scale.
	membership = map[int]lane{3: {20, []Fault{ReplaceNode}}, 5: {70, []Fault{Move, Move, Scale, Scale, ReplaceNode}}}

	files = []faults.Kind{
		faults.Segment, faults.Segment, faults.Segment, faults.Index, faults.State, faults.Manifest,
		faults.WAL, faults.WAL, faults.WAL, faults.MetaDB, faults.MetaSnapshot, faults.MetaMember, faults.Identity,
	}
)

type dealer struct {
	*rand.Rand
	nodes int
}

func (d dealer) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Truncate(time.Millisecond)
}

func (d dealer) act() (act Act) {
	for _, l := range lanes {
		act = append(act, d.steps(l)...)
	}
	var at time.Duration
	for _, l := range []lane{damage, membership[d.nodes]} {
		if d.IntN(100) < l.percent {
			at += d.between(shortestFault, actLength/2)
			act = append(act, d.step(l, at))
		}
	}
	return act
}

// steps returns what one lane has in an act, which may be nothing.
func (d dealer) steps(l lane) (steps []Step) {
	if d.IntN(100) >= l.percent {
		return nil
	}
	for at := d.between(0, actLength/2); at < actLength; {
		step := d.step(l, at)
		steps, at = append(steps, step), at+step.For+d.between(shortestFault, actLength/2)
	}
	return steps
}

func (d dealer) step(l lane, at time.Duration) Step {
	s := Step{
		Fault: pick(d.Rand, l.faults...), At: at, For: d.between(shortestFault, longestFault),
		Order: d.Perm(d.nodes), Group: pick(d.Rand, streams...), AtLeader: d.IntN(2) == 0,
		Delay:  d.between(5*time.Millisecond, 300*time.Millisecond),
		Offset: pick(d.Rand, -1, time.Duration(1)) * d.between(0, pick(d.Rand, 5*time.Second, workload.MaxClockJump)),
		Room:   pick[int64](d.Rand, 0, 64<<10, 1<<20),
		File:   pick(d.Rand, files...), Offline: d.IntN(2) == 0,
	}
	if d.IntN(rarelyLong) == 0 {
		s.For = d.between(longestFault, longFault)
	}
	if s.Fault != Move && s.Fault != Scale && d.IntN(4) == 0 {
		s.Group = Meta
	}
	// A disk can rot under a running node, but only a crash or an operator cuts a
	// log short. Bolt maps its file, so a change to that is a change to memory.
	if s.File == faults.MetaDB || s.File == faults.WAL && s.Fault != FlipBit {
		s.Offline = true
	}
	return s
}
