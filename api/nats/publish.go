package nats

import (
	"context"
	"strings"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// inboxPrefix starts the only reply subjects of a client that may not publish. An answer is a
// message to the reply subject, so any other would let it.
const inboxPrefix = "_INBOX."

// Subjects returns a pattern for each kind of request that the cluster serves under $JS and $SYS.
// It is made from the tables by which they are dispatched.
func Subjects() []string { return append(jetstream.Subjects(), monitor.Subjects()...) }

// addressee is whom a subject is for.
type addressee uint8

const (
	forNobody addressee = iota // it is malformed
	forClients
	forJetStream
	forMonitor
)

func addresseeOf(target string) addressee {
	switch {
	case !subject.Valid(target):
		return forNobody
	case jetstream.IsRequest(target):
		return forJetStream
	case monitor.IsRequest(target):
		return forMonitor
	}
	return forClients
}

// publish returns an error only if the connection must end.
func (c *conn) publish(ctx context.Context, f *natswire.Frame) (err error) {
	m := &c.message
	if m.Subject != string(f.Subject) { // a run of one subject costs one copy and one check
		m.Subject = string(f.Subject)
		c.addressee = addresseeOf(m.Subject)
	}
	m.Reply, m.Header, m.Body, m.Origin = string(f.Reply), f.Header, f.Body, c.id
	c.count(&c.traffic.in, m.Header, m.Body)
	switch {
	case c.addressee == forNobody || m.Reply != "" && !subject.Valid(m.Reply):
		if c.options.Load().Pedantic {
			// Most libraries close for good on this error, so only those that ask get it.
			c.out.sendFrame(natswire.InvalidPublishSubject.Frame())
		}
		c.unserved(m, nil)
	case c.permits(m):
		c.confirm()
		err = c.route(ctx, m)
	default:
		err = c.session.Err()
	}
	m.Header, m.Body = nil, nil // or they would pin a buffer that the reader has outgrown
	return err
}

// permits tells the client if the answer is no.
func (c *conn) permits(m *proto.CoreMessage) bool {
	toInbox := m.Reply == "" || strings.HasPrefix(m.Reply, inboxPrefix)
	switch {
	case c.session.MayPublish(m.Subject) != nil:
		c.Forbid(m.Subject)
	case jetstream.Owns(m.Reply): // or whoever answers would make a request, with its own rights
		c.refuse(natswire.ForbiddenReply(m.Reply))
	case c.publishes, c.addressee != forClients && toInbox:
		return true
	case c.addressee != forClients:
		c.refuse(natswire.ForbiddenReply(m.Reply))
	default:
		why := c.session.Allow(rules.Publish)
		c.Forbid(m.Subject)
		if stream := c.session.Route(m.Subject); stream != nil && toInbox {
			c.jetStream.RefusePublish(stream, m, why)
		}
	}
	return false
}

func (c *conn) route(ctx context.Context, m *proto.CoreMessage) error {
	if err := jsrules.RefuseTraceOnly(m.Header); err != nil {
		c.unserved(m, err)
		return nil
	}
	var stream *proto.Assignment
	if c.publishes { // or a request would be a way into a stream that captures its subject
		stream = c.session.Route(m.Subject)
	}
	var heard, surveyed bool
	var err error
	switch {
	case c.addressee == forClients:
		if heard, err = c.session.Post(ctx, m, stream != nil); err != nil {
			return err
		}
	case c.addressee == forMonitor:
		heard = c.session.Disclose(m)
		surveyed, err = c.server.monitor.Handle(c.session, m)
	case !strings.HasPrefix(m.Subject, jetstream.FlowPrefix): // JetStream passes those on itself
		heard = c.session.Disclose(m)
	}
	if !c.jetStream.Handle(m, stream) && !heard && !surveyed {
		c.unserved(m, err)
	}
	return nil
}

// unserved takes the reason, if there is one to give.
func (c *conn) unserved(m *proto.CoreMessage, why error) {
	switch {
	case m.Reply == "":
	case why == nil:
		c.NoResponders(m.Subject, m.Reply, "")
	default:
		c.NoResponders(m.Subject, m.Reply, why.Error())
	}
}

// Forbid implements jetstream.Client.
func (c *conn) Forbid(subject string) { c.refuse(natswire.ForbiddenPublish(subject)) }

// refuse is for a want of rights. A client whose session has ended is told that instead.
func (c *conn) refuse(refusal natswire.Refusal) {
	if c.session.Err() == nil {
		c.out.sendFrame(refusal.Frame())
	}
}
