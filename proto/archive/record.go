// Package archive is the format of backups: one S2 stream of checksummed records,
// which describe tenants, streams and exchanges, and owe nothing to how a cluster stores them.
// docs/backup-format.md specifies it.
//
// Invariants:
//   - A Reader returns io.EOF only after a trailer that vouches for all before it,
//     and for nothing after.
//   - A Writer refuses what a Reader would.
//   - No record is larger than maxRecordBytes, and only one is in memory.
//
// It is not for import outside Flotilla, and may change in any release.
package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/flotillamq/flotilla/proto"
)

// The decompressed stream starts with magic, and then version as a uint32.
const (
	magic   = "FLOTARCH"
	version = 1
)

// A record is its body's length as a uint32, the body's CRC-32C, and the body.
const (
	recordHeadBytes = 8
	maxRecordBytes  = 2*proto.MaxMessageBytes + 1<<20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Stream begins a stream. Its parts follow.
type Stream struct {
	Tenant  string             `cbor:"1,keyasint"`
	Config  proto.StreamConfig `cbor:"2,keyasint"`
	Created int64              `cbor:"3,keyasint,omitempty"`
}

// Exchange is one with all its bindings. Exchanges follow the last stream.
type Exchange struct {
	Tenant   string         `cbor:"1,keyasint"`
	Exchange proto.Exchange `cbor:"2,keyasint"`
}

// Record is an archive's next item. Exactly one field is set.
type Record struct {
	Stream   *Stream     `cbor:"1,keyasint,omitempty"`
	Part     *proto.Part `cbor:"2,keyasint,omitempty"`
	Exchange *Exchange   `cbor:"4,keyasint,omitempty"`
	// Tenants, with their secrets, come before all else.
	Tenant *proto.Tenant `cbor:"5,keyasint,omitempty"`
}

// body is a Record, or else the trailer.
type body struct {
	Record
	Trailer *trailer `cbor:"3,keyasint,omitempty"`
}

type trailer struct {
	Streams   uint64 `cbor:"1,keyasint"`
	Messages  uint64 `cbor:"2,keyasint"`
	Consumers uint64 `cbor:"3,keyasint"`
	Hash      []byte `cbor:"4,keyasint"` // SHA-256 of every decompressed byte before this record
	Exchanges uint64 `cbor:"5,keyasint,omitempty"`
	Tenants   uint64 `cbor:"6,keyasint,omitempty"`
}

func writeRecord(w io.Writer, v any) error {
	data := proto.Encode(v)
	if len(data) > maxRecordBytes {
		return fmt.Errorf("a record of %d bytes exceeds the limit of %d", len(data), maxRecordBytes)
	}
	head := binary.LittleEndian.AppendUint32(make([]byte, 0, recordHeadBytes), uint32(len(data)))
	if _, err := w.Write(binary.LittleEndian.AppendUint32(head, crc32.Checksum(data, castagnoli))); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}

func readRecord(r io.Reader, v any) error {
	var head [recordHeadBytes]byte
	if err := readFull(r, head[:]); err != nil {
		return err
	}
	length := binary.LittleEndian.Uint32(head[:])
	if length > maxRecordBytes {
		return fmt.Errorf("a record claims %d bytes, and the limit is %d", length, maxRecordBytes)
	}
	data := make([]byte, length)
	if err := readFull(r, data); err != nil {
		return err
	}
	if crc32.Checksum(data, castagnoli) != binary.LittleEndian.Uint32(head[4:]) {
		return errors.New("a record fails its checksum")
	}
	return proto.Decode(data, v)
}

var errCutShort = errors.New("it is cut short")

func readFull(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// exactlyOne reports whether one of the conditions holds, and no other.
func exactlyOne(conditions ...bool) bool {
	n := 0
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n == 1
}
