package mesh

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

func newOutbox() *outbox {
	o := new(outbox)
	o.init()
	return o
}

func nextWrite(o *outbox) []byte {
	var b batch
	o.next(&b)
	return bytes.Join(b.pieces, nil)
}

func TestAQueueGivesBackWhatWentIn(t *testing.T) {
	noise := make([]byte, 3*blockBytes)
	for i := range noise {
		noise[i] = byte(i % 251)
	}
	size := rapid.OneOf(rapid.IntRange(1, 50), rapid.IntRange(1, len(noise)), rapid.Just(blockBytes))
	rapid.Check(t, func(t *rapid.T) {
		var q byteQueue
		var b batch
		var queued, writing []byte
		add := func(to func([]byte)) func(*rapid.T) {
			return func(t *rapid.T) {
				p := noise[len(noise)-size.Draw(t, "size"):]
				to(p)
				queued = append(queued, p...)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"keep": add(q.keep),
			"copy": add(q.copyIn),
			"take": func(t *rapid.T) {
				n := min(len(queued), size.Draw(t, "size"))
				b.reset()
				q.take(n, &b)
				writing, queued = queued[:n], queued[n:]
			},
			"": func(t *rapid.T) {
				if q.size != len(queued) || !bytes.Equal(bytes.Join(b.pieces, nil), writing) {
					t.Fatalf("the queue has %d bytes of %d, or the write in progress is wrong", q.size, len(queued))
				}
			},
		})
	})
}

func TestEachWriteFavoursHighLanesAndStarvesNone(t *testing.T) {
	o := newOutbox()
	large := [][]byte{make([]byte, 16<<20)}
	for _, lane := range []Lane{LaneCore, LaneStream, LaneRaft} {
		if _, err := o.request(Service{"s", lane}, nil, large, copyBelow); err != nil {
			t.Fatal(err)
		}
	}
	nextWrite(o)
	o.setPing(vitals{})
	if _, err := o.request(Service{"s", LaneControl}, nil, nil, copyBelow); err != nil {
		t.Fatal(err)
	}

	const small = messageHeadBytes + 1
	write := nextWrite(o)
	for _, want := range [][2]int{
		{framePing, pingBytes},
		{int(LaneControl), small},
		{int(LaneRaft), batchBytes - small - 2*laneShare},
		{int(LaneStream), laneShare},
		{int(LaneCore), laneShare},
	} {
		frameType, length, err := parseFrameHead(write)
		if got := [2]int{int(frameType), length}; err != nil || got != want {
			t.Fatalf("got a frame of type and length %v, %v; want %v", got, err, want)
		}
		write = write[frameHeadBytes+length:]
	}
}

func TestTheWireFormatIsFixed(t *testing.T) {
	o := newOutbox()
	o.setPing(vitals{Healthy: true, Shortage: proto.ShortOfMemory, FreeBytes: 0x0102, Clock: 3})
	o.setNews(news{Cluster: "c"})
	if _, err := o.request(Service{"sv", LaneRaft}, func([]byte, error) {}, [][]byte{[]byte("body")}, copyBelow); err != nil {
		t.Fatal(err)
	}
	const want = "\x10\x00\x00\x11" + "\x05" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x00\x00\x00\x00\x00\x00\x00\x03" +
		"\x11\x00\x00\x04" + "\xa1\x01\x61c" +
		"\x01\x00\x00\x14" + "\x02\x02" + "\x00\x00\x00\x04" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "sv" + "body"
	if got := string(nextWrite(o)); got != want {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestPendingCallsAreBounded(t *testing.T) {
	o := newOutbox()
	call := func() error {
		_, err := o.request(Service{"s", LaneRaft}, func([]byte, error) {}, nil, copyBelow)
		return err
	}
	for range maxPendingCalls {
		if err := call(); err != nil {
			t.Fatal(err)
		}
	}
	if err := call(); !errors.Is(err, ErrBusy) {
		t.Fatalf("a call beyond the limit got %v", err)
	}
	o.claim(1)
	if err := call(); err != nil {
		t.Fatalf("a call within the limit got %v", err)
	}
}

func TestSendingDoesNotAllocate(t *testing.T) {
	o := newOutbox()
	var b batch
	small, large := make([]byte, 20), make([]byte, 2000)
	for _, keepFrom := range []int{copyBelow, math.MaxInt} {
		n := testing.AllocsPerRun(1000, func() {
			_, _ = o.request(Service{"s", LaneRaft}, nil, [][]byte{small, large}, keepFrom)
			o.next(&b)
		})
		if n != 0 {
			t.Errorf("a send takes %v allocations", n)
		}
	}
}
