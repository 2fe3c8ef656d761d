package proto

import (
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func unhex(text string) []byte { return must(hex.DecodeString(strings.Join(strings.Fields(text), ""))) }

// A failure here means that logs and files already written would be misread.
func TestPackedEncodingsArePermanent(t *testing.T) {
	const emptyError = "90808000 a2 64636f6465 60 676d657373616765 60"
	for _, c := range []struct {
		value Packable
		want  string
	}{
		{&Entry{}, ""},
		{&Entry{
			Version: 1, Term: 300, Time: -1, Deliveries: []Deliver{{}, {Consumer: "c"}}, DropIdle: []string{"d"}, Batches: []Batch{{}},
			Digest: true, Firings: []Firing{{}}, Evict: []MemberKey{2}, Ahead: 3,
		}, `0801 10ac02 18ffffffffffffffffff01 2280808000 2283808000 0a0163 2a83808000 816164 3a80808000
			4001 4a86808000 81a201000200 5281808000 02 5803`},
		{&Entry{Define: new(Definition)}, "32a0808000" + hex.EncodeToString(Encode(new(Definition)))},
		{
			&Deliver{Seqs: []uint64{1, 128}, Keys: []uint64{2}, Holders: []MemberKey{3}, Grants: []Grant{{}}, Exhaust: true, Sizes: []uint32{4}},
			"1283808000 018001 1a81808000 02 2281808000 03 2a86808000" + hex.EncodeToString(Encode([]Grant{{}})) + "3001 3a81808000 04",
		},
		{
			&Batch{Session: "s", Number: 1, Confirmed: 2, Acks: []Ack{{}}, Publishes: []byte{3}, Command: new(Command), Refused: new(Refusal)},
			"0a0173 1001 1802 2280808000 2a0103 3281808000 a0 3a85808000 a2010002f6",
		},
		{
			&Ack{Consumer: "c", Seq: 1, Kind: Terminate, Delay: 3, ConsumerSeq: 4, Reason: "r", Check: IfLatest, Partition: 5, Forwards: []Message{{}}, Refused: new(Error)},
			"0a0163 1001 1802 2003 2804 320172 3803 4005 4a82808000 8140 52" + emptyError,
		},
		{&Receipt{Seq: 1, Duplicate: true, Err: new(Error), Total: "2"}, "0801 1001 1a" + emptyError + "220132"},
		{
			&BatchResult{Receipts: []Receipt{{}}, Orphans: []int{1}, Err: new(Error), Purged: 2, Redriven: 3, Declined: map[int]*Error{4: nil}, Crowded: true, Replayed: []Delivery{{}}},
			"0a80808000 1281808000 01 1a" + emptyError + "2002 3003 3a83808000 a104f6 4001 4a85808000 1a80808000",
		},
		{
			&Delivery{Seq: 1, Time: 2, Message: Message{Subject: "s"}, ConsumerSeq: 3, Count: 4, Pending: 5, At: 6, FirstAt: 7},
			"0801 1002 1a83808000 0a0173 2003 2804 3005 3806 4007",
		},
	} {
		wantEqual(t, hex.EncodeToString(Pack(nil, c.value)), hex.EncodeToString(unhex(c.want)))
		got := reflect.New(reflect.TypeOf(c.value).Elem()).Interface().(Packable)
		wantEqual(t, Unpack(unhex(c.want), got), nil)
		wantEqual(t, got, c.value)
	}
}

func TestOnlyTransientPacksMayHaveUnknownFields(t *testing.T) {
	for name, data := range map[string]string{
		"at the end":      "1005 7801",
		"in a batch":      "1005 3a02 7801",
		"in a definition": "1005 3204 a11863f5",
	} {
		if err := Unpack(unhex(data), new(Entry)); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%s: Unpack gave %v", name, err)
		}
		var got Entry
		if err := UnpackTransient(unhex(data), &got); err != nil || got.Term != 5 {
			t.Errorf("%s: UnpackTransient gave %+v, %v", name, got, err)
		}
	}
}

func TestABrokenPackIsNotANewerFormat(t *testing.T) {
	for name, data := range map[string]string{
		"a short tag":          "80",
		"a short number":       "1080",
		"a short batch":        "3a05 1001",
		"a short list":         "5201 80",
		"a short unknown":      "7a05",
		"text for a number":    "120161",
		"a number for a batch": "3801",
		"too high a tag":       "8080808010 01",
		"too wide a number":    "088080808010",
	} {
		if err := Unpack(unhex(data), new(Entry)); err == nil || errors.Is(err, ErrNewerFormat) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A list of a stream's subjects can be that long. It is for the link to refuse it.
func TestAValueTooLongForItsPaddedLengthIsPacked(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 256 MiB")
	}
	const size = 1 << (7 * lengthBytes)
	data := Pack(make([]byte, 0, size+64), &Entry{Batches: []Batch{{Publishes: make([]byte, size)}}, Digest: true})
	var got Entry
	if err := Unpack(data, &got); err != nil || len(got.Batches[0].Publishes) != size || !got.Digest {
		t.Errorf("it does not read back: %v", err)
	}
}

func TestUnpackedBytesPointIntoTheInput(t *testing.T) {
	const size = 1<<21 + 1 // its length needs every byte
	data := Pack(nil, &Entry{Batches: []Batch{{Publishes: make([]byte, size)}}, Digest: true})
	var got Entry
	wantEqual(t, Unpack(data, &got), nil)
	data[len(data)/2] = 1
	if run := got.Batches[0].Publishes; !strings.Contains(string(run), "\x01") || cap(run) != size || !got.Digest {
		t.Errorf("%d bytes were copied, or can be appended to in place", len(run))
	}
}
