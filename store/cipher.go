package store

import (
	"encoding/binary"
	"slices"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// An encrypted record has the layout of a plain one, and its checksums cover what is
// stored, so finding records and damage takes no key. It has flagEncrypted, and its
// subject and its payload are each sealed, with the head before them from the sequence
// on as context. Sealing them apart keeps a damaged payload from hiding the subject.
//
// All that replicas compare, count or send is of the records' plain form.
const recordOverhead = 2 * seal.Overhead

// protection says how a segment and its index are encrypted. It is zero if they are not.
type protection struct {
	Key  seal.KeyID `cbor:"11,keyasint,omitempty"`
	Salt vfs.Salt   `cbor:"12,keyasint,omitzero"`
}

func protectionOf(h vfs.Header) protection {
	if h.Key == 0 {
		return protection{}
	}
	return protection(h)
}

// newProtection is that of a segment made now.
func (d directory) newProtection() protection {
	return protectionOf(segmentFormat.With(d.keys).NewHeader())
}

// overhead is what a record takes in the file beyond its plain form.
func (p protection) overhead() int {
	if p.Key == 0 {
		return 0
	}
	return recordOverhead
}

// A crypter converts one segment's records and index between their plain and their
// stored form. The zero crypter is that of a plain segment.
type crypter struct{ cipher *seal.Cipher }

// crypter derives a key, which is too slow to do for each record. It fails with seal.ErrKey.
func (d directory) crypter(path string, p protection) (crypter, error) {
	cipher, err := segmentFormat.With(d.keys).Cipher(path, vfs.Header(p))
	return crypter{cipher}, err
}

// appendStored appends the stored form of a plain record.
func (c crypter) appendStored(b, plain []byte) []byte {
	if c.cipher == nil {
		return append(b, plain...)
	}
	subjectLength, n := binary.Uvarint(plain[fixedHeadSize:])
	subject, payload := plain[fixedHeadSize+n:][:subjectLength], plain[fixedHeadSize+n+int(subjectLength):]
	start := len(b)
	b = append(slices.Grow(b, len(plain)+recordOverhead), plain[:fixedHeadSize+n]...)
	binary.LittleEndian.PutUint32(b[start+24:], uint32(len(payload)+seal.Overhead))
	b[start+32] |= flagEncrypted
	b = c.cipher.Seal(b, subject, b[start+checksumsSize:])
	headEnd := len(b)
	b = c.cipher.Seal(b, payload, b[start+checksumsSize:])
	setChecksums(b[start:headEnd], b[headEnd:])
	return b
}

// appendSubject appends the subject of a parsed record, whatever became of its payload.
func (c crypter) appendSubject(b []byte, r *record) ([]byte, error) {
	switch {
	case r.encrypted != (c.cipher != nil):
		return nil, errWrongRecord
	case !r.encrypted:
		return append(b, r.subject...), nil
	}
	b, err := c.cipher.Open(b, r.subject, r.head[checksumsSize:len(r.head)-len(r.subject)])
	if err != nil {
		return nil, errForged
	}
	return b, nil
}

// reveal checks a parsed record's payload. If the record is encrypted, it appends the
// subject and the payload to b, and has r point to them.
func (c crypter) reveal(b []byte, r *record) ([]byte, error) {
	if err := r.checkPayload(); err != nil || !r.encrypted && c.cipher == nil {
		return b, err
	}
	start := len(b)
	b, err := c.appendSubject(slices.Grow(b, len(r.subject)+len(r.payload)), r)
	if err != nil {
		return nil, err
	}
	middle := len(b)
	if b, err = c.cipher.Open(b, r.payload, r.head[checksumsSize:]); err != nil {
		return nil, errForged
	}
	r.subject, r.payload = b[start:middle], b[middle:]
	return b, nil
}

// A verifier checks stored records in full, and gives their plain form.
type verifier struct {
	crypter
	record  // the last
	scratch []byte
}

// next reads the record at the start of b. The result lasts until the next call.
func (v *verifier) next(b []byte) (plain []byte, err error) {
	if err := v.parse(b); err != nil {
		return nil, err
	}
	if !v.encrypted {
		_, err := v.reveal(nil, &v.record)
		return b[:v.length], err
	}
	plain = append(v.scratch[:0], v.head[:len(v.head)-len(v.subject)]...)
	if plain, err = v.reveal(plain, &v.record); err != nil {
		return nil, err
	}
	v.scratch = plain
	binary.LittleEndian.PutUint32(plain[24:], uint32(len(v.payload)))
	plain[32] &^= flagEncrypted
	setChecksums(plain[:len(plain)-len(v.payload)], v.payload)
	return plain, nil
}

// exactly is next, for bytes that must be the record of a sequence and no more.
func (v *verifier) exactly(b []byte, seq uint64) (plain []byte, err error) {
	if plain, err = v.next(b); err == nil && (v.seq != seq || v.length != len(b)) {
		return nil, errWrongRecord
	}
	return plain, err
}

// sealFrame encrypts the body of the index frame that follows f, which is b[start:].
func (c crypter) sealFrame(b []byte, start int, f frame) []byte {
	if c.cipher == nil {
		return b
	}
	b = slices.Grow(b, seal.Overhead)
	return b[:start+len(c.cipher.Seal(b[start:start], b[start:], f.context()))]
}

// openFrame undoes sealFrame, and leaves the stored bytes alone.
func (c crypter) openFrame(body []byte, f frame) (_ []byte, ok bool) {
	if c.cipher == nil {
		return body, true
	}
	body, err := c.cipher.Open(nil, body, f.context())
	return body, err == nil
}

// context ties a frame to those before it. It is shorter than any record's.
func (f frame) context() []byte {
	return binary.LittleEndian.AppendUint64(nil, uint64(f.end())<<32|uint64(f.sum))
}
