package main

import (
	"errors"
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/chaos/workload"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// The build is unpatched, so that with RACE=all it gets the race detector.
func TestAShortRun(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{1, 2} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := schedule.New(seed)
			s.Stock, s.Plain, s.Encrypted = false, seed == 2, seed == 2
			startTrial(t, s, faults.Build(t, nil), newTotals()).playRound()
		})
	}
}

func TestTheMiniaturePatchesApply(t *testing.T) {
	t.Parallel()
	overlayOf(t, miniature)
}

func startThreeNodes(t *testing.T, binary string) *trial {
	replicas := map[string]int{workload.Log: 3, workload.Queue: 3, workload.Registers: 3}
	tr := startTrial(t, schedule.Schedule{Nodes: 3, Replicas: replicas, Plain: true}, binary, newTotals())
	tr.beginRound()
	return tr
}

func wantLoss(t *testing.T, tr *trial) {
	t.Helper()
	tr.load.ReadBack()
	if err := tr.load.History().Check(); !errors.Is(err, history.ErrLost) {
		t.Fatalf("the checker gave %v, want it to report a loss", err)
	}
}

func TestTheCheckerCatchesASkippedSync(t *testing.T) {
	t.Parallel()
	tr := startThreeNodes(t, faults.Build(t, nil))
	tr.cluster.SkipSyncs()
	tr.load.AwaitProgress()
	tr.load.Stop()
	tr.cluster.PowerCutHard(tr.cluster.Nodes...)
	tr.cluster.Restart()
	wantLoss(t, tr)
}

// hastyLeader acknowledges before the commit: a follower that is slow to answer
// counts as having the entries. With no fault, it gives only right answers. Its
// links never time out, so the test need not race to catch it in office.
var hastyLeader = []patch{
	{"replica/transport.go", `t\.Transport\.AppendEntries\(id, target, request, response\)`, "t.appendHastily(id, target, *request, response)"},
	{"replica/transport.go", `\z`, `
func (t *transport) appendHastily(id raft.ServerID, target raft.ServerAddress, request raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	var answer raft.AppendEntriesResponse
	done := make(chan error, 1)
	go func() { done <- t.Transport.AppendEntries(id, target, &request, &answer) }()
	select {
	case err := <-done:
		*response = answer
		return err
	case <-time.After(250 * time.Millisecond):
		*response = raft.AppendEntriesResponse{Term: request.Term, Success: true}
		return nil
	}
}`},
	constant("internal/mesh/pulse.go", "silentTicks", "1 << 20"),
}

func TestTheCheckerCatchesAnAckBeforeTheCommit(t *testing.T) {
	t.Parallel()
	tr := startThreeNodes(t, faults.Build(t, overlayOf(t, hastyLeader)))
	c := tr.cluster
	leader := c.AwaitLeader(workload.Log)
	followers := c.Live(leader)
	tr.load.Use([]*harness.Node{leader})
	c.Isolate(leader)
	const moreThanWereInFlight = 50
	goal := tr.load.Acknowledged(workload.Log) + moreThanWereInFlight
	harness.Await(t, "the isolated leader to acknowledge publishes", func() error {
		if short := goal - tr.load.Acknowledged(workload.Log); short > 0 {
			return fmt.Errorf("%d more are wanted", short)
		}
		return nil
	})
	tr.load.Stop()
	c.PowerCutHard(c.Nodes...)
	c.HealLinks()
	tr.revive(followers...)
	c.AwaitReady()
	tr.load.Use(followers)
	wantLoss(t, tr)
}
