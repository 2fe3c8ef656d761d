package api

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// stalling replicas answer once their disk does.
type stalling struct {
	Replicas
	disk  chan struct{}
	looks atomic.Int32
}

func (s *stalling) Led() []proto.LedStream {
	s.looks.Add(1)
	<-s.disk
	return []proto.LedStream{{Name: "ORDERS"}}
}

func TestOneLookAtTheStreamsServesAllAndHoldsUpNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replicas := &stalling{disk: make(chan struct{})}
		s := &Service{replicas: replicas}
		want := func(streams int, looks int32) {
			t.Helper()
			if got := s.Led(t.Context()); len(got) != streams || replicas.looks.Load() != looks {
				t.Fatalf("got %d streams after %d looks, want %d after %d", len(got), replicas.looks.Load(), streams, looks)
			}
		}
		want(0, 1)
		want(0, 1)
		close(replicas.disk)
		want(1, 1)
		time.Sleep(ledLife + time.Millisecond)
		want(1, 2)
	})
}
