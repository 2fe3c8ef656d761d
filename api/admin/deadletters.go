package admin

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/schema"
)

// DeadLetters finds a tenant's dead letters, and sends them back.
type DeadLetters interface {
	DeadLetterRoutes(ctx context.Context) ([]proto.DeadLetterRoute, error)
	DeadLetters(ctx context.Context, stream string, s proto.DeadSelection) (*proto.DeadPage, error)
	Redrive(ctx context.Context, stream string, s proto.DeadSelection) (*proto.Redrive, error)
	RedriveThese(ctx context.Context, stream string, seqs []uint64) (*proto.Redrive, error)
}

func listDeadLetterRoutes(c *call, _ none) (*schema.DeadLetterRoutes, error) {
	routes, err := c.tenant.DeadLetterRoutes(c.ctx())
	list := make([]schema.DeadLetterRoute, len(routes))
	for i, r := range routes {
		list[i] = schema.DeadLetterRoute{
			Stream: r.Stream, Consumer: r.Consumer, Prefix: r.Prefix, Waiting: r.Waiting, Problem: r.Problem,
			Queues: make([]schema.DeadLetterQueue, len(r.Targets)),
		}
		for j, target := range r.Targets {
			if list[i].Queues[j].Stream = target.Stream; target.State != nil {
				list[i].Queues[j].Messages = &target.State.Messages
			}
		}
	}
	return &schema.DeadLetterRoutes{Consumers: list}, err
}

func peekDeadLetters(c *call, _ none) (*schema.DeadLetters, error) {
	from, fromErr := c.number("from", 1, 0, math.MaxUint64)
	limit, limitErr := c.number("limit", defaultPeek, 1, proto.MaxDeadLetters)
	s := proto.DeadSelection{From: from, Limit: int(limit), Origin: c.query.Get("origin"), Consumer: c.query.Get("consumer"), Subject: c.query.Get("subject")}
	if err := cmp.Or(fromErr, limitErr, checkSelection(s)); err != nil {
		return nil, err
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	page, err := c.tenant.DeadLetters(c.ctx(), c.stream, s)
	if err != nil {
		return nil, err
	}
	letters := make([]schema.DeadLetter, len(page.Letters))
	for i := range page.Letters {
		d, _ := jsrules.ReadDeath(page.Letters[i].Message.Header)
		letters[i] = schema.DeadLetter{Message: describeMessage(&page.Letters[i]), Dead: schema.Death{
			Stream: d.Stream, Consumer: d.Consumer, Seq: d.Seq, Subject: d.Subject, Deliveries: d.Deliveries, Reason: string(d.Reason), Time: d.Time,
		}}
	}
	return &schema.DeadLetters{Letters: letters, Next: page.Next}, nil
}

func checkSelection(s proto.DeadSelection) error {
	return cmp.Or(checkName("stream", s.Origin), checkName("consumer", s.Consumer), checkFilter("subject", s.Subject))
}

func redrive(c *call, in schema.Redrive) (*schema.Redriven, error) {
	s := proto.DeadSelection{From: in.From, UpTo: in.UpTo, Limit: in.Limit, Origin: in.Origin, Consumer: in.Consumer, Subject: in.Subject}
	switch {
	case in.All == (len(in.Seqs) > 0):
		return nil, badRequest("give either seqs or all")
	case !in.All && s != proto.DeadSelection{}:
		return nil, badRequest("seqs cannot be combined with other fields")
	case len(in.Seqs) > proto.MaxDeadLetters || slices.Contains(in.Seqs, 0):
		return nil, badRequest("seqs takes up to %d sequences, none of them 0", proto.MaxDeadLetters)
	case in.Limit < 0 || in.Limit > proto.MaxDeadLetters:
		return nil, badRequest("limit must be from 1 to %d", proto.MaxDeadLetters)
	}
	err := checkSelection(s)
	if err == nil {
		_, err = c.locate()
	}
	if err != nil {
		return nil, err
	}
	var r *proto.Redrive
	if s.Limit = cmp.Or(s.Limit, proto.MaxDeadLetters); in.All {
		r, err = c.tenant.Redrive(c.ctx(), c.stream, s)
	} else {
		r, err = c.tenant.RedriveThese(c.ctx(), c.stream, in.Seqs)
	}
	if err != nil {
		return nil, err
	}
	if r.Outbox.Letters > 0 {
		c.status = http.StatusAccepted
	}
	return &schema.Redriven{Redriven: r.Redriven, Waiting: r.Outbox.Letters, Problem: r.Outbox.Problem, Next: r.Next, UpTo: r.UpTo}, nil
}
