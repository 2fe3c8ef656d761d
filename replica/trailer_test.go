package replica

import (
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestBulkInTwoEntriesAtOnceIsStoredOnceAndInOrder(t *testing.T) {
	const messages = 16
	body := func(i int) string { return fmt.Sprintf("%0*d", 200<<10, i) }
	// Each takes over while the followers' syncs hold up two entries, of which last is the second.
	for name, goOn := range map[string]func(c *cluster, leader proto.NodeID, last uint64, release func()){
		"the leader stays": func(_ *cluster, _ proto.NodeID, _ uint64, release func()) { release() },
		"it dies before they commit": func(c *cluster, leader proto.NodeID, _ uint64, release func()) {
			c.powerOff(leader)
			release()
		},
		"it dies with its answers": func(c *cluster, leader proto.NodeID, last uint64, release func()) {
			c.Cut(leader, "gateway")
			release()
			c.await("both to be applied", func() bool { return c.replica(leader).appliedIndex.Load() >= last })
			c.powerOff(leader)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b", "c")
			c.wantIdentical("a", "b", "c")
			leader, followers := c.leader() // as the last entry, a read leaves no barrier to come
			r, release := c.replica(leader), c.stall(followers...)
			last := r.appliedIndex.Load() + 2
			var receipts []<-chan proto.Receipt
			for i := range messages {
				receipts = append(receipts, c.startPublish("gateway", body(i)))
			}
			c.await("a second entry in flight", func() bool { index, _ := r.lastEntry(); return index >= last })
			if applied := r.appliedIndex.Load(); applied != last-2 {
				t.Fatalf("entry %d was applied without a majority", applied)
			}
			goOn(c, leader, last, release)

			for i, pending := range receipts {
				if receipt := receive(t, pending); receipt != (proto.Receipt{Seq: uint64(i + 1)}) || c.body(receipt.Seq) != body(i) {
					t.Fatalf("message %d has the receipt %+v, or another's body", i+1, receipt)
				}
			}
			if stored := c.info().State.Messages; stored != messages {
				t.Errorf("%d messages were stored, of %d", stored, messages)
			}
			c.wantIdentical(followers...)
		})
	}
}
