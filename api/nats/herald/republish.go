package herald

import (
	"strconv"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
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
	if !ok || !sendable(to) || !tenant.HasInterest(to) && tenant.Route(to) == nil {
		return
	}
	body, fields := m.Body, append(jsrules.Whereabouts(r.stream, stored), natswire.Field{Name: jsrules.LastSequenceHeader, Value: strconv.FormatUint(previous, 10)})
	if r.headersOnly {
		body, fields = nil, append(fields, jsrules.BodySize(m))
	}
	tenant.Republish(r.stream, &proto.CoreMessage{Subject: to, Header: natswire.Extend(m.Header, fields...), Body: body})
}

// sendable reports whether a client could have published to the subject. A publisher
// must not be able to steer its message onto one of JetStream's, and so forge an advisory.
func sendable(to string) bool {
	return subject.Valid(to) && jsrules.CheckBounds(to, nil) == nil && !jsrules.Reserved(to)
}
