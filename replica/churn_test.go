package replica

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// pipeline publishes numbered messages, many at a time, and keeps every receipt.
type pipeline struct {
	stop     atomic.Bool
	running  sync.WaitGroup
	answered atomic.Int64
	receipts []*proto.Receipt
}

func numbered(n int) string { return fmt.Sprint(n, strings.Repeat(".", 300)) }

func startPipeline(t *testing.T, stream *remote.Stream) *pipeline {
	p, window := new(pipeline), make(chan struct{}, 32)
	p.running.Go(func() {
		for n := 0; !p.stop.Load(); n++ {
			window <- struct{}{}
			receipt := new(proto.Receipt)
			p.receipts = append(p.receipts, receipt)
			p.running.Add(1)
			stream.Publish(t.Context(), &proto.Publish{Message: proto.Message{Subject: "s", Body: []byte(numbered(n))}}, func(r proto.Receipt) {
				if *receipt = r; r.Err == nil {
					p.answered.Add(1)
				}
				<-window
				p.running.Done()
			})
		}
	})
	t.Cleanup(p.finish)
	return p
}

func (p *pipeline) finish() {
	p.stop.Store(true)
	p.running.Wait()
}

func (c *cluster) awaitWrites(p *pipeline) {
	c.t.Helper()
	target := p.answered.Load() + 100
	c.await("more writes", func() bool { return p.answered.Load() >= target })
}

// stored reads a replica's messages directly.
func (c *cluster) stored(id proto.NodeID) map[uint64]string {
	r, bodies := c.replica(id), map[uint64]string{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref := range r.store.Scan(0, nil) {
		m, err := r.store.Get(ref.Seq)
		c.must(err)
		bodies[ref.Seq] = string(m.Message.Body)
	}
	return bodies
}

func TestPipelinedWritesLandOnceAndInOrderAcrossFailovers(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	p := startPipeline(t, c.via("gateway"))
	for range 4 {
		leader, _ := c.leader()
		c.powerOff(leader)
		c.awaitWrites(p)
		c.start(leader)
		c.wantIdentical("a", "b", "c")
	}
	p.finish()
	c.wantIdentical("a", "b", "c")
	bodies := c.stored("a")
	for n, receipt := range p.receipts {
		if *receipt != (proto.Receipt{Seq: uint64(n + 1)}) || bodies[receipt.Seq] != numbered(n) {
			t.Fatalf("write %d got %+v (%v), and that sequence holds %.10q", n, receipt, receipt.Err, bodies[receipt.Seq])
		}
	}
	if len(bodies) != len(p.receipts) {
		t.Errorf("%d writes left %d messages", len(p.receipts), len(bodies))
	}
}

func TestNoAcknowledgedWriteIsLostToPowerCutsAndPartitions(t *testing.T) {
	for _, members := range [][]proto.NodeID{{"a", "b", "c"}, {"a", "b", "c", "d", "e"}} {
		t.Run(fmt.Sprint(len(members), " replicas"), func(t *testing.T) {
			seed := rand.Uint64()
			t.Logf("seed %d", seed)
			c, random := newCluster(t, members...), rand.New(rand.NewPCG(seed, 0))
			p := startPipeline(t, c.via("gateway"))
			for range 12 {
				c.slowDisks(members)
				c.awaitWrites(p)
				c.injure(random, members, p)
			}
			c.awaitWrites(p)
			p.finish()
			c.wantIdentical(members...)
			checkHistory(t, p.receipts, c.stored("a"))
		})
	}
}

// slowDisks widens the window in which a power cut finds writes unsynced.
func (c *cluster) slowDisks(ids []proto.NodeID) {
	for _, id := range ids {
		c.nodes[id].fs.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.OpSync {
				time.Sleep(rand.N(2 * time.Millisecond))
			}
			return nil
		})
	}
}

// injure inflicts one fault, and mends it.
func (c *cluster) injure(random *rand.Rand, members []proto.NodeID, p *pipeline) {
	leader, followers := c.leader()
	random.Shuffle(len(followers), func(i, j int) { followers[i], followers[j] = followers[j], followers[i] })
	victims := append([]proto.NodeID{leader}, followers...)[random.IntN(2):]
	minority := victims[:len(members)/2]
	switch random.IntN(4) {
	case 0:
		victims = victims[:1+random.IntN(len(victims))]
		c.powerOff(victims...)
		for _, id := range victims {
			c.start(id)
		}
	case 1:
		c.powerOff(minority...)
		c.awaitWrites(p)
		for _, id := range minority {
			c.start(id)
		}
	case 2:
		for _, id := range minority {
			for _, other := range members {
				if other != id {
					c.Cut(id, other) // the gateway still reaches both sides
				}
			}
		}
		c.awaitWrites(p)
		c.HealAll()
	case 3:
		r := c.replica(victims[0])
		r.reopen(r.instance.Load())
	}
}

func checkHistory(t *testing.T, receipts []*proto.Receipt, bodies map[uint64]string) {
	copies := map[string]int{}
	for _, body := range bodies {
		copies[body]++
	}
	var last uint64
	for n, receipt := range receipts {
		stored := copies[numbered(n)]
		switch code := proto.CodeOf(receipt.Err.Err()); {
		case stored > 1:
			t.Fatalf("write %d is stored %d times", n, stored)
		case code == "" && (receipt.Seq <= last || bodies[receipt.Seq] != numbered(n)):
			t.Fatalf("write %d was acknowledged as %d, after %d; that holds %.10q", n, receipt.Seq, last, bodies[receipt.Seq])
		case code != "" && code != proto.CodeOutcomeUnknown && stored > 0:
			t.Fatalf("write %d was refused (%v), but is stored", n, receipt.Err)
		}
		last = max(last, receipt.Seq)
	}
}
