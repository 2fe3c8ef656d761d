package proto

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// MaxMessageBytes bounds a message's subject, header and body together.
const MaxMessageBytes = 8<<20 + 64<<10

// Message is what a stream stores. Decoded, its byte slices point into the input.
type Message struct {
	Subject string
	Header  []byte // opaque to the engine
	Body    []byte
	ID      string // for deduplication

	// The format carries these, but semantics version 1 refuses a publish
	// that sets one.
	OrderKey  string
	NotBefore int64
	TTL       time.Duration
}

// Size is the length of the subject, header and body.
func (m *Message) Size() int { return len(m.Subject) + len(m.Header) + len(m.Body) }

// Stored is a message with its place in a stream.
type Stored struct {
	Seq     uint64  `cbor:"1,keyasint"`
	Time    int64   `cbor:"2,keyasint"`
	Message Message `cbor:"3,keyasint"`
}

// Publish is a message with the conditions for storing it.
type Publish struct {
	Message
	ExpectLastSeq *uint64
	ExpectLastID  string
	// ExpectSubjectSeq is the last sequence under ExpectSubject, which may hold
	// wildcards and defaults to the message's subject. Zero expects none.
	ExpectSubjectSeq *uint64
	ExpectSubject    string
}

// Messages are the hot path, so they are coded by hand, in the protocol
// buffers wire format. Tags below 16 are the message's, and take one byte.
const (
	tagSubject protowire.Number = iota + 1
	tagHeader
	tagBody
	tagID
	tagOrderKey
	tagNotBefore
	tagTTL
)

const (
	tagExpectLastSeq protowire.Number = iota + 32
	tagExpectLastID
	tagExpectSubjectSeq
	tagExpectSubject
)

// tagEnd closes each publish in a run of them.
const tagEnd protowire.Number = 15

var errMalformed = errors.New("malformed message encoding")

// AppendTo appends the message's encoding to b.
func (m *Message) AppendTo(b []byte) []byte {
	b = appendBytes(b, tagSubject, m.Subject)
	b = appendBytes(b, tagHeader, m.Header)
	b = appendBytes(b, tagBody, m.Body)
	b = appendBytes(b, tagID, m.ID)
	b = appendBytes(b, tagOrderKey, m.OrderKey)
	if m.NotBefore != 0 {
		b = appendNumber(b, tagNotBefore, uint64(m.NotBefore))
	}
	if m.TTL != 0 {
		b = appendNumber(b, tagTTL, uint64(m.TTL))
	}
	return b
}

// Decode sets m from all of b.
func (m *Message) Decode(b []byte) error {
	*m = Message{}
	for len(b) > 0 {
		f, rest, err := nextField(b)
		if err != nil {
			return err
		}
		if err := m.set(f); err != nil {
			return err
		}
		b = rest
	}
	return nil
}

// MarshalBinary lets a Message sit inside a CBOR value.
func (m *Message) MarshalBinary() ([]byte, error) { return m.AppendTo(nil), nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler, but keeps b: nothing
// that Flotilla decodes is reused.
func (m *Message) UnmarshalBinary(b []byte) error { return m.Decode(b) }

func (m *Message) set(f field) error {
	switch f.tag {
	case tagSubject:
		m.Subject = string(f.bytes)
	case tagHeader:
		m.Header = f.bytes
	case tagBody:
		m.Body = f.bytes
	case tagID:
		m.ID = string(f.bytes)
	case tagOrderKey:
		m.OrderKey = string(f.bytes)
	case tagNotBefore:
		m.NotBefore = int64(f.number)
	case tagTTL:
		m.TTL = time.Duration(f.number)
	default:
		return fmt.Errorf("%w: message field %d", ErrNewerFormat, f.tag)
	}
	return nil
}

// AppendTo appends the publish to a run of them.
func (p *Publish) AppendTo(run []byte) []byte {
	b := p.Message.AppendTo(run)
	if p.ExpectLastSeq != nil {
		b = appendNumber(b, tagExpectLastSeq, *p.ExpectLastSeq)
	}
	b = appendBytes(b, tagExpectLastID, p.ExpectLastID)
	if p.ExpectSubjectSeq != nil {
		b = appendNumber(b, tagExpectSubjectSeq, *p.ExpectSubjectSeq)
	}
	b = appendBytes(b, tagExpectSubject, p.ExpectSubject)
	return appendNumber(b, tagEnd, 0)
}

// DecodeNext sets p from the first publish of a run, and returns the rest.
func (p *Publish) DecodeNext(run []byte) ([]byte, error) {
	*p = Publish{}
	for {
		f, rest, err := nextField(run)
		if err != nil {
			return nil, err
		}
		switch f.tag {
		case tagEnd:
			return rest, nil
		case tagExpectLastSeq:
			p.ExpectLastSeq = new(f.number)
		case tagExpectLastID:
			p.ExpectLastID = string(f.bytes)
		case tagExpectSubjectSeq:
			p.ExpectSubjectSeq = new(f.number)
		case tagExpectSubject:
			p.ExpectSubject = string(f.bytes)
		default:
			if err := p.set(f); err != nil {
				return nil, err
			}
		}
		run = rest
	}
}

type field struct {
	tag    protowire.Number
	number uint64
	bytes  []byte
}

func nextField(b []byte) (f field, rest []byte, err error) {
	tag, kind, head := protowire.ConsumeTag(b)
	if head < 0 || wrongKind(tag, kind) {
		return f, nil, errMalformed
	}
	f.tag = tag
	size := -1
	switch kind {
	case protowire.BytesType:
		f.bytes, size = protowire.ConsumeBytes(b[head:])
		f.bytes = f.bytes[:len(f.bytes):len(f.bytes)]
	case protowire.VarintType:
		f.number, size = protowire.ConsumeVarint(b[head:])
	}
	if size < 0 {
		return f, nil, errMalformed
	}
	return f, b[head+size:], nil
}

// wrongKind catches a known field of another kind, which would read as empty.
func wrongKind(tag protowire.Number, kind protowire.Type) bool {
	switch tag {
	case tagSubject, tagHeader, tagBody, tagID, tagOrderKey, tagExpectLastID, tagExpectSubject:
		return kind != protowire.BytesType
	case tagNotBefore, tagTTL, tagEnd, tagExpectLastSeq, tagExpectSubjectSeq:
		return kind != protowire.VarintType
	}
	return false
}

func appendBytes[T string | []byte](b []byte, tag protowire.Number, v T) []byte {
	if len(v) == 0 {
		return b
	}
	b = protowire.AppendTag(b, tag, protowire.BytesType)
	return append(protowire.AppendVarint(b, uint64(len(v))), v...)
}

func appendNumber(b []byte, tag protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, tag, protowire.VarintType), v)
}
