package archive

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/s2"

	"github.com/flotillamq/flotilla/proto"
)

func stream(name string) Record {
	return Record{Stream: &Stream{Tenant: "t", Created: 1, Config: proto.StreamConfig{Name: name, Retention: proto.RetainLimits, Replicas: 3}}}
}

func message(seq uint64) Record {
	m := proto.Message{Subject: "a.b", Header: []byte("h"), Body: []byte("the body"), ID: "i"}
	return Record{Part: &proto.Part{Messages: []proto.Stored{{Seq: seq, Time: int64(seq), Message: m}}}}
}

func tail(seq uint64) Record {
	return Record{Part: &proto.Part{Tail: &proto.Tail{Seq: seq, Time: int64(seq)}}}
}

func ids(seq uint64) Record {
	return Record{Part: &proto.Part{IDs: []proto.RecentID{{ID: "i", Seq: seq, Time: int64(seq)}}}}
}

func consumer(name string) Record {
	config := proto.ConsumerConfig{Name: name, Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit}
	return Record{Part: &proto.Part{Consumer: &proto.ConsumerPosition{Config: config, Next: 5, LastSeq: 4, Deliveries: 2}}}
}

func held(name string, seq uint64) Record {
	return Record{Part: &proto.Part{Held: &proto.Held{Consumer: name, Pending: []proto.Outstanding{{Seq: seq, First: 1, Count: 2, Deadline: 9}}}}}
}

func letter(seq uint64, prefix string) Record {
	return Record{Part: &proto.Part{Letters: []proto.Letter{{Number: 1, Seq: seq, Reason: proto.Terminated, Consumer: "c", Prefix: prefix}}}}
}

func sample() []Record {
	return []Record{stream("A"), message(2), message(4), tail(6), ids(4), letter(2, "dead"), consumer("c"), held("c", 2), stream("B"), tail(0)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, records []Record) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	for _, r := range records {
		must(t, w.Write(r))
	}
	must(t, w.Close())
	return file.Bytes()
}

func read(file []byte) (records []Record, err error) {
	for r := NewReader(bytes.NewReader(file)); ; {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
}

func decompress(t testing.TB, file []byte) []byte {
	plain, err := io.ReadAll(s2.NewReader(bytes.NewReader(file)))
	must(t, err)
	return plain
}

func compress(t testing.TB, plain []byte) []byte {
	var file bytes.Buffer
	w := s2.NewWriter(&file, s2.WriterConcurrency(1), s2.WriterBlockSize(4<<10))
	_, err := w.Write(plain)
	must(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

func wantRefused(t *testing.T, file []byte, words string) {
	t.Helper()
	if _, err := read(file); proto.CodeOf(err) != proto.CodeBadArchive || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a bad archive and %q", err, words)
	}
}

func TestAnArchiveReadsBackAndIsListed(t *testing.T) {
	file := write(t, sample())
	records, err := read(file)
	if must(t, err); !reflect.DeepEqual(records, sample()) {
		t.Errorf("read back %+v", records)
	}
	listing, err := Check(bytes.NewReader(file))
	want := []proto.RestoredStream{{Tenant: "t", Name: "A", Replicas: 3, Messages: 2, Consumers: 1}, {Tenant: "t", Name: "B", Replicas: 3}}
	if must(t, err); !slices.Equal(listing.Streams, want) {
		t.Errorf("listed %+v", listing.Streams)
	}
	if listing, err = Check(bytes.NewReader(write(t, nil))); err != nil || len(listing.Streams) != 0 {
		t.Errorf("an empty archive gave %+v, %v", listing, err)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	file := write(t, sample())
	for n := range file {
		wantRefused(t, file[:n], "")
	}
	plain := decompress(t, file)
	for n := range plain {
		wantRefused(t, compress(t, plain[:n]), "cut short")
	}
}

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	file := write(t, sample())
	for bit := range 8 * len(file) {
		file[bit/8] ^= 1 << (bit % 8)
		// S2 may copy the same bytes from elsewhere.
		if records, err := read(file); proto.CodeOf(err) != proto.CodeBadArchive && !reflect.DeepEqual(records, sample()) {
			t.Fatalf("bit %d gave %+v, %v", bit, records, err)
		}
		file[bit/8] ^= 1 << (bit % 8)
	}
}

func TestChangesBeneathTheCompressionAreRefused(t *testing.T) {
	plain := decompress(t, write(t, sample()))
	for i := range plain {
		plain[i] ^= 1 << (i % 8)
		wantRefused(t, compress(t, plain), "")
		plain[i] ^= 1 << (i % 8)
	}

	// A whole record, with a good checksum, in place of another.
	var old, other bytes.Buffer
	must(t, writeRecord(&old, body{Record: message(4)}))
	must(t, writeRecord(&other, body{Record: message(3)}))
	wantRefused(t, compress(t, bytes.Replace(plain, old.Bytes(), other.Bytes(), 1)), "do not match its trailer")
	wantRefused(t, compress(t, bytes.Replace(plain, old.Bytes(), nil, 1)), "do not match its trailer")
	wantRefused(t, slices.Concat(write(t, sample()), write(t, nil)), "follows its trailer")
	wantRefused(t, append(write(t, sample()), 0), "follows its trailer")

	wantRefused(t, compress(t, []byte("some other kind of file")), "no Flotilla backup")
	plain[len(magic)] = 2
	wantRefused(t, compress(t, plain), "version 2")
}

func TestImpossibleStreamsAreNeitherWrittenNorRead(t *testing.T) {
	spaced := message(1)
	spaced.Part.Messages[0].Message.Subject = "a b"
	marked := stream("A")
	marked.Stream.Config.Metadata = map[string]string{proto.RestoreMarker: ""}
	wrapping := held("c", 2)
	wrapping.Part.Held.Pending[0].Count = math.MaxUint64
	late, keyed, sourced := consumer("c"), held("c", 2), tail(0)
	late.Part.Consumer.From, keyed.Part.Held.Keys, sourced.Part.Tail.Sources = 6, []uint64{1, 2}, []proto.SourceState{{Seq: math.MaxUint64}}
	for words, records := range map[string][]Record{
		"only an import":           {stream("A"), {Part: &proto.Part{Gone: []proto.Span{{First: 1, Last: 1}}}}},
		"outbox holds message 1":   {stream("A"), message(2), tail(2), letter(1, "dead")},
		"impossible letter":        {stream("A"), message(2), tail(2), letter(2, "dead.*")},
		"or has an impossible pos": {stream("A"), tail(0), late},
		"ordering keys":            {stream("A"), message(2), tail(2), consumer("c"), keyed},
		"one of its sources":       {stream("A"), sourced},
		"impossible delivery":      {stream("A"), message(2), tail(2), consumer("c"), wrapping},
		"is empty":                 {stream("A"), {Part: &proto.Part{}}},
		"belongs to no stream":     {message(1)},
		"is not valid":             {stream("A.B")},
		"not completely restored":  {marked},
		"twice":                    {stream("A"), tail(0), stream("A")},
		"has no tail":              {stream("A"), stream("B")},
		"parts are out of order":   {stream("A"), tail(0), message(1)},
		"message 2 is out of":      {stream("A"), message(2), message(2)},
		"that a stream can store":  {stream("A"), spaced},
		"tail does not follow":     {stream("A"), message(2), tail(1)},
		"id of message 3":          {stream("A"), tail(2), ids(3)},
		`"c" is repeated`:          {stream("A"), tail(0), consumer("c"), consumer("c")},
		"do not follow it":         {stream("A"), message(2), tail(2), consumer("c"), held("d", 2)},
		"cannot be holding messag": {stream("A"), message(2), tail(4), consumer("c"), held("c", 3)},
	} {
		wantImpossible(t, records, words)
	}
}

func wantImpossible(t *testing.T, records []Record, words string) {
	t.Helper()
	plain := bytes.NewBufferString(magic + "\x01\x00\x00\x00")
	w := NewWriter(io.Discard)
	var err error
	for _, r := range records {
		err = errors.Join(err, w.Write(r))
		must(t, writeRecord(plain, body{Record: r}))
	}
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("writing gave %v, want %q", err, words)
	}
	wantRefused(t, compress(t, plain.Bytes()), words)
}

func TestAFailureToReadIsNotBlamedOnTheArchive(t *testing.T) {
	broken := errors.New("the line is down")
	_, err := Check(io.MultiReader(bytes.NewReader(write(t, sample())[:20]), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
