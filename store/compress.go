package store

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"
)

const (
	// minCompressed is the least payload that is worth trying.
	minCompressed = 64
	// maxPayloadBytes bounds what a compressed payload may claim to hold. The
	// margin is for the tags, lengths and numbers of a message's encoding.
	maxPayloadBytes = maxRecordBytes + 128
)

var errOversized = errors.New("it claims more bytes than a message can have")

// SetCompression says whether to compress the payloads that are appended from
// now on. Stored ones stay as they are, and no answer depends on it. It is not
// saved: a store opens with it off.
func (s *Store) SetCompression(on bool) { s.compress = on }

// compressTail replaces b[start:] with its S2 block, if that is shorter.
func compressTail(b []byte, start int) (_ []byte, compressed bool) {
	plain := b[start:]
	if len(plain) < minCompressed {
		return b, false
	}
	scratch := buffers.Get().(*[]byte)
	defer recycle(scratch)
	*scratch = resize(*scratch, s2.MaxEncodedLen(len(plain)))
	block := s2.Encode(*scratch, plain) //nolint:staticcheck // deprecated for new formats, but S2 is this one's
	if len(block) >= len(plain) {
		return b, false
	}
	return append(b[:start], block...), true
}

// expand returns what an S2 block holds, in memory of its own.
func expand(block []byte) ([]byte, error) {
	length, err := s2.DecodedLen(block)
	if err == nil && length > maxPayloadBytes {
		err = errOversized
	}
	var plain []byte
	if err == nil {
		plain, err = s2.Decode(nil, block)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be decompressed: %w", err)
	}
	return plain, nil
}
