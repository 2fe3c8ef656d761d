package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
)

// A record is a frame, the fixed fields of its kind, and then its data:
//
//	0  kind    uint16
//	2  flags   uint16
//	4  length  uint32  of the fields and the data
//	8  log id  uint64
const frameSize = 16

// flagEncrypted marks an entry whose data is sealed together with its checksum. The
// key's id stands in the checksum's place, for Salvage to find if the header is lost.
const flagEncrypted = 1

type recordKind uint16

// These numbers are stored.
const (
	kindCreate   recordKind = 1 // data: the label
	kindRemove   recordKind = 2
	kindVote     recordKind = 3 // term and vote term, uint64; data: the candidate
	kindEntry    recordKind = 4 // index and term, uint64; CRC-32C of the data; kind, uint8; data
	kindTruncate recordKind = 5 // index, uint64: drops that entry and those after it
	kindCompact  recordKind = 6 // index, uint64: drops the entries before it
	kindReset    recordKind = 7 // drops every entry; the new first one follows in the same batch
)

const (
	entryFieldsSize = 21
	entryOverhead   = frameSize + entryFieldsSize

	// maxDataBytes keeps every offset and length well within 32 bits.
	maxDataBytes = 64 << 20
)

var fieldsSize = [...]int{
	kindCreate: 0, kindRemove: 0, kindVote: 16, kindEntry: entryFieldsSize,
	kindTruncate: 8, kindCompact: 8, kindReset: 0,
}

var errMalformed = errors.New("a record is malformed")

// record has the fields of every kind.
type record struct {
	log                   uint64
	index, term, voteTerm uint64
	data                  []byte
	sum                   uint32
	key                   seal.KeyID // of an entry in an encrypted segment
	kind                  recordKind
	entryKind             uint8
}

func (r record) size() int64 { return int64(frameSize+fieldsSize[r.kind]) + r.storedBytes() }

// storedBytes is the length of the data on disk.
func (r record) storedBytes() int64 {
	if r.key != 0 {
		return int64(len(r.data)) + sealedExtra
	}
	return int64(len(r.data))
}

// entryRoom is the most that an entry takes, in whichever segment it lands.
func entryRoom(data []byte) int64 { return entryOverhead + int64(len(data)) + sealedExtra }

// appendHead appends all of the record but its data.
func (r record) appendHead(b []byte) []byte {
	le := binary.LittleEndian
	flags, sum := uint16(0), r.sum
	if r.key != 0 {
		flags, sum = flagEncrypted, uint32(r.key)
	}
	b = le.AppendUint16(b, uint16(r.kind))
	b = le.AppendUint16(b, flags)
	b = le.AppendUint32(b, uint32(r.size()-frameSize))
	b = le.AppendUint64(b, r.log)
	switch r.kind {
	case kindVote:
		b = le.AppendUint64(le.AppendUint64(b, r.term), r.voteTerm)
	case kindEntry:
		b = le.AppendUint64(le.AppendUint64(b, r.index), r.term)
		b = append(le.AppendUint32(b, sum), r.entryKind)
	case kindTruncate, kindCompact:
		b = le.AppendUint64(b, r.index)
	case kindCreate, kindRemove, kindReset:
	}
	return b
}

// parseRecord decodes the record at the start of b. Its data points into b. That of
// an encrypted entry has the right length, but it and the checksum have yet to be opened.
func parseRecord(b []byte) (record, error) {
	if len(b) < frameSize {
		return record{}, errMalformed
	}
	le := binary.LittleEndian
	r := record{kind: recordKind(le.Uint16(b)), log: le.Uint64(b[8:])}
	flags := le.Uint16(b[2:])
	encrypted := r.kind == kindEntry && flags == flagEncrypted
	if r.kind == 0 || int(r.kind) >= len(fieldsSize) || flags != 0 && !encrypted {
		return record{}, fmt.Errorf("%w: record kind %d, flags %#x", proto.ErrNewerFormat, r.kind, flags)
	}
	length, fields := int64(le.Uint32(b[4:])), b[frameSize:]
	if length < int64(fieldsSize[r.kind]) || length > int64(len(fields)) || r.log > math.MaxInt64 {
		return record{}, errMalformed
	}
	r.data = fields[fieldsSize[r.kind]:length]
	switch r.kind {
	case kindCreate:
		return r, nil
	case kindVote:
		r.term, r.voteTerm = le.Uint64(fields), le.Uint64(fields[8:])
		return r, nil
	case kindEntry:
		r.index, r.term = le.Uint64(fields), le.Uint64(fields[8:])
		r.sum, r.entryKind = le.Uint32(fields[16:]), fields[20]
		if r.index == 0 || encrypted && (r.sum == 0 || len(r.data) < sealedExtra) {
			return record{}, errMalformed
		}
		if encrypted {
			r.key, r.sum, r.data = seal.KeyID(r.sum), 0, r.data[sealedExtra:]
		}
		return r, nil
	case kindTruncate, kindCompact:
		r.index = le.Uint64(fields)
	case kindRemove, kindReset:
	}
	if len(r.data) != 0 {
		return record{}, fmt.Errorf("%w: record kind %d has %d more bytes", proto.ErrNewerFormat, r.kind, len(r.data))
	}
	return r, nil
}
