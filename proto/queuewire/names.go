package queuewire

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
)

// The modes of a queue. Anything but ModeStream, in any case, declares a classic one.
const (
	ModeClassic = "classic"
	ModeStream  = "stream"
)

const zeroID = "00000000-0000-0000-0000-000000000000"

// NewID returns a random UUID.
func NewID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	id := hex.AppendEncode(make([]byte, 0, len(zeroID)), b[:4])
	for _, part := range [...][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
		id = hex.AppendEncode(append(id, '-'), part)
	}
	return string(id)
}

// ParseID returns a hyphenated UUID in lower case. The one of all zeros, which asks
// for a new id, becomes empty.
func ParseID(text string) (id string, ok bool) {
	if len(text) != len(zeroID) {
		return "", false
	}
	for i := range len(zeroID) {
		b := text[i]
		digit := '0' <= b && b <= '9' || 'a' <= b && b <= 'f' || 'A' <= b && b <= 'F'
		if zeroID[i] == '-' && b != '-' || zeroID[i] != '-' && !digit {
			return "", false
		}
	}
	if text == zeroID {
		return "", true
	}
	return strings.ToLower(text), true
}

// DeliveryKey returns the "queue" of a classic queue's deliveries. A stream queue's
// is its name, with or without a group.
func DeliveryKey(queue, group string) string {
	if group == "" {
		return queue
	}
	return queue + "::grp:" + group
}

const offsetBits = 48

// JoinOffset returns the composite offset of a stream queue's entry.
func JoinOffset(partition int, offset uint64) int64 {
	return int64(partition)<<offsetBits | int64(offset)
}

// SplitOffset undoes JoinOffset.
func SplitOffset(composite int64) (partition int, offset uint64) {
	return int(composite >> offsetBits), uint64(composite) & (1<<offsetBits - 1)
}
