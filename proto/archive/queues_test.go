package archive

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func queue(name string, partitions int) Record {
	spec := proto.QueueSpec{Name: name, Replicas: 1, QueueConfig: proto.QueueConfig{Partitions: partitions}}
	config, _ := spec.Configs()
	return Record{Stream: &Stream{Tenant: "t", Config: config}}
}

// entry is in the stream queue "a.b".
func entry(seq uint64, partition int, ordinal uint64) Record {
	r := message(seq)
	m := &r.Part.Messages[0].Message
	m.Subject, m.Ordinal = proto.PartitionSubject("a.b", partition), ordinal
	return r
}

func offsets(seq uint64, next ...uint64) Record {
	r := tail(seq)
	r.Part.Tail.Offsets = next
	return r
}

func group(name string, partition int, next uint64) Record {
	return Record{Part: &proto.Part{Group: &proto.GroupPosition{Name: name, Committed: map[int]uint64{partition: next}}}}
}

func exchange(name string, bindings ...proto.Binding) Record {
	return Record{Exchange: &Exchange{Tenant: "t", Exchange: proto.Exchange{Name: name, Kind: proto.Topic, Bindings: bindings}}}
}

func queueSample() []Record {
	forward := message(4)
	forward.Part.Messages[0].Retired = true
	outbox := Record{Part: &proto.Part{Letters: []proto.Letter{{Number: 1, Seq: 4, Reason: proto.Forwarded}}}}
	return []Record{
		queue("a.b", 2), entry(1, 0, 5), entry(2, 1, 1), entry(3, 0, 7), forward, offsets(4, 7, 3), outbox, group("g", 0, 7), group("h", 1, 2),
		queue("jobs", 0), tail(0), consumer(proto.QueueConsumer),
		exchange("E", proto.Binding{Queue: "jobs", Key: "a.#"}), exchange("f"),
	}
}

func TestQueuesAndExchangesReadBackAndAreListed(t *testing.T) {
	file := write(t, queueSample())
	records, err := read(file)
	if must(t, err); !reflect.DeepEqual(records, queueSample()) {
		t.Errorf("read back %+v", records)
	}
	listing, err := Check(bytes.NewReader(file))
	want := []proto.RestoredExchange{{Tenant: "t", Name: "E", Kind: proto.Topic, Bindings: 1}, {Tenant: "t", Name: "f", Kind: proto.Topic}}
	if must(t, err); !slices.Equal(listing.Exchanges, want) {
		t.Errorf("listed %+v", listing.Exchanges)
	}
}

func TestTheLargestExchangeFitsARecord(t *testing.T) {
	longest := proto.Binding{Queue: strings.Repeat("q", proto.MaxNameBytes), Key: strings.Repeat("k", proto.MaxRoutingKeyBytes)}
	bare, one := len(proto.Encode(exchange(longest.Queue))), len(proto.Encode(exchange(longest.Queue, longest)))
	if size := bare + (one-bare)*proto.MaxExchangeBindings; size > maxRecordBytes {
		t.Errorf("it takes up to %d bytes", size)
	}
}

func TestImpossibleQueuesAndExchangesAreNeitherWrittenNorRead(t *testing.T) {
	q := queue("a.b", 2)
	crowd := []Record{q, offsets(0, 0, 0)}
	for i := range proto.MaxQueueGroups + 1 {
		crowd = append(crowd, group(strconv.Itoa(10_000+i), 0, 0))
	}
	for words, records := range map[string][]Record{
		"message 1 has no offset":     {q, entry(1, 0, 0)},
		"message 2 has no offset, or": {q, entry(1, 0, 2), entry(2, 0, 2)},
		"none of its partitions":      {q, entry(1, 2, 1)},
		"1 offsets for 2 partitions":  {q, offsets(0, 0)},
		"1 offsets for 0 partitions":  {stream("A"), offsets(0, 0)},
		"partition 1 does not follow": {q, entry(1, 1, 2), offsets(1, 0, 1)},
		"partition 0 does not follow": {q, offsets(0, math.MaxUint64, 0)},
		"is no stream queue":          {stream("A"), tail(0), group("g", 0, 0)},
		"parts are out of order":      {q, offsets(0, 0, 0), consumer("c"), group("g", 0, 0)},
		`"g" has no name, is repeat`:  {q, offsets(0, 0, 0), group("g", 0, 0), group("g", 1, 0)},
		`"g" has an impossible`:       {q, offsets(0, 3, 0), group("g", 0, 4)},
		`"h" has an impossible`:       {q, offsets(0, 0, 0), group("h", 2, 0)},
		"more than 1000 groups":       crowd,
		"impossible letter":           {stream("A"), message(1), tail(1), {Part: &proto.Part{Letters: []proto.Letter{{Seq: 1, Reason: proto.Moved, To: "a b"}}}}},
		"times of first delivery":     {stream("A"), tail(0), consumer("c"), {Part: &proto.Part{Held: &proto.Held{Consumer: "c", FirstAt: []int64{1}}}}},
		"lacks the consumer":          {queue("jobs", 0), tail(0), consumer("c"), exchange("e")},
		`"A" has no tail`:             {stream("A"), exchange("e")},
		"follows an exchange":         {exchange("e"), stream("A")},
		"belongs to no stream":        {stream("A"), tail(0), exchange("e"), consumer("c")},
		`exchange "E" twice`:          {exchange("e"), exchange("E")},
		`queue name "a b"`:            {exchange("e", proto.Binding{Queue: "a b"})},
		"bindings of one":             {exchange("e", slices.Repeat([]proto.Binding{{Queue: "q"}}, proto.MaxExchangeBindings+1)...)},
	} {
		wantImpossible(t, records, words)
	}
}
