package natsimport

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

type sourceInfo struct {
	Name       string `json:"name"`
	Filter     string `json:"filter_subject"`
	Transforms []struct {
		Source string `json:"src"`
		Dest   string `json:"dest"`
	} `json:"subject_transforms"`
	// Seq is the last one copied. Older servers leave it out.
	Seq uint64 `json:"seq"`
}

func (s *sourceInfo) label() jsrules.Sourced {
	source := proto.Source{Stream: s.Name, Filter: s.Filter}
	for _, t := range s.Transforms {
		source.Transforms = append(source.Transforms, proto.Transform(t))
	}
	return labelOf(source)
}

// labelOf names a source as the headers of its copies do, less the sequence.
func labelOf(s proto.Source) jsrules.Sourced {
	return jsrules.Sourced{Stream: s.Stream, Selection: jsrules.Selection(&s)}
}

// sourceStates says where the copy is to go on with its mirror or its sources.
func (c *copier) sourceStates(ctx context.Context) (states []proto.SourceState, err error) {
	config := &c.seen.config
	if config.Mirror != nil {
		return []proto.SourceState{{Key: config.Mirror.Key(), Seq: c.seen.State.LastSeq}}, nil
	}
	reached := map[jsrules.Sourced]uint64{}
	for _, s := range c.seen.Sources {
		if s.Seq > 0 {
			reached[s.label()] = s.Seq
		}
	}
	if len(config.Sources) > 0 && len(reached) == 0 && c.seen.State.Messages < c.seen.State.LastSeq {
		c.notes = append(c.notes, "NATS does not say how far its sources were copied, so each goes on after the last of its messages that is still stored")
	}
	if err := c.searchHeaders(ctx, reached); err != nil {
		return nil, err
	}
	for _, s := range config.Sources {
		states = append(states, proto.SourceState{Key: s.Key(), Seq: reached[labelOf(s)]})
	}
	return states, nil
}

// searchHeaders adds the positions that are missing from reached, by label.
func (c *copier) searchHeaders(ctx context.Context, reached map[jsrules.Sourced]uint64) error {
	missing := map[jsrules.Sourced]bool{}
	for _, s := range c.seen.config.Sources {
		if label := labelOf(s); reached[label] == 0 {
			missing[label] = true
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return c.origin.walkBack(ctx, c.seen.original(), proto.Span{First: c.seen.State.FirstSeq, Last: c.seen.State.LastSeq}, func(m *proto.Stored) bool {
		p, copied := jsrules.ReadSourced(m.Message.Header)
		if label := (jsrules.Sourced{Stream: p.Stream, Selection: p.Selection}); copied && missing[label] {
			reached[label] = p.Seq
			delete(missing, label)
		}
		return len(missing) > 0
	})
}
