package queue

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/melon"
)

func TestSilenceEndsAConnection(t *testing.T) {
	runRig(t, Config{IdleTimeout: 10 * time.Second}, func(t *testing.T, r *rig) {
		silent, trickling, beating := r.dial(), r.dial(), r.dial()
		time.Sleep(9 * time.Second)
		trickling.Write([]byte{100, 0, 0, 0, '{'})
		beating.Call("HEARTBEAT", nil)
		r.wantConnections(3)
		time.Sleep(2 * time.Second)
		r.wantConnections(1)
		silent.AwaitEnd()
	})
}

func TestAPipelineIsBoundedAndItsWaitIsNotIdleness(t *testing.T) {
	for _, tc := range []struct{ size, memory, want int }{
		{1, 0, maxPipeline},
		{700 << 10, 0, 8},        // by its own bytes
		{700 << 10, 48 << 20, 2}, // by its tenant's share of the node's
	} {
		runRig(t, Config{MaxMemory: tc.memory, IdleTimeout: 2 * time.Second}, func(t *testing.T, r *rig) {
			socket := r.pipe()
			go flood(socket, "slow", tc.size)
			go io.Copy(io.Discard, socket) //nolint:errcheck // until it is closed
			time.Sleep(5 * time.Second)
			if sent := len(r.takeCalls()); sent != tc.want {
				t.Errorf("%d publishes of %d bytes are under way, want %d", sent, tc.size, tc.want)
			}
			r.wantConnections(1)
			r.dial().Publish("q", "small", strings.Repeat("x", 1<<18))

			socket.Close() // which the reader cannot see
			time.Sleep(2*stallCheck + 2*orphanPatience)
			r.wantConnections(0) // the other was idle
		})
	}
}

func TestALargeFrameThatWaitsForOthersKeepsInTouch(t *testing.T) {
	runRig(t, Config{MaxMemory: 1 << 20}, func(t *testing.T, r *rig) { // room for two large frames
		for range 2 {
			go flood(r.pipe(), "full", 1<<20)
		}
		synctest.Wait()
		c := r.dial().Hello()
		c.Write(binary.LittleEndian.AppendUint32(nil, 1<<20))
		time.Sleep(2 * stallCheck)
		c.Push("HEARTBEAT")
		c.Close()
		time.Sleep(3 * stallCheck)
		r.wantConnections(2)
	})
}

func TestAClientThatTakesNoRepliesIsDropped(t *testing.T) {
	runRig(t, Config{MaxMemory: 1 << 20}, func(t *testing.T, r *rig) {
		go flood(r.pipe(), "q", 1)
		time.Sleep(29 * time.Second)
		r.wantConnections(1)
		time.Sleep(4 * time.Second)
		r.wantConnections(0)
	})
}

func TestSlowReadersGoOnlyWhenTheNodeHoldsTooMuch(t *testing.T) {
	runRig(t, Config{MaxMemory: 8 << 20}, func(t *testing.T, r *rig) { // a backlog of 1 MiB
		stuckWith := func(messages int) {
			if _, err := r.pipe().Write(melon.Encode("CONSUMESUBSCRIBE", 1, fields{"queue": "q"})); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			r.deliver(messages, 100<<10)
		}
		stuckWith(4)
		time.Sleep(5 * backlogPatience)
		r.wantConnections(1)

		stuckWith(8)
		r.wantConnections(2)
		time.Sleep(2 * backlogPatience)
		r.wantConnections(1)

		stuckWith(30)
		r.wantConnections(1)
		if held := r.server.backlog.bytes.Load(); held != 4*(100<<10+frameOverhead) {
			t.Errorf("the node holds %d bytes, want those of the client that owes least", held)
		}
	})
}

func TestASteadyReaderOfALargeBatchIsNotStuck(t *testing.T) {
	runRig(t, Config{MaxMemory: 8 << 20}, func(t *testing.T, r *rig) { // a backlog of 1 MiB
		socket := r.pipe()
		if _, err := socket.Write(melon.Encode("CONSUMESUBSCRIBE", 1, fields{"queue": "q"})); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		r.deliver(15, 100<<10)
		for i := range 15 {
			time.Sleep(backlogPatience / 3)
			if _, err := io.CopyN(io.Discard, socket, 130<<10); err != nil {
				t.Fatalf("read %d: %v", i, err)
			}
		}
	})
}

func TestOneConnectionTooManyGetsNoFrame(t *testing.T) {
	runRig(t, Config{MaxConnections: 1}, func(t *testing.T, r *rig) {
		first := r.dial()
		r.dial().AwaitEnd()
		first.Close()
		r.wantConnections(0)
		r.dial().Publish("q", "admitted")
	})
}

func TestSubscriptionsAreBounded(t *testing.T) {
	runRig(t, Config{}, func(t *testing.T, r *rig) {
		c := r.dial()
		for i := range maxSubscriptions {
			c.Subscribe(fmt.Sprint(i))
		}
		c.Refused("CONSUMESUBSCRIBE", fields{"queue": "q"}, "1000 subscriptions")
		c.Subscribe("0")
		r.sinks[1].End(proto.QueueNotFound("1"))
		c.Subscribe("q")
	})
}

func TestTheOldestTagsAreForgotten(t *testing.T) {
	var c consumer
	var from subscription
	c.init()
	for tag := uint64(1); tag <= 1000; tag++ {
		c.tags.add(tagged{tag, proto.Handle{Seq: tag}, &from})
		c.tags.trim(100)
	}
	_, hasRecent := c.claim(1000-74, nil, false)
	if n := len(c.tags.byTag); n > 100 || len(c.tags.byHandle) != n || from.unsettled != n || !hasRecent {
		t.Errorf("%d tags are left, with %d handles and %d unsettled; a recent one: %v", n, len(c.tags.byHandle), from.unsettled, hasRecent)
	}
}
