package jetstream

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// fastBatchSuffix ends the reply subject of each message of a fast batch.
const fastBatchSuffix = ".$FI"

var errFastBatch = &apiError{400, 10205, "batch publish is disabled: fast batches are not supported by Flotilla, even with allow_batched"}

// publish hands a message to the stream that captures it.
func (s *Session) publish(stream *proto.Assignment, m *proto.CoreMessage) {
	reply := ackedAt(stream, m)
	var err error
	switch batch := natswire.Value(m.Header, jsrules.BatchIDHeader); {
	case strings.HasSuffix(m.Reply, fastBatchSuffix):
		err = errFastBatch
	case len(batch) > 0:
		err = s.publishInBatch(stream, string(batch), m, reply)
	default:
		err = s.publishAlone(stream, m, reply)
	}
	if err != nil && reply != "" {
		s.answer(reply, nil, failedPubAck(stream.Config.Name, err))
	}
}

// RefusePublish answers a message that the stream would have captured.
func (s *Session) RefusePublish(stream *proto.Assignment, m *proto.CoreMessage, why error) {
	s.answer(ackedAt(stream, m), nil, failedPubAck(stream.Config.Name, why))
}

// ackedAt returns where a message's PubAck goes, if it gets one.
func ackedAt(stream *proto.Assignment, m *proto.CoreMessage) string {
	if stream.Config.NoAck {
		return ""
	}
	return m.Reply
}

func (s *Session) publishAlone(stream *proto.Assignment, m *proto.CoreMessage, reply string) error {
	p := &s.outgoing
	defer func() { *p = proto.Publish{} }()
	p.Subject, p.Header, p.Body = m.Subject, m.Header, m.Body
	if err := s.prepare(stream, p); err != nil {
		return err
	}
	done, err := s.expectReceipt(reply, acknowledged{stream: stream.Config.Name})
	if err == nil {
		s.tenant.Publish(s.ctx, stream, p, done)
	}
	return err
}

// headerErrors has JetStream's own numbers and words for the refusals of a header
// that share their code with others.
var headerErrors = map[*proto.Error]*apiError{
	jsrules.ErrWrongStream:       errWrongStream,
	jsrules.ErrHeaderTooLarge:    errHeaderTooLarge,
	jsrules.ErrSubjectWithoutSeq: errSubjectWithoutSeq,
	jsrules.ErrRollupDenied:      errRollup.saying("rollup not permitted"),
	jsrules.ErrTTL:               {400, 10165, "invalid per-message TTL"},
	jsrules.ErrIncrementBody:     {400, 10170, "message counter has payload"},
	jsrules.ErrSchedulePattern:   {400, 10189, "message schedules pattern is invalid"},
	jsrules.ErrScheduleTarget:    {400, 10190, "message schedules target is invalid"},
	jsrules.ErrScheduleTTL:       {400, 10191, "message schedules invalid per-message TTL"},
	jsrules.ErrScheduleRollup:    {400, 10192, "message schedules invalid rollup"},
	jsrules.ErrScheduleSource:    {400, 10203, "message schedules source is invalid"},
	jsrules.ErrScheduleZone:      {400, 10223, "message schedules time zone is invalid"},
	jsrules.ErrSourceHeader:      {400, 10227, "message stream source header is not allowed"},
}

var errRollup = &apiError{500, 10111, ""}

func (s *Session) prepare(stream *proto.Assignment, p *proto.Publish) error {
	err := s.tenant.Prepare(stream, p)
	if err == nil {
		return nil
	}
	if errors.Is(err, jsrules.ErrRollup) {
		return errRollup.saying("rollup value invalid: %.100q", bytes.ToLower(natswire.Value(p.Header, jsrules.RollupHeader)))
	}
	if own := headerErrors[proto.AsError(err)]; own != nil {
		return own
	}
	return err
}

// acknowledged is what a PubAck is about: a message, or a batch of count.
type acknowledged struct {
	stream, batch string
	count         int
}

// pubAck answers one publish. They are pooled, each with its buffer and its
// bound method, so that answering allocates nothing.
type pubAck struct {
	acknowledged
	session *Session
	message proto.CoreMessage
	send    func(proto.Receipt)
}

var pubAcks sync.Pool

// expectReceipt returns a function that sends a receipt to reply, and must be
// called once. It is nil if there is no reply.
func (s *Session) expectReceipt(reply string, about acknowledged) (func(proto.Receipt), error) {
	if reply == "" {
		return nil, nil
	}
	if !s.owe(len(reply)) {
		return nil, errTooManyRequests
	}
	a, _ := pubAcks.Get().(*pubAck)
	if a == nil {
		a = new(pubAck)
		a.send = a.sendReceipt
	}
	a.session, a.acknowledged, a.message.Subject = s, about, reply
	return a.send, nil
}

func (a *pubAck) sendReceipt(r proto.Receipt) {
	switch {
	case r.Err != nil:
		a.message.Body = failedPubAck(a.stream, r.Err)
	case r.Duplicate && a.batch != "": // a batch of one, which to the engine is a plain publish
		a.message.Body = failedPubAck(a.stream, errBatchDuplicate)
	default:
		a.message.Body = a.appendSuccess(a.message.Body[:0], r)
	}
	a.session.tenant.Broadcast(&a.message)
	a.session.settle(len(a.message.Subject))
	a.session = nil
	pubAcks.Put(a)
}

func (a *acknowledged) appendSuccess(b []byte, r proto.Receipt) []byte {
	b = append(b, `{"stream":"`...)
	for i := range len(a.stream) {
		if a.stream[i] == '"' { // the only byte of a valid name that JSON escapes
			b = append(b, '\\')
		}
		b = append(b, a.stream[i])
	}
	b = strconv.AppendUint(append(b, `","seq":`...), r.Seq, 10)
	switch {
	case r.Duplicate:
		b = append(b, `,"duplicate":true`...)
	case a.batch != "":
		b = append(append(b, `,"batch":`...), marshal(a.batch)...)
		b = strconv.AppendInt(append(b, `,"count":`...), int64(a.count), 10)
	case r.Total != "":
		b = strconv.AppendQuote(append(b, `,"val":`...), r.Total)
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
