package relay

import (
	"fmt"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// copier makes the copies of one source's messages.
type copier struct {
	config     *proto.StreamConfig // of the stream that takes them
	transforms []*subject.Mapping  // the source's; the first that matches applies
	into       Stream

	// These are the parts of jsrules.SourceHeader that every copy has.
	name, selection, identity string
}

func newCopier(config *proto.StreamConfig, into Stream, source *proto.Source, origin proto.StreamID) (*copier, error) {
	c := &copier{config: config, into: into, name: source.Stream, selection: jsrules.Selection(source), identity: fmt.Sprintf("%08x", uint64(origin))}
	for _, t := range source.Transforms {
		mapping, err := subject.NewMapping(t.Source, t.Dest)
		if err != nil {
			return nil, proto.Errorf(proto.CodeStreamConfig, "the transform of %q: %v", t.Source, err)
		}
		c.transforms = append(c.transforms, mapping)
	}
	return c, nil
}

func (c *copier) copy(d *proto.Delivery) (proto.Copy, error) {
	m, mirror := &d.Message, c.config.Mirror != nil
	p := proto.Publish{Message: proto.Message{
		Subject: c.mapSubject(m.Subject), Header: natswire.Omit(m.Header, jsrules.ExpectedPrefix, jsrules.BatchPrefix), Body: m.Body,
		OrderKey: m.OrderKey, NotBefore: m.NotBefore,
	}}
	if !mirror {
		from := fmt.Sprintf("%s %d %s %s %s", c.name, d.Seq, c.selection, m.Subject, c.identity)
		p.Header = natswire.Amend(p.Header, natswire.Field{Name: jsrules.SourceHeader, Value: from})
	}
	err := c.into.MapSubject(&p)
	jsrules.ReadCopy(&p, c.config, mirror)
	return proto.Copy{Seq: d.Seq, Time: d.Time, Publish: p}, err
}

func (c *copier) mapSubject(s string) string {
	for _, t := range c.transforms {
		if mapped, ok := t.Apply(s); ok {
			return mapped
		}
	}
	return s
}

// filterOf returns what a source selects of its origin.
func filterOf(source *proto.Source) subject.Filter {
	filter := subject.FilterOf(source.Filter)
	for _, t := range source.Transforms {
		if t.Source == "" {
			return nil
		}
		filter = append(filter, t.Source)
	}
	return filter
}
