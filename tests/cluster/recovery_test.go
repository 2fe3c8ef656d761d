package cluster

import (
	"net/http"
	"testing"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

func recoverStream(asked, survivor *harness.Node) error {
	return asked.Call(http.MethodPost, "/v1/streams/VAULT/recover", drive.Object{"survivor": survivor.Name}, nil)
}

func recoverCluster(asked, survivor *harness.Node) error {
	return asked.Call(http.MethodPost, "/v1/cluster/recover", drive.Object{"survivor": survivor.Name}, nil)
}

func (v *vault) wantNoPublish(through *harness.Node) {
	v.t.Helper()
	if ack, err := through.JetStream().Publish(v.t.Context(), "VAULT", nil, drive.NoRetry); !drive.Unavailable(err) {
		v.t.Fatalf("before its recovery, the stream answered a publish with %+v and error %v", ack, err)
	}
}

func TestOneNodeOfThreeRecoversTheClusterAndItsStream(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	v := startVault(t, 3)
	survivor, lost := v.Nodes[0], v.Nodes[1:]
	drive.WantRefusal(t, recoverCluster(lost[0], survivor), "unsafe")
	drive.WantRefusal(t, recoverStream(lost[0], survivor), "unsafe")
	v.AwaitCurrent("VAULT")

	for _, n := range lost {
		v.Wipe(n)
	}
	for _, n := range lost {
		n.Start()
	}
	drive.AwaitUnreadyFor(t, survivor, "quorum")
	v.wantNoPublish(survivor)

	if err := recoverCluster(survivor, survivor); err != nil {
		t.Fatal(err)
	}
	for _, n := range lost {
		n.AwaitReady()
	}
	v.wantNoPublish(lost[0])
	if err := recoverStream(lost[0], survivor); err != nil {
		t.Fatal(err)
	}
	v.deposit(lost[0])
	awaitOnlyOwnNodes(t, v.Cluster.Cluster)
	v.wantHealed(lost[1])

	v.PowerCutHard(v.Nodes...)
	v.Restart()
	v.wantHealed(lost[0])
	drive.CreateStream(t, survivor.JetStream(), "LATER", 3)
}

func TestALoneReplicaWithADamagedLogWaitsToBeRecovered(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	v := startVault(t, 1)
	n := v.Nodes[0]
	drive.Checkpoint(v.Cluster.Cluster, "VAULT", n)
	n.Stop()
	v.Inflict(v.FlipBit, n, faults.WAL)

	n.Start()
	n.AwaitLog("the write-ahead log is damaged")
	drive.AwaitUnreadyFor(t, n, "VAULT")
	v.wantNoPublish(n)
	if err := recoverStream(n, n); err != nil {
		t.Fatal(err)
	}
	v.wantHealed(n)

	v.PowerCutHard(n)
	n.Restart()
	v.wantHealed(n)
}
