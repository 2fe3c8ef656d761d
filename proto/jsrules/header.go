package jsrules

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// HeaderPrefix starts the name of every header that can mean something to a stream.
const HeaderPrefix = "Nats-"

const (
	maxHeaderBytes = 64<<10 - 1

	msgID              = "Nats-Msg-Id"
	expectedStream     = "Nats-Expected-Stream"
	expectedLastID     = "Nats-Expected-Last-Msg-Id"
	expectedLastSeq    = "Nats-Expected-Last-Sequence"
	expectedSubjectSeq = "Nats-Expected-Last-Subject-Sequence"
	expectedSubject    = "Nats-Expected-Last-Subject-Sequence-Subject"
	ttl                = "Nats-TTL"
)

// The refusals that JetStream has a number for. Any other has CodeBadRequest or
// CodeUnsupported.
var (
	ErrWrongStream       = proto.Errorf(proto.CodeBadRequest, "the header %s names another stream", expectedStream)
	ErrHeaderTooLarge    = proto.Errorf(proto.CodeMessageTooLarge, "a message's headers cannot exceed %d bytes", maxHeaderBytes)
	ErrSubjectWithoutSeq = proto.Errorf(proto.CodeBadRequest, "the header %s needs %s", expectedSubject, expectedSubjectSeq)
)

// Respell returns JetStream's spelling of a name in MIME's canonical form. HTTP
// does not keep the case of names, and in a header block it matters.
func Respell(canonical string) string {
	if strings.EqualFold(canonical, ttl) {
		return ttl
	}
	return canonical
}

// ReadHeader sets the id and the conditions that p's header asks of the named
// stream. Of a repeated field, the first counts.
func ReadHeader(p *proto.Publish, stream string) error {
	if len(p.Header) == 0 {
		return nil
	}
	if len(p.Header) > maxHeaderBytes {
		return ErrHeaderTooLarge
	}
	for name, value := range natswire.Fields(p.Header) {
		if len(value) == 0 || !bytes.HasPrefix(name, []byte(HeaderPrefix)) {
			continue
		}
		if err := readField(p, stream, name, value); err != nil {
			return err
		}
	}
	switch {
	case p.ExpectSubject == "":
	case p.ExpectSubjectSeq == nil:
		return ErrSubjectWithoutSeq
	case !subject.ValidPattern(p.ExpectSubject):
		return proto.Errorf(proto.CodeBadRequest, "%s %.200q is not a valid subject", expectedSubject, p.ExpectSubject)
	}
	return nil
}

func readField(p *proto.Publish, stream string, name, value []byte) error {
	switch string(name) {
	case msgID:
		p.ID = cmp.Or(p.ID, string(value))
	case expectedStream:
		if string(value) != stream {
			return ErrWrongStream
		}
	case expectedLastID:
		p.ExpectLastID = cmp.Or(p.ExpectLastID, string(value))
	case expectedLastSeq:
		return readSequence(&p.ExpectLastSeq, name, value)
	case expectedSubjectSeq:
		return readSequence(&p.ExpectSubjectSeq, name, value)
	case expectedSubject:
		p.ExpectSubject = cmp.Or(p.ExpectSubject, string(value))
	default:
		if isUnbuilt(name) {
			return proto.Errorf(proto.CodeUnsupported, "the header %.100s is not supported by Flotilla", name)
		}
	}
	return nil
}

func isUnbuilt(name []byte) bool {
	switch string(name) {
	case "Nats-Rollup", ttl, "Nats-Msg-Deliver-After", "Nats-Incr":
		return true
	}
	return bytes.HasPrefix(name, []byte("Nats-Batch-")) || bytes.HasPrefix(name, []byte("Nats-Schedule"))
}

func readSequence(into **uint64, name, value []byte) error {
	seq, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil {
		return proto.Errorf(proto.CodeBadRequest, "the header %s does not hold a sequence number", name)
	}
	if *into == nil {
		*into = &seq
	}
	return nil
}
