package cluster

import (
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// vault is a cluster with one stream, VAULT, that has a replica on every node.
type vault struct {
	*faults.Cluster
	t    *testing.T
	last uint64
}

// startVault has the scrub make a pass each second.
func startVault(t *testing.T, size int) *vault {
	t.Helper()
	v := &vault{Cluster: faults.Start(t, faults.Options{Size: size, Args: []string{"--scrub-rate", "4GB"}}), t: t}
	drive.CreateStream(t, v.Nodes[0].JetStream(), "VAULT", size)
	v.deposit(v.Nodes[0])
	return v
}

func (v *vault) deposit(through *harness.Node) {
	v.t.Helper()
	drive.Publish(v.t, through.JetStream(), "VAULT", v.last+1, v.last+5)
	v.last += 5
}

// wantHealed waits for the cluster to be whole, and then reads from n's own files.
func (v *vault) wantHealed(n *harness.Node) {
	v.t.Helper()
	drive.AwaitWhole(v.t, v.Cluster.Cluster, "VAULT", len(v.Nodes))
	drive.AwaitVoters(v.t, v.Cluster.Cluster, len(v.Nodes))
	drive.StepDown(v.Cluster.Cluster, "VAULT", n)
	v.deposit(n)
	drive.WantMessages(v.t, n.JetStream(), "VAULT", v.last)
}

// An injury is damage to a kind of file, and what the node must log about it.
type injury struct {
	damage faults.Damage
	kind   faults.Kind
	logs   []string
}

func injuries(c *faults.Cluster) []injury {
	store := []string{"a replica is damaged", "repaired a replica"}
	log := []string{"the write-ahead log is damaged", "rebuilding a replica as a new member"}
	return []injury{
		{c.Delete, faults.Segment, store},
		{c.FlipBit, faults.Manifest, store},
		{c.Truncate, faults.State, store},
		{c.FlipBit, faults.Index, nil},
		{c.FlipBit, faults.WAL, log},
		{c.FlipBit, faults.MetaDB, []string{"meta/raft.db"}},
		{c.Delete, faults.MetaMember, []string{"meta/member"}},
		{c.FlipBit, faults.Identity, []string{"identity"}},
	}
}

func TestEachKindOfDamageHealsUnaided(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			v := startVault(t, 3)
			for i, injury := range injuries(v.Cluster) {
				victim := v.Nodes[i%3]
				drive.Checkpoint(v.Cluster.Cluster, "VAULT", victim)
				if role == "follower" {
					drive.StepDown(v.Cluster.Cluster, "VAULT", v.Live(victim)[0])
				}
				victim.Kill()
				v.Inflict(injury.damage, victim, injury.kind)
				v.deposit(v.Live()[0])
				victim.Start()
				for _, line := range injury.logs {
					victim.AwaitLog(line)
				}
				v.wantHealed(victim)
			}
			drive.WantMembers(t, v.Nodes[0], "n1", "n2", "n3")
		})
	}
}

// outgrowLog adds so much to VAULT that its messages up to last are in no log, from
// which a replica could otherwise mend them.
func outgrowLog(t *testing.T, c *harness.Cluster, last uint64) {
	t.Helper()
	leader := c.AwaitLeader("VAULT")
	js, data := leader.JetStream(), drive.Noise(0, ballastSize)
	for i := range uint64(ballastMessages) {
		drive.PublishAt(t, js, "VAULT", last+1+i, data)
	}
	drive.Checkpoint(c, "VAULT", leader)
}

func TestTheScrubFindsAndMendsWhatNobodyReads(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	v := startVault(t, 3)
	c := v.Cluster.Cluster
	leader := c.AwaitCurrent("VAULT")
	outgrowLog(t, c, v.last)
	for _, victim := range []*harness.Node{c.Live(leader)[0], leader} {
		drive.StepDown(c, "VAULT", leader)
		faults.FlipText(t, victim, drive.Body("VAULT", 3))
		victim.AwaitLog("a replica is damaged")
		victim.AwaitLog("repaired a replica")
		drive.AwaitWhole(t, c, "VAULT", 3)
		drive.StepDown(c, "VAULT", victim)
		drive.WantBody(t, drive.OpenStream(t, victim.JetStream(), "VAULT"), 3, drive.Body("VAULT", 3))
	}
}

func TestAWipedNodeReturnsUnderItsOldName(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := faults.Start(t, faults.Options{})
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 3)
	wiped := c.AwaitLeader("ORDERS")
	c.Wipe(wiped)
	load.AwaitProgress("after the wipe")

	c.Restart()
	awaitOnlyOwnNodes(t, c.Cluster)
	drive.AwaitPlacedOn(t, c.Cluster, "ORDERS", c.Nodes...)
	drive.AwaitVoters(t, c.Cluster, 3)
	drive.StepDown(c.Cluster, "ORDERS", wiped)
	load.AwaitProgress("under the wiped node")
	load.Finish(3)
}

// awaitOnlyOwnNodes waits until the nodes that were superseded have been removed.
func awaitOnlyOwnNodes(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Await(t, "the superseded nodes to go", func() error {
		if nodes := c.Live()[0].ClusterStatus().Nodes; len(nodes) != len(c.Nodes) {
			return fmt.Errorf("the nodes are %+v", nodes)
		}
		return nil
	})
}
