package api

import (
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/subject"
)

// Prepare turns a client's message into the publish that it asks for. The subject
// is mapped first, since the header's conditions are about the stored one.
func (t *Tenant) Prepare(stream *proto.Assignment, p *proto.Publish) error {
	if err := t.mapSubject(stream, p); err != nil || len(p.Header) == 0 {
		return err
	}
	return jsrules.ReadHeader(p, &stream.Config, time.Now())
}

// mapSubject applies the stream's transform to p. A subject that the transform does
// not match stays as it is.
func (t *Tenant) mapSubject(stream *proto.Assignment, p *proto.Publish) error {
	if stream.Config.Transform == nil {
		return nil
	}
	mapping, err := t.service.mappings.compiled(*stream.Config.Transform)
	if err != nil {
		return proto.Errorf(proto.CodeStreamConfig, "the subject transform of stream %q: %v", stream.Config.Name, err)
	}
	mapped, _ := mapping.Apply(p.Subject)
	if fault := jsrules.CheckBounds(mapped, nil); fault != nil {
		return proto.Errorf(fault.Code, "after the transform of stream %q, %v", stream.Config.Name, fault)
	}
	p.Subject = mapped
	return nil
}

// mappings caches transforms by their text, so an update needs no invalidation. It
// has room for one from every stream. The zero value is empty.
type mappings struct {
	mu     sync.RWMutex
	byText map[proto.Transform]*subject.Mapping
}

func (c *mappings) compiled(t proto.Transform) (*subject.Mapping, error) {
	c.mu.RLock()
	mapping := c.byText[t]
	c.mu.RUnlock()
	if mapping != nil {
		return mapping, nil
	}
	mapping, err := subject.NewMapping(t.Source, t.Dest)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byText == nil || len(c.byText) >= proto.MaxStreams {
		c.byText = map[proto.Transform]*subject.Mapping{} // those still in use come back
	}
	c.byText[t] = mapping
	return mapping, nil
}
