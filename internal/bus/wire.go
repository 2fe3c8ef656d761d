package bus

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// The services share a lane, which keeps interest and questions in order with messages.
// A number is an unsigned varint. Text and records are a length, then bytes.
//
//	interest: records of {tenant, pattern, queue, members}; no members ends the interest
//	message:  a record of {tenant, subject, shown, reply, flags, number of queues, queues, header length},
//	          then the header and the body
//	room:     a call with a record of {tenant, subject, queue, flags}; the answer is empty if there is room
//
// A later release may add fields at the end of a record, and this one skips
// them. Any other change needs a new version in the service's name.
var (
	interestService = mesh.Service{Name: "bus.interest.1", Lane: mesh.LaneCore}
	messageService  = mesh.Service{Name: "bus.msg.1", Lane: mesh.LaneCore}
	roomService     = mesh.Service{Name: "bus.room.1", Lane: mesh.LaneCore}
)

const (
	flagPlain  = 1 // of a message
	flagPosted = 2 // of a message
	flagAtOnce = 1 // of a question about room
)

var errMalformed = errors.New("malformed core message or interest")

// declaration is a node's interest in a topic. It replaces any earlier one.
type declaration struct {
	topic
	members uint64
}

// envelope is a message as it arrives from a peer.
type envelope struct {
	tenant string
	audience
	message proto.CoreMessage
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendTopic(b []byte, t topic) []byte {
	return appendText(appendText(appendText(b, t.tenant), t.pattern), t.queue)
}

// sealRecord puts a length before the bytes from start on.
func sealRecord(b []byte, start int) []byte {
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(len(b)-start))
	b = append(b, length...)
	copy(b[start+len(length):], b[start:])
	copy(b[start:], length)
	return b
}

func appendDeclaration(b []byte, t topic, members uint64) []byte {
	return sealRecord(binary.AppendUvarint(appendTopic(b, t), members), len(b))
}

func nextDeclaration(b []byte) (d declaration, rest []byte, err error) {
	r, rest := openRecord(b)
	d.topic, d.members = r.topic(), r.number()
	if r.broken || d.members > math.MaxUint32 { // sums of members must not overflow
		return declaration{}, nil, errMalformed
	}
	return d, rest, nil
}

// appendEnvelope appends what precedes the message's header and body.
func appendEnvelope(b []byte, tenant string, to audience, m *proto.CoreMessage) []byte {
	start := len(b)
	for _, text := range [...]string{tenant, m.Subject, m.Shown, m.Reply} {
		b = appendText(b, text)
	}
	var flags uint64
	if to.plain {
		flags |= flagPlain
	}
	if m.Posted {
		flags |= flagPosted
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, flags), uint64(len(to.queues)))
	for _, queue := range to.queues {
		b = appendText(b, queue)
	}
	return sealRecord(binary.AppendUvarint(b, uint64(len(m.Header))), start)
}

// parseEnvelope leaves the header and body pointing into b.
func parseEnvelope(b []byte) (*envelope, error) {
	r, rest := openRecord(b)
	e := new(envelope)
	m := &e.message
	e.tenant, m.Subject, m.Shown, m.Reply = r.text(), r.text(), r.text(), r.text()
	flags := r.number()
	e.plain, m.Posted = flags&flagPlain != 0, flags&flagPosted != 0
	for n := r.number(); n > 0 && !r.broken; n-- {
		e.queues = append(e.queues, r.text())
	}
	headerBytes := r.number()
	if r.broken || headerBytes > uint64(len(rest)) {
		return nil, errMalformed
	}
	if headerBytes > 0 {
		m.Header = rest[:headerBytes:headerBytes]
	}
	m.Body = rest[headerBytes:]
	return e, nil
}

func encodeQuestion(about topic, flags uint64) []byte {
	return sealRecord(binary.AppendUvarint(appendTopic(nil, about), flags), 0)
}

func parseQuestion(b []byte) (about topic, flags uint64, err error) {
	r, _ := openRecord(b)
	if about, flags = r.topic(), r.number(); r.broken {
		return topic{}, 0, errMalformed
	}
	return about, flags, nil
}

// record reads fields in turn. After the first fault, it yields only zeros.
type record struct {
	bytes  []byte
	copied string // the same, so that all its texts share one allocation
	at     int
	broken bool
}

func openRecord(b []byte) (r record, rest []byte) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return record{broken: true}, nil
	}
	b, rest = b[n:n+int(length)], b[n+int(length):]
	return record{bytes: b, copied: string(b)}, rest
}

func (r *record) number() uint64 {
	v, n := binary.Uvarint(r.bytes[r.at:])
	if r.broken = r.broken || n <= 0; r.broken {
		return 0
	}
	r.at += n
	return v
}

func (r *record) text() string {
	length := r.number()
	if r.broken = r.broken || length > uint64(len(r.bytes)-r.at); r.broken {
		return ""
	}
	r.at += int(length)
	return r.copied[r.at-int(length) : r.at]
}

func (r *record) topic() topic { return topic{r.text(), r.text(), r.text()} }
