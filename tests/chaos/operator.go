package main

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/harness"
)

const operatorPause = 200 * time.Millisecond

type object = map[string]any

// operator makes requests beside an act, since any of them may wait for a fault to end.
type operator struct {
	dismissed atomic.Bool
	busy      sync.WaitGroup
}

// insist tries one node after another, until a request succeeds or the act is over.
func (o *operator) insist(nodes []*harness.Node, request func(*harness.Node) error) {
	o.busy.Go(func() {
		for i := 0; request(nodes[i%len(nodes)]) != nil && !o.dismissed.Load(); i++ {
			time.Sleep(operatorPause)
		}
	})
}

// dismiss waits for the requests that are under way.
func (o *operator) dismiss() {
	o.dismissed.Store(true)
	o.busy.Wait()
	o.dismissed.Store(false)
}

// operate asks for a change of leaders or members. It counts once it is accepted.
func (tr *trial) operate(step schedule.Step, nodes []*harness.Node) {
	tr.t.Helper()
	if step.Fault == schedule.ReplaceNode {
		tr.beginReplacement(nodes[0], nodes[1:])
		return
	}
	tr.record.note("asking for a %s of %s", step.Fault, step.Group)
	tr.operator.insist(nodes, func(n *harness.Node) error {
		method, path, body, err := requestFor(step, n, nodes)
		if err == nil {
			err = n.Call(method, path, body, nil)
		}
		if err == nil {
			tr.record.fault(step.Fault, fmt.Sprint(step.Group, " ", body))
		}
		return err
	})
}

func requestFor(step schedule.Step, asked *harness.Node, nodes []*harness.Node) (method, path string, body object, err error) {
	path = pathOf(step.Group)
	if step.Fault == schedule.StepDown {
		return http.MethodPost, path + "/stepdown", object{}, nil
	}
	var stream streamStatus
	err = asked.HTTP(http.MethodGet, path, &stream)
	if step.Fault == schedule.Move {
		return http.MethodPost, path + "/move?wait=false", object{"nodes": names(nodes[:stream.Config.Replicas]...)}, err
	}
	return http.MethodPatch, path + "?wait=false", object{"replicas": 3 + 5 - stream.Config.Replicas}, err
}

// beginReplacement adds a node, and has another drained and removed amid the faults.
// After damage the removal waits for settle: it could leave too few intact members.
func (tr *trial) beginReplacement(leaver *harness.Node, others []*harness.Node) {
	tr.t.Helper()
	newcomer := tr.cluster.Add()
	tr.revive(newcomer)
	tr.load.Use(tr.cluster.Nodes)
	tr.leaving = leaver
	tr.record.fault(schedule.ReplaceNode, leaver.Name+" by "+newcomer.Name)
	method, path := http.MethodDelete, "/v1/nodes/"+leaver.Name
	if tr.damaged != nil {
		method, path = http.MethodPost, path+"/drain"
	}
	tr.operator.insist(others, func(n *harness.Node) error {
		// With no node to move them to, a removal would leave streams a replica short.
		if err := newcomer.Ready(); err != nil {
			return err
		}
		return n.HTTP(method, path, nil)
	})
}

func (tr *trial) finishReplacement() {
	tr.t.Helper()
	c, leaver := tr.cluster, tr.leaving
	others := c.Live(leaver)
	for _, n := range others {
		n.AwaitReady()
	}
	harness.Await(tr.t, leaver.Name+" to be removed", func() error {
		return ignore("node_not_found", others[0].HTTP(http.MethodDelete, "/v1/nodes/"+leaver.Name, nil))
	})
	c.Wipe(leaver)
	c.Nodes, tr.leaving = others, nil
	tr.load.Use(c.Nodes)
	for _, n := range c.Nodes {
		n.Join, n.Expect = c.ClusterAddrs(), 0
	}
	tr.record.note("%s is removed", leaver.Name)
}
