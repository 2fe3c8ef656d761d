package replica

import (
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// handover is how long a partition's new owner waits for the old one's commit.
const handover = time.Second

func (c *cluster) declareStream(partitions int) {
	c.declare(proto.QueueSpec{QueueConfig: proto.QueueConfig{Partitions: partitions}})
}

// follow reads every partition from its start.
func (c *cluster) follow(group string) *subscriber {
	c.t.Helper()
	return c.subscribe("gateway", proto.Pull{Group: group, Places: make([]proto.Place, c.assignment.Load().Config.Queue.Partitions)})
}

func (c *cluster) commitPosition(group string, partition int, next uint64) {
	c.t.Helper()
	c.settleAs(proto.Ack{Kind: proto.Commit, Consumer: group, Partition: partition, Seq: next})
}

// wantOffsets takes the next entries: these from each of the partitions, and no others.
func (s *subscriber) wantOffsets(partitions int, want ...uint64) (from []int) {
	s.t.Helper()
	got := map[int][]uint64{}
	for range partitions * len(want) {
		d := receive(s.t, s.deliveries)
		partition, offset := d.Message.Place()
		got[partition] = append(got[partition], offset)
	}
	for partition, offsets := range got {
		if from = append(from, partition); !slices.Equal(offsets, want) {
			s.t.Fatalf("got the offsets %v; want %v from each of %d partitions", got, want, partitions)
		}
	}
	return from
}

func TestReadersGoOnFromWhereTheyWereAfterAFailover(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.declareStream(2)
	c.enqueue(4) // with no key, they take turns
	readers := []*subscriber{c.follow(""), c.follow("g")}
	for _, s := range readers {
		s.wantOffsets(2, 0, 1)
	}
	leader, _ := c.leader()
	c.powerOff(leader)
	c.leader()
	c.enqueue(4)
	for _, s := range readers {
		s.wantOffsets(2, 2, 3)
	}
}

func TestANewOwnerWaitsForTheOldOnesCommit(t *testing.T) {
	c := newCluster(t, "a")
	c.declareStream(2)
	c.enqueue(4)
	first := c.follow("g")
	first.wantOffsets(2, 0, 1)

	began := time.Now()
	second := c.follow("g")
	c.enqueue(1)
	c.commitPosition("g", 0, 2)
	c.commitPosition("g", 1, 2)
	if time.Since(began) >= handover {
		t.Skip("the commits came after the handover had ended")
	}
	c.enqueue(1)
	if a, b := first.wantOffsets(1, 2), second.wantOffsets(1, 2); a[0] == b[0] {
		t.Errorf("both members have partition %d", a[0])
	}
}

func TestWhatAnOwnerNeverCommitsGoesToTheNext(t *testing.T) {
	c := newCluster(t, "a")
	c.declareStream(1)
	c.enqueue(3)
	first := c.follow("g")
	first.wantOffsets(1, 0, 1, 2)
	c.commitPosition("g", 0, 1)

	began := time.Now()
	second := c.follow("g")
	second.wantOffsets(1, 1, 2)
	if waited := time.Since(began); waited < handover {
		t.Errorf("the new owner waited only %v for a commit", waited)
	}
	c.enqueue(1)
	second.wantOffsets(1, 3)
	c.commitPosition("g", 0, 2)

	second.leave()
	first.wantOffsets(1, 2, 3)
}
