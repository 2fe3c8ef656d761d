package api

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/telemetry/logtest"
	"github.com/flotillamq/flotilla/proto"
)

// The queues are put in place beforehand, so no goroutine empties them: their streams are stuck.
func TestCapturesAreBoundedForEachStreamAndInAll(t *testing.T) {
	const streams = maxCaptureBytes/maxStreamCaptureBytes + 1
	var logged logtest.Buffer
	tenant := &Tenant{service: &Service{log: zerolog.New(&logged)}}
	c := &captures{queues: map[proto.StreamID]*captureQueue{}}
	m := &proto.CoreMessage{Body: make([]byte, maxStreamCaptureBytes/4-captureOverhead)}
	for id := range proto.StreamID(streams) {
		c.queues[id] = new(captureQueue)
		for range 5 {
			c.add(tenant, &proto.Assignment{ID: id}, m)
		}
		want := 4
		if id == streams-1 {
			want = 0
		}
		if got := len(c.queues[id].messages); got != want {
			t.Errorf("stream %d has %d messages waiting, want %d", id, got, want)
		}
	}
	if count := strings.Count(logged.String(), "dropping"); count != 1 {
		t.Errorf("the drops were logged %d times", count)
	}

	q := c.queues[0]
	for _, taken := c.next(q, nil); taken != nil; _, taken = c.next(q, taken) {
		continue
	}
	if c.queues[0] != nil || c.bytes != maxCaptureBytes-maxStreamCaptureBytes {
		t.Errorf("an emptied queue leaves %d bytes counted", c.bytes)
	}
}
