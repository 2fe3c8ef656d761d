package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/harness"
)

// record is the evidence of a trial, apart from its clients' history.
type record struct {
	began     time.Time
	totals    *totals
	processes map[string][]*harness.Process // by node, oldest first
	logs      map[string]string             // by node, once the processes have ended

	mu       sync.Mutex
	timeline []string
	roundAt  int // where the present round starts in the timeline
}

func newRecord(sum *totals) *record {
	return &record{began: time.Now(), totals: sum, processes: map[string][]*harness.Process{}, logs: map[string]string{}}
}

// note gives the time on the clocks of both the nodes' logs and the history.
func (r *record) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	line := fmt.Sprintf("%s %8.3fs  %s", now.Format("15:04:05.000"), now.Sub(r.began).Seconds(), fmt.Sprintf(format, args...))
	r.timeline = append(r.timeline, line)
}

func (r *record) fault(f schedule.Fault, what string) {
	r.note("%s: %s", f, what)
	r.totals.add(faultsInflicted, map[string]int{string(f): 1})
}

func (r *record) beginRound(number int) {
	r.roundAt = len(r.timeline)
	r.note("round %d", number)
}

func (r *record) thisRound() string { return strings.Join(r.timeline[r.roundAt:], "\n") }

func (r *record) started(n *harness.Node) {
	r.processes[n.Name] = append(r.processes[n.Name], n.Process)
}

// milestones are what nodes log when they take the paths that a run is meant to reach.
var milestones = []string{
	"leading the stream", "installed a checkpoint", "repaired a replica", "rebuilding a replica as a new member",
	"rebuilt this node's member of the meta group", "a new node has superseded the peer that had its name",
	"the change of keys is complete",
}

// end stops everything, and reads the logs while their files last.
func (tr *trial) end() {
	if tr.load != nil {
		tr.load.Stop()
	}
	tr.cluster.KillAll()
	tr.operator.dismiss()
	for name, processes := range tr.record.processes {
		var log strings.Builder
		for _, p := range processes {
			fmt.Fprintf(&log, "--- process %d\n%s", p.PID(), p.Log())
		}
		tr.record.logs[name] = log.String()
		for _, milestone := range milestones {
			tr.record.totals.add(logLines, map[string]int{milestone: strings.Count(log.String(), milestone)})
		}
	}
}

func (tr *trial) reportFailure() {
	if !tr.t.Failed() {
		return
	}
	seed := tr.schedule.Seed
	command := fmt.Sprintf("make chaos SEED=%d", seed)
	if tr.round > 1 {
		command = fmt.Sprintf("make soak SEED=%d", seed)
	}
	dir, err := tr.keepEvidence()
	if err != nil {
		tr.t.Errorf("keep the evidence: %v", err)
	}
	tr.t.Errorf("the timeline of %+v:\n%s\nThe logs and the history are in %s\nTo repeat the schedule: %s",
		tr.schedule, tr.record.thisRound(), dir, command)
}

func (tr *trial) keepEvidence() (dir string, err error) {
	if dir, err = os.MkdirTemp("", fmt.Sprintf("flotilla-chaos-%d-", tr.schedule.Seed)); err != nil {
		return "", err
	}
	keep := func(name string, contents []byte) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), contents, 0o600))
	}
	if tr.load != nil {
		var history []byte
		history, err = json.Marshal(tr.load.History())
		keep("history.json", history)
	}
	keep("timeline.txt", []byte(strings.Join(tr.record.timeline, "\n")+"\n"))
	for name, log := range tr.record.logs {
		keep(name+".log", []byte(log))
	}
	return dir, err
}
