package wire

import (
	"bytes"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

func FuzzAccept(f *testing.F) {
	for _, seed := range []Request{
		{Stream: 1, Batch: &proto.Batch{Session: "x", Number: 1, Acks: []proto.Ack{{Consumer: "c"}}, Publishes: []byte("run")}},
		{Query: &Query{Lookup: &proto.Lookup{Seq: 1}, Consumers: &Page{Limit: 1}, Admit: &proto.PutConsumer{}}},
		{Pull: &proto.Pull{Batch: 1}, PullID: 1, StepDown: new(proto.NodeID("a"))},
	} {
		f.Add(slices.Concat(seed.Parts()...))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		call, err := Accept(&mesh.Request{Body: body})
		if err != nil {
			return
		}
		canonical := slices.Concat(call.Parts()...)
		again, err := Accept(&mesh.Request{Body: canonical})
		if err != nil || !bytes.Equal(slices.Concat(again.Parts()...), canonical) {
			t.Fatalf("%+v reads back as %+v, %v", call.Request, again.Request, err)
		}
	})
}

func FuzzReadAnswer(f *testing.F) {
	f.Add(proto.Pack(nil, &Answer{Err: ErrNotLeader, Leader: "a"}))
	f.Add(proto.Pack(nil, &Answer{
		Batch: &proto.BatchResult{Receipts: []proto.Receipt{{Seq: 1}}}, Stream: &proto.StreamInfo{},
		Message: &proto.Stored{Message: proto.Message{Subject: "a"}}, Consumers: []*proto.ConsumerInfo{{}}, End: &proto.PullEnd{},
	}))
	f.Fuzz(func(t *testing.T, body []byte) {
		canonical := proto.Pack(nil, ReadAnswer(body, nil))
		if again := proto.Pack(nil, ReadAnswer(canonical, nil)); !bytes.Equal(again, canonical) {
			t.Fatalf("%x reads back as %x", canonical, again)
		}
	})
}
