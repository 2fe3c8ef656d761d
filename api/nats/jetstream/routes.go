package jetstream

import (
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

const (
	ownPrefix = "$JS."
	apiPrefix = ownPrefix + "API."
	ackPrefix = ownPrefix + "ACK."
	// FlowPrefix starts the subject of a client's answer to a request for flow control.
	FlowPrefix = ownPrefix + "FC."
)

// route is a family of subjects that JetStream serves beside the endpoints of its JSON API.
type route struct {
	prefix, names string // names is a pattern of what follows
	serve         func(s *Session, names string, m *proto.CoreMessage) (served bool)
}

var routes = []route{
	{ackPrefix, ">", (*Session).acknowledge},
	{apiPrefix + "CONSUMER.MSG.NEXT.", "*.*", (*Session).next},
	{apiPrefix + "DIRECT.GET.", ">", (*Session).directGet},
	{apiPrefix + "STREAM.SNAPSHOT.", "*", (*Session).requestBackup},
	{apiPrefix + "STREAM.RESTORE.", "*", (*Session).requestRestore},
	{transferPrefix + "ACK.", ">", (*Session).continueTransfer},
	{transferPrefix + "RESTORE.", ">", (*Session).continueTransfer},
	{FlowPrefix, ">", (*Session).answerFlow},
}

// findRoute returns nil if there is none.
func findRoute(subject string) (r *route, names string) {
	for i := range routes {
		r := &routes[i]
		if names, ok := strings.CutPrefix(subject, r.prefix); ok && (r.names != "*" || !strings.Contains(names, ".")) {
			return r, names
		}
	}
	return nil, ""
}

// Subjects returns a pattern for each kind of request that is served.
func Subjects() (patterns []string) {
	for _, r := range routes {
		patterns = append(patterns, r.prefix+r.names)
	}
	for _, e := range endpoints {
		for count := e.minNames; count <= e.maxNames; count++ {
			patterns = append(patterns, apiPrefix+e.path+".*.*.>"[:2*count])
		}
	}
	return patterns
}

// IsRequest reports whether a message to the subject is for JetStream, and so is no core message.
func IsRequest(subject string) bool {
	if !Owns(subject) {
		return false
	}
	r, _ := findRoute(subject)
	return r != nil || strings.HasPrefix(subject, apiPrefix)
}

// Owns reports whether a subject is under $JS.
func Owns(subject string) bool { return strings.HasPrefix(subject, ownPrefix) }

// Handle acts on a client's publish, and reports whether it was for JetStream. The stream is the
// one that captures it, or nil. It keeps none of m's slices, and blocks only when a stream, a
// restore or the tenant's rates push back.
func (s *Session) Handle(m *proto.CoreMessage, stream *proto.Assignment) (served bool) {
	if served = stream != nil; served {
		s.publish(stream, m)
	}
	if !Owns(m.Subject) {
		return served
	}
	if r, names := findRoute(m.Subject); r != nil {
		return r.serve(s, names, m) || served
	}
	if path, ok := strings.CutPrefix(m.Subject, apiPrefix); ok {
		s.request(path, m)
		return true
	}
	return served || s.refuseDomain(m)
}

// answerFlow reaches the consumer's sender on whichever node it is. Any subscriber may answer,
// so nothing but the subject is passed on.
func (s *Session) answerFlow(_ string, m *proto.CoreMessage) (served bool) {
	return s.tenant.Broadcast(&proto.CoreMessage{Subject: m.Subject, Origin: m.Origin})
}
