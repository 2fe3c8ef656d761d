package meta

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

func (n *node) spoil(file string) {
	check(n.cluster.t, os.WriteFile(filepath.Join(n.dir(), file), []byte("not what was written"), 0o600))
}

// hold makes a stream on every node, and waits for its replicas.
func (c *cluster) hold(name string) *proto.Assignment {
	a := c.nodes[0].create(name, len(c.nodes))
	for _, n := range c.nodes {
		eventually(c.t, "the replica exists", func() bool { return n.replicas.has(a) })
	}
	return a
}

// awaitVoting waits until the members of these nodes, and no others, vote.
func (c *cluster) awaitVoting(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		eventually(c.t, string(n.id)+" knows the voters", func() bool {
			return len(n.voters()) == len(nodes) && len(n.voterNames()) == len(nodes) &&
				!slices.ContainsFunc(nodes, func(other *node) bool { return !n.votes(other.self.Member) })
		})
	}
}

func TestDamagedMemberRejoinsAsANewOne(t *testing.T) {
	c := newCluster(t)
	c.adjust = compactOften
	c.found("a", "b", "c")
	s := c.hold("orders")
	damages := []struct {
		damage func(*node, string)
		file   string
	}{{(*node).spoil, "raft.db"}, {(*node).spoil, "member"}, {(*node).lose, "snapshot"}, {(*node).lose, "."}}
	for i, test := range damages {
		// Each node in turn, so that the rebuilt ones come to make the majority.
		n := c.nodes[i%len(c.nodes)]
		n.compactPast(n.machine.applied())
		old := n.self.Member
		n.stop()
		test.damage(n, test.file)
		n.start().awaitLog("files are damaged")
		c.awaitSynced(c.nodes...)
		c.awaitVoting(c.nodes...)
		if _, err := os.Stat(n.asideDir()); n.self.Member == old || !n.replicas.has(s) || !errors.Is(err, os.ErrNotExist) {
			t.Fatalf("%s: it is member %s with replicas %v, and the old files give %v", test.file, n.self.Member, n.replicas.Held(), err)
		}
	}
	c.wantOneCluster()
	c.awaitSameMaps(c.nodes...)
}

func TestDamagedLoneNodeFoundsNothing(t *testing.T) {
	for _, file := range []string{"raft.db", "member", "snapshot", "."} {
		t.Run(file, func(t *testing.T) {
			c := newCluster(t)
			c.adjust = compactOften
			a := c.found("a").nodes[0]
			a.compactPast(c.hold("s").Revision)
			a.stop()
			a.lose(file)
			for range 2 {
				a.start()
				charter, _ := a.founder.Try(t.Context())
				if charter != nil || a.Cluster() != "" {
					t.Fatal("it founded a cluster")
				}
				wantError(t, a.notJoined(), proto.CodeUnavailable, "damaged or lost")
				wantError(t, a.Recover(t.Context()), proto.CodeUnsafe, "has no map")
				a.stop()
				a.replicas = newFakeReplicas() // the second start needs no replicas to remember
			}
			if kept, _ := os.ReadDir(a.asideDir()); len(kept) != 1 && file != "." {
				t.Errorf("set aside: %v", kept)
			}
		})
	}
}

func TestFilesOfANewerReleaseOrAnotherClusterAreLeftAlone(t *testing.T) {
	c := newCluster(t).found("a")
	a := c.nodes[0]
	a.stop()
	c.adjust = func(config *Config) { config.Cluster = "other" }
	if a.open() == nil {
		t.Error("it opened beside another cluster's replicas")
	}
	c.adjust = func(*Config) {}
	check(t, vfs.Format{Magic: "FLTMSNAP", Version: 2}.Write(vfs.Disk{}, filepath.Join(a.dir(), "snapshot"), nil))
	if err := a.open(); !errors.Is(err, proto.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(a.asideDir()); err == nil {
		t.Error("the files were set aside")
	}
}

func TestRebuildingNodeLeavesItsReplicasAlone(t *testing.T) {
	c := newCluster(t).found("a")
	a := c.nodes[0]
	kept, deleted := c.hold("kept"), c.hold("deleted")
	check(t, a.deleteByName(t.Context(), "deleted"))
	a.stop()

	check(t, os.MkdirAll(a.asideDir(), 0o700)) // as if it had got this far with the replay
	check(t, a.open())
	replicas := newFakeReplicas()
	replicas.held[kept.ID], replicas.held[deleted.ID] = kept, deleted
	newReconciler(a.Group, replicas).round()
	if len(replicas.held) != 2 || len(replicas.ensures) != 0 {
		t.Errorf("it holds %v, and has ensured %v", replicas.Held(), replicas.ensures)
	}
}

func TestWipedNodeSupersedesItsName(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	a, b, old := c.nodes[0], c.nodes[1], c.nodes[2]
	s := c.hold("orders")
	old.stop()
	heir := c.add("heir", 3)
	heir.name = old.name
	c.awaitSynced(a, b, heir.start())
	c.awaitVoting(a, b, heir)

	c.awaitSynced(old.start(), a, b, heir) // the name was a mistake
	c.awaitSameMaps(c.nodes...)
	peers := a.Peers()
	if p := peers[3]; peers[2].ID != heir.id || p.Name != "c-old-c" || !p.Superseded || !p.Draining || p.Voter {
		t.Errorf("peers: %+v", peers)
	}
	if _, holds := a.StreamByID(s.ID).MemberOn(old.id); !holds || !old.replicas.has(s) {
		t.Error("the old node has lost its replica")
	}
	wantError(t, old.SetDraining(t.Context(), old.id, false), proto.CodeBadRequest, "superseded")
}
