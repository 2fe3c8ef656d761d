package jetstream

import (
	"bytes"
	"cmp"
	"strconv"
	"sync"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const maxHeaderBytes = 64<<10 - 1

// publish hands a message to the stream that captures it.
func (s *Session) publish(stream *proto.Assignment, m *proto.CoreMessage) {
	name := stream.Config.Name
	answered := m.Reply != "" && !stream.Config.NoAck
	p := &s.outgoing
	p.Subject, p.Header, p.Body = m.Subject, m.Header, m.Body
	switch err := readPublishHeader(p, name); {
	case err == nil && answered:
		s.tenant.Publish(s.ctx, stream, p, s.expectReceipt(name, m.Reply))
	case err == nil:
		s.tenant.Publish(s.ctx, stream, p, nil)
	case answered:
		s.answer(m.Reply, nil, failedPubAck(name, err))
	}
	*p = proto.Publish{}
}

// readPublishHeader sets the id and the conditions that p's header asks for. Of
// a repeated field, the first counts.
func readPublishHeader(p *proto.Publish, stream string) error {
	if len(p.Header) == 0 {
		return nil
	}
	if len(p.Header) > maxHeaderBytes {
		return errHeaderTooLarge
	}
	for name, value := range natswire.Fields(p.Header) {
		if len(value) == 0 || !bytes.HasPrefix(name, []byte("Nats-")) {
			continue
		}
		if err := readPublishField(p, stream, name, value); err != nil {
			return err
		}
	}
	if p.ExpectSubject != "" && p.ExpectSubjectSeq == nil {
		return errSubjectWithoutSeq
	}
	return checkFilter("Nats-Expected-Last-Subject-Sequence-Subject", p.ExpectSubject)
}

func readPublishField(p *proto.Publish, stream string, name, value []byte) error {
	switch string(name) {
	case "Nats-Msg-Id":
		p.ID = cmp.Or(p.ID, string(value))
	case "Nats-Expected-Stream":
		if string(value) != stream {
			return errWrongStream
		}
	case "Nats-Expected-Last-Msg-Id":
		p.ExpectLastID = cmp.Or(p.ExpectLastID, string(value))
	case "Nats-Expected-Last-Sequence":
		return readSequence(&p.ExpectLastSeq, name, value)
	case "Nats-Expected-Last-Subject-Sequence":
		return readSequence(&p.ExpectSubjectSeq, name, value)
	case "Nats-Expected-Last-Subject-Sequence-Subject":
		p.ExpectSubject = cmp.Or(p.ExpectSubject, string(value))
	default:
		if isUnbuiltHeader(name) {
			return unsupported("the header %.100s", name)
		}
	}
	return nil
}

func isUnbuiltHeader(name []byte) bool {
	switch string(name) {
	case "Nats-Rollup", "Nats-TTL", "Nats-Msg-Deliver-After", "Nats-Incr":
		return true
	}
	return bytes.HasPrefix(name, []byte("Nats-Batch-")) || bytes.HasPrefix(name, []byte("Nats-Schedule"))
}

func readSequence(into **uint64, name, value []byte) error {
	seq, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil {
		return errBadRequest.saying("the header %s does not hold a sequence number", name)
	}
	if *into == nil {
		*into = &seq
	}
	return nil
}

// pubAck answers one publish. They are pooled, each with its buffer and its
// bound method, so that answering allocates nothing.
type pubAck struct {
	session *Session
	stream  string
	message proto.CoreMessage
	send    func(proto.Receipt)
}

var pubAcks sync.Pool

// expectReceipt returns a function that sends a receipt to reply. It must be
// called at most once.
func (s *Session) expectReceipt(stream, reply string) func(proto.Receipt) {
	a, _ := pubAcks.Get().(*pubAck)
	if a == nil {
		a = new(pubAck)
		a.send = a.sendReceipt
	}
	s.owed.incur()
	a.session, a.stream, a.message.Subject = s, stream, reply
	return a.send
}

func (a *pubAck) sendReceipt(r proto.Receipt) {
	if r.Err != nil {
		a.message.Body = failedPubAck(a.stream, r.Err)
	} else {
		a.message.Body = appendPubAck(a.message.Body[:0], a.stream, r)
	}
	a.session.tenant.Broadcast(&a.message)
	a.session.owed.pay()
	a.session = nil
	pubAcks.Put(a)
}

func appendPubAck(b []byte, stream string, r proto.Receipt) []byte {
	b = append(b, `{"stream":"`...)
	for i := range len(stream) {
		if stream[i] == '"' { // the only byte of a valid name that JSON escapes
			b = append(b, '\\')
		}
		b = append(b, stream[i])
	}
	b = strconv.AppendUint(append(b, `","seq":`...), r.Seq, 10)
	if r.Duplicate {
		b = append(b, `,"duplicate":true`...)
	}
	return append(b, '}')
}

func failedPubAck(stream string, err error) []byte {
	return marshal(struct {
		Error  *apiError `json:"error"`
		Stream string    `json:"stream"`
		Seq    uint64    `json:"seq"`
	}{Error: toAPIError(err), Stream: stream})
}
