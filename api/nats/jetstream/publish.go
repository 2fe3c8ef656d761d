package jetstream

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// publish hands a message to the stream that captures it.
func (s *Session) publish(stream *proto.Assignment, m *proto.CoreMessage) {
	name := stream.Config.Name
	answered := m.Reply != "" && !stream.Config.NoAck
	p := &s.outgoing
	p.Subject, p.Header, p.Body = m.Subject, m.Header, m.Body
	switch err := readPublishHeader(p, &stream.Config); {
	case err == nil && answered && !s.owe(len(m.Reply)):
		s.answer(m.Reply, nil, failedPubAck(name, errTooManyRequests))
	case err == nil && answered:
		s.tenant.Publish(s.ctx, stream, p, s.expectReceipt(name, m.Reply))
	case err == nil:
		s.tenant.Publish(s.ctx, stream, p, nil)
	case answered:
		s.answer(m.Reply, nil, failedPubAck(name, err))
	}
	*p = proto.Publish{}
}

// readPublishHeader gives JetStream's own numbers to the refusals that have one.
func readPublishHeader(p *proto.Publish, config *proto.StreamConfig) error {
	switch err := jsrules.ReadHeader(p, config, time.Now()); {
	case err == nil:
		return nil
	case errors.Is(err, jsrules.ErrWrongStream):
		return errWrongStream
	case errors.Is(err, jsrules.ErrHeaderTooLarge):
		return errHeaderTooLarge
	case errors.Is(err, jsrules.ErrSubjectWithoutSeq):
		return errSubjectWithoutSeq
	default:
		return err
	}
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

// expectReceipt returns a function that sends a receipt to reply, and settles
// what is owed. It must be called at most once.
func (s *Session) expectReceipt(stream, reply string) func(proto.Receipt) {
	a, _ := pubAcks.Get().(*pubAck)
	if a == nil {
		a = new(pubAck)
		a.send = a.sendReceipt
	}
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
	a.session.settle(len(a.message.Subject))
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
