package replica

import (
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
)

func (c *cluster) startBackup(via proto.NodeID) *remote.Backup {
	c.t.Helper()
	backup, err := c.via(via).Backup(c.t.Context(), 1)
	c.must(err)
	return backup
}

// finishBackup wants every message up to the tail, each with its sequence as its body.
func (c *cluster) finishBackup(backup *remote.Backup) (last uint64) {
	c.t.Helper()
	defer backup.Close()
	for {
		part, err := backup.Next()
		if errors.Is(err, io.EOF) {
			return last
		}
		c.must(err)
		for _, m := range part.Messages {
			if last++; m.Seq != last || string(m.Message.Body) != strconv.FormatUint(last, 10) {
				c.t.Fatalf("got message %d, %q, in place of %d", m.Seq, m.Message.Body, last)
			}
		}
		if part.Tail != nil && part.Tail.Seq != last {
			c.t.Fatalf("the tail is %d, after message %d", part.Tail.Seq, last)
		}
	}
}

func TestABackupBesideWritesHoldsAllThatWasAcknowledged(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.info()
	var acknowledged atomic.Uint64
	var stop atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for seq := uint64(1); !stop.Load(); seq++ {
			if receipt := <-c.startPublish("gateway", strconv.FormatUint(seq, 10)); receipt.Seq != seq {
				t.Errorf("publish %d got %+v", seq, receipt)
				return
			}
			acknowledged.Store(seq)
		}
	})
	defer writer.Wait()
	defer stop.Store(true)

	for _, via := range []proto.NodeID{"gateway", "a", "b", "c"} {
		before := acknowledged.Load()
		backup := c.startBackup(via)
		started := acknowledged.Load()
		c.await("writes during the backup", func() bool { return acknowledged.Load() > started+10 || t.Failed() })
		if last := c.finishBackup(backup); last < before || last > started+1 {
			t.Errorf("the backup ends at %d, want %d to %d", last, before, started+1)
		}
	}
}

func TestAFollowerStandsInForALeaderThatCannotServeABackup(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	leader, _ := c.leader()
	c.publish("1")
	// Its tasks are what would serve the backup.
	c.replica(leader).tasks.mu.Lock()
	c.replica(leader).tasks.stopped = true
	c.replica(leader).tasks.mu.Unlock()
	if last := c.finishBackup(c.startBackup("gateway")); last != 1 {
		t.Errorf("the backup ends at %d, want 1", last)
	}
}

func TestARestoreOutlivesItsLeader(t *testing.T) {
	const parts = 40
	c := newCluster(t, "a", "b", "c")
	c.reassign(func(a *proto.Assignment) { a.Config.Metadata = map[string]string{proto.RestoreMarker: "1"} })
	leader, _ := c.leader()
	loader := c.via("gateway").Loader()
	for seq := uint64(1); seq <= parts; seq++ {
		if seq == parts/2 {
			c.powerOff(leader)
		}
		m := proto.Stored{Seq: seq, Time: 1, Message: proto.Message{Subject: "s", Body: strconv.AppendUint(nil, seq, 10)}}
		c.must(loader.Load(t.Context(), &proto.Part{Messages: []proto.Stored{m}}))
	}
	c.must(loader.Flush(t.Context()))
	c.start(leader)
	c.reassign(func(a *proto.Assignment) { a.Config.Metadata = nil })
	c.wantIdentical("a", "b", "c")
	if last := c.finishBackup(c.startBackup("gateway")); last != parts {
		t.Errorf("the stream ends at %d, want %d", last, parts)
	}
}
