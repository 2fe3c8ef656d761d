package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/flotillamq/flotilla/proto"
)

// wantReadOrRefused checks that a file is a bad archive, or one that could have
// been written.
func wantReadOrRefused(t *testing.T, file []byte) {
	records, err := read(file)
	if err == nil {
		_, err = read(write(t, records))
		must(t, err)
	} else if proto.CodeOf(err) != proto.CodeBadArchive {
		t.Fatalf("got %v, want a bad archive", err)
	}
}

// framed is a record of any bytes, which writeRecord would refuse.
func framed(data []byte) []byte {
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(data)))
	return append(binary.LittleEndian.AppendUint32(head, crc32.Checksum(data, castagnoli)), data...)
}

func FuzzFile(f *testing.F) {
	f.Add(write(f, sample()), false)
	f.Add(decompress(f, write(f, sample())), true)
	f.Fuzz(func(t *testing.T, data []byte, plain bool) {
		if plain {
			data = compress(t, data)
		}
		wantReadOrRefused(t, data)
	})
}

// FuzzRecords gets past the checksums, by framing and sealing the records itself.
func FuzzRecords(f *testing.F) {
	f.Add(proto.Encode(sample()), uint64(2), uint64(2), uint64(1), uint64(0))
	f.Add(proto.Encode(queueSample()), uint64(2), uint64(4), uint64(1), uint64(2))
	f.Fuzz(func(t *testing.T, data []byte, streams, messages, consumers, exchanges uint64) {
		var records []cbor.RawMessage
		if proto.Decode(data, &records) != nil {
			return
		}
		plain := bytes.NewBuffer(binary.LittleEndian.AppendUint32([]byte(magic), version))
		for _, r := range records {
			plain.Write(framed(r))
		}
		sum := sha256.Sum256(plain.Bytes())
		must(t, writeRecord(plain, body{Trailer: &trailer{Streams: streams, Messages: messages, Consumers: consumers, Exchanges: exchanges, Hash: sum[:]}}))
		wantReadOrRefused(t, compress(t, plain.Bytes()))
	})
}

func FuzzTransfer(f *testing.F) {
	for _, seed := range []any{Request{Stream: 1, Index: 2}, Reply{Part: message(1).Part}, Reply{Config: &stream("A").Stream.Config}} {
		f.Add(proto.Encode(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Receive[Reply](bytes.NewReader(data))
		_, _ = Receive[Request](bytes.NewReader(framed(data)))
		if reply, err := Receive[Reply](bytes.NewReader(framed(data))); err == nil {
			var again bytes.Buffer
			must(t, Send(&again, reply))
			_, err = Receive[Reply](&again)
			must(t, err)
		}
	})
}
