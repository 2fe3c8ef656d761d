package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// A segment is a file header and then records, in order of sequence:
//
//	 0  uint32   CRC-32C of the rest of the head: from byte 4 to the subject's end
//	 4  uint32   CRC-32C of the payload
//	 8  uint64   sequence
//	16  int64    time
//	24  uint32   length of the payload
//	28  uint32   proto.Message.Size
//	32  uint8    flags
//	33  uvarint  length of the subject, then the subject
//	    payload: the proto.Message encoding of all but the subject, as one
//	    S2 block if it is flagged as compressed
//
// The head has its own checksum and all that a table needs, so a segment can be
// indexed without decoding a payload, and in spite of a damaged one.
var segmentFormat = vfs.Format{Magic: "FLOTSEGM", Version: 1}

const (
	fixedHeadSize = 33
	checksumsSize = 8

	flagHasHeader  = 1 << 0
	flagCompressed = 1 << 1
	flagEncrypted  = 1 << 2 // see recordOverhead
	// A record with any other flag is from a later version, and is refused.
	knownFlags = flagHasHeader | flagCompressed | flagEncrypted

	// maxMendedSubject bounds mend, whose work is the square of a head's length.
	maxMendedSubject = 8 << 10
)

var (
	errShortRecord = errors.New("is cut short")
	errBadHead     = errors.New("fails the checksum of its head")
	errBadPayload  = errors.New("fails the checksum of its payload")
	errForged      = errors.New("fails its authentication")
)

// record is a parsed record. Its slices point into the input.
type record struct {
	seq        uint64
	time       int64
	size       uint32
	flags      uint8 // those of its plain form
	encrypted  bool
	head       []byte
	subject    []byte
	payload    []byte
	payloadSum uint32
	length     int
}

// appendHeader gives even a plain segment a salt of its own. The header is no part
// of a segment's content.
func (p protection) appendHeader(b []byte) []byte {
	if p.Key == 0 {
		return segmentFormat.EncodeHeader(b, segmentFormat.NewHeader())
	}
	return segmentFormat.EncodeHeader(b, vfs.Header(p))
}

// checkHeader checks that b starts as a segment with this protection does.
func (p protection) checkHeader(path string, b []byte) error {
	h, err := segmentFormat.DecodeHeader(path, b)
	if err == nil && protectionOf(h) != p {
		return vfs.Damaged(path, "it is not the file that the manifest names")
	}
	return err
}

// appendRecord also returns the flags that it gave the record.
func appendRecord(b []byte, seq uint64, time int64, m *proto.Message, compress bool) (_ []byte, flags uint8) {
	start := len(b)
	b = append(b, make([]byte, fixedHeadSize)...)
	b = appendSized(b, m.Subject)
	headEnd := len(b)
	b = m.AppendContent(b)
	if len(m.Header) > 0 {
		flags |= flagHasHeader
	}
	if compress {
		if b, compress = compressTail(b, headEnd); compress {
			flags |= flagCompressed
		}
	}

	setFields(b[start:headEnd], len(b)-headEnd, Ref{Seq: seq, Time: time, Size: uint32(m.Size())}, flags)
	setChecksums(b[start:headEnd], b[headEnd:])
	return b, flags
}

func setFields(head []byte, payloadLength int, ref Ref, flags uint8) {
	binary.LittleEndian.PutUint64(head[8:], ref.Seq)
	binary.LittleEndian.PutUint64(head[16:], uint64(ref.Time))
	binary.LittleEndian.PutUint32(head[24:], uint32(payloadLength))
	binary.LittleEndian.PutUint32(head[28:], ref.Size)
	head[32] = flags
}

func setChecksums(head, payload []byte) {
	binary.LittleEndian.PutUint32(head[4:], vfs.Checksum(0, payload))
	binary.LittleEndian.PutUint32(head, vfs.Checksum(0, head[4:]))
}

// blankRecord returns a plain record of a given length, whose payload is zeros.
func blankRecord(ref Ref, flags uint8, length int) []byte {
	head := appendSized(make([]byte, fixedHeadSize), ref.Subject)
	payload := make([]byte, max(length-len(head), 1))
	setFields(head, len(payload), ref, flags)
	setChecksums(head, payload)
	return append(head, payload...)
}

// parse reads the record at the start of b. It checks the head alone.
func (r *record) parse(b []byte) error {
	if len(b) <= fixedHeadSize {
		return errShortRecord
	}
	subjectLength, n := binary.Uvarint(b[fixedHeadSize:])
	if n <= 0 || subjectLength > uint64(len(b)-fixedHeadSize-n) {
		return errShortRecord
	}
	flags, headEnd := b[32], fixedHeadSize+n+int(subjectLength)
	if flags&flagEncrypted != 0 {
		if headEnd += seal.Overhead; headEnd > len(b) {
			return errShortRecord
		}
	}
	if binary.LittleEndian.Uint32(b) != vfs.Checksum(0, b[4:headEnd]) {
		return errBadHead
	}
	if flags&^knownFlags != 0 {
		return fmt.Errorf("%w: flags %#x", proto.ErrNewerFormat, flags)
	}
	payloadLength := binary.LittleEndian.Uint32(b[24:])
	if uint64(payloadLength) > uint64(len(b)-headEnd) {
		return errShortRecord
	}
	r.length = headEnd + int(payloadLength)
	r.payloadSum = binary.LittleEndian.Uint32(b[4:])
	r.seq = binary.LittleEndian.Uint64(b[8:])
	r.time = int64(binary.LittleEndian.Uint64(b[16:]))
	r.size = binary.LittleEndian.Uint32(b[28:])
	r.flags, r.encrypted = flags&^flagEncrypted, flags&flagEncrypted != 0
	r.head = b[:headEnd]
	r.subject = b[fixedHeadSize+n : headEnd]
	r.payload = b[headEnd:r.length]
	return nil
}

// mend looks for one bit whose flipping makes the head at the start of b parse,
// and leaves it flipped. Only a head says where the next record starts, and
// which subject a removal counts against. The record on disk stays unreadable.
func (r *record) mend(b []byte) bool {
	if len(b) <= fixedHeadSize {
		return false
	}
	suspect := fixedHeadSize + binary.MaxVarintLen32 + seal.Overhead
	if subjectLength, _ := binary.Uvarint(b[fixedHeadSize:]); subjectLength <= maxMendedSubject {
		suspect += int(subjectLength)
	}
	for bit := range 8 * min(suspect, len(b)) {
		b[bit/8] ^= 1 << (bit % 8)
		if r.parse(b) == nil {
			return true
		}
		b[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

// uncheckedSeq returns the sequence that a record's fixed head claims.
func uncheckedSeq(head []byte) uint64 { return binary.LittleEndian.Uint64(head[8:]) }

func (r *record) checkPayload() error {
	if vfs.Checksum(0, r.payload) != r.payloadSum {
		return errBadPayload
	}
	return nil
}

// decode checks a parsed record's payload, sets all of m but the subject, and leaves
// that in r. Unless the record's bytes are borrowed, m may point into them.
func (r *record) decode(c crypter, m *proto.Message, borrowed bool) (err error) {
	if _, err := c.reveal(nil, r); err != nil {
		return err
	}
	plain := r.payload
	switch {
	case r.flags&flagCompressed != 0:
		if plain, err = expand(plain); err != nil {
			return err
		}
	case borrowed && !r.encrypted:
		plain = bytes.Clone(plain)
	}
	if err := m.Decode(plain); err != nil {
		return fmt.Errorf("cannot be decoded: %w", err)
	}
	return nil
}

// recordError says where a record is, and whether it is damaged or just newer.
func recordError(path string, offset int, err error) error {
	if errors.Is(err, proto.ErrNewerFormat) {
		return fmt.Errorf("%s: the record at byte %d: %w", path, offset, err)
	}
	return vfs.Damaged(path, "the record at byte %d %v", offset, err)
}

// chainHash extends a segment's content hash, which starts at zero, by a whole
// record. A running CRC would not do: over data that holds its own CRC, it
// comes out the same whatever the data is.
func chainHash(hash uint64, record []byte) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(hash)
	_, _ = digest.Write(record) // it cannot fail
	return digest.Sum64()
}
