package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/tests/harness"
)

// settle waits, once an act's faults have ended, for the cluster to heal unaided.
func (tr *trial) settle() {
	tr.t.Helper()
	tr.excuseFailedStarts()
	tr.revive(tr.cluster.Nodes...)
	tr.operator.dismiss()
	if tr.damaged != nil {
		tr.awaitWhole()
		// Damage that nothing has read yet would add to the next act's. A start reads
		// all but the messages, and comparing the replicas reads those.
		tr.record.note("restarting %s, to expose latent damage", tr.damaged.Name)
		tr.cluster.Kill(tr.damaged)
		tr.revive(tr.damaged)
		if tr.damaged = nil; tr.leaving != nil {
			tr.awaitWhole()
		}
	}
	if tr.leaving != nil {
		tr.finishReplacement()
	}
	if tr.rekeyed != nil {
		tr.finishRotation()
	}
	tr.awaitWhole()
	tr.record.note("the cluster is whole")
}

// awaitWhole waits until the cluster could again lose any minority.
func (tr *trial) awaitWhole() {
	tr.t.Helper()
	nodes := tr.cluster.Nodes
	for _, n := range nodes {
		n.AwaitReady()
	}
	harness.Await(tr.t, "the cluster to be whole", func() error {
		for _, n := range nodes {
			if err := errors.Join(n.Ready(), checkMembers(n, nodes)); err != nil {
				return err
			}
		}
		return tr.checkStreams(nodes[0])
	})
}

func checkMembers(asked *harness.Node, nodes []*harness.Node) error {
	var status harness.ClusterStatus
	if err := asked.HTTP(http.MethodGet, "/v1/cluster", &status); err != nil {
		return err
	}
	voters := 0
	for _, n := range status.Nodes {
		if n.Voter {
			voters++
		}
	}
	offline := slices.ContainsFunc(nodes, func(n *harness.Node) bool { return !status.Online(n.Name) })
	if offline || status.Leader == "" || len(status.Nodes) != len(nodes) || voters != len(nodes)-1+len(nodes)%2 {
		return fmt.Errorf("%s sees %+v", asked.Name, status)
	}
	return nil
}

type streamStatus struct {
	harness.StreamStatus
	Name   string
	Config struct{ Replicas int }
}

func (tr *trial) checkStreams(asked *harness.Node) error {
	var list struct{ Streams []streamStatus }
	if err := asked.HTTP(http.MethodGet, "/v1/streams", &list); err != nil {
		return err
	}
	for _, s := range list.Streams {
		behind := slices.ContainsFunc(s.Replicas, func(r harness.ReplicaStatus) bool { return !r.Current })
		if s.Leader == "" || s.Moving || behind || len(s.Replicas) != s.Config.Replicas {
			return fmt.Errorf("a stream is %+v", s)
		}
	}
	for _, s := range list.Streams {
		// The clients go on deleting streams meanwhile.
		if err := ignore("stream_not_found", tr.checkIdentical(asked, s)); err != nil {
			return err
		}
	}
	return nil
}

// checkIdentical fails the trial on hashes that differ, which no waiting may excuse.
func (tr *trial) checkIdentical(asked *harness.Node, s streamStatus) error {
	var v harness.Verification
	if err := asked.HTTP(http.MethodPost, pathOf(s.Name)+"/verify", &v); err != nil {
		return err
	}
	var hashes []string
	for _, r := range v.Replicas {
		if r.Hash != "" {
			hashes = append(hashes, r.Hash)
		}
	}
	if len(slices.Compact(slices.Clone(hashes))) > 1 {
		tr.t.Fatalf("the replicas of %s differ: %+v", s.Name, v)
	}
	if !v.Consistent || len(hashes) != s.Config.Replicas {
		return fmt.Errorf("verifying %s gave %+v", s.Name, v)
	}
	return nil
}

// ignore returns nil for the API's error of that code, and otherwise err.
func ignore(code string, err error) error {
	if answer := (*harness.StatusError)(nil); errors.As(err, &answer) && answer.Code == code {
		return nil
	}
	return err
}
