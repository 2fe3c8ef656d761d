package proto

import (
	"reflect"
	"slices"
	"testing"
)

// Each operation codes 250 acks, receipts or deliveries.
func BenchmarkPack(b *testing.B) {
	const n = 250
	delivery := Delivery{Seq: 1 << 20, Time: 1 << 60, Message: Message{Subject: "orders.new", Body: make([]byte, 1<<10)}, ConsumerSeq: 1 << 20, Count: 1}
	for name, v := range map[string]Packable{
		"acks":       &Batch{Acks: slices.Repeat([]Ack{{Consumer: "worker", Seq: 1 << 20, ConsumerSeq: 1 << 20}}, n)},
		"receipts":   &BatchResult{Receipts: slices.Repeat([]Receipt{{Seq: 1 << 20}}, n)},
		"deliveries": &Parcel{Deliveries: slices.Repeat([]Delivery{delivery}, n)},
	} {
		data := Pack(nil, v)
		b.Run(name+"/pack", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				data = Pack(data[:0], v)
			}
		})
		b.Run(name+"/unpack", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := Unpack(data, reflect.New(reflect.TypeOf(v).Elem()).Interface().(Packable)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkPublishRoundTrip(b *testing.B) {
	sent := Publish{Message: Message{Subject: "orders.new", Body: make([]byte, 128)}}
	var run []byte
	var got Publish
	b.ReportAllocs()
	for b.Loop() {
		run = sent.AppendTo(run[:0])
		if _, err := got.DecodeNext(run); err != nil {
			b.Fatal(err)
		}
	}
}
