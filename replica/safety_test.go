package replica

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/election"
	"github.com/flotillamq/flotilla/replica/wire"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// The library counts a copy as soon as it is handed to the log, before the sync.
// Here it believes in a majority while one disk at most has the entry.
func TestAWriteIsAcknowledgedOnlyFromTheDisksOfAMajority(t *testing.T) {
	for name, stalled := range map[string]func(leader proto.NodeID, followers []proto.NodeID) []proto.NodeID{
		"both followers stall":          func(_ proto.NodeID, f []proto.NodeID) []proto.NodeID { return f },
		"the leader and a follower too": func(l proto.NodeID, f []proto.NodeID) []proto.NodeID { return []proto.NodeID{l, f[0]} },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			leader, followers := c.leader()
			c.stall(stalled(leader, followers)...)
			// The leader gives up only when the disks are declared unhealthy, long after
			// a premature acknowledgement would have come.
			receipt := receive(t, c.startPublish("gateway", "unsynced"))
			if receipt.Err == nil {
				t.Fatalf("acknowledged as sequence %d", receipt.Seq)
			}
		})
	}
}

// Figure 8 of the Raft paper. What an earlier term left is committed only by the
// new leader's no-op, so that must not count before it is on the leader's disk.
func TestANewLeaderAppliesNothingBeforeItsOwnEntryIsSynced(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	// The whole log is then unapplied. The leader goes last, or the others might begin a term.
	leader, followers := c.leader()
	c.powerOff(append(followers, leader)...)
	c.editLog("a", func(log *wal.Log) { // the longest log wins the election
		_, last := log.Bounds()
		term, _ := log.Term(last)
		for index := last + 1; index <= last+3; index++ {
			c.must(log.Append(wal.Entry{Index: index, Term: term, Data: proto.Pack(nil, &proto.Entry{Version: 1, Term: term})}))
		}
	})
	c.start("a")
	a := c.replica("a")
	held, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held) })
	t.Cleanup(func() { close(release) })
	c.nodes["a"].fs.SetHook(func(faultfs.Op) error {
		if in := a.instance.Load(); in != nil && in.raft.State() == raft.Leader {
			hold()
			<-release
		}
		return nil
	})
	c.start("b")
	receive(t, held)
	c.await("the disk to be given up on", func() bool { return !c.nodes["a"].host.Healthy() })
	if applied := a.position().Index; applied > 0 {
		t.Errorf("it applied up to entry %d", applied)
	}
}

func TestFollowersHearOfNoCommitBeyondTheLeadersDisk(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	leader, followers := c.leader()
	l, member := c.replica(leader), c.replica(followers[0]).address.Member
	request := &raft.AppendEntriesRequest{Term: l.stable.Term(), LeaderCommitIndex: 1 << 40}
	sender := transport{l.instance.Load().transport, l, t.Context()}
	c.must(sender.AppendEntries(raft.ServerID(member), raft.ServerAddress(member), request, new(raft.AppendEntriesResponse)))
	if durable := l.log.Durable(); request.LeaderCommitIndex > durable {
		t.Errorf("it sent commit index %d, with %d entries synced", request.LeaderCommitIndex, durable)
	}
}

func TestAReadWaitsForAMajorityToConfirmTheLeader(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	_, followers := c.leader()
	c.stall(followers...) // their links stay up, and they answered a moment ago
	_, err := c.via("gateway").Query(t.Context(), wire.Query{Info: &proto.InfoOptions{}})
	if proto.CodeOf(err) != proto.CodeUnavailable {
		t.Fatalf("the read gave %v; want it unavailable", err)
	}
}

func TestALeaderThatIsCutOffServesNoRead(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	old, _ := c.leader()
	c.Isolate(old)
	seq := c.publish("newer")
	info := wire.Query{Info: &proto.InfoOptions{}}
	if answer, err := c.via(old).Query(t.Context(), info); err == nil || !strings.Contains(err.Error(), "no quorum") {
		t.Fatalf("the node that is cut off answered %+v, %v; want no quorum", answer, err)
	}
	c.HealAll()
	c.AwaitLinks()
	answer, err := c.via(old).Query(t.Context(), info)
	c.must(err)
	if answer.Stream.State.LastSeq != seq {
		t.Errorf("it then read sequence %d; want %d", answer.Stream.State.LastSeq, seq)
	}
}

// A leader that missed a reply offers a checkpoint older than the follower's own.
func TestAnOlderCheckpointIsAcknowledgedButNotInstalled(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	leader, followers := c.leader()
	c.publishPast(followers[0], 1)
	follower := c.replica(followers[0])
	compacted := follower.position()
	c.publishPast(followers[0], compacted.Index)
	inLog := follower.position()

	instance := follower.instance.Load()
	for _, at := range []struct{ index, term uint64 }{{compacted.Index, compacted.Term}, {inLog.Index, inLog.Term}} {
		o := offer{To: follower.address, From: c.replica(leader).address.Member, Term: follower.stable.Term(), LastIndex: at.index, LastTerm: at.term}
		v, err := follower.consider(o, closedConn())
		if err != nil || !v.Covered || v.SendFiles {
			t.Fatalf("offered entry %d, the follower said %+v, %v; want it covered", at.index, v, err)
		}
	}
	if _, last := follower.log.Bounds(); last < inLog.Index || follower.instance.Load() != instance {
		t.Errorf("the follower was reopened, or its log ends at %d, before %d", last, inLog.Index)
	}
	c.wantIdentical("a", "b", "c")
}

func closedConn() net.Conn {
	near, far := net.Pipe()
	_ = far.Close()
	return near
}

func TestACheckpointFromAnEarlierTermIsRefused(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.wantIdentical("a", "b", "c")
	r := c.replica("b")
	v, err := r.consider(offer{To: r.address, Term: 1, LastIndex: 1000, LastTerm: 1}, closedConn())
	if err != nil || v.Covered || v.Term <= 1 {
		t.Errorf("got %+v, %v; want a refusal with the later term", v, err)
	}
}

func TestAnAppendFromBeforeTheFollowersLogSucceeds(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	leader, followers := c.leader()
	var second raft.Log
	c.must(logStore{c.replica(leader)}.GetLog(2, &second))
	c.publishPast(followers[0], 10)

	l, member := c.replica(leader), c.replica(followers[0]).address.Member
	request := &raft.AppendEntriesRequest{Term: l.stable.Term(), PrevLogEntry: 1, PrevLogTerm: 1, Entries: []*raft.Log{&second}}
	var response raft.AppendEntriesResponse
	c.must(l.instance.Load().transport.AppendEntries(raft.ServerID(member), raft.ServerAddress(member), request, &response))
	if !response.Success {
		t.Error("the follower sent the leader further back")
	}
	c.wantIdentical("a", "b", "c")
}

// leaveBehind turns a follower off, and writes until the others' logs cannot catch it up.
func (c *cluster) leaveBehind() proto.NodeID {
	leader, followers := c.leader()
	c.powerOff(followers[0])
	last, _ := c.replica(leader).lastEntry()
	c.publishPast(leader, last+1)
	c.publishPast(followers[1], last+1)
	return followers[0]
}

func TestAFollowerBehindTheLogInstallsOneCheckpointAndGoesOn(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	behind := c.leaveBehind()
	c.start(behind)
	c.wantIdentical("a", "b", "c")

	leader, _ := c.leader()
	c.powerOff(leader) // the next commit needs the one that was behind
	if seq := c.publish("after"); c.body(seq) != "after" {
		t.Error("the write after the install is wrong")
	}
	if n := strings.Count(c.log.String(), "installed a checkpoint"); n != 1 {
		t.Errorf("it installed %d checkpoints; want 1", n)
	}
}

func TestAPowerCutAtAnyStepOfAnInstallIsSurvived(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	behind := c.leaveBehind()
	var mu sync.Mutex
	var images []*faultfs.FS
	disk := c.nodes[behind].fs
	disk.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpSync || op.Kind == faultfs.OpSyncDir {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, disk.PowerCut())
		}
		return nil
	})
	c.start(behind)
	c.await("the install", func() bool {
		return c.replica(behind).position().Index > 10 && c.replica(behind).instance.Load() != nil
	})
	c.powerOff(behind)
	disk.SetHook(nil)

	leader, _ := c.leader()
	for _, image := range images {
		// The images go back in time, which a new leader does not hold against it.
		c.replica(leader).reopen(c.replica(leader).instance.Load())
		c.nodes[behind].fs = image
		c.start(behind)
		c.wantIdentical("a", "b", "c")
		c.powerOff(behind)
		leader, _ = c.leader()
	}
	if len(images) < 5 {
		t.Errorf("only %d steps were tried", len(images))
	}
}

func TestOnlyFoundersBootstrap(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	c.powerOff("a")
	c.start("b")
	c.start("c")
	c.reassign(func(a *proto.Assignment) {
		a.Members = []proto.MemberID{a.Founders[0], proto.NewMemberID("b"), proto.NewMemberID("c")}
	})
	if receipt := receive(t, c.startPublish("gateway", "two")); receipt.Err == nil {
		t.Fatalf("the newcomers made a group of their own, and gave sequence %d", receipt.Seq)
	}
	for _, id := range []proto.NodeID{"b", "c"} {
		if s := c.replica(id).Status(); s != (election.Status{Role: election.Follower}) {
			t.Errorf("newcomer %s is %+v; want an empty follower", id, s)
		}
	}
}

// A reopened instance starts while the state is far ahead of the last checkpoint.
// A checkpoint with the library's index would have the entries between applied twice.
func TestACheckpointAfterAReopeningHasTheStatesOwnIndex(t *testing.T) {
	c := newCluster(t, "a")
	for range 5 {
		c.publish("before")
	}
	r := c.replica("a")
	r.life.Lock()
	r.closeInstance()
	applied := r.position()
	r.openInstance()
	r.life.Unlock()
	c.checkpoint("a")

	c.powerOff("a")
	c.start("a")
	r = c.replica("a")
	r.mu.Lock()
	saved, config := r.checkpointer.index, raft.DecodeConfiguration(r.applied.Config)
	r.mu.Unlock()
	if saved < applied.Index || len(config.Servers) != 1 {
		t.Errorf("the checkpoint is at %d with configuration %v; want at least %d, and one server", saved, config, applied.Index)
	}
	if seq := c.publish("after"); seq != 6 {
		t.Errorf("the next message has sequence %d; want 6", seq)
	}
}

func TestAnEntryCommittedUnderAnotherTermDoesNothing(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	r := c.replica("a")
	p := proto.Publish{Message: proto.Message{Subject: "s"}}
	stale := proto.Entry{Version: 1, Term: r.stable.Term() - 1, Batches: []proto.Batch{{Session: "x", Number: 1, Publishes: p.AppendTo(nil)}}}
	c.must(r.instance.Load().raft.Apply(proto.Pack(nil, &stale), 0).Error())
	if seq := c.publish("two"); seq != 2 {
		t.Errorf("the next message has sequence %d; want 2", seq)
	}
}

// editLog changes the log of a node that is off.
func (c *cluster) editLog(id proto.NodeID, edit func(*wal.Log)) {
	w, err := wal.Open(wal.Options{FS: c.nodes[id].fs, Dir: "/wal"})
	c.must(err)
	edit(w.Logs()[0])
	c.must(w.Close())
}

func TestAtomicRunsLandWholeAndOnceThroughAFailover(t *testing.T) {
	const runs, length = 40, 3
	c := newCluster(t, "a", "b", "c")
	c.configure(func(config *proto.StreamConfig) { config.AllowAtomic = true })
	leader, followers := c.leader()
	receipts := make(chan proto.Receipt, runs)
	for i := range runs {
		if i == runs/2 {
			c.powerOff(leader)
		}
		run := slices.Repeat([]proto.Publish{job(fmt.Sprint(i))}, length)
		c.via("gateway").PublishAll(t.Context(), run, func(r proto.Receipt) { receipts <- r })
		c.startPublish(followers[0], "between")
	}
	for range runs {
		c.must(receive(t, receipts).Err.Err())
	}
	places := map[string][]uint64{}
	for _, m := range c.query(wire.Query{Scan: &proto.Scan{}}).Run.Messages {
		places[string(m.Message.Body)] = append(places[string(m.Message.Body)], m.Seq)
	}
	for i := range runs {
		if seqs := places[fmt.Sprint(i)]; len(seqs) != length || seqs[length-1]-seqs[0] != length-1 {
			t.Errorf("run %d is at %v", i, seqs)
		}
	}
}
