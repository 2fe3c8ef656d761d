package remote

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/flotillamq/flotilla/proto"
)

// stuck returns a stream that sends nothing, as if it were waiting for a leader.
func stuck(c *Client, id int) *Stream {
	s := c.Stream(&proto.Assignment{ID: proto.StreamID(id), Config: proto.StreamConfig{Name: fmt.Sprint(id)}, Members: []proto.MemberID{"a"}})
	s.forwarder.paused, s.forwarder.watching = true, true
	return s
}

func newTestClient() *Client {
	return &Client{
		streams:    map[proto.StreamID]*Stream{},
		assignment: func(proto.StreamID) *proto.Assignment { return &proto.Assignment{} },
	}
}

// fill publishes until the stream would make its writer wait, and returns the bytes taken.
func fill(s *Stream, size int) (taken int) {
	impatient, cancel := context.WithCancel(context.Background())
	cancel()
	p := &proto.Publish{Message: proto.Message{Body: make([]byte, size)}}
	var refused atomic.Bool
	for {
		if s.Publish(impatient, p, func(r proto.Receipt) { refused.Store(r.Err != nil) }); refused.Load() {
			return taken
		}
		taken += size
	}
}

// answerAll has the stream's leader accept all that is queued.
func answerAll(s *Stream) {
	f := &s.forwarder
	f.locked(func() []*batch {
		for _, b := range f.queue {
			b.result = &proto.BatchResult{Receipts: make([]proto.Receipt, len(b.onReceipt))}
		}
		f.sent = len(f.queue)
		return f.advance()
	})
}

func TestStuckStreamsLeaveRoomForOthers(t *testing.T) {
	const size = 64 << 10
	c := newTestClient()
	if taken := fill(stuck(c, 0), size); taken < maxStreamBytes-size || taken > maxStreamBytes {
		t.Errorf("a stream alone took %d bytes", taken)
	}
	for id := 1; id < 12; id++ {
		fill(stuck(c, id), size)
	}
	if taken := fill(stuck(c, 12), size); taken < maxBatchBytes {
		t.Errorf("beside twelve stuck streams, another took only %d bytes", taken)
	}
}

func TestWritersWaitAtTheNodesBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const streams, size = 100, 1 << 20
		c := newTestClient()
		total := 0
		for id := range streams {
			total += fill(stuck(c, id), size)
		}
		if total > maxNodeBytes+size {
			t.Fatalf("%d streams took %d bytes", streams, total)
		}

		last := stuck(c, streams)
		last.Ack(t.Context(), proto.Ack{Consumer: "c"}, nil) // would never return without assuredBytes
		answerAll(last)
		var writer sync.WaitGroup
		var returned atomic.Bool
		writer.Go(func() {
			last.Publish(t.Context(), &proto.Publish{Message: proto.Message{Body: make([]byte, size)}}, nil)
			returned.Store(true)
		})
		if synctest.Wait(); returned.Load() {
			t.Fatal("a publish did not wait")
		}
		answerAll(stuck(c, 0))
		writer.Wait()
		if last.forwarder.bytes < size {
			t.Error("the publish that waited was not taken")
		}

		for _, s := range c.streams {
			s.forwarder.locked(func() []*batch { return s.forwarder.failAll(s.silent()) })
		}
		if used := c.budget.used.Load(); used != 0 {
			t.Errorf("%d bytes were never given back", used)
		}
	})
}

func TestASmallBatchHoldsNoLargeBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := stuck(newTestClient(), 0)
		for range 10 { // a pool may drop what it is given
			for _, size := range []int{1 << 20, 10} {
				s.Publish(t.Context(), &proto.Publish{Message: proto.Message{Body: make([]byte, size)}}, nil)
				b := s.forwarder.queue[0]
				if cap(b.Publishes) >= 2*b.cost {
					t.Fatalf("a batch that counts %d bytes holds %d", b.cost, cap(b.Publishes))
				}
				b.attempts = 1
				answerAll(s)
			}
		}
	})
}
