package admin

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/schema"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	maxBodyBytes = 8 << 20
	// maxSubjectBytes leaves room for the rest of a NATS subscriber's control line.
	maxSubjectBytes = 3 << 10
)

// publish succeeds only if a stream has stored the message. Core subscribers hear it as they
// would from a NATS client, whatever the stream says, unless the session has refused it.
func publish(c *call) (*schema.Published, error) {
	p, err := c.readPublish()
	if err != nil {
		return nil, err
	}
	trace := httpguard.TraceContext(c.r)
	core := &proto.CoreMessage{Subject: p.Subject, Header: natswire.WithTraceContext(p.Header, trace), Body: p.Body}
	stream, err := c.route(p.Subject)
	if err != nil {
		return nil, err
	}
	if stream == nil {
		return nil, c.postUncaptured(core)
	}
	c.stream = stream.Config.Name
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	jsrules.AddTraceContext(&p.Message, trace, &stream.Config)
	if err := c.tenant.Prepare(stream, p); errors.Is(err, jsrules.ErrWrongStream) {
		return nil, proto.Errorf(schema.CodeWrongStream, "%v: the subject belongs to %q", err, c.stream)
	} else if err != nil {
		return nil, err
	}
	receipts := make(chan proto.Receipt, 1)
	c.tenant.Publish(c.ctx(), stream, p, func(r proto.Receipt) { receipts <- r })
	select {
	case r := <-receipts:
		if !slices.Contains(notAdmitted, proto.CodeOf(r.Err.Err())) {
			_, _ = c.tenant.Post(c.ctx(), core, true) // a refusal by now does not undo the receipt
		}
		return &schema.Published{Stream: c.stream, Seq: r.Seq, Duplicate: r.Duplicate, Total: r.Total}, r.Err.Err()
	case <-c.ctx().Done():
		return nil, errAbandoned
	}
}

var notAdmitted = []proto.Code{
	proto.CodeUnauthenticated, proto.CodeRevoked, proto.CodeForbidden, proto.CodeSuspended, proto.CodeOverQuota, proto.CodeRateLimited,
}

// postUncaptured always fails.
func (c *call) postUncaptured(m *proto.CoreMessage) error {
	heard, err := c.tenant.Post(c.ctx(), m, false)
	if err != nil {
		return err
	}
	outcome := "was dropped"
	if heard {
		outcome = "reached core subscribers, but is not stored"
	}
	return proto.Errorf(proto.CodeStreamNotFound, "no stream captures subject %.200q: the message %s", m.Subject, outcome)
}

var errAbandoned = proto.Errorf(proto.CodeOutcomeUnknown, "the request ended first; the write may or may not have been committed")

func (c *call) readPublish() (*proto.Publish, error) {
	p := new(proto.Publish)
	p.Subject = c.r.PathValue("subject")
	switch {
	case len(p.Subject) > maxSubjectBytes:
		return nil, badRequest("a subject cannot exceed %d bytes", maxSubjectBytes)
	case !subject.Valid(p.Subject) || !subject.Literal(p.Subject) || !utf8.ValidString(p.Subject):
		return nil, badRequest("subject %.200q is not valid: it needs UTF-8 without white space, wildcards or empty tokens", p.Subject)
	}
	var err error
	if p.Header, err = headerBlock(c.r.Header); err != nil {
		return nil, err
	}
	if err := cmp.Or(refuseBatch(p.Header), jsrules.RefuseTraceOnly(p.Header)); err != nil {
		return nil, err
	}
	p.Body, err = c.readBody(maxBodyBytes)
	return p, err
}

// refuseBatch keeps a part of a batch from being stored on its own. A
// batch is staged by one NATS connection, and a request has nothing like that.
func refuseBatch(block []byte) error {
	if len(natswire.Value(block, jsrules.BatchIDHeader)) > 0 {
		return proto.Errorf(proto.CodeUnsupported, "the header %s is not supported over HTTP: atomic batches need a NATS connection", jsrules.BatchIDHeader)
	}
	return nil
}

// headerBlock keeps only the headers that are meant for the message, so that a
// cookie or a credential is never stored.
func headerBlock(header http.Header) ([]byte, error) {
	var fields []natswire.Field
	for _, sent := range slices.Sorted(maps.Keys(header)) {
		name, marked := strings.CutPrefix(sent, schema.MessageHeaderPrefix)
		if !marked && !strings.HasPrefix(name, jsrules.HeaderPrefix) {
			continue
		}
		if name == "" {
			return nil, badRequest("the header %s needs a name after it", sent)
		}
		for _, value := range header[sent] {
			fields = append(fields, natswire.Field{Name: jsrules.Respell(name), Value: value})
		}
	}
	if len(fields) == 0 {
		return nil, nil
	}
	return natswire.Amend(nil, fields...), nil
}

// route returns nil only when it is certain that no stream captures the subject.
func (c *call) route(subject string) (*proto.Assignment, error) {
	if stream := c.tenant.Route(subject); stream != nil {
		return stream, nil
	}
	if _, err := c.tenant.Streams(c.ctx()); err != nil {
		return nil, err
	}
	return c.tenant.Route(subject), nil
}
