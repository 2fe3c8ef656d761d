package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/chaos/workload"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// scrubRate gives a pass every four seconds, so that the scrub runs amid the faults.
const scrubRate = "1GB"

// trial is one cluster, put through the rounds of a schedule.
type trial struct {
	t        harness.T
	schedule schedule.Schedule
	cluster  *faults.Cluster
	load     *workload.Load
	round    int
	record   *record
	operator operator
	keys     keyFile

	// What the present act leaves for settle to finish.
	damaged *harness.Node
	leaving *harness.Node
	rekeyed *harness.Node // the one to do without the old keys first
}

// startTrial starts a cluster of a build of faultnode, and creates its streams.
func startTrial(t harness.T, s schedule.Schedule, binary string, sum *totals) *trial {
	t.Helper()
	tr := &trial{t: t, schedule: s, record: newRecord(sum)}
	// Cleanups run in reverse, and the cluster's own can still fail t.
	t.Cleanup(tr.reportFailure)
	args := []string{"--scrub-rate", scrubRate}
	if s.Encrypted {
		args = append(args, tr.encrypt()...)
	}
	tr.cluster = faults.Start(t, faults.Options{Size: s.Nodes, Seed: s.Seed, Binary: binary, Args: args})
	t.Cleanup(tr.end)
	for _, n := range tr.cluster.Nodes {
		tr.record.started(n)
	}
	workload.Create(t, tr.cluster.Nodes[0], s.Plain, s.Replicas)
	return tr
}

// playRound runs the next round under load, and checks its history.
func (tr *trial) playRound() {
	tr.t.Helper()
	tr.beginRound()
	for _, act := range tr.schedule.Round(tr.round) {
		tr.perform(act)
		tr.settle()
		tr.load.AwaitProgress()
		tr.record.note("every client makes progress")
	}
	tr.load.Finish()
	tr.load.ReadBack()
	history := tr.load.History()
	if err := history.Check(); err != nil {
		tr.t.Fatalf("%v", err)
	}
	tr.awaitWhole()
	tr.record.totals.add(operations, history.Tally())
	tr.record.totals.add(failures, history.Failures())
	tr.record.note("the history is sound")
}

func (tr *trial) beginRound() {
	tr.t.Helper()
	tr.round++
	tr.record.beginRound(tr.round)
	tr.awaitWhole()
	tr.load = workload.Start(tr.t, tr.cluster.Nodes, workload.Options{
		Seed: tr.schedule.Seed, Round: tr.round, Began: tr.record.began, Bulk: tr.schedule.Stock, Plain: tr.schedule.Plain,
	})
	tr.load.AwaitProgress()
}

// perform begins and ends each step at its time, and returns when all have ended.
func (tr *trial) perform(act schedule.Act) {
	tr.t.Helper()
	type cue struct {
		at time.Duration
		do func()
	}
	var cues []cue
	for _, step := range act {
		var undo func()
		cues = append(cues, cue{step.At, func() { undo = tr.inflict(step) }}, cue{step.At + step.For, func() { undo() }})
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	var last time.Duration
	for _, c := range cues {
		// By intervals, so that a busy machine stretches an act and does not squeeze it.
		time.Sleep(c.at - last)
		c.do()
		last = c.at
	}
}

// revive starts those of the nodes that are down.
func (tr *trial) revive(nodes ...*harness.Node) {
	tr.t.Helper()
	for _, n := range nodes {
		if n.Process == nil || n.Exited() {
			n.Start()
			tr.record.started(n)
		}
	}
}

// syncFailed is the last words of a process that gave up before it served.
var syncFailed = regexp.MustCompile(`(?m)^faultnode: .*sync \S+: input/output error\n\z`)

// excuseFailedStarts forgives a start that met a failed sync. Any other exit fails the trial.
func (tr *trial) excuseFailedStarts() {
	tr.t.Helper()
	for _, n := range tr.cluster.Live() {
		if n.Exited() && syncFailed.MatchString(n.Log()) {
			n.Wait()
			tr.record.note("%s could not start on its disk", n.Name)
		}
	}
}

func names(nodes ...*harness.Node) []string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = n.Name
	}
	return list
}

func describe(nodes ...*harness.Node) string { return fmt.Sprint(names(nodes...)) }
