package queuewire

import (
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
)

// Version is the version of the extensions.
const Version = 1

// Type says what a frame is. A reply has its request's type, or TypeError.
type Type string

// MelonMQ's types.
const (
	TypeAuth            Type = "AUTH"
	TypeDeclareQueue    Type = "DECLAREQUEUE"
	TypePublish         Type = "PUBLISH"
	TypeSubscribe       Type = "CONSUMESUBSCRIBE"
	TypeDeliver         Type = "DELIVER"
	TypeAck             Type = "ACK"
	TypeNack            Type = "NACK"
	TypeSetPrefetch     Type = "SETPREFETCH"
	TypeDeclareExchange Type = "DECLAREEXCHANGE"
	TypeBind            Type = "BINDQUEUE"
	TypeUnbind          Type = "UNBINDQUEUE"
	TypeStreamAck       Type = "STREAMACK"
	TypeHeartbeat       Type = "HEARTBEAT"
	TypeError           Type = "ERROR"
)

// The extensions' types. The last three are pushed, as TypeDeliver is, with a CorrID of zero.
const (
	TypeHello       Type = "HELLO"
	TypeLocate      Type = "LOCATE"
	TypeCredit      Type = "CREDIT"
	TypeUnsubscribe Type = "UNSUBSCRIBE"
	TypeTouch       Type = "TOUCH"
	TypeAckPublish  Type = "ACKPUBLISH"
	TypeNodes       Type = "NODES"
	TypeLeader      Type = "LEADER"
	TypeCancelled   Type = "CANCELLED"
)

// The codes that this protocol adds to proto's.
const (
	CodeBadFrame   proto.Code = "bad_frame"
	CodeUnknownTag proto.Code = "unknown_tag"
	CodeRedirect   proto.Code = "redirect"
)

const lengthBytes = 4

// MaxFrame returns the greatest length of a frame, given that of a message's body.
func MaxFrame(maxMessageSize int) int { return 4*((maxMessageSize+2)/3) + 16384 }

// Frame is a frame whose payload has yet to be decoded.
type Frame struct {
	Type   Type // in upper case, and perhaps unknown
	CorrID uint64
	// Payload is valid JSON, in the memory that Parse was given. It is nil if absent or null.
	Payload []byte
}

// Parse reads a frame that has lost its length. With an error, which has CodeBadFrame,
// it returns what it could read, so that the answer can carry the CorrID.
func Parse(data []byte) (Frame, error) {
	var f Frame
	var hasID bool
	s := scanner{data: data}
	for more := s.open('{', '}'); more; more = s.next('}') {
		switch string(s.key()) {
		case "type":
			if s.peek() == '"' {
				f.Type = typeOf(s.text())
			} else {
				s.skip()
			}
		case "corrId":
			id, err := strconv.ParseUint(string(s.skip()), 10, 64)
			if hasID = err == nil; hasID {
				f.CorrID = id
			}
		case "payload":
			if f.Payload = s.skip(); string(f.Payload) == "null" {
				f.Payload = nil
			}
		default:
			s.skip()
		}
	}
	s.end()
	switch {
	case s.err != nil:
		return f, s.err
	case !utf8.Valid(data):
		return f, badFrame("the frame is not valid UTF-8")
	case f.Type == "":
		return f, badFrame(`the frame needs a "type" that is a string`)
	case !hasID:
		return f, badFrame(`the frame needs a "corrId" that is an unsigned 64-bit integer`)
	}
	return f, nil
}

// typeOf spares the frequent types an allocation.
func typeOf(name []byte) Type {
	for _, t := range [...]Type{TypePublish, TypeDeliver, TypeAck} {
		if string(name) == string(t) {
			return t
		}
	}
	return Type(strings.ToUpper(string(name)))
}

func badFrame(format string, args ...any) *proto.Error {
	return proto.Errorf(CodeBadFrame, format, args...)
}

// Decode sets the fields of p that the payload has, and leaves the others as they are.
func (f Frame) Decode(p Payload) error {
	if len(f.Payload) == 0 || f.Payload[0] != '{' {
		return badFrame("%.40s needs a payload that is an object", f.Type)
	}
	c := codec{decoding: true, in: scanner{data: f.Payload}}
	c.readObject(p)
	return c.in.err.Err()
}

// Append appends a frame, with its length. A nil payload is sent as null.
func Append(dst []byte, t Type, corrID uint64, p Payload) []byte {
	c := codec{out: append(dst, make([]byte, lengthBytes)...)}
	c.out = appendText(append(c.out, `{"type":`...), string(t))
	c.out = strconv.AppendUint(append(c.out, `,"corrId":`...), corrID, 10)
	c.out = append(c.out, `,"payload":`...)
	if p == nil {
		c.out = append(c.out, "null"...)
	} else {
		c.writeObject(p)
	}
	c.out = append(c.out, '}')
	binary.LittleEndian.PutUint32(c.out[len(dst):], uint32(len(c.out)-len(dst)-lengthBytes))
	return c.out
}
