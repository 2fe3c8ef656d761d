package proto

import (
	"bytes"
	"testing"
)

// wantStable checks that whatever decodes as a T has an encoding that is read
// back strictly, and is then written alike.
func wantStable[T any](t *testing.T, data []byte) {
	t.Helper()
	var first, second T
	strictErr := Decode(data, new(T))
	if err := DecodeTransient(data, &first); err != nil {
		if strictErr == nil {
			t.Fatalf("only the lenient decoder refuses a %T: %v", first, err)
		}
		return
	}
	canonical := Encode(&first)
	if err := Decode(canonical, &second); err != nil {
		t.Fatalf("a %T does not read back: %v", first, err)
	}
	wantEqual(t, Encode(&second), canonical)
}

func seedEntry() *Entry {
	consumer := ConsumerConfig{Name: "c", Filters: []string{"a.*", "b"}, Start: StartAll, Ack: AckExplicit}
	return &Entry{
		Version: 1, Term: 2, Time: 3, Deliveries: []Deliver{{Consumer: "c", Seqs: []uint64{1}}}, Firings: []Firing{{Publish: &goldenPublish}},
		Define: &Definition{Revision: 4, Config: StreamConfig{Name: "S"}, Put: []*ConsumerAssignment{{ID: 4, Config: consumer}}},
		Batches: []Batch{
			{Session: "x", Number: 1, Acks: []Ack{{Consumer: "c", Seq: 1}}, Publishes: goldenPublish.AppendTo(nil)},
			{Refused: &Refusal{Publishes: 1, Err: Errorf(CodeNoRoom, "full")}, Command: &Command{PutEphemeral: &PutConsumer{Config: consumer}}},
			{Command: &Command{Restore: &Part{Messages: []Stored{{Seq: 1, Message: goldenPublish.Message}}, IDs: []RecentID{{ID: "i"}}}}},
			{Command: &Command{Ingest: &Ingest{Copies: []Copy{{Seq: 1, Publish: goldenPublish}}}, Posted: &Posted{Numbers: []uint64{1}}}},
		},
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(&goldenDefinition))
	f.Add(Encode(&Assignment{ID: 1, Members: []MemberID{"a.1"}, Consumers: map[string]*ConsumerAssignment{"c": {}}}))
	f.Add(Encode(&ReplicaReport{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		wantStable[Definition](t, data)
		wantStable[Assignment](t, data)
		wantStable[ReplicaReport](t, data)
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add(Pack(nil, seedEntry()))
	f.Add(Pack(nil, &BatchResult{Receipts: []Receipt{{Seq: 1}}, Consumer: &ConsumerInfo{}}))
	f.Add(Pack(nil, &Parcel{Pull: 1, Deliveries: []Delivery{{Seq: 1, Message: goldenPublish.Message}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, v := range [][2]Packable{{new(Entry), new(Entry)}, {new(BatchResult), new(BatchResult)}, {new(Parcel), new(Parcel)}} {
			if UnpackTransient(data, v[0]) == nil {
				canonical := Pack(nil, v[0])
				wantEqual(t, Unpack(canonical, v[1]), nil)
				wantEqual(t, Pack(nil, v[1]), canonical)
			}
		}
	})
}

func FuzzRaw(f *testing.F) {
	for _, seed := range []any{[]byte("short"), make([]byte, 300), nil, "text", []int{1}} {
		f.Add(Encode(seed))
	}
	f.Add([]byte{0x5f, 0x41, 'a', 0x41, 'b', 0xff}) // of indefinite length
	f.Fuzz(func(t *testing.T, data []byte) {
		var raw Raw
		var copied []byte
		rawErr, copiedErr := Decode(data, &raw), Decode(data, &copied)
		if (rawErr == nil) != (copiedErr == nil) || rawErr == nil && !bytes.Equal(raw, copied) {
			t.Fatalf("Raw gives %x, %v, and a byte slice %x, %v", raw, rawErr, copied, copiedErr)
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(goldenPublish.Message.AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Message
		if first.Decode(data) != nil {
			return
		}
		canonical := first.AppendTo(nil)
		wantEqual(t, second.Decode(canonical), nil)
		wantEqual(t, second.AppendTo(nil), canonical)
	})
}

func FuzzPublishes(f *testing.F) {
	f.Add(goldenPublish.AppendTo(new(Publish).AppendTo(nil)))
	f.Fuzz(func(t *testing.T, run []byte) {
		for len(run) > 0 {
			var first, second Publish
			rest, err := first.DecodeNext(run)
			if err != nil {
				return
			}
			canonical := first.AppendTo(nil)
			if left, err := second.DecodeNext(canonical); err != nil || len(left) > 0 || len(rest) >= len(run) {
				t.Fatalf("%+v reads back with error %v and %d bytes left", first, err, len(left))
			}
			wantEqual(t, second.AppendTo(nil), canonical)
			run = rest
		}
	})
}

func FuzzSplitFrame(f *testing.F) {
	f.Add(append(FrameHead(seedEntry()), "bulk"...))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, frame []byte) {
		if bulk, err := SplitFrame(frame, new(Entry)); err == nil && !bytes.HasSuffix(frame, bulk) {
			t.Fatalf("%x is not the end of the frame", bulk)
		}
	})
}
