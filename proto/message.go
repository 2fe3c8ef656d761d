package proto

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// MaxMessageBytes bounds a message's subject, header and body together.
const MaxMessageBytes = 8<<20 + 64<<10

// MaxOrderKeyBytes bounds a message's OrderKey.
const MaxOrderKeyBytes = 1 << 10

// Message is what a stream stores. Decoded, its byte slices point into the input.
type Message struct {
	Subject string
	Header  []byte // opaque to the engine
	Body    []byte
	ID      string // for deduplication

	OrderKey  string // for consumers with OrderByKey
	NotBefore int64  // no consumer gets it earlier
	// TTL removes it that long after it was stored. It may be Forever.
	TTL time.Duration
	// FireAt makes it a schedule, and is when that first fires.
	FireAt int64
	// Marker says that it stands for removed messages, and so leaves no marker itself.
	Marker bool
	// Ordinal counts the messages of a stream queue's partition, from 1. The stream sets it.
	Ordinal uint64
	// Birth is set by the first leased queue that stores it.
	Birth Birth
}

// Forever is the TTL of a message that not even its stream's MaxAge removes.
const Forever time.Duration = -1

// Size is the length of the subject, header and body.
func (m *Message) Size() int { return len(m.Subject) + len(m.Header) + len(m.Body) }

// Stored is a message with its place in a stream.
type Stored struct {
	Seq     uint64  `cbor:"1,keyasint"`
	Time    int64   `cbor:"2,keyasint"`
	Message Message `cbor:"3,keyasint"`
	// Delayed is set in an archive, on a message that had not yet fallen due.
	Delayed bool `cbor:"4,keyasint,omitempty"`
	// Retired is set in an archive, on a message that stayed only for the outbox.
	Retired bool `cbor:"5,keyasint,omitempty"`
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
	tagFireAt
	tagMarker
	tagOrdinal
	tagBirth
)

var errMalformed = errors.New("malformed message encoding")

// AppendTo appends the message's encoding to b.
func (m *Message) AppendTo(b []byte) []byte {
	return m.AppendContent(appendBytes(b, tagSubject, m.Subject))
}

// AppendContent is AppendTo without the subject.
func (m *Message) AppendContent(b []byte) []byte {
	b = appendBytes(b, tagHeader, m.Header)
	b = appendBytes(b, tagBody, m.Body)
	b = appendBytes(b, tagID, m.ID)
	b = appendBytes(b, tagOrderKey, m.OrderKey)
	b = appendUnlessZero(b, tagNotBefore, uint64(m.NotBefore))
	b = appendUnlessZero(b, tagTTL, uint64(m.TTL))
	b = appendUnlessZero(b, tagFireAt, uint64(m.FireAt))
	b = appendFlag(b, tagMarker, m.Marker)
	b = appendUnlessZero(b, tagOrdinal, m.Ordinal)
	return appendBytes(b, tagBirth, string(m.Birth))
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
	case tagFireAt:
		m.FireAt = int64(f.number)
	case tagMarker:
		m.Marker = f.number != 0
	case tagOrdinal:
		m.Ordinal = f.number
	case tagBirth:
		m.Birth = Birth(f.bytes)
	default:
		return fmt.Errorf("%w: message field %d", ErrNewerFormat, f.tag)
	}
	return nil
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
	case tagSubject, tagHeader, tagBody, tagID, tagOrderKey, tagBirth, tagExpectLastID, tagExpectSubject, tagIncrement, tagCancels, tagSender:
		return kind != protowire.BytesType
	case tagNotBefore, tagTTL, tagFireAt, tagMarker, tagOrdinal, tagEnd, tagExpectLastSeq, tagExpectSubjectSeq,
		tagDelay, tagRollup, tagMore, tagLetter, tagFloor, tagEmitted:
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

func appendUnlessZero(b []byte, tag protowire.Number, v uint64) []byte {
	if v == 0 {
		return b
	}
	return appendNumber(b, tag, v)
}

func appendFlag(b []byte, tag protowire.Number, set bool) []byte {
	if !set {
		return b
	}
	return appendNumber(b, tag, 1)
}
