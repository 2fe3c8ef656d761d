package admin

import (
	"cmp"
	"math"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/schema"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	defaultPeek = 10
	maxBatch    = 1000 // of a peek or a pull
)

func getMessage(c *call, _ none) (*schema.Message, error) {
	seq, err := c.locateMessage()
	if err != nil {
		return nil, err
	}
	stored, err := c.tenant.GetMessage(c.ctx(), c.stream, proto.Lookup{Seq: seq})
	if err != nil {
		return nil, err
	}
	return new(describeMessage(stored)), nil
}

func deleteMessage(c *call, _ none) (*none, error) {
	seq, err := c.locateMessage()
	if err != nil {
		return nil, err
	}
	return &none{}, c.tenant.RemoveMessage(c.ctx(), c.stream, proto.Remove{Seq: seq, Erase: true})
}

func (c *call) locateMessage() (seq uint64, err error) {
	if seq, err = parseNumber("the sequence", c.r.PathValue("seq"), 1, math.MaxUint64); err == nil {
		_, err = c.locate()
	}
	return seq, err
}

// peek reads messages without a consumer.
func peek(c *call, _ none) (*schema.Messages, error) {
	from, fromErr := c.number("from", 1, 0, math.MaxUint64)
	limit, limitErr := c.number("limit", defaultPeek, 1, maxBatch)
	filter := c.query.Get("subject")
	if err := cmp.Or(fromErr, limitErr, checkFilter("subject", filter)); err != nil {
		return nil, err
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	run, err := c.tenant.Scan(c.ctx(), c.stream, proto.Scan{From: from, Filter: subject.FilterOf(filter), Limit: int(limit), MaxBytes: proto.MaxScanBytes})
	if err != nil {
		return nil, err
	}
	list := convert(run.Messages, func(m proto.Stored) schema.Message { return describeMessage(&m) })
	return &schema.Messages{Messages: orEmpty(list)}, nil
}

func purge(c *call, in schema.Purge) (*schema.Purged, error) {
	if err := checkFilter("filter", in.Filter); err != nil {
		return nil, err
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	purged, err := c.tenant.Purge(c.ctx(), c.stream, proto.Purge{Filter: in.Filter, Before: in.Before, Keep: in.Keep})
	return &schema.Purged{Purged: purged}, err
}

func checkFilter(field, pattern string) error {
	if pattern != "" && !subject.ValidPattern(pattern) {
		return badRequest("%s %.200q is not a valid subject", field, pattern)
	}
	return nil
}

func describeMessage(stored *proto.Stored) schema.Message {
	headers := map[string][]string{}
	for name, value := range natswire.Fields(stored.Message.Header) {
		headers[string(name)] = append(headers[string(name)], string(value))
	}
	return schema.Message{
		Seq: stored.Seq, Subject: stored.Message.Subject, Time: timeOf(stored.Time), Headers: headers, Body: orEmpty(stored.Message.Body),
		NotBefore: timeOf(stored.Message.NotBefore),
	}
}
