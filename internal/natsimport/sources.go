package natsimport

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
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

func (s *sourceInfo) label() string {
	source := proto.Source{Stream: s.Name, Filter: s.Filter}
	for _, t := range s.Transforms {
		source.Transforms = append(source.Transforms, proto.Transform(t))
	}
	return labelOf(source)
}

// labelOf returns how a copied message's header names its source, less the sequence.
func labelOf(s proto.Source) string {
	filters, dests := []string{cmp.Or(s.Filter, ">")}, []string{">"}
	if len(s.Transforms) > 0 {
		filters, dests = nil, nil
	}
	for _, t := range s.Transforms {
		filters, dests = append(filters, cmp.Or(t.Source, ">")), append(dests, cmp.Or(t.Dest, ">"))
	}
	return s.Stream + " " + strings.Join(filters, "\f") + " " + strings.Join(dests, "\f")
}

// sourceStates says where the copy is to go on with its mirror or its sources.
func (c *copier) sourceStates(ctx context.Context) (states []proto.SourceState, err error) {
	config := &c.seen.config
	if config.Mirror != nil {
		return []proto.SourceState{{Key: config.Mirror.Key(), Seq: c.seen.State.LastSeq}}, nil
	}
	reached := map[string]uint64{}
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
func (c *copier) searchHeaders(ctx context.Context, reached map[string]uint64) error {
	missing := map[string]bool{}
	for _, s := range c.seen.config.Sources {
		if label := labelOf(s); reached[label] == 0 {
			missing[label] = true
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return c.origin.walkBack(ctx, c.name, proto.Span{First: c.seen.State.FirstSeq, Last: c.seen.State.LastSeq}, func(m *proto.Stored) bool {
		if label, seq, ok := readSourceHeader(m.Message.Header); ok && missing[label] {
			reached[label] = seq
			delete(missing, label)
		}
		return len(missing) > 0
	})
}

// readSourceHeader reads "<stream> <sequence> <filters> <destinations>", and ignores
// any later fields. Before version 2.10 there were only the first two.
func readSourceHeader(header []byte) (label string, seq uint64, ok bool) {
	fields := strings.Split(string(natswire.Value(header, jsrules.SourceHeader)), " ")
	if len(fields) == 2 {
		fields = append(fields, ">", ">")
	}
	if len(fields) < 4 {
		return "", 0, false
	}
	seq, err := strconv.ParseUint(fields[1], 10, 64)
	return fields[0] + " " + fields[2] + " " + fields[3], seq, err == nil
}
