package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// effect is a fault that has begun. Faults overlap, so each must cope with nodes
// that are frozen or down, both when it begins and when it ends.
type effect struct {
	what string // empty if there was nothing to do it to
	undo func()
}

// inflict begins a step, and returns what ends it.
func (tr *trial) inflict(step schedule.Step) (undo func()) {
	tr.t.Helper()
	nodes := tr.lineUp(step)
	tr.excuseFailedStarts()
	var e effect
	switch step.Fault {
	case schedule.Kill, schedule.Freeze, schedule.PowerCut, schedule.Blackout:
		e = tr.halt(step, nodes)
	case schedule.Isolate, schedule.Partition, schedule.Mute, schedule.Deafen, schedule.CutLink, schedule.SlowLinks:
		e = effect{tr.impairLinks(step, nodes[0], nodes[1:]), tr.cluster.HealLinks}
	case schedule.SlowDisk, schedule.StallDisk, schedule.FailSync, schedule.FillDisk, schedule.FillDisks:
		e = tr.impairDisks(step, nodes)
	case schedule.JumpClock:
		tr.load.DistrustClocks()
		tr.cluster.JumpClock(nodes[0], step.Offset)
		e = effect{fmt.Sprint(nodes[0].Name, " by ", step.Offset), func() { tr.cluster.JumpClock(nodes[0], 0) }}
	case schedule.FlipBit, schedule.Truncate, schedule.Delete, schedule.Wipe:
		e = tr.destroy(step, nodes[0])
	case schedule.RotateKey:
		tr.rotateKey(nodes[0])
		return func() {}
	case schedule.StepDown, schedule.Move, schedule.Scale, schedule.ReplaceNode:
		tr.operate(step, nodes)
		return func() {}
	}
	if e.what != "" {
		tr.record.fault(step.Fault, e.what)
	}
	return func() {
		tr.excuseFailedStarts()
		if e.undo(); e.what != "" {
			tr.record.note("end of the %s: %s", step.Fault, e.what)
		}
	}
}

// lineUp returns every node, with the step's victim first.
func (tr *trial) lineUp(step schedule.Step) (nodes []*harness.Node) {
	for _, i := range step.Order {
		nodes = append(nodes, tr.cluster.Nodes[i])
	}
	nodes = append(nodes, tr.cluster.Nodes[len(nodes):]...) // a newcomer
	if step.AtLeader {
		leader := tr.leaderOf(step.Group)
		if i := slices.IndexFunc(nodes, func(n *harness.Node) bool { return n.Name == leader }); i > 0 {
			nodes[0], nodes[i] = nodes[i], nodes[0]
		}
	}
	return nodes
}

// leaderOf gives up quickly, since an act must not wait for an election.
func (tr *trial) leaderOf(group string) (name string) {
	live := tr.cluster.Live()
	answers := make(chan string, len(live))
	for _, n := range live {
		go func() {
			var status struct{ Leader string }
			if n.HTTP(http.MethodGet, pathOf(group), &status) == nil && status.Leader != "" {
				answers <- status.Leader
			}
		}()
	}
	select {
	case name = <-answers:
	case <-time.After(100 * time.Millisecond):
	}
	return name
}

func pathOf(group string) string {
	if group == schedule.Meta {
		return "/v1/cluster"
	}
	return "/v1/streams/" + group
}

func (tr *trial) halt(step schedule.Step, nodes []*harness.Node) effect {
	if step.Fault != schedule.Blackout {
		nodes = nodes[:1]
	}
	switch step.Fault {
	case schedule.Freeze:
		if !nodes[0].Live() {
			return effect{undo: func() {}}
		}
		nodes[0].Freeze()
		return effect{describe(nodes...), nodes[0].Thaw}
	case schedule.Kill:
		tr.cluster.Kill(nodes...)
	default:
		tr.cluster.PowerCut(nodes...)
	}
	return effect{describe(nodes...), func() { tr.revive(nodes...) }}
}

func (tr *trial) impairLinks(step schedule.Step, victim *harness.Node, others []*harness.Node) (what string) {
	side := []*harness.Node{victim}
	switch step.Fault {
	case schedule.Partition:
		side, others = append(side, others[0]), others[1:]
	case schedule.CutLink:
		others = others[:1]
	}
	for _, other := range others {
		switch step.Fault {
		case schedule.Mute:
			tr.cluster.Block(victim, other)
		case schedule.Deafen:
			tr.cluster.Block(other, victim)
		case schedule.SlowLinks:
			tr.cluster.SlowLink(victim, other, step.Delay)
			what = fmt.Sprint(" by ", step.Delay)
		default:
			tr.cluster.Partition(side, []*harness.Node{other})
		}
	}
	return describe(side...) + " from " + describe(others...) + what
}

func (tr *trial) impairDisks(step schedule.Step, nodes []*harness.Node) effect {
	if step.Fault != schedule.FillDisks {
		nodes = nodes[:1]
	}
	what := describe(nodes...)
	switch step.Fault {
	case schedule.SlowDisk:
		tr.cluster.SlowDisk(nodes[0], step.Delay)
		what += fmt.Sprint(" by ", step.Delay)
	case schedule.StallDisk:
		tr.cluster.StallDisk(nodes[0])
	case schedule.FailSync:
		tr.cluster.FailNextSync(nodes[0])
	default:
		for _, n := range nodes {
			tr.cluster.SetCapacity(n, tr.cluster.Used(n)+step.Room)
		}
		what += fmt.Sprintf(" with %d bytes left", step.Room)
	}
	return effect{what, func() {
		for _, n := range nodes {
			tr.cluster.HealDisk(n)
		}
		// It takes a restart, and one without a reboot leaves the unsynced pages in view.
		if step.Fault == schedule.FailSync {
			tr.cluster.Kill(nodes...)
			tr.revive(nodes...)
		}
	}}
}

func (tr *trial) destroy(step schedule.Step, victim *harness.Node) effect {
	tr.damaged = victim
	e := effect{undo: func() { tr.revive(victim) }}
	if step.Fault == schedule.Wipe {
		tr.cluster.Wipe(victim)
		e.what = victim.Name
		return e
	}
	if step.Offline {
		tr.cluster.PowerCut(victim)
		tr.record.fault(schedule.PowerCut, describe(victim))
	}
	harm := map[schedule.Fault]func(*harness.Node, faults.Kind) (string, bool){
		schedule.FlipBit: tr.cluster.FlipBit, schedule.Truncate: tr.cluster.Truncate, schedule.Delete: tr.cluster.Delete,
	}[step.Fault]
	// A young node may have no file of that kind yet.
	for _, kind := range []faults.Kind{step.File, faults.Segment} {
		if what, ok := harm(victim, kind); ok {
			tr.record.totals.add(damagedFiles, map[string]int{kind.String(): 1})
			e.what = what
			break
		}
	}
	return e
}
