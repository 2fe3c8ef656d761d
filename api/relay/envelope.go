package relay

import (
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// envelope is a letter that is ready to go, or the reason that it has no target.
type envelope struct {
	publish proto.Publish
	target  *proto.Assignment
	err     *proto.Error
}

func (e envelope) targetName() string {
	if e.err != nil {
		return ""
	}
	return e.target.Config.Name
}

// outsize reports whether the letter would not fit even if its target were empty.
func (e envelope) outsize() bool {
	if e.err != nil {
		return false
	}
	c := &e.target.Config
	return c.MaxBytes > 0 && c.Charge(1, uint64(e.publish.Size()), 1) > c.MaxBytes
}

// address finds where the letter at i goes, by the map as it now is.
func (o *outbox) address(mail *proto.Mail, i int) (e envelope) {
	letter, m := &mail.Letters[i], &mail.Messages[i]
	switch letter.Reason {
	case proto.Redriven, proto.Moved:
		e = o.addressRedriven(letter, m)
	case proto.Forwarded:
		forward := *m
		forward.Subject = strings.TrimPrefix(m.Subject, proto.ForwardPrefix)
		e = o.route(letter, forward)
	default:
		e = o.route(letter, jsrules.DeadLetter(o.lead.Name, letter, m))
	}
	e.publish.Postmark = proto.Postmark{Sender: mail.Sender, Number: letter.Number, Floor: mail.Floor}
	return e
}

// route addresses a message by its subject.
func (o *outbox) route(letter *proto.Letter, m proto.Message) (e envelope) {
	e.publish.Message = m
	if len(m.Subject) > jsrules.MaxSubjectBytes {
		// This ends a loop of consumers, in which the subject grows with each round.
		e.err = proto.Errorf(proto.CodeLimit, "the dead letter of message %d would have a subject of over %d bytes", letter.Seq, jsrules.MaxSubjectBytes)
		return e
	}
	if e.target = o.streams.Route(o.lead.Tenant, m.Subject); e.target == nil {
		e.target, e.err = o.provide(letter, m.Subject)
	}
	if e.err == nil {
		e.err = proto.AsError(o.reach(e.target).MapSubject(&e.publish))
	}
	return e
}

// addressRedriven maps no subject: the letter has been through its stream's transform.
func (o *outbox) addressRedriven(letter *proto.Letter, m *proto.Message) (e envelope) {
	var home string
	if home, e.publish.Message = jsrules.Revive(m); letter.To != "" {
		home, e.publish.Subject = proto.QueueStream(letter.To), proto.QueueSubject(letter.To)
	}
	if home == "" {
		e.err = proto.Errorf(proto.CodeBadRequest, "message %d is not a dead letter", letter.Seq)
	} else if e.target = o.streams.Stream(o.lead.Tenant, home); e.target == nil {
		e.err = proto.StreamNotFound(home)
	}
	return e
}
