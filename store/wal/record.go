package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/flotillamq/flotilla/proto"
)

// A record is a frame, the fixed fields of its kind, and then its data:
//
//	0  kind    uint16
//	2  flags   uint16  reserved, zero
//	4  length  uint32  of the fields and the data
//	8  log id  uint64
const frameSize = 16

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
	kind                  recordKind
	entryKind             uint8
}

func (r record) size() int64 { return int64(frameSize + fieldsSize[r.kind] + len(r.data)) }

// appendHead appends all of the record but its data.
func (r record) appendHead(b []byte) []byte {
	le := binary.LittleEndian
	b = le.AppendUint16(b, uint16(r.kind))
	b = le.AppendUint16(b, 0)
	b = le.AppendUint32(b, uint32(r.size()-frameSize))
	b = le.AppendUint64(b, r.log)
	switch r.kind {
	case kindVote:
		b = le.AppendUint64(le.AppendUint64(b, r.term), r.voteTerm)
	case kindEntry:
		b = le.AppendUint64(le.AppendUint64(b, r.index), r.term)
		b = append(le.AppendUint32(b, r.sum), r.entryKind)
	case kindTruncate, kindCompact:
		b = le.AppendUint64(b, r.index)
	case kindCreate, kindRemove, kindReset:
	}
	return b
}

// parseRecord decodes the record at the start of b. Its data points into b.
func parseRecord(b []byte) (record, error) {
	if len(b) < frameSize {
		return record{}, errMalformed
	}
	le := binary.LittleEndian
	r := record{kind: recordKind(le.Uint16(b)), log: le.Uint64(b[8:])}
	if flags := le.Uint16(b[2:]); r.kind == 0 || int(r.kind) >= len(fieldsSize) || flags != 0 {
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
		if r.index == 0 {
			return record{}, errMalformed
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
