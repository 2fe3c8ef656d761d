package state_test

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
)

// benchBatch messages make one operation of these benchmarks.
const benchBatch = 250

func benchStream(b *testing.B, retention proto.Retention) (s *stream, publishes []byte) {
	s = newStream(b, proto.StreamConfig{Retention: retention})
	check(b, s.store.Close())
	var err error
	s.store, err = store.Create(store.Options{FS: vfs.Disk{}, Dir: b.TempDir()})
	check(b, err)
	s.Machine, err = state.Load(s.store, nil)
	check(b, err)
	s.catchUp()
	p := proto.Publish{Message: proto.Message{Subject: "orders.new", Body: make([]byte, 128)}}
	for range benchBatch {
		publishes = p.AppendTo(publishes)
	}
	b.ReportAllocs()
	return s, publishes
}

func (s *stream) applyBatch(batch proto.Batch, deliveries ...proto.Deliver) {
	batch.Confirmed = s.batches
	s.clock++
	_, err := s.Apply(&proto.Entry{Version: s.Version(), Time: s.clock, Deliveries: deliveries, Batches: s.numbered(batch)})
	check(s.t, err)
}

func BenchmarkApplyPublishes(b *testing.B) {
	s, publishes := benchStream(b, proto.RetainLimits)
	for b.Loop() {
		if s.applyBatch(proto.Batch{Publishes: publishes}); s.batches%1000 == 0 {
			s.applyBatch(proto.Batch{Command: &proto.Command{Purge: new(proto.Purge)}})
		}
	}
}

// The worker holds one batch while it is sent the next, as a client's prefetch has it.
func BenchmarkPlanDeliverAndAck(b *testing.B) {
	s, publishes := benchStream(b, proto.RetainWorkQueue)
	s.durable(filtered("c"))
	var acks []proto.Ack
	for b.Loop() {
		b.StopTimer()
		s.applyBatch(proto.Batch{Publishes: publishes})
		b.StartTimer()
		_, plan := s.plan("c", benchBatch)
		s.applyBatch(proto.Batch{Acks: acks}, plan)
		acks = acks[:0]
		for _, seq := range plan.Seqs {
			acks = append(acks, proto.Ack{Consumer: "c", Seq: seq})
		}
	}
	equal(b, "the messages left", s.store.Totals().Messages, benchBatch)
}
