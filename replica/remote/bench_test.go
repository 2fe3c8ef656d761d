package remote

import (
	"fmt"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// streamWithoutLog is led by a node that answers every batch at once, so that only
// the forwarder and the mesh are measured.
func streamWithoutLog(b *testing.B) *Stream {
	network := meshtest.NewNetwork(b)
	gateway, leader := network.Add("gateway"), network.Add("leader")
	leader.Handle(wire.Requests, answerAtOnce)
	a := &proto.Assignment{ID: 1, Members: []proto.MemberID{proto.NewMemberID("leader")}}
	client := NewClient(gateway, func(proto.StreamID) *proto.Assignment { return a })
	for _, m := range []*mesh.Mesh{gateway, leader} {
		if err := m.Start(); err != nil {
			b.Fatal(err)
		}
	}
	network.AwaitLinks()
	return client.Stream(a)
}

func answerAtOnce(request *mesh.Request) {
	call, err := wire.Accept(request)
	publishes := 0
	var p proto.Publish
	for ; err == nil && len(call.Batch.Publishes) > 0; publishes++ {
		call.Batch.Publishes, err = p.DecodeNext(call.Batch.Publishes)
	}
	if err != nil {
		call.Refuse(err)
		return
	}
	call.Answer(&wire.Answer{Batch: &proto.BatchResult{Receipts: make([]proto.Receipt, publishes)}})
}

func BenchmarkForward(b *testing.B) {
	for _, c := range []struct {
		mode  string
		bytes int
	}{{"waiting", 128}, {"pipelined", 128}, {"pipelined", 16 << 10}} {
		b.Run(fmt.Sprint(c.mode, "/", c.bytes), func(b *testing.B) {
			stream, waits := streamWithoutLog(b), c.mode == "waiting"
			p := &proto.Publish{Message: proto.Message{Subject: "orders.new", Body: make([]byte, c.bytes)}}
			var unanswered sync.WaitGroup
			done := func(r proto.Receipt) {
				if r.Err != nil {
					b.Error(r.Err)
				}
				unanswered.Done()
			}
			b.SetBytes(int64(c.bytes))
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N { // not b.Loop, which would stop the clock before the last answers
				unanswered.Add(1)
				if stream.Publish(b.Context(), p, done); waits {
					unanswered.Wait()
				}
			}
			unanswered.Wait()
		})
	}
}
