package herald

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// republisher sends a stream's messages on as core messages. A nil one sends none.
type republisher struct {
	stream      string
	mapping     *subject.Mapping
	headersOnly bool
}

func newRepublisher(config *proto.StreamConfig) *republisher {
	if config.Republish == nil {
		return nil
	}
	mapping, err := subject.NewMapping(config.Republish.Source, config.Republish.Dest)
	if err != nil {
		return nil // no such configuration is accepted
	}
	return &republisher{config.Name, mapping, config.Republish.HeadersOnly}
}

// send is given the sequence of the subject's previous message, by which a
// subscriber can tell that it has missed one.
func (r *republisher) send(tenant Tenant, stored *proto.Stored, previous uint64) {
	if r == nil {
		return
	}
	m := &stored.Message
	to, ok := r.mapping.Apply(m.Subject)
	if !ok || !subject.Valid(to) || reserved(to) || !tenant.HasInterest(to) && tenant.Route(to) == nil {
		return
	}
	body, fields := m.Body, []natswire.Field{
		{Name: api.RepublishedFromHeader, Value: r.stream},
		{Name: "Nats-Subject", Value: m.Subject},
		{Name: "Nats-Sequence", Value: strconv.FormatUint(stored.Seq, 10)},
		{Name: "Nats-Time-Stamp", Value: time.Unix(0, stored.Time).UTC().Format(time.RFC3339Nano)},
		{Name: "Nats-Last-Sequence", Value: strconv.FormatUint(previous, 10)},
	}
	if r.headersOnly {
		body, fields = nil, append(fields, natswire.Field{Name: "Nats-Msg-Size", Value: strconv.Itoa(len(m.Body))})
	}
	tenant.Emit(&proto.CoreMessage{Subject: to, Header: natswire.Extend(m.Header, fields...), Body: body})
}

// reserved reports whether a subject is JetStream's own. A publisher must not be
// able to steer its message onto one, and so forge an advisory.
func reserved(to string) bool {
	rest, ok := strings.CutPrefix(to, "$JS.")
	area, _, _ := strings.Cut(rest, ".")
	return ok && slices.Contains([]string{"API", "ACK", "FC", "SNAPSHOT", "EVENT"}, area)
}
