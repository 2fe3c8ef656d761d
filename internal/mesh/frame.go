package mesh

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/proto"
)

// After its handshake, a link is a series of frames. Integers are big-endian.
//
//	frame:   type (1)  length (3)  payload
//
// A type below laneCount is a lane, and its payload is the next piece of that
// lane's byte stream, cut without regard to messages. That is what lets a large
// message give way to other lanes. Each stream is a series of messages:
//
//	message: kind (1)  name length (1)  body length (4)  call (8)  service name  body
//
// New types and kinds need a new protocolVersion. A ping and news may grow.
const (
	frameHeadBytes   = 4
	messageHeadBytes = 14
	maxFrameBytes    = 1 << 20
	maxNameBytes     = 255
	maxBodyBytes     = 64 << 20

	framePing  = 0x10 // flags (1)  free bytes (8)  wall clock (8)
	frameNews  = 0x11 // news, in CBOR
	frameProof = 0x12 // a proof (32) like a greeting's, of no CBOR

	pingBytes   = 17
	flagHealthy = 1
	// The flags above the first are a proto.Shortage.
	shortageShift = 1
)

type messageKind uint8

const (
	kindSend messageKind = iota + 1
	kindCall
	kindReply
	kindFailure // its body is a proto.Error, in CBOR
)

var errProtocol = errors.New("the peer broke the link protocol")

func appendFrameHead(b []byte, frameType uint8, length int) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(frameType)<<24|uint32(length))
}

func parseFrameHead(b []byte) (frameType uint8, length int, err error) {
	length = int(binary.BigEndian.Uint32(b) & (1<<24 - 1))
	if length > maxFrameBytes {
		return 0, 0, fmt.Errorf("%w: a frame of %d bytes", errProtocol, length)
	}
	return b[0], length, nil
}

// messageHead is what precedes a body.
type messageHead struct {
	kind    messageKind
	size    int
	call    uint64
	service string // empty in an answer
}

func (h messageHead) appendTo(b []byte) []byte {
	b = append(b, byte(h.kind), byte(len(h.service)))
	b = binary.BigEndian.AppendUint32(b, uint32(h.size))
	b = binary.BigEndian.AppendUint64(b, h.call)
	return append(b, h.service...)
}

// parseMessageHead leaves out the service name, which would cost an allocation.
func parseMessageHead(b []byte) (messageHead, error) {
	kind, size := messageKind(b[0]), binary.BigEndian.Uint32(b[2:])
	if kind < kindSend || kind > kindFailure {
		return messageHead{}, fmt.Errorf("%w: a message of unknown kind %d", errProtocol, kind)
	}
	if size > maxBodyBytes {
		return messageHead{}, fmt.Errorf("%w: a message of %d bytes", errProtocol, size)
	}
	return messageHead{kind: kind, size: int(size), call: binary.BigEndian.Uint64(b[6:])}, nil
}

// vitals is what every ping carries.
type vitals struct {
	Healthy   bool           `cbor:"1,keyasint"`
	FreeBytes uint64         `cbor:"2,keyasint"`
	Shortage  proto.Shortage `cbor:"3,keyasint,omitempty"`
	Clock     int64          `cbor:"4,keyasint"`
}

func appendPing(b []byte, v vitals) []byte {
	flags := byte(v.Shortage) << shortageShift
	if v.Healthy {
		flags |= flagHealthy
	}
	b = append(appendFrameHead(b, framePing, pingBytes), flags)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, v.FreeBytes), uint64(v.Clock))
}

func parsePing(b []byte) (vitals, error) {
	if len(b) < pingBytes {
		return vitals{}, fmt.Errorf("%w: a ping of %d bytes", errProtocol, len(b))
	}
	return vitals{
		Healthy: b[0]&flagHealthy != 0, Shortage: proto.Shortage(b[0] >> shortageShift),
		FreeBytes: binary.BigEndian.Uint64(b[1:]), Clock: int64(binary.BigEndian.Uint64(b[9:])),
	}, nil
}
