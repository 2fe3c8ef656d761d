package cli

import (
	"errors"
	"os"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestASoundClusterIsNeitherRecoveredNorChangedByAnUpgrade(t *testing.T) {
	eventually(t, "health")
	fails(t, "cluster recover --survivor n3 --yes", "majority")
	fails(t, "cluster recover --survivor n9 --yes", `no node "n9"`)
	succeeds(t, "cluster upgrade --yes", "version 1")
	succeeds(t, "cluster status", "Version: 1")
}

func TestAStreamIsRecoveredAndItsWipedNodeReplaced(t *testing.T) {
	extra := cluster.Add()
	extra.Start()
	extra.AwaitReady()
	addStream(t, "HALVED", "--replicas 2")
	succeeds(t, "stream move HALVED n1 "+extra.Name)
	succeeds(t, "pub HALVED kept")
	fails(t, "stream recover HALVED --survivor n1 --yes", "needs no recovery")

	extra.Kill()
	if err := os.RemoveAll(extra.DataDir); err != nil {
		t.Fatal(err)
	}
	extra.Restart()
	fails(t, "stream recover HALVED", "the best is n1")
	succeeds(t, "stream recover HALVED --survivor n1 --yes", "1 message up to sequence 1")
	harness.Await(t, "the superseded node to be removed", func() error {
		if len(decode[proto.ClusterInfo](t, "node ls").Nodes) != len(cluster.Nodes) {
			return errors.New("it is still listed")
		}
		return nil
	})
	succeeds(t, "pub HALVED next", "#2")
	eventually(t, "doctor")
	succeeds(t, "node rm --yes "+extra.Name)
	cluster.Discard(extra)
}
