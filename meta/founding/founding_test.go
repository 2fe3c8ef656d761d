package founding

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// world is a set of nodes that call each other directly.
type world struct {
	t     *testing.T
	nodes map[proto.NodeID]*Node
	// linked says who reaches whom, and deliver carries a call or loses it.
	linked  func(from, to proto.NodeID) bool
	deliver func(to proto.NodeID, r request, answer func() ([]byte, error)) ([]byte, error)
}

var errLost = errors.New("lost")

// newWorld has a node for each letter, all linked.
func newWorld(t *testing.T, letters string, expect int) *world {
	w := &world{t: t, nodes: map[proto.NodeID]*Node{}}
	w.heal()
	for _, letter := range letters {
		w.add(proto.NodeID(letter), string(letter), expect)
	}
	return w
}

func (w *world) heal() {
	w.linked = func(_, _ proto.NodeID) bool { return true }
	w.deliver = func(_ proto.NodeID, _ request, answer func() ([]byte, error)) ([]byte, error) { return answer() }
}

func (w *world) cutOff(node proto.NodeID) {
	w.linked = func(from, to proto.NodeID) bool { return from != node && to != node }
}

func (w *world) add(id proto.NodeID, name string, expect int) {
	fs := faultfs.New(1)
	w.check(fs.MkdirAll("/meta"))
	w.open(Config{FS: fs, Dir: "/meta", ID: id, Name: name, Expect: expect, Network: endpoint{w, id}})
}

func (w *world) open(c Config) {
	n, err := Open(c)
	w.check(err)
	w.nodes[c.ID] = n
}

func (w *world) powerCut(id proto.NodeID) {
	c := w.nodes[id].config
	c.FS = c.FS.(*faultfs.FS).PowerCut()
	w.open(c)
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// settle has a node find its charter and commit it.
func (w *world) settle(id proto.NodeID) *Charter {
	w.t.Helper()
	c, err := w.nodes[id].Try(w.t.Context())
	w.check(err)
	w.check(w.nodes[id].Commit(c))
	return c
}

func (w *world) wantWaiting(id proto.NodeID, reason string) {
	w.t.Helper()
	if c, err := w.nodes[id].Try(w.t.Context()); c != nil || !strings.Contains(err.Error(), reason) {
		w.t.Fatalf("%s got %v, %v; want it to wait because %s", id, c, err, reason)
	}
}

func (w *world) wantFounders(c *Charter, letters string) {
	w.t.Helper()
	got := ""
	for _, f := range c.Founders {
		got += string(f.Member.Node())
	}
	if got != letters {
		w.t.Fatalf("the founders are %s, not %s", got, letters)
	}
}

type endpoint struct {
	world *world
	self  proto.NodeID
}

func (e endpoint) Reachable() (nodes []proto.NodeID) {
	for id := range e.world.nodes {
		if id != e.self && e.world.linked(e.self, id) {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

func (e endpoint) Call(_ context.Context, to proto.NodeID, body []byte) ([]byte, error) {
	var r request
	if err := proto.Decode(body, &r); err != nil {
		return nil, err
	}
	return e.world.deliver(to, r, func() ([]byte, error) { return e.world.nodes[to].Answer(body) })
}

func TestFirstNodesByNameFoundAndTheRestJoin(t *testing.T) {
	w := newWorld(t, "abcde", 3)
	w.wantWaiting("d", "another node is founding")
	c := w.settle("a")
	w.wantFounders(c, "abc")
	for _, id := range []proto.NodeID{"e", "b"} {
		w.powerCut(id)
		if w.settle(id); w.nodes[id].Charter().Cluster != c.Cluster || c.Names(w.nodes[id].Member()) != (id == "b") {
			t.Errorf("%s got %+v", id, w.nodes[id].Charter())
		}
	}
}

func TestWhatHoldsUpAFounding(t *testing.T) {
	w := newWorld(t, "ab", 3)
	w.wantWaiting("a", "2 of 3 founders are present")
	w.add("j", "j", 0)
	w.wantWaiting("a", "2 of 3 founders are present")
	w.wantWaiting("j", "expects no founders")
	w.add("t", "b", 3)
	w.wantWaiting("a", "duplicate name")
	w.add("c", "c", 2)
	w.wantWaiting("a", `node "c" expects 2 founders and this one expects 3`)
	w.wantWaiting("c", "they must agree")
	w.add("c", "c", 3)
	w.linked = func(from, to proto.NodeID) bool { return from+to != "aj" && from+to != "ja" }
	w.wantWaiting("a", "reaches node j, and this one does not")
	w.heal()
	w.wantFounders(w.settle("a"), "abc")
}

func TestLoneFounderStillJoinsAClusterThatItMeets(t *testing.T) {
	w := newWorld(t, "b", 1)
	first := w.settle("b")
	w.add("a", "a", 1)
	if c := w.settle("a"); c.Cluster != first.Cluster {
		t.Error("it founded a second cluster")
	}
}

func TestLinkedLoneFoundersFoundOneCluster(t *testing.T) {
	w := newWorld(t, "ab", 1)
	w.wantWaiting("b", "another node is founding")
	first := w.settle("a")
	w.wantFounders(first, "a")
	if c := w.settle("b"); c.Cluster != first.Cluster {
		t.Error("it founded a second cluster")
	}

	w = newWorld(t, "abc", 3)
	w.add("d", "d", 1)
	w.wantWaiting("d", "they must agree")
}

func TestLoneFounderThatIsMetBeforeItCommitsKeepsItsCharter(t *testing.T) {
	w := newWorld(t, "b", 1)
	first, err := w.nodes["b"].Try(t.Context())
	w.check(err)
	w.add("a", "a", 1)
	if c := w.settle("a"); c.Cluster != first.Cluster {
		t.Error("it founded a second cluster")
	}
}

func TestFoundingThatMayHaveTakenEffectIsFinished(t *testing.T) {
	w := newWorld(t, "bcd", 3)
	first := w.settle("b")
	w.cutOff("b") // before anyone has heard that it committed
	w.powerCut("c")
	w.powerCut("d")
	w.add("a", "a", 3)
	w.wantWaiting("a", `founder "b" may have completed an earlier founding`)
	w.heal()
	if c := w.settle("a"); c.Cluster != first.Cluster {
		t.Error("it founded a second cluster")
	}
}

func TestProposerThatCrashesBeforeCommittingKeepsItsCharter(t *testing.T) {
	w := newWorld(t, "abc", 3)
	first, err := w.nodes["a"].Try(t.Context())
	w.check(err)
	w.powerCut("a")
	if c := w.settle("a"); c.Cluster != first.Cluster {
		t.Error("the charter changed")
	}
}

func TestFoundingThatAFounderNeverAcceptedIsDropped(t *testing.T) {
	w := newWorld(t, "abc", 3)
	w.deliver = func(to proto.NodeID, r request, answer func() ([]byte, error)) ([]byte, error) {
		if to == "c" && r.Charter != nil {
			return nil, errLost
		}
		return answer()
	}
	w.wantWaiting("a", "node c did not answer")
	w.heal()
	delete(w.nodes, "a")
	w.add("d", "d", 3)
	w.wantFounders(w.settle("b"), "bcd")
}

// With fewer than twice as many nodes as founders, no partition, loss or crash
// may give two clusters.
func TestNoScheduleFoundsTwoClusters(t *testing.T) {
	ids := []proto.NodeID{"a", "b", "c", "d", "e"}
	for seed := range uint64(30) {
		w := newWorld(t, "abcde", 3)
		random := rand.New(rand.NewPCG(seed, 0))
		var mu sync.Mutex
		chance := func(p float64) bool { mu.Lock(); defer mu.Unlock(); return random.Float64() < p }
		w.deliver = func(_ proto.NodeID, _ request, answer func() ([]byte, error)) ([]byte, error) {
			if chance(0.05) {
				return nil, errLost
			}
			if reply, err := answer(); !chance(0.05) {
				return reply, err
			}
			return nil, errLost
		}
		clusters := map[proto.ClusterID]bool{}
		for range 20 {
			side := slices.DeleteFunc(slices.Clone(ids), func(proto.NodeID) bool { return chance(0.35) })
			w.linked = func(from, to proto.NodeID) bool { return slices.Contains(side, from) == slices.Contains(side, to) }
			for _, id := range ids {
				// Nobody commits, so each round must rediscover the charter.
				if c, _ := w.nodes[id].Try(t.Context()); c != nil {
					clusters[c.Cluster] = true
				}
				if chance(0.1) {
					w.powerCut(id)
				}
			}
		}
		w.heal()
		if clusters[w.settle("a").Cluster] = true; len(clusters) != 1 {
			t.Fatalf("seed %d founded %d clusters", seed, len(clusters))
		}
	}
}

func TestOvertakenRoundFails(t *testing.T) {
	w := newWorld(t, "abc", 3)
	w.deliver = func(to proto.NodeID, r request, answer func() ([]byte, error)) ([]byte, error) {
		if to == "c" && r.Charter != nil {
			if _, err := w.nodes[to].answer(request{Ballot: ballot{r.Ballot.Round + 1, "rival"}}); err != nil {
				return nil, err
			}
		}
		return answer()
	}
	w.wantWaiting("a", "another node is founding")
	if c := w.nodes["c"].record.Accepted; c != nil {
		t.Errorf("it broke its promise, and accepted %+v", c)
	}
}

func TestRecordFaults(t *testing.T) {
	w := newWorld(t, "a", 1)
	n := w.nodes["a"]
	fs := n.config.FS.(*faultfs.FS)

	stranger := n.config
	stranger.ID = "b"
	if _, err := Open(stranger); !errors.Is(err, vfs.ErrDamaged) {
		t.Errorf("another node's record: %v", err)
	}

	fs.FailNextSync(errLost)
	for range 2 {
		if err := n.Commit(&Charter{}); !errors.Is(err, errLost) || n.Err() == nil || n.Charter() != nil {
			t.Errorf("after a failed sync: %v", err)
		}
	}

	w.check(fs.FlipBit(n.path, vfs.HeaderSize+3, 0))
	if _, err := Open(n.config); !errors.Is(err, vfs.ErrDamaged) {
		t.Errorf("a flipped bit: %v", err)
	}
}

func TestRejoiningNodeFoundsNothingAndKeepsToItsCluster(t *testing.T) {
	w := newWorld(t, "ab", 2)
	w.nodes["b"].Rejoin("mine")
	w.wantWaiting("a", "1 of 2 founders")
	w.wantWaiting("b", "no reachable node has intact files")

	w.check(w.nodes["a"].Commit(&Charter{Cluster: "other"}))
	w.wantWaiting("b", "no reachable node has intact files")
	w.add("c", "c", 2)
	w.check(w.nodes["c"].Commit(&Charter{Cluster: "mine"}))
	if c := w.settle("b"); c.Cluster != "mine" {
		t.Errorf("it joined %s", c.Cluster)
	}
}
