package proto

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoder = must(cbor.EncOptions{Sort: cbor.SortCanonical}.UserBufferEncMode())
	strict  = decoder(cbor.ExtraDecErrorUnknownField)
	lenient = decoder(cbor.ExtraDecErrorNone)
)

func decoder(extra cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		ExtraReturnErrors: extra,
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		UTF8:              cbor.UTF8DecodeInvalid, // subjects and ids are users' bytes
	}.DecMode())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Encode returns v as CBOR. Equal values give equal bytes.
func Encode(v any) []byte {
	return must(encoder.Marshal(v))
}

// EncodeSized is Encode for large values: a good guess at the size saves
// copying them.
func EncodeSized(v any, size int) []byte {
	return appendEncoded(make([]byte, 0, size), v)
}

func appendEncoded(b []byte, v any) []byte {
	buf := bytes.NewBuffer(b)
	if err := encoder.MarshalToBuffer(v, buf); err != nil {
		panic(err)
	}
	return buf.Bytes()
}

// Decode reads data that is stored, or will be. An unknown field is an error.
func Decode(data []byte, v any) error {
	err := strict.Unmarshal(data, v)
	if unknown := (*cbor.UnknownFieldError)(nil); errors.As(err, &unknown) {
		return fmt.Errorf("%w: %T: %w", ErrNewerFormat, v, err)
	}
	return err
}

// DecodeTransient reads a message that nodes only exchange. It skips unknown
// fields, so that neighbouring releases can talk.
func DecodeTransient(data []byte, v any) error {
	return lenient.Unmarshal(data, v)
}

// ErrNewerFormat marks data that is intact, but beyond this release.
var ErrNewerFormat = errors.New("written by a newer release of Flotilla")

// Raw is a byte string that, decoded, points into the input instead of
// copying it.
type Raw []byte

// UnmarshalCBOR implements cbor.Unmarshaler. The library has already checked
// that data is one well-formed item.
func (r *Raw) UnmarshalCBOR(data []byte) error {
	const byteString, oneByteLength, eightByteLength = 2, 24, 27
	kind, length := data[0]>>5, data[0]&0x1f
	if kind != byteString || length > eightByteLength {
		return strict.Unmarshal(data, (*[]byte)(r))
	}
	head := 1
	if length >= oneByteLength {
		head += 1 << (length - oneByteLength)
	}
	*r = data[head:len(data):len(data)]
	return nil
}
