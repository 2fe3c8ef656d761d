package proto

import (
	"encoding/binary"
	"errors"
)

const frameLengthBytes = 4

// FrameHead encodes the head of a message between nodes. Bulk data can follow
// it as it is, and so cross the network without being copied into an encoding.
func FrameHead(head Packable) []byte {
	const usualSize = 192
	b := Pack(make([]byte, frameLengthBytes, usualSize), head)
	binary.LittleEndian.PutUint32(b, uint32(len(b)-frameLengthBytes))
	return b
}

// SplitFrame decodes what FrameHead made, as UnpackTransient does, and returns
// the data behind it.
func SplitFrame(frame []byte, head Packable) (bulk []byte, err error) {
	if len(frame) < frameLengthBytes {
		return nil, errShortFrame
	}
	length, rest := uint64(binary.LittleEndian.Uint32(frame)), frame[frameLengthBytes:]
	if length > uint64(len(rest)) {
		return nil, errShortFrame
	}
	return rest[length:], UnpackTransient(rest[:length], head)
}

var errShortFrame = errors.New("the frame ends inside its head")
